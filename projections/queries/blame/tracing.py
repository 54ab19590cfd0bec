"""Finds the record of a file and replays it, adding the files that its lines came from."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Iterable
from contextlib import nullcontext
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
from projections.queries.blame.stored import ask_to_store, is_storable, stored_latest, stored_replay
from projections.queries.changes import StoredChange, change_by_id, change_rows
from projections.queries.files import Repository, matching_files, one_file
from projections.queries.replies import EarlierName
from projections.queries.scope import END, Scope
from projections.views.files import File, file_at

_ROUNDS = 4  # a line is followed back through this many files, besides recorded renames
_EDITS_AT_ONCE = 1000  # their checkpoints are in memory together
_WORTH_STORING = 32  # edits that had to be played
_LONG_REPLAY_EDITS = 2000

# Long replays run one at a time. Side by side they would take no less time, and much more memory.
_long_replay = asyncio.Lock()

# Called after each round, with the number of edits that a stored version could have spared it.
OnRound = Callable[[Record, Replay, int], Awaitable[None]]


class Subject(NamedTuple):
    """The version of a file that is asked about."""

    path: str
    hash: str | None
    content: bytes | None  # None for a recorded version


class Traced(NamedTuple):
    path: str
    lines: list[Line]
    record: Record  # it may be only a `tail`, unless the trace was for `only` some lines
    is_whole: bool
    standing: dict[int, str]  # the other file that the record still has a line in, by its serial
    earlier_names: list[EarlierName]
    played: int  # the most edits in one round that a stored version could have spared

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
    record, subject = await _located(scope, wanted, content, place, change_id, as_of)

    async def from_record() -> Traced:
        async with _long_replay if await record.has_more_edits(_LONG_REPLAY_EDITS) else nullcontext():
            return await trace_in_rounds(scope, record, subject, only)

    if only is not None:
        return await from_record()
    quick = await trace_from_latest(scope, record, subject)
    traced = quick or await from_record()
    # One edit that needed the past, such as a person's, would make every later blame load it too.
    if traced.played >= (_WORTH_STORING if quick else 1) and not traced.record.is_cut_short:
        await ask_to_store(scope, record.repository, subject.path)
    return traced


async def trace_from_latest(scope: Scope, record: Record, subject: Subject) -> Traced | None:
    """Goes on from the file's last stored version. None if the answer needs more of the past."""
    if not (stored := await stored_latest(scope, record, subject.path)):
        return None
    replay, tail = stored
    if not replay.needs_no_past(tail, subject.hash):
        return None
    result = await _finished(replay, tail, subject._replace(content=None))
    if result.lines is None or (await Sources(scope, tail).find(result.lines))[0]:
        return None
    return Traced(subject.path, result.lines, tail, True, {}, [], len(tail.changes))


async def trace_in_rounds(
    scope: Scope,
    record: Record,
    subject: Subject,
    only: Container[int] | None = None,
    on_round: OnRound | None = None,
    *,
    afresh: bool = False,
) -> Traced:
    """Replays the record, and again whenever its lines lead to more files. `afresh` goes on from nothing."""
    await record.load()
    is_whole, is_recorded, played = True, subject.content is None, 0
    sources = Sources(scope, record)
    for rounds_left in reversed(range(_ROUNDS)):
        replay = Replay(record) if afresh else await _begun(scope, record, subject)
        spared = len(record.changes) - len(replay.played) if is_storable(record) else 0
        result = await _finished(replay, record, subject)
        if result.lines is None:
            content, is_whole = await rebuilt_content(scope, record, subject.path, result.last_seen)
            if not content:
                raise NotFoundError(f"the record holds only fragments of {subject.path}; send its `content`")
            result = await paced(replay.answer, *(subject := Subject(subject.path, None, content)))
        played = max(played, spared)
        if on_round:
            await on_round(record, replay, spared)
        lines = result.lines or []
        asked = [line for number, line in enumerate(lines, 1) if only is None or number in only]
        if not rounds_left or not await sources.add_for(asked):
            break
    traced = Traced(
        subject.path, lines.copy(), record, is_whole, result.standing, result.earlier_names, played
    )
    # Whoever sends content can look at the other file. Without it, only the record tells a move from a copy.
    for index, line in enumerate(lines if is_recorded and result.standing else ()):
        if line.serial in result.standing and traced.seen_in(line):
            [traced.lines[index]] = written([line.text], None)
    return traced


async def _begun(scope: Scope, record: Record, subject: Subject) -> Replay:
    """The stored replay if the record has only grown since, and else a new one."""
    replay = await stored_replay(scope, record, subject.path)
    can_go_on = replay is not None and await paced(replay.can_go_on, record, subject.hash)
    return replay if replay and can_go_on else Replay(record)


async def _finished(replay: Replay, record: Record, subject: Subject) -> Replayed:
    """Plays the rest of the record, and traces the version that is asked about."""

    def play(changes: list[StoredChange], contents: dict[str, bytes]) -> Replayed | None:
        replay.play(record, changes, contents, subject.hash)
        return replay.answer(*subject) if len(replay.played) == len(record.changes) else None

    while True:
        changes = record.changes[len(replay.played) : len(replay.played) + _EDITS_AT_ONCE]
        if result := await paced(play, changes, await record.contents_before(changes)):
            return result


async def _located(
    scope: Scope,
    wanted: str,
    content: bytes | None,
    place: Place | None,
    change_id: str | None,
    as_of: datetime | None,
) -> tuple[Record, Subject]:
    until = await change_by_id(scope, change_id) if change_id else None
    if until and not path_matches(until.file.path, normal_path(wanted)):
        raise NotFoundError(f"that change is to {until.edit.path}, not to {wanted}")
    is_located = content is not None and place is not None and is_absolute(normal_path(wanted))
    latest = until or (None if is_located else await _latest_change(scope, await _files_named(scope, wanted)))
    path = latest.file.path if latest else normal_path(wanted)
    repository = await Repository.around(scope, path, place or (latest.edit.place if latest else None))
    cut_off = (until.at, until.position) if until else (in_utc(as_of), 0) if as_of else None
    record = Record(scope, repository, cut_off)
    await record.add({path: repository.name_of(path)})
    if content is not None:
        return record, Subject(path, content_hash(content), content)
    return record, await recorded_subject(scope, record, wanted, latest)


async def recorded_subject(
    scope: Scope, record: Record, wanted: str, latest: StoredChange | None = None
) -> Subject:
    """The version that the edit `latest` left, or else the last edit of any copy."""
    before = record.until or (END, 0)
    if not (latest := latest or await _latest_change(scope, map(file_at, record.files), before)):
        raise NotFoundError(f"no edit to {wanted} is recorded; send its `content` to trace a moved file")
    if latest.edit.after == ABSENT:
        raise NotFoundError(f"{latest.file.path} was deleted; give the `change_id` of an earlier edit")
    return Subject(latest.file.path, latest.edit.after, None)


async def _files_named(scope: Scope, wanted: str) -> list[File]:
    files = await matching_files(scope, wanted)
    return files if is_absolute(normal_path(wanted)) else await one_file(scope, wanted, files)


async def _latest_change(
    scope: Scope, files: Iterable[File], before: tuple[datetime, int] = (END, 0)
) -> StoredChange | None:
    ids = [file.id for file in files]
    rows = await change_rows(
        scope, "newest_first", files=ids, before=before[0], before_position=before[1], limit=1
    )
    return StoredChange.of(rows[0]) if rows else None
