"""Finds the record of a file and replays it, adding the files that its lines came from."""

from collections.abc import Container, Hashable
from datetime import datetime
from typing import NamedTuple

from ingest.content.patches import content_hash
from ingest.content.paths import is_absolute, normal_path, path_matches
from ingest.events.base import Place
from ingest.events.files import ABSENT
from ingest.events.times import in_utc
from ingest.refusals import NotFoundError
from projections.queries.blame.lines import Line, written
from projections.queries.blame.pacing import paced
from projections.queries.blame.partial import rebuilt_content
from projections.queries.blame.record import Record, Sources
from projections.queries.blame.replay import Replay, Replayed
from projections.queries.changes import StoredChange, change_by_id, change_rows
from projections.queries.files import Repository, matching_files, one_file
from projections.queries.replies import EarlierName
from projections.queries.scope import Scope

_ROUNDS = 4  # a line is followed back through this many files, besides recorded renames
_MOST_CACHED = 16
_CACHE_BYTES = 48 * 1024 * 1024
_BYTES_PER_EDIT_BYTE, _BYTES_PER_LINE = 4, 400


class Traced(NamedTuple):
    path: str
    lines: list[Line]
    record: Record
    is_whole: bool
    standing: dict[int, str]  # the other file that the record still has a line in, by its serial
    earlier_names: list[EarlierName]

    def seen_in(self, line: Line) -> str | None:
        """The file in which an attributed line was last recorded, if nothing recorded its leaving."""
        if line.exact or not line.author:
            return None
        files, is_unseen = self.record.files, False
        while line.action != "written" and not (line.by and line.action == "moved"):
            line, is_unseen = line.earlier[0], is_unseen or line.action == "moved"
        source = files[line.by.file.path if line.by else self.path]
        return self.standing.get(line.serial, source) if is_unseen and source != files[self.path] else None


async def trace(
    scope: Scope,
    wanted: str,
    content: bytes | None,
    place: Place | None,
    change_id: str | None,
    as_of: datetime | None = None,
    only: Container[int] | None = None,
) -> Traced:
    """With `only`, other files are searched just for the lines that have these numbers."""
    record, path, version = await _recorded(scope, wanted, content, place, change_id, as_of)
    is_whole, is_recorded = True, content is None
    sources = Sources(scope, record)
    for rounds_left in reversed(range(_ROUNDS)):
        result = await _replayed(record, path, version, content)
        if result.lines is None:
            content, is_whole = await rebuilt_content(scope, record, path, result.last_seen)
            if not content:
                raise NotFoundError(f"the record holds only fragments of {path}; send its `content`")
            result = await _replayed(record, path, version := None, content)
        lines = result.lines or []
        asked = [line for number, line in enumerate(lines, 1) if only is None or number in only]
        if not rounds_left or not await sources.add_for(asked):
            break
    traced = Traced(path, lines.copy(), record, is_whole, result.standing, result.earlier_names)
    # Whoever sends content can look at the other file. Without it, only the record tells a move from a copy.
    for index, line in enumerate(lines if is_recorded and result.standing else ()):
        if line.serial in result.standing and traced.seen_in(line):
            [traced.lines[index]] = written([line.text], None)
    return traced


async def _recorded(
    scope: Scope,
    wanted: str,
    content: bytes | None,
    place: Place | None,
    change_id: str | None,
    as_of: datetime | None,
) -> tuple[Record, str, str | None]:
    """The file's own record, its path, and the hash of the version that is asked about."""
    until = await change_by_id(scope, change_id) if change_id else None
    if until and not path_matches(until.file.path, normal_path(wanted)):
        raise NotFoundError(f"that change is to {until.edit.path}, not to {wanted}")
    latest = until or await _latest_change(scope, wanted)
    path = latest.file.path if latest else normal_path(wanted)
    repository = await Repository.around(scope, path, place or (latest.edit.place if latest else None))
    cut_off = (until.at, until.position) if until else (in_utc(as_of), 0) if as_of else None
    record = Record(scope, repository, cut_off)
    await record.add({path: repository.name_of(path)})
    if content is None and not latest:
        copies = [each for each in record.changes if record.files[each.file.path] == record.files[path]]
        if not copies:
            raise NotFoundError(f"no edit to {wanted} is recorded; send its `content` to trace a moved file")
        latest, path = copies[-1], copies[-1].file.path
    version = latest.edit.after if latest and content is None else content_hash(content)
    if version == ABSENT:
        raise NotFoundError(f"{path} was deleted; give the `change_id` of an earlier edit")
    return record, path, version


async def _latest_change(scope: Scope, wanted: str) -> StoredChange | None:
    files = await matching_files(scope, wanted)
    if not is_absolute(normal_path(wanted)):
        files = await one_file(scope, wanted, files)
    rows = await change_rows(scope, "newest_first", files=[file.id for file in files], limit=1)
    return StoredChange.of(rows[0]) if rows else None


class _CachedReplay(NamedTuple):
    replay: Replay
    size: int  # roughly, in bytes


_replay_cache: dict[Hashable, _CachedReplay] = {}  # the last used last


async def _replayed(record: Record, path: str, version: str | None, content: bytes | None) -> Replayed:
    """Goes on from the last replay of these files, where the record has only grown since.

    All that the replay has read is compared with the record, so nothing stale or erased reaches a reader.
    """
    key = frozenset(record.files)
    cached = _replay_cache.pop(key, None)  # while it is in use, nobody else may have it
    can_go_on = cached is not None and await paced(cached.replay.can_go_on, record, version)
    replay = cached.replay if cached and can_go_on else Replay(record)
    contents = await record.contents_before(record.changes[len(replay.played) :])

    def finish() -> Replayed:
        replay.play(record, contents, version)
        return replay.answer(path, version, content)

    result = await paced(finish)
    _replay_cache[key] = _CachedReplay(
        replay, _BYTES_PER_EDIT_BYTE * record.edit_bytes + _BYTES_PER_LINE * replay.new_lines
    )
    while (
        len(_replay_cache) > _MOST_CACHED or sum(each.size for each in _replay_cache.values()) > _CACHE_BYTES
    ):
        del _replay_cache[next(iter(_replay_cache))]
    return result
