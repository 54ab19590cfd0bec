"""The edits that wrote a diff's added lines, and those that took out its removed ones."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta

from ingest.content.patches import count_lines
from ingest.content.paths import normal_path
from ingest.events.base import Place
from ingest.events.files import UNDO_TOOLS
from ingest.events.times import in_utc
from ingest.limits import MAX_BLAMED_LINES
from ingest.refusals import TooLargeError
from projections.queries.authorship import authorless
from projections.queries.blame.lines import DISTINCTIVE, Line, is_imported
from projections.queries.blame.pacing import paced
from projections.queries.blame.tracing import Traced, trace
from projections.queries.blame.witness import Doubt, settle
from projections.queries.changes import StoredChange
from projections.queries.files import likely_copies
from projections.queries.listing import Question
from projections.queries.review.commands import Gap, credit_commands
from projections.queries.review.replies import ChangedFile, TracedDiff, TracedFile, WrittenLine
from projections.queries.scope import BEGINNING, END, Scope
from projections.views.provenance import key_of, turn_of

_Test = Callable[[StoredChange], bool]


class _Edit(NamedTuple):
    change: StoredChange
    added: Counter[str]  # the texts of its lines, without indentation
    removed: Counter[str]


class DiffQuestion(Question, kw_only=True):
    files: Annotated[list[ChangedFile], Meta(max_length=1000)]
    place: Annotated[Place, Meta(description="The clone that holds the files.")] | None = None
    since: Annotated[datetime, Meta(description="When the diff's base was committed.")] | None = None
    as_of: Annotated[datetime, Meta(description="When its head was, if it is committed.")] | None = None


async def trace_diff(scope: Scope, question: DiffQuestion) -> TracedDiff:
    """Get the edit that wrote each added line of a diff, and the edit that took out each removed line."""
    if any(count_lines(file.content_base64) > MAX_BLAMED_LINES for file in question.files):
        raise TooLargeError(f"a blame covers at most {MAX_BLAMED_LINES:,} lines")
    files = []
    for file in question.files:  # one by one, because replays that take turns need a quarter more time
        path, content = file.file_path, file.content_base64
        traced = await trace(scope, path, content, question.place, None, question.as_of, only=set(file.added))
        files.append((file, traced, await _edits_of(scope, file, traced)))
    since = in_utc(question.since) if question.since else BEGINNING
    turns = _turns_with_new_lines(files)

    def is_recent(change: StoredChange) -> bool:
        """A rebase or a squash leaves a diff's own edits older than its base, so age alone does not tell."""
        return change.at >= since or turn_of(change.session, change.edit) in turns

    gaps, recent = [], []
    for file, traced, edits in files:
        own = [edit.change for edit in edits if is_recent(edit.change)]
        lost = [number - 1 for number, line in _added_lines(file, traced).items() if not line.author]
        if lost and any(map(is_imported, own)):
            await paced(settle, traced.lines, [Doubt(lost, own)])
        renames = [change.id for change in own if change.edit.moved_from and file.old_file_path]
        written, removed = _written(file, traced, edits, is_recent), _removers(file, traced, edits, is_recent)
        answer = TracedFile(file.file_path, written, removed, renames[-1] if renames else None)
        gaps.append(Gap(file, traced.record.repository, answer))
        recent += own
    until = in_utc(question.as_of) if question.as_of else END
    command_ids = await credit_commands(scope, gaps, recent, since, until)
    reply = TracedDiff(files=[gap.answer for gap in gaps], command_ids=command_ids, space=scope.space)
    if not any(answer.added for answer in reply.files):
        paths = [file.file_path for file in question.files]
        reply.unlinked_folders = await likely_copies(scope, paths, question.place)
    return reply


def _added_lines(file: ChangedFile, traced: Traced) -> dict[int, Line]:
    return {
        number: traced.lines[number - 1] for number in sorted(file.added) if 0 < number <= len(traced.lines)
    }


def _turns_with_new_lines(files: list[tuple[ChangedFile, Traced, list[_Edit]]]) -> set[str]:
    """The turns that wrote an added line whose text the base did not have.

    A short line recurs by chance, so it counts only if the diff adds most of what its edit wrote.
    """
    removed = {key_of(text.encode()) for file, *_ in files for passage in file.removed for text in passage}
    turns = set()
    for file, traced, edits in files:
        added = _added_lines(file, traced)
        kept = {line.key for number, line in enumerate(traced.lines, 1) if number not in added}
        merged = {change.id for change in _edits_in_base(file, traced)}
        keys = {line.key for line in added.values()}
        shown = {edit.change.id for edit in edits if _is_mostly_among(edit, keys)} - merged
        for line in added.values():
            if not (line.author and line.key) or line.key in kept or line.key in removed:
                continue
            if len(line.key) < DISTINCTIVE:
                is_own = line.author.id in shown
            else:  # one edit's lines may have gone into two commits
                is_own = line.action == "written" or line.author.id not in merged
            if is_own:
                turns.add(turn_of(line.author.session, line.author.edit))
    return turns


