"""The requests that some edits served, each with its tests, its cost and what it left unfinished."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Annotated

from msgspec import Meta

from ingest.events.conversation import Command, TodoList
from ingest.shell.testing import HINTS, outcome_of, runs_of_tests
from projections.queries.changes import ChangeId, StoredChange, changes_by_id
from projections.queries.chronicles.drafts import decode_todos, open_todos
from projections.queries.listing import Question
from projections.queries.logs import decode_log
from projections.queries.reasons import Reason, reasons_behind
from projections.queries.replies import Session
from projections.queries.review.commands import runs_as_changes
from projections.queries.review.replies import Request, Requests, RunOfTests
from projections.queries.scope import END, Scope, queries_beside
from projections.queries.sessions import sessions_by_id
from projections.queries.wording import dollars, excerpt, without_middle
from projections.views.sessions import canonical_tool

SQL = queries_beside(__file__)

_TEXT_CHARS = 2000
_MOST_TESTS = 5
_CommandId = Annotated[str, Meta(pattern=r"^[0-9]{1,18}@[^\0]{1,256}$")]


class EditsQuestion(Question, kw_only=True):
    change_ids: Annotated[list[ChangeId], Meta(max_length=100_000)]
    command_ids: Annotated[list[_CommandId], Meta(max_length=100_000)] = []  # noqa: RUF012


@dataclass
class _Session:
    """The parts of a session's record that its requests share out. Every list is oldest first."""

    times: dict[str, list[datetime]] = field(default_factory=lambda: {"prompt": [], "edit": []})
    tests: list[tuple[int, RunOfTests]] = field(default_factory=list)  # with its position in the log
    todo_lists: list[tuple[datetime, TodoList]] = field(default_factory=list)

    def next(self, kind: str, moment: datetime) -> datetime:
        times = self.times[kind]
        return times[index] if (index := bisect_right(times, moment)) < len(times) else END


@dataclass
class _Work:
    """One request's edits in one session, oldest first. Its turns last from `start` to `end`."""

    edits: list[tuple[StoredChange, Reason]] = field(default_factory=list)
    end: datetime = END
    tokens: int = 0
    costs: list[Decimal | None] = field(default_factory=list)

    @property
    def last(self) -> StoredChange:
        return self.edits[-1][0]

    @property
    def start(self) -> datetime:
        change, reason = self.edits[0]
        return reason.request.at if reason.request else change.at


async def describe_requests(scope: Scope, question: EditsQuestion) -> Requests:
    """Group edits by the requests that they served, with each one's tests, cost and unfinished work."""
    changes = list((await changes_by_id(scope, question.change_ids)).values())
    changes += await runs_as_changes(scope, question.command_ids) if question.command_ids else ()
    changes.sort(key=lambda change: (change.at, change.position))
    grouped: defaultdict[tuple[str | None, int | None], _Work] = defaultdict(_Work)
    for change, reason in zip(changes, await reasons_behind(scope, changes), strict=True):
        grouped[change.session, reason.request and reason.request.position].edits.append((change, reason))
    works = sorted(grouped.values(), key=lambda work: work.start)
    records = await _records(scope, works)
    for work in works:
        work.end = records[work.last.session].next("prompt", work.last.at)
    await _share_out_usage(scope, works)
    sessions = await sessions_by_id(scope, records)
    return Requests(
        requests=[
            _request(work, sessions.get(work.last.session or ""), records[work.last.session])
            for work in works
        ]
    )


async def _records(scope: Scope, works: list[_Work]) -> defaultdict[str | None, _Session]:
    sinces = {work.last.session: work.start for work in reversed(works) if work.last.session}
    sessions = list(sinces)
    records: defaultdict[str | None, _Session] = defaultdict(_Session)
    for session, kind, at in await scope.fetch(SQL["landmarks"], sessions=sessions):
        records[session].times[kind].append(at)
    for session, at, position, body in await scope.fetch(
        SQL["commands"],
        sessions=sessions,
        sinces=list(sinces.values()),
        hints=[hint.encode() for hint in HINTS],
    ):
        if isinstance(command := decode_log(body), Command) and (run := _test_run(command, at)):
            records[session].tests.append((position, run))
    for session, at, body in await scope.fetch(SQL["todo_lists"], sessions=sessions):
        records[session].todo_lists.append((at, decode_todos(body)))
    return records


def _test_run(command: Command, at: datetime) -> RunOfTests | None:
    if not (tests := runs_of_tests(command.command)):
        return None
    return RunOfTests(
        command=excerpt(" && ".join(tests), 200),
        outcome=outcome_of(command.command, command.exit_code, command.output),
        exit_code=command.exit_code,
        last_line=excerpt(command.output.strip().rpartition("\n")[2], 200),
        timestamp=at,
    )


async def _share_out_usage(scope: Scope, works: list[_Work]) -> None:
    """Each reply counts once, for the latest request that was under way."""
    by_session = defaultdict(list)
    for work in reversed(works):
        by_session[work.last.session].append(work)
    rows = await scope.fetch(SQL["usage"], sessions=list(filter(None, by_session)))
    self_counting = {row["session"] for row in rows if row["reported"]}
    for session, at, tokens, cost, reported in rows:
        owner = next((work for work in by_session[session] if work.start <= at < work.end), None)
        if owner and tokens and reported == (session in self_counting):
            owner.tokens += tokens
            owner.costs.append(cost)


def _request(work: _Work, session: Session | None, record: _Session) -> Request:
    last, reasons = work.last, [reason for _, reason in work.edits]
    request, tests = reasons[0].request, _tests_after(work, record)
    proposal = next((reason.proposal for reason in reasons if reason.proposal), None)
    is_priced = work.costs and None not in work.costs
    return Request(
        request=request and without_middle(request.text, _TEXT_CHARS),
        prompts=_distinct(excerpt(reason.follow_up, 300) for reason in reasons),
        proposal=proposal and without_middle(proposal, _TEXT_CHARS),
        answers=list(reasons[-1].answers),
        session_id=last.session,
        author=session.author if session else last.actor,
        actor=last.actor,
        ai_tool=canonical_tool(last.edit.ai_tool) or (session.ai_tool if session else None),
        model=last.edit.model or (session.model if session else None),
        timestamp=work.start,
        change_ids=[change.id for change, _ in work.edits if change.edit.path],
        command_ids=[change.id for change, _ in work.edits if not change.edit.path],
        tests=tests,
        tokens=work.tokens,
        cost=dollars(sum(filter(None, work.costs), Decimal())) if is_priced else None,
        unfinished=[f"To do: {excerpt(todo, 300)}" for todo in _todos_left(work, record)],
    )


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))


def _tests_after(work: _Work, record: _Session) -> list[RunOfTests]:
    """The last run of each test command after the request's last edit, until later work began."""
    edited = work.last.at, work.last.position
    runs = [run for position, run in record.tests if (run.timestamp, position) > edited]
    stop = record.next("edit", max(runs[0].timestamp, work.end)) if runs else END
    latest = {run.command: run for run in runs if run.timestamp < stop}
    return sorted(latest.values(), key=lambda run: run.timestamp)[-_MOST_TESTS:]


def _todos_left(work: _Work, record: _Session) -> list[str]:
    """Those that the agent had open as it worked on the request, and never completed in that session."""
    then = [todos for at, todos in record.todo_lists if work.start <= at < work.end]
    in_the_end = open_todos([todos for _, todos in record.todo_lists])
    return [todo for todo in open_todos(then) if todo in in_the_end]
