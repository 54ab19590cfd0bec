"""A session's record, divided among its prompts."""

from bisect import bisect
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from ingest.events.chronicles import TimelineMark
from ingest.events.conversation import SUBAGENT_TASK, Command, Log, decode_said
from projections.queries import timeline
from projections.queries.changes import StoredChange, change_rows
from projections.queries.logs import decode_log
from projections.queries.prompts import Prompt, numbered_prompts, prompts_behind
from projections.queries.replies import Session
from projections.queries.scope import Scope, queries_beside
from projections.queries.terminal_turns import terminal_turns_of
from projections.queries.work import MadeCommit, Work, decode_mark
from projections.views.commits import SHORT_HASH

SQL = queries_beside(__file__)


class Step(NamedTuple):
    at: datetime
    position: int
    id: str
    event: Log | Command | StoredChange | MadeCommit | TimelineMark | None  # a log's is fetched on demand
    prompt: Prompt | None = None  # of an edit that was asked for outside this session
    agent: str | None = None  # the subagent that took it

    @property
    def kind(self) -> str:
        return type(self.event).__name__

    def is_named(self, event_id: str | None) -> bool:
        """A commit may be known here by a shorter or a longer hash than the one asked for."""
        if event_id and isinstance(self.event, MadeCommit):
            return self.id[:SHORT_HASH] == event_id[:SHORT_HASH]
        return self.id == event_id


@dataclass
class Turn:
    number: int  # as `undo --prompt` takes it; 0 holds what no prompt of the session led to
    prompt: Prompt | None
    steps: list[Step] = field(default_factory=list)
    changes: list[StoredChange] = field(default_factory=list)
    commits: list[MadeCommit] = field(default_factory=list)
    commands: int = 0

    @property
    def file_count(self) -> int:
        return len({change.edit.path for change in self.changes})


async def turns_of(scope: Scope, session: Session, work: Work) -> list[Turn]:
    """Turn N is at index N. An edit goes where undo puts it, and all else to the last prompt before it.

    A turn's steps are in time order, except that each subagent's stand together, where its first one was.
    """
    name = session.session_id
    prompts = await numbered_prompts(scope, name)
    turns = [Turn(0, None), *(Turn(*numbered) for numbered in prompts.items())]
    starts = [(prompt.at, prompt.position) for prompt in prompts.values()]

    def add(step: Step) -> Turn:
        turn = turns[bisect(starts, (step.at, step.position))]
        turn.steps.append(step)
        return turn

    logs = await scope.fetch(SQL["logs"], session=name)
    for at, position, log_id, is_command, _, agent in logs:
        add(Step(at, position, log_id, None, agent=agent)).commands += is_command
    if session.immorterm_id and not any(log["speaker"] for log in logs):
        for said in await terminal_turns_of(scope, name):
            if said.speaker == "assistant":
                add(Step(said.at, said.position, said.id, decode_log(said.body)))
    for made in work.commits:
        add(Step(made.at, made.position, made.commit.hash, made, agent=made.commit.agent_id)).commits.append(
            made
        )
    for seconds, position, body in await scope.fetch(timeline.SQL["marks"], session=name):
        if not ((mark := decode_mark(body)).type == "git" and mark.hash):
            add(Step(session.started_at + timedelta(seconds=seconds), position, str(position), mark))

    rows = await change_rows(scope, "oldest_first", session=name, outlines=True)
    changes = [StoredChange.of(row) for row in rows]
    numbers = {prompt.position: number for number, prompt in prompts.items()}
    for change, prompt in zip(changes, await prompts_behind(scope, changes), strict=True):
        turn = turns[numbers.get(prompt.position, 0) if prompt else 0]
        elsewhere = None if turn.number else prompt
        turn.steps.append(
            Step(change.at, change.position, change.id, change, elsewhere, change.edit.agent_id)
        )
        turn.changes.append(change)
    for turn in turns:
        turn.steps.sort(key=lambda step: step[:2])
        began = {step.agent: step[:2] for step in reversed(turn.steps) if step.agent}
        turn.steps.sort(key=lambda step: began.get(step.agent or "", step[:2]))
    return turns


async def subagent_tasks(scope: Scope, session: str, agents: Collection[str]) -> dict[str, tuple[str, str]]:
    """For each subagent, the id and the text of the task that it was first given."""
    rows = (
        await scope.fetch(SQL["tasks"], session=session, agents=list(agents), task=SUBAGENT_TASK)
        if agents
        else ()
    )
    return {agent: (log_id, decode_said(body).content) for agent, log_id, body in rows}


async def locate(scope: Scope, session: str, turns: Sequence[Turn], event_id: str) -> tuple[Turn, int] | None:
    """The turn that holds a log, an edit or a commit, and its place among that turn's steps."""
    for turn in turns:
        for index, step in enumerate(turn.steps):
            if step.is_named(event_id):
                return turn, index
    rows = await scope.fetch(SQL["prompt_with_id"], session=session, id=event_id)
    positions = [position for (position,) in rows]
    return next(((turn, 0) for turn in turns if turn.prompt and turn.prompt.position in positions), None)


async def with_logs(scope: Scope, session: str, steps: Sequence[Step]) -> list[Step]:
    unread = [step for step in steps if step.event is None]
    rows = await scope.fetch(
        SQL["bodies"],
        session=session,
        times=[step.at for step in unread],
        positions=[step.position for step in unread],
    )
    logs = {position: decode_log(body) for position, body in rows}
    return [step._replace(event=step.event or logs.get(step.position)) for step in steps]