def _is_mostly_among(edit: _Edit, keys: set[bytes]) -> bool:
    written = {key_of(text.encode()) for text in _telling(edit.added - edit.removed)}
    return 2 * len(written & keys) > len(written)


def _telling(texts: Iterable[str]) -> set[str]:
    """A blank line or a brace says nothing by itself."""
    return {text.strip() for text in texts if any(map(str.isalnum, text))}


def _edits_in_base(file: ChangedFile, traced: Traced) -> list[StoredChange]:
    """Those that wrote a distinctive line which the diff leaves alone."""
    added = set(file.added)
    kept = (line for number, line in enumerate(traced.lines, 1) if number not in added)
    return [line.author for line in kept if line.author and len(line.key) >= DISTINCTIVE]


async def _edits_of(scope: Scope, file: ChangedFile, traced: Traced) -> list[_Edit]:
    """The agents' edits of the file itself, under any of its names, oldest first."""
    record = traced.record
    names = {record.files[traced.path], *(name.name for name in traced.earlier_names)}
    if file.old_file_path:
        old_path = normal_path(file.old_file_path)
        names.add(old_name := record.repository.name_of(old_path))
        if old_name not in record.files.values():
            await record.add({old_path: old_name})
            await record.load()
    changes = [
        change
        for change in record.changes
        if record.files[change.file.path] in names and change.edit.tool_name not in UNDO_TOOLS
    ]
    no_agents = await authorless(scope, changes)
    return [
        _Edit(change, *map(_texts, change.sides(scope))) for change in changes if change.id not in no_agents
    ]


def _texts(lines: bytes) -> Counter[str]:
    return Counter(map(str.strip, lines.decode(errors="replace").split("\n")))


def _written(file: ChangedFile, traced: Traced, edits: list[_Edit], is_recent: _Test) -> list[WrittenLine]:
    """Blame gives moved code to its first author. Here it goes to the recent edit that put it in place."""
    placers = {text: edit.change for edit in edits if is_recent(edit.change) for text in edit.added}
    written = []
    for number, line in _added_lines(file, traced).items():
        if author := line.author:
            if not is_recent(author):
                author = placers.get(line.text.decode(errors="replace").strip(), author)
            seen_in = traced.seen_in(line) if author is line.author else None
            written.append(WrittenLine(number, author.id, seen_in, is_earlier=not is_recent(author)))
    return written


def _removers(
    file: ChangedFile, traced: Traced, edits: list[_Edit], is_recent: _Test
) -> list[list[str | None]]:
    """For each line of each removed passage, the id of the edit that took it out.

    An edit that only removed has no new line to show that it is recent. It counts if all that it took
    is gone, and only in a passage that edits explain in full: another branch may have lost the same lines.
    """
    gone = {text.strip() for passage in file.removed for text in passage}
    gone_for_good = gone - _texts(file.content_base64).keys()
    merged_until = max((change.at for change in _edits_in_base(file, traced)), default=BEGINNING)
    takers: dict[str, list[StoredChange]] = {}  # by a line's text, oldest first
    for change, added, removed in edits if gone else ():
        for text in gone_for_good.intersection(added - removed):
            takers.pop(text, None)
        taken = (removed - added).keys()
        fits = taken <= gone and _telling(taken & gone_for_good) and not _telling(added - removed)
        if is_recent(change) or (change.at > merged_until and fits):
            for text in taken:
                takers.setdefault(text, []).append(change)
    recent = {text: list(filter(is_recent, changes)) for text, changes in takers.items()}
    found = [
        _passages_removers(passage, takers if all(map(takers.get, _telling(passage))) else recent)
        for passage in file.removed
    ]
    last = next((edit for edit in reversed(edits) if _replaces_unseen(edit.change)), None)
    if not (last and is_recent(last.change)):
        return found
    return [
        [
            each or (None if text.strip() in last.added else last.change.id)
            for text, each in zip(*pair, strict=True)
        ]
        for pair in zip(file.removed, found, strict=True)
    ]


def _replaces_unseen(change: StoredChange) -> bool:
    """Whether the edit deleted or overwrote a file without showing what it held."""
    edit = change.edit
    is_whole = edit.change_type == "deleted" or (is_imported(change) and edit.after is not None)
    return is_whole and edit.before is None and not edit.lines_removed


def _passages_removers(passage: list[str], takers: dict[str, list[StoredChange]]) -> list[str | None]:
    """Of the edits that removed a line, the one that removed most of its passage, and then the latest.

    A blank line or a brace goes with the line before it.
    """
    texts = [text.strip() for text in passage]
    telling = _telling(texts)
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
