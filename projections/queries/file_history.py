"""One history for a file: its edits in every clone and worktree, under every name that it has had."""

from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from ingest.content.paths import normal_path
from ingest.refusals import NotFoundError
from projections.queries.blame.tracing import trace
from projections.queries.changes import StoredChange, change_rows
from projections.queries.files import files_named, identities
from projections.queries.originals import CREATING
from projections.queries.scope import Scope

_MOST_RENAMES = 20
_ONE_CALL = timedelta(minutes=1)
_LINES_ASKED = range(1, 301)  # enough to find the file that most of them came from


class Rename(NamedTuple):
    old_name: str  # within the repository, where that is known
    new_name: str
    first: StoredChange  # the first edit under the new name
    inferred: bool  # from the content alone, so the file may have been copied instead


class FileHistory(NamedTuple):
    changes: list[StoredChange]  # oldest first. A recorded move is one edit, its addition
    renames: list[Rename]
    additions: dict[str, str]  # for the id of each move's deletion, that of its addition


async def file_history(scope: Scope, path: str, change_id: str | None = None) -> FileHistory:
    """Of the file that last had this path. Where two files had it in turn, `change_id` tells which."""
    stays = await _stays(scope, path)
    if not stays:
        return FileHistory([], [], {})
    additions = {stay.left_by: stay.moved_to.id for stay in stays if stay.left_by and stay.moved_to}
    stay = _holding(stays, change_id) or stays[-1]
    changes = earlier = stay.changes
    renames: list[Rename] = []
    while (arrival := stay.moved_to) and len(renames) < _MOST_RENAMES:
        stay = _holding(await _stays(scope, arrival.file.path), arrival.id) or _Stay([arrival])
        renames.append(await _rename(scope, arrival.edit.moved_from or "", arrival, inferred=False))
        changes = [*changes, *stay.changes]
    while earlier and len(renames) < _MOST_RENAMES and (found := await _earlier_name(scope, earlier)):
        rename, earlier = found
        changes, renames = [*earlier, *changes], [rename, *renames]
    return FileHistory(list({change.id: change for change in changes}.values()), renames, additions)


class _Stay(NamedTuple):
    """The edits of one file under one name."""

    changes: list[StoredChange]
    moved_to: StoredChange | None = None  # the addition that took it elsewhere
    left_by: str | None = None  # the id of that move's deletion


def _holding(stays: list[_Stay], change_id: str | None) -> _Stay | None:
    for stay in stays if change_id else ():
        if change_id in (stay.left_by, *(change.id for change in stay.changes)):
            return stay
    return None


async def _stays(scope: Scope, path: str) -> list[_Stay]:
    """A name's edits, cut wherever a file moved away from it or came to it."""
    files = [file.id for file in await files_named(scope, path, True)]
    stays: list[_Stay] = []
    changes: list[StoredChange] = []
    for change in map(StoredChange.of, await change_rows(scope, "oldest_first", files=files, outlines=True)):
        if change.edit.moved_from and changes:
            stays.append(_Stay(changes))
            changes = []
        if change.edit.change_type == "deleted" and (arrival := await _arrival(scope, change)):
            stays.append(_Stay(changes, arrival, change.id))
            changes = []
        else:
            changes.append(change)
    return [*stays, _Stay(changes)] if changes else stays


async def _arrival(scope: Scope, deletion: StoredChange) -> StoredChange | None:
    """A move is recorded as a deletion and an addition, in one call."""
    if not deletion.edit.tool_use_id:
        return None
    since, before = deletion.at - _ONE_CALL, deletion.at + _ONE_CALL
    rows = await change_rows(
        scope, "oldest_first", session=deletion.session, since=since, before=before, outlines=True
    )
    for change in map(StoredChange.of, rows):
        is_same_call = change.edit.tool_use_id == deletion.edit.tool_use_id
        if is_same_call and normal_path(change.edit.moved_from or "") == deletion.file.path:
            return change
    return None


async def _earlier_name(
    scope: Scope, changes: list[StoredChange]
) -> tuple[Rename, list[StoredChange]] | None:
    """The rename that came before these edits of a file, and its edits under the old name."""
    first = changes[0]
    if source := first.edit.moved_from:
        stays = await _stays(scope, source)
        moved = (stay.changes for stay in stays if stay.moved_to and stay.moved_to.id == first.id)
        return await _rename(scope, source, first, inferred=False), next(moved, [])
    if first.edit.change_type.lower() in CREATING:
        return None
    # The file was there before its first edit, so a person may have renamed it. Blame tells by its lines.
    # The first whole version has the most of the old lines, and the fewest edits to replay.
    present = [change for change in changes if change.edit.change_type != "deleted"] or changes
    version = next((change for change in present if change.edit.patch is not None), present[-1])
    with suppress(NotFoundError):
        for name in (
            await trace(scope, version.file.path, None, None, version.id, only=_LINES_ASKED)
        ).earlier_names[:1]:
            for stay in (await _stays(scope, name.file_path))[-1:]:
                if not stay.moved_to and stay.changes[-1].at <= first.at:
                    return await _rename(scope, name.file_path, first, inferred=True), stay.changes
    return None


async def _rename(scope: Scope, old_path: str, first: StoredChange, *, inferred: bool) -> Rename:
    old, new = await identities(scope, [normal_path(old_path), first.file.path])
    return Rename(old.path, new.path, first, inferred)
