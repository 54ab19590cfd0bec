"""Drafts of chronicles: the facts on record about a session, put into words with no model call."""

from collections.abc import Container, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

import asyncpg
import msgspec

from ingest.content.paths import is_absolute, normal_path, path_matches
from ingest.events.conversation import Command, TodoList
from projections.queries.logs import decode_log
from projections.queries.phrasing import stands_alone
from projections.queries.prompts import Prompt, prompt_of
from projections.queries.reasons import BRIEFING_OPENING, requests_behind
from projections.queries.replies import Session
from projections.queries.scope import BEGINNING, Scope, queries_beside
from projections.queries.terminal_turns import terminal_turns
from projections.queries.wording import both_ends, counted, dollars, excerpt
from projections.queries.work import (
    ChangedFile,
    MadeCommit,
    Stretch,
    Work,
    decode_mark,
    stretch_values,
    work_of,
)
from projections.views.commits import SHORT_HASH

SQL = queries_beside(__file__)

LATEST_PROMPTS = 5
_FIRST_PROMPTS = 2

decode_todos = msgspec.msgpack.Decoder(TodoList).decode

LISTED = 10
_LATER_PROMPTS = 3
_VERBS = {"new": "Added", "mod": "Changed", "del": "Deleted"}


class Conversation(NamedTuple):
    first_prompt: str
    requests: list[str]  # the first, and the last few that led to edits
    last_reply: str | None
    unanswered: str | None  # the last prompt, if no reply follows it
    rests_on_terminal: bool  # turns that name no session may add to it


async def _conversations(
    scope: Scope, stretches: Sequence[Stretch], latest_prompts: int
) -> list[Conversation]:
    said, lacking = await _ends(scope, stretches, latest_prompts)
    working: list[list[Prompt]] = [[] for _ in stretches]
    for number, *row in await scope.fetch(
        SQL["working_prompts"], **stretch_values(stretches), most=2 * latest_prompts
    ):
        working[number].append(prompt_of(*row))
    # A session without edits, such as a review, is told by all that was asked in it.
    later = [work or own["user"] for own, work in zip(said, working, strict=True)]
    prompts = list({*chain(*later), *chain(*(own["user"][:_FIRST_PROMPTS] for own in said))})
    requests = dict(zip(prompts, await requests_behind(scope, prompts), strict=True))
    return [
        _conversation(own["user"], own["assistant"], later[number], requests, number in lacking)
        for number, own in enumerate(said)
    ]


def _conversation(
    prompts: list[Prompt],
    replies: list[Prompt],
    later: list[Prompt],
    requests: dict[Prompt, Prompt],
    rests_on_terminal: bool,
) -> Conversation:
    prompts, later = _without_briefing(prompts), _without_briefing(later)
    opening = [requests[prompt].text for prompt in prompts[:_FIRST_PROMPTS] if prompt in requests]
    texts = [*islice(filter(stands_alone, opening), 1), *(requests[prompt].text for prompt in later)]
    return Conversation(
        first_prompt=prompts[0].text if prompts else "",
        requests=list(dict.fromkeys(filter(stands_alone, texts))) or opening[:1],
        last_reply=replies[-1].text if replies else None,
        unanswered=prompts[-1].text if prompts and replies and replies[-1].at < prompts[-1].at else None,
        rests_on_terminal=rests_on_terminal,
    )


def _without_briefing(prompts: list[Prompt]) -> list[Prompt]:
    """The parent's chronicle tells what a briefing stands for."""
    return [prompt for prompt in prompts if not prompt.text.startswith(BRIEFING_OPENING)]


async def _ends(
    scope: Scope, stretches: Sequence[Stretch], latest_prompts: int
) -> tuple[list[dict[str, list[Prompt]]], Container[int]]:
    """Each session's first and last turns by speaker, and which sessions took some from their terminal."""
    ends = {"first": _FIRST_PROMPTS, "last": latest_prompts}
    said: list[dict[str, set[Prompt]]] = [{"user": set(), "assistant": set()} for _ in stretches]
    for number, at, position, speaker, body in await scope.fetch(
        SQL["ends"], **stretch_values(stretches), **ends
    ):
        said[number][speaker].add(prompt_of(position, at, stretches[number].session.session_id, body))
    lacking = {
        number: (session.session_id, until)
        for number, (session, until) in enumerate(stretches)
        if session.immorterm_id and not all(said[number].values())
    }
    found = await terminal_turns(scope, lacking.values(), **ends)
    for number, span in lacking.items():
        for turn in found[span]:
            said[number][turn.speaker].add(prompt_of(turn.position, turn.at, None, turn.body))
    in_order = attrgetter("at", "position")
    return [{speaker: sorted(own[speaker], key=in_order) for speaker in own} for own in said], lacking


