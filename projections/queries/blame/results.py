"""A replay's result. The last few are kept, since one question about a file is usually followed by more."""

from asyncio import to_thread
from typing import NamedTuple

from projections.queries.blame.lines import Line
from projections.queries.blame.record import Record
from projections.queries.blame.replay import Replay
from projections.queries.replies import EarlierName

_KEPT = 4
_LARGEST_KEPT = 4 * 1024 * 1024


class Result(NamedTuple):
    lines: list[Line] | None  # None for a version that was neither seen nor given
    last_seen: tuple[str | None, list[Line]] | None
    standing: dict[int, str]  # by a line's serial, the other file that the record still has it in
    earlier_names: list[EarlierName]


_results: list[tuple[object, Result]] = []


async def replayed(record: Record, path: str, version: str | None, content: bytes | None) -> Result:
    """All that a replay reads is compared, so a result is never stale and reaches no other reader."""
    inputs = path, version, content, record.files.copy(), set(record.contents), record.changes.copy()
    if result := next((result for earlier, result in _results if earlier == inputs), None):
        return result
    result = await to_thread(_replay, record, path, version, content)
    if record.size + len(content or b"") <= _LARGEST_KEPT:
        _results[:] = [(inputs, result), *_results][:_KEPT]
    return result


def _replay(record: Record, path: str, version: str | None, content: bytes | None) -> Result:
    replay = Replay(record, version)
    last_seen = replay.latest(path)
    lines = replay.lines_of(path, version, content)
    return Result(lines, last_seen, replay.files_by_serial(path), replay.earlier_names[record.files[path]])
