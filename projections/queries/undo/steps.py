"""From a file's edits to the exact versions that an undo merges."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from ingest.content.patches import PatchMismatchError, apply_patch, content_hash, split_lines
from ingest.events.files import ABSENT, Edit
from ingest.masking.credentials import MASK
from projections.queries.changes import StoredChange, change_rows
from projections.queries.contents import Version, Wanted, content_in, versions_with_hashes
from projections.queries.scope import Scope, queries_beside
from projections.queries.undo.locating import Located, origins
from projections.queries.undo.work import FileState, Step

SQL = queries_beside(__file__)
_ONE_CALL = timedelta(minutes=1)
_MOST_MOVES = 10
_NO_RECORD = "there is no exact record of what it held before"

Starts = Mapping[str, Version]


class NotExactError(Exception):
    """Its message completes "The file is left alone because …"."""


async def checkpointed_starts(scope: Scope, edits: Sequence[Located]) -> Starts:
    """By hash, what checkpoints hold of the versions before these edits. One query serves all files."""
    wanted = {(located.change.file.id, located.change.edit.before) for located in edits}
    files, hashes = zip(*wanted, strict=True) if wanted else ((), ())
    rows = await scope.fetch(SQL["starts"], files=files, hashes=hashes, reader=scope.reader)
    return {
        digest: Version(content, frozenset([actor]), None)
        for digest, actor, body in rows
        if (content := content_in(body)) is not None
    }


async def steps_of(scope: Scope, edits: Sequence[Located], starts: Starts) -> list[Step]:
    for located in edits:
        _check_exact(located.change.edit)
    moves = origins(edits)
    deletions = {origin.change.id for origin in moves.values()}
    runs: list[list[Located]] = []
    for located in edits:
        if located.change.id in deletions:
            continue
        if origin := moves.get(located.change.id):
            runs.append([origin, located])
        elif runs and _continues(runs[-1][-1], located):
            runs[-1].append(located)
        else:
            runs.append([located])
    steps = [await _step(scope, run, starts) for run in runs]
    return [
        step for step in steps if step.before != step.after or (step.after and step.old_path != step.path)
    ]


def _check_exact(edit: Edit) -> None:
    if edit.withheld:
        raise NotExactError("its content is kept out of the record")
    if edit.patch is None or not edit.before or not edit.after or MASK.decode() in edit.path:
        raise NotExactError(_NO_RECORD)


def _continues(earlier: Located, later: Located) -> bool:
    left, found = earlier.change.edit, later.change.edit
    has_same_mode = left.mode_after == found.mode_before
    return earlier.path == later.path and left.after == found.before and has_same_mode


async def _step(scope: Scope, run: list[Located], starts: Starts) -> Step:
    first, last = run[0].change, run[-1].change
    start = await _version_before(scope, first, starts)
    lines = split_lines(start.content)
    try:
        for located in run:
            apply_patch(lines, located.change.edit.patch or [])
    except PatchMismatchError:
        raise NotExactError(_NO_RECORD) from None
    before = None if first.edit.before == ABSENT else start.content
    after = None if last.edit.after == ABSENT else b"".join(lines)
    if content_hash(after) != last.edit.after:
        raise NotExactError(_NO_RECORD)
    senders = start.senders | {located.change.actor for located in run}
    if any(content and scope.reveal(content, *senders) != content for content in (before, after)):
        raise NotExactError("it holds a credential that only the person who recorded it may read")
    return Step(
        old_path=run[0].path,
        path=run[-1].path,
        before=None if before is None else FileState(before, first.edit.mode_before),
        after=None if after is None else FileState(after, last.edit.mode_after),
        at=last.at,
    )


async def _version_before(scope: Scope, change: StoredChange, starts: Starts) -> Version:
    wanted = change.edit.before or ""
    if wanted == ABSENT:
        return Version(b"", frozenset(), None)
    sought = Wanted(change.file.id, wanted, change.session)
    if version := starts.get(wanted) or (await versions_with_hashes(scope, [sought])).get(sought):
        return version
    raise NotExactError(_NO_RECORD)


async def later_paths(scope: Scope, files: Sequence[int]) -> dict[int, str]:
    """Where recorded moves took those of the files that they left absent."""
    found: dict[int, str] = {}
    following = {file: file for file in files}
    for _ in range(_MOST_MOVES):
        rows = await change_rows(scope, "last_of_each_file", files=list(following)) if following else []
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