class Facts(NamedTuple):
    session: Session
    work: Work
    conversation: Conversation
    last_command: Command | None
    open_todos: list[str]
    todos_at: datetime
    tokens: int
    cost: Decimal | None
    seconds: int


async def facts_of(scope: Scope, stretches: Sequence[Stretch], latest_prompts: int) -> list[Facts]:
    rows = await scope.fetch(
        SQL["facts"],
        **stretch_values(stretches),
        too_old=[session.started_at < (scope.horizon or BEGINNING) for session, _ in stretches],
        went_on=[(session.ended_at or session.last_active_at) > until for session, until in stretches],
    )
    conversations = await _conversations(scope, stretches, latest_prompts)
    return list(map(_facts, stretches, await work_of(scope, stretches), conversations, rows))


def _facts(stretch: Stretch, work: Work, conversation: Conversation, row: asyncpg.Record) -> Facts:
    session = stretch.session
    seconds = row["seconds"]
    if seconds is None:
        seconds = ((session.ended_at or session.last_active_at) - session.started_at).total_seconds()
    reported = row["reported_tokens"] is not None
    return Facts(
        session=session,
        work=work,
        conversation=conversation,
        last_command=_last_command(row),
        open_todos=open_todos(
            [decode_todos(body) for body in (*row["subagents_todos"], row["todos"]) if body]
        ),
        todos_at=row["todos_at"] or stretch.until,
        tokens=int(row["reported_tokens"] if reported else row["tokens"] + row["posted_tokens"]),
        cost=row["cost"] if row["reported_cost"] is None else row["reported_cost"],
        seconds=max(int(seconds), row["posted_seconds"]),
    )


def open_todos(lists: Sequence[TodoList]) -> list[str]:
    """Those of the main agent's last list, but for those that a subagent completed."""
    done = {item.text for todos in lists if todos.agent_id for item in todos.items if item.done}
    items = next((todos.items for todos in reversed(lists) if not todos.agent_id), [])
    return [item.text for item in items if not item.done and item.text not in done]


def _last_command(row: asyncpg.Record) -> Command | None:
    if row["command"]:
        event = decode_log(row["command"])
        return event if isinstance(event, Command) else None
    if row["posted_command"]:
        mark = decode_mark(row["posted_command"])
        return Command(command=mark.label, exit_code=mark.exit_code)
    return None


class Draft(msgspec.Struct, array_like=True):
    """The fields of a chronicle that follow from the record, unless someone writes them."""

    summary: str | None
    key_changes: list[str]
    unfinished_work: str | None
    token_usage: int
    cost: str | None
    duration_seconds: int


_decode_draft = msgspec.msgpack.Decoder(Draft).decode


async def drafts_of(scope: Scope, stretches: Sequence[Stretch]) -> list[Draft]:
    """Those that the projector has stored are looked up, and the rest are worked out now."""
    edits = [stretch.session.edit_count for stretch in stretches]
    rows = await scope.fetch(SQL["stored_drafts"], **stretch_values(stretches), edits=edits) if edits else []
    drafts = {number: _decode_draft(draft) for number, draft in rows}
    if missing := [number for number in range(len(stretches)) if number not in drafts]:
        found = await facts_of(scope, [stretches[number] for number in missing], LATEST_PROMPTS)
        drafts.update(zip(missing, map(draft_from, found), strict=True))
    return [drafts[number] for number in range(len(stretches))]


def draft_from(facts: Facts) -> Draft:
    return Draft(
        summary=_summary(facts.session.title, facts.conversation),
        key_changes=_key_changes(facts),
        unfinished_work=_unfinished_work(facts),
        token_usage=facts.tokens,
        cost=None if facts.cost is None else dollars(facts.cost),
        duration_seconds=facts.seconds,
    )


