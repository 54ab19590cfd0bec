"""The edits that wrote a diff's added lines, and those that took out its removed ones."""

from asyncio import Semaphore, gather
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from ingest.content.patches import count_lines
from ingest.events.base import Place
from ingest.events.files import UNDO_TOOLS
from ingest.events.times import in_utc
from ingest.limits import MAX_BLAMED_LINES
from ingest.refusals import TooLargeError
from projections.queries.authorship import authorless
from projections.queries.blame.tracing import Traced, trace
from projections.queries.changes import StoredChange
from projections.queries.listing import Question
from projections.queries.review.replies import ChangedFile, TracedDiff, TracedFile, WrittenLine
from projections.queries.scope import BEGINNING, Scope

_FILES_AT_ONCE = 4
_TELLING_CHARS = 30  # a line this long is seldom removed twice by chance


class DiffQuestion(Question, kw_only=True):
    files: Annotated[list[ChangedFile], Meta(max_length=1000)]
    place: Annotated[Place, Meta(description="The clone that holds the files.")] | None = None
    since: Annotated[datetime, Meta(description="When the diff's base was committed.")] | None = None
    as_of: Annotated[datetime, Meta(description="When its head was, if it is committed.")] | None = None


async def trace_diff(scope: Scope, question: DiffQuestion) -> TracedDiff:
    """Get the edit that wrote each added line of a diff, and the edit that took out each removed line."""
    room = Semaphore(_FILES_AT_ONCE)

    async def traced(file: ChangedFile) -> Traced:
        async with room:
            return await trace(
                scope, file.file_path, file.content_base64, question.place, None, question.as_of
            )

    if any(count_lines(file.content_base64) > MAX_BLAMED_LINES for file in question.files):
        raise TooLargeError(f"a blame covers at most {MAX_BLAMED_LINES:,} lines")
    files = list(zip(question.files, await gather(*map(traced, question.files)), strict=True))
    written = [_written(file, found) for file, found in files]
    sessions = {
        author.session
        for (_, found), lines in zip(files, written, strict=True)
        for line in lines
        if (author := found.lines[line.line - 1].author)
    }
    since = in_utc(question.since) if question.since else BEGINNING
    removed = [await _removers(scope, file, found, since, sessions) for file, found in files]
    return TracedDiff(files=list(map(TracedFile, (file.file_path for file, _ in files), written, removed)))


def _written(file: ChangedFile, traced: Traced) -> list[WrittenLine]:
    numbers = {number for number in file.added if 0 < number <= len(traced.lines)}
    lines = ((number, traced.lines[number - 1]) for number in sorted(numbers))
    return [
        WrittenLine(number, line.author.id, traced.seen_in(line)) for number, line in lines if line.author
    ]


async def _removers(
    scope: Scope, file: ChangedFile, traced: Traced, since: datetime, sessions: set[str | None]
) -> list[list[str | None]]:
    """For each line of each removed passage, the id of the edit that took it out.

    A rebase or a squash leaves the edits older than the base, so age alone does not rule one out.
    """
    if not file.removed:
        return []
    record = traced.record
    names = {record.files[traced.path], *(name.name for name in traced.earlier_names)}
    edits = [
        change
        for change in record.changes
        if record.files[change.file.path] in names and change.edit.tool_name not in UNDO_TOOLS
    ]
    no_agents = await authorless(scope, edits)
    takers: dict[str, list[StoredChange]] = {}  # by a line's text, oldest first
    for change in (change for change in edits if change.id not in no_agents):
        added, removed = (_counted(side.split(b"\n")) for side in change.sides(scope))
        belongs = change.at >= since or change.session in sessions
        for text in removed - added:
            if belongs or len(text) >= _TELLING_CHARS:
                takers.setdefault(text, []).append(change)
    return [_passages_removers(passage, takers) for passage in file.removed]


def _counted(lines: Iterable[bytes]) -> Counter[str]:
    return Counter(line.decode(errors="replace").strip() for line in lines)


def _passages_removers(passage: list[str], takers: dict[str, list[StoredChange]]) -> list[str | None]:
    """Of the edits that removed a line, the one that removed most of its passage, and then the latest.

    A blank line or a brace says nothing by itself, so it goes with the line before it.
    """
    texts = [text.strip() for text in passage]
    telling = {text for text in texts if any(map(str.isalnum, text))}
    scores = Counter(change.id for text in telling for change in takers.get(text, ()))

    def remover(text: str) -> str | None:
        best = max(reversed(takers.get(text, [])), key=lambda change: scores[change.id], default=None)
        return best.id if best else None

    found = []
    last = next((remover(text) for text in texts if text in telling), None)
    for text in texts:
        last = remover(text) if text in telling else last
        found.append(last)
    return found
