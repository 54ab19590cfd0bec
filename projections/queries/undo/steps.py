"""From a file's edits to the versions that an undo merges."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from asyncpg import Record

from ingest.content.patches import PatchMismatchError, apply_patch, content_hash, count_lines, split_lines
from ingest.events.files import ABSENT
from projections.queries.changes import StoredChange, change_rows, with_patch
from projections.queries.contents import Version, Wanted, content_in, versions_with_hashes
from projections.queries.scope import Scope, queries_beside
from projections.queries.undo.locating import Located, origins
from projections.queries.undo.obstacles import NO_RECORD, fragment_of
from projections.queries.undo.work import FileState, Step

SQL = queries_beside(__file__)
_ONE_CALL = timedelta(minutes=1)
_MOST_MOVES = 10
# These bound the server's memory. A reply holds at least one file, and more until it has `_PAGE_BYTES`.
_PAGE_BYTES = 4 * 1024 * 1024
_MOST_BYTES_OF_A_FILE = 34 * 1024 * 1024
_MOST_LINES = 1_500_000
_TOO_LARGE = "its recorded versions are too large to merge"
_CREDENTIAL = "it holds a credential that only the person who recorded it may read"

Starts = Mapping[str, Version]
Run = list[Located]


class NotExactError(Exception):
    """Its message completes "The file is left alone: …"."""


def runs_of(edits: Sequence[Located]) -> list[Run]:
    """A file's edits in runs with nobody else's change between them. Those that cancel out are dropped."""
    moves = origins(edits)
    deletions = {origin.change.id for origin in moves.values()}
    runs: list[Run] = []
    for located in edits:
        if located.change.id in deletions:
            continue
        if origin := moves.get(located.change.id):
            runs.append([origin, located])
        elif runs and _continues(runs[-1][-1], located):
            runs[-1].append(located)
        else:
            runs.append([located])
    return [run for run in runs if not _continues(run[-1], run[0]) and not _leaves_nothing(run)]


def _continues(earlier: Located, later: Located) -> bool:
    left, found = earlier.change.edit, later.change.edit
    is_exact = left.patch is not None and found.patch is not None
    is_same = left.after == found.before and left.mode_after == found.mode_before
    return earlier.path == later.path and is_exact and is_same


def _leaves_nothing(run: Run) -> bool:
    return run[0].change.edit.before == run[-1].change.edit.after == ABSENT


async def first_page(scope: Scope, files: Sequence[list[Run]]) -> tuple[int, Starts]:
    """How many of the files go into one reply, and by hash the versions that their runs start from."""
    wanted = [{(run[0].change.file.id, run[0].change.edit.before) for run in runs} for runs in files]
    checkpointed = await _checkpoints(scope, "start_sizes", set().union(*wanted))
    sizes: dict[str | None, int] = {row["hash"]: row["size"] for row in checkpointed}
    count = total = 0
    while count < len(files) and total < _PAGE_BYTES:
        total += sum(sizes.get(digest, 0) for _, digest in wanted[count])
        count += 1
    if total > _PAGE_BYTES + _MOST_BYTES_OF_A_FILE // 2:  # the last file reads its versions one by one
        wanted[count - 1] = set()
    rows = await _checkpoints(scope, "starts", set().union(*wanted[:count]))
    contents = ((digest, actor, content_in(body)) for digest, actor, body in rows)
    return count, {
        digest: Version(content, frozenset([actor]), None)
        for digest, actor, content in contents
        if content is not None
    }


async def _checkpoints(scope: Scope, query: str, wanted: set[tuple[int, str | None]]) -> list[Record]:
    files, hashes = zip(*wanted, strict=True) if wanted else ((), ())
    return await scope.fetch(SQL[query], files=files, hashes=hashes, reader=scope.reader)


def is_page_full(size: int) -> bool:
    return size >= 2 * _PAGE_BYTES


async def steps_of(scope: Scope, runs: list[Run], starts: Starts) -> list[Step]:
    steps: list[Step] = []
    for run in runs:
        steps.append(await _step(scope, run, starts))
        if sum(step.size for step in steps) > _MOST_BYTES_OF_A_FILE:
            raise NotExactError(_TOO_LARGE)
    return steps


async def _step(scope: Scope, run: Run, starts: Starts) -> Step:
    first, last = run[0].change, run[-1].change
    step = Step(old_path=run[0].path, path=run[-1].path, before=None, after=None, at=last.at)
    if hunks := fragment_of(first.edit):
        if scope.reveal(first.edit.diff or b"", first.actor) != first.edit.diff:
            raise NotExactError(_CREDENTIAL)
        step.fragment = hunks
        return step
    start = await _version_before(scope, first, starts)
    before = None if first.edit.before == ABSENT else start.content
    after = None if last.edit.after == ABSENT else await _patched(scope, start.content, run)
    if content_hash(after) != last.edit.after:
        raise NotExactError(NO_RECORD)
    senders = start.senders | {located.change.actor for located in run}
    if any(content and scope.reveal(content, *senders) != content for content in (before, after)):
        raise NotExactError(_CREDENTIAL)
    step.before = None if before is None else FileState(before, first.edit.mode_before)
    step.after = None if after is None else FileState(after, last.edit.mode_after)
    return step


async def _patched(scope: Scope, content: bytes, run: Run) -> bytes:
    if content_hash(content) == run[-1].change.edit.after:  # a move, or a change of mode
        return content
    if max(count_lines(content), *(located.change.edit.line_count or 0 for located in run)) > _MOST_LINES:
        raise NotExactError(_TOO_LARGE)
    lines = split_lines(content)
    try:
        for located in run:
            apply_patch(lines, (await with_patch(scope, located.change)).edit.patch or [])
    except PatchMismatchError:
        raise NotExactError(NO_RECORD) from None
    joined = bytearray()
    for line in lines:  # `join` would take 80 bytes more for each line
        joined += line
    return bytes(joined)


async def _version_before(scope: Scope, change: StoredChange, starts: Starts) -> Version:
    wanted = change.edit.before or ""
    if wanted == ABSENT:
        return Version(b"", frozenset(), None)
    sought = Wanted(change.file.id, wanted, change.session)
    if version := starts.get(wanted) or (await versions_with_hashes(scope, [sought])).get(sought):
        return version
    raise NotExactError(NO_RECORD)


async def later_paths(scope: Scope, files: Sequence[int]) -> dict[int, str]:
    """Where recorded moves took those of the files that they left absent."""
    found: dict[int, str] = {}
    following = {file: file for file in files}
    for _ in range(_MOST_MOVES):
        rows = (
            await change_rows(scope, "last_of_each_file", files=list(following), outlines=True)
            if following
            else []
        )
        gone = [change for change in map(StoredChange.of, rows) if change.edit.change_type == "deleted"]
        if not gone:
            break
        times = [change.at for change in gone]
        rows = await scope.fetch(SQL["added_near"], times=times, span=_ONE_CALL)
        edits = [Located(change, change.edit.path) for change in (*gone, *map(StoredChange.of, rows))]
        moves = origins(edits)
        arrivals = [(moves[change.id].change.file.id, change) for change, *_ in edits if change.id in moves]
        found |= {following[source]: change.edit.path for source, change in arrivals}
        following = {change.file.id: following[source] for source, change in arrivals}
    return found