def _summary(title: str | None, said: Conversation) -> str | None:
    first, *later = said.requests or [""]
    asked = excerpt(first, 400)
    lines = [heading] if (heading := own_title(title, said)) else []
    if asked:
        lines.append(f"Asked: {asked}" if lines else asked)
    lines += (f"Later: {excerpt(prompt, 200)}" for prompt in later[-_LATER_PROMPTS:])
    if said.last_reply:
        lines.append(f"Last reply: {both_ends(said.last_reply, 700)}")
    return "\n".join(lines) or None


def own_title(title: str | None, said: Conversation) -> str:
    """Empty when the title only repeats the first prompt."""
    title = excerpt(title or "", 200)
    opening = excerpt(said.first_prompt, 200)
    return "" if opening.startswith(title.removesuffix("…")) else title


def _key_changes(facts: Facts) -> list[str]:
    # An amended commit comes again under the same subject.
    commits = {made.subject or made.commit.hash: made for made in facts.work.commits}
    changes = [_commit_line(made, facts.session.branch) for made in list(commits.values())[-LISTED:]]
    if len(commits) > LISTED:
        changes.insert(0, counted(len(commits) - LISTED, "earlier commit"))
    folder = _folder(facts)
    files = sorted(_project_files(facts), key=lambda file: (-file.ins - file.removed, file.path))
    changes += (
        f"{_VERBS[file.status]} {file.path.removeprefix(folder)} (+{file.ins} -{file.removed})"
        for file in files[:LISTED]
    )
    return changes + _rest(len(files), "file")


def _commit_line(made: MadeCommit, branch: str | None) -> str:
    line = f"Commit {made.commit.hash[:SHORT_HASH]} {excerpt(made.subject, 200)}".rstrip()
    return line if made.commit.branch in (None, branch) else f"{line} (on {made.commit.branch})"


def _unfinished_work(facts: Facts) -> str | None:
    lines = [f"To do: {excerpt(todo, 300)}" for todo in facts.open_todos[:LISTED]]
    lines += _rest(len(facts.open_todos), "to-do item")
    if lines and (since := sum(made.at > facts.todos_at for made in facts.work.commits)):
        lines.append(f"That list was last updated {counted(since, 'commit')} before the end.")
    if (prompt := facts.conversation.unanswered) and _expects_reply(prompt):
        lines.append(f"No reply to the last prompt: {excerpt(prompt, 300)}")
    if (command := facts.last_command) and command.exit_code:
        lines.append(f"The last command failed (exit {command.exit_code}): {excerpt(command.command, 300)}")
        if output := " ".join(command.output[-300:].split()):
            lines.append(f"Its output ended: {output}")
    folder = _folder(facts)
    if paths := sorted(
        file.path.removeprefix(folder) for file in _project_files(facts) if _uncommitted(file, facts.work)
    ):
        lines.append(
            "Edited, with no commit on record: " + ", ".join(paths[:LISTED] + _rest(len(paths), "file"))
        )
    return "\n".join(lines) or None


def _expects_reply(prompt: str) -> bool:
    """Unlike "thanks", "exit" or "/cost"."""
    is_bare_command = prompt.startswith("/") and prompt[1:].strip().isalnum()
    return stands_alone(prompt) and not is_bare_command


def _project_files(facts: Facts) -> list[ChangedFile]:
    """Without files that came and went, and without plans and scratch files outside the project."""
    folder = _folder(facts)
    committed = {name for made in facts.work.commits for name in made.commit.files}

    def is_inside(path: str) -> bool:
        return (
            path.startswith(folder)
            or not is_absolute(path)
            or any(path_matches(path, name) for name in committed)
        )

    return [
        file
        for file in facts.work.files.values()
        if is_inside(file.path) and not (file.created and file.deleted)
    ]


def _uncommitted(file: ChangedFile, work: Work) -> bool:
    for made in reversed(work.commits):
        if not made.follows(file.last_at, file.last_position):
            break
        if not made.commit.files or any(path_matches(file.path, name) for name in made.commit.files):
            return False
    return True


def _folder(facts: Facts) -> str:
    return normal_path(facts.session.folder).rstrip("/") + "/" if facts.session.folder else ""


def _rest(count: int, noun: str) -> list[str]:
    return ["and " + counted(count - LISTED, f"more {noun}")] if count > LISTED else []
