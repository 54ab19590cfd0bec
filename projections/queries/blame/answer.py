"""`blame_file`: its question, and the prompt, agent and commit that it gives for each traced line."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Annotated, Any, ClassVar, Literal

from msgspec import UNSET, Meta
from msgspec.structs import asdict

from ingest.content.patches import count_lines, split_lines
from ingest.events.base import Place
from ingest.limits import MAX_BLAMED_LINES
from ingest.refusals import InvalidError, TooLargeError
from ingest.routes.files import file_content
from projections.queries.blame.lines import Line, content_of, forms_of
from projections.queries.blame.partial import UNKNOWN
from projections.queries.blame.tracing import Traced, trace
from projections.queries.blame.witness import settle_by_commits
from projections.queries.changes import ChangeId, StoredChange
from projections.queries.commits import CommitsQuestion, list_git_commits
from projections.queries.files import unlinked_folders
from projections.queries.listing import MAX_LIMIT, Question, WantedPath
from projections.queries.reasons import earlier_request, reasons_behind
from projections.queries.replies import Blame, BlamedLine, Cause, CommitEntry, CommittedLines, Form
from projections.queries.scope import Scope
from projections.queries.sessions import sessions_by_id
from projections.views.sessions import canonical_tool

PROMPT_CHARS = 500

LineNumber = Annotated[int, Meta(ge=1, le=1_000_000_000, description="A line, from 1.")]
_ROUNDING = timedelta(seconds=1)  # git keeps whole seconds


class BlameQuestion(Question, kw_only=True):
    may_be_empty: ClassVar[frozenset[str]] = frozenset({"content", "content_base64"})

    file_path: WantedPath
    line_number: Annotated[LineNumber, Meta(description="One line, with its earlier forms.")] | None = None
    start_line: LineNumber = 1
    end_line: LineNumber | None = None
    change_id: Annotated[ChangeId, Meta(description="Blame the file as this edit left it.")] | None = None
    content: Annotated[str, Meta(description="The file as it is now, if that may differ.")] | None = None
    content_base64: Annotated[bytes, Meta(description="`content`, for any bytes.")] | None = None
    place: Annotated[Place, Meta(description="The clone that holds the file.")] | None = None
    as_of: Annotated[datetime, Meta(description="When `content` was so, if not now.")] | None = None
    commits: Annotated[list[CommittedLines], Meta(description="What `git blame` says of `content`.")] = []  # noqa: RUF012


async def blame_file(scope: Scope, question: BlameQuestion) -> Blame:
    """Get the prompt, session, agent and commit behind each line of a file. Use it before changing code
    whose purpose is unclear. `line_number` adds that line's earlier forms. Evidence `none` means that no
    recorded agent wrote the line."""
    content = _given_content(question)
    traced = await trace(
        scope, question.file_path, content, question.place, question.change_id, question.as_of
    )
    record = traced.record
    record.files |= await settle_by_commits(scope, record.repository, traced.lines, question.commits)
    blame = await blame_of(scope, traced, question, is_given=content is not None)
    if all(line.evidence == "none" for line in blame.lines):
        blame.unlinked_folders = await unlinked_folders(scope, question.file_path, question.place)
    return blame


async def blame_of(scope: Scope, traced: Traced, question: BlameQuestion, *, is_given: bool = False) -> Blame:
    """With `is_given` the reader sent the content, so none of it is masked."""
    first, last = question.line_number or question.start_line, question.line_number or question.end_line
    if first > max(len(traced.lines), not question.line_number):
        raise InvalidError(f"{question.file_path} has no line {first}: it ends at line {len(traced.lines)}")
    if last and last < first:
        raise InvalidError("`end_line` comes before `start_line`")
    whole = content_of(traced.lines)
    senders = traced.record.senders
    texts = _shown_lines(whole if is_given else scope.reveal(whole, *senders))
    lines = traced.lines[first - 1 : last]
    forms = forms_of(lines[0]) if question.line_number else []
    edits = [*(line.author for line in lines), *(form.by for form in forms)]
    causes = await causes_of(scope, edits, traced.record.files, None if forms else PROMPT_CHARS)
    entries = [
        BlamedLine(number, text, _evidence(line), traced.seen_in(line) or UNSET, **causes[id(line.author)])
        for number, (line, text) in enumerate(zip(lines, texts[first - 1 :], strict=False), first)
        if line.text != UNKNOWN or is_given
    ]
    if forms and entries:
        # The middle of a key is not recognisable alone, so a masked line shows no other form.
        is_secret = split_lines(scope.reveal(whole, *senders))[first - 1 : first] != [lines[0].text]
        entries[0].history = [
            Form(
                entries[0].text if is_secret else _shown_lines(scope.reveal(form.text, *senders))[0],
                form.action,
                form.by.edit.path if form.by else None,
                form.by.edit.tool_name if form.by else None,
                **causes[id(form.by)],
            )
            for form in forms
        ]
        if (author := lines[0].author) and (earlier := await earlier_request(scope, author)):
            entries[0].earlier_request = earlier.text
    return Blame(
        file_path=traced.path,
        space=scope.space,
        earlier_names=traced.earlier_names,
        line_count=len(traced.lines),
        partial=not traced.is_whole,
        lines=entries,
    )


def _given_content(question: BlameQuestion) -> bytes | None:
    content = question.content_base64 if question.content is None else question.content.encode()
    if content is None:
        return None
    if question.change_id:
        raise InvalidError("give `content` or `change_id`, not both")
    if count_lines(file_content(content, "content")) > MAX_BLAMED_LINES:
        raise TooLargeError(f"a blame covers at most {MAX_BLAMED_LINES:,} lines")
    return content


def _shown_lines(content: bytes) -> list[str]:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").split("\n")


def _evidence(line: Line) -> Literal["exact", "inferred", "none"]:
    return "none" if line.author is None else "exact" if line.exact else "inferred"


async def causes_of(
    scope: Scope, edits: Iterable[StoredChange | None], files: Mapping[str, str], cut: int | None
) -> dict[int, dict[str, Any]]:
    """The fields of a `Cause`, by the `id()` of each edit and of None. Texts stop at `cut` characters."""
    changes = list({id(change): change for change in edits if change}.values())
    reasons = await reasons_behind(scope, changes)
    sessions = await sessions_by_id(scope, (change.session for change in changes))
    commits = await commits_holding(scope, changes, files)
    causes: dict[int, dict[str, Any]] = {id(None): dict.fromkeys(Cause.__struct_fields__)}
    for change, reason in zip(changes, reasons, strict=True):
        session = sessions.get(change.session or "")
        cause = Cause(
            session_id=change.session,
            change_id=change.id,
            **reason.as_fields(cut),
            author=session.author if session else change.actor,
            actor=change.actor,
            ai_tool=canonical_tool(change.edit.ai_tool) or (session.ai_tool if session else None),
            model=change.edit.model or (session.model if session else None),
            commit=commits.get(change.id),
            timestamp=change.at,
        )
        causes[id(change)] = asdict(cause)
    return causes


async def commits_holding(
    scope: Scope, changes: Iterable[StoredChange], files: Mapping[str, str]
) -> dict[str, str]:
    """A commit's hash for the id of each change that has one. `files` names each path's file."""
    by_file: dict[str, list[StoredChange]] = defaultdict(list)
    for change in sorted(changes, key=attrgetter("at")):
        if change.session:
            by_file[files[change.file.path]].append(change)
    found = {}
    for edits in by_file.values():
        commits = await _commits_since(scope, edits[-1].edit.path, edits[0])
        successors = {old: commit.id for commit in commits for old in commit.replaces}
        by_session: dict[str | None, list[CommitEntry]] = defaultdict(list)
        for commit in commits:
            for session in {commit.session_id, *commit.contributing_sessions}:
                by_session[session].append(commit)
        for change in edits:
            if first := next(
                (c for c in by_session.get(change.session, ()) if _end_of(c) >= change.at), None
            ):
                found[change.id] = _rewritten(first.id, successors)
    return found


async def _commits_since(scope: Scope, path: str, first: StoredChange) -> list[CommitEntry]:
    question = CommitsQuestion(file_path=path, start_date=(first.at - _ROUNDING).isoformat(), limit=MAX_LIMIT)
    commits: list[CommitEntry] = []
    while True:
        page = await list_git_commits(scope, question)
        commits += page.commits
        if not page.next_cursor:
            return commits[::-1]
        question.cursor = page.next_cursor


def _end_of(commit: CommitEntry) -> datetime:
    return commit.timestamp if commit.timestamp.microsecond else commit.timestamp + _ROUNDING


def _rewritten(commit: str, successors: dict[str, str]) -> str:
    seen = set()
    while commit in successors and commit not in seen:
        seen.add(commit)
        commit = successors[commit]
    return commit
