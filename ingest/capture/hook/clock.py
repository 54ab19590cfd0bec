"""The time of events. It never runs backwards, so their order holds when the machine's clock is set back."""

import os
import time

from ingest.capture.private_files import digest, spool_path, status_of, write_private

# A session always keeps its order. Other sessions follow it only this far, so a wild date does not spread.
_FURTHEST_LEAD = 3600 * 1_000_000
_CLOSE = 100_000  # events that are given the same time follow one another within this span
_MACHINE = "\0machine"


class Clock:
    """Times are in microseconds. The last one given is kept as the time of an empty file."""

    def __init__(self) -> None:
        self._latest = 0
        self._floors: dict[str, int] = {}  # the latest time of each session, and of the machine

    def peek(self, session_id: str | None) -> int:
        """A time after all that were given before."""
        now = time.time_ns() // 1000
        return max(
            now, self._latest + 1, *(self._floor(name, now) + 1 for name in (_MACHINE, session_id) if name)
        )

    def tick(self, session_id: str | None, at: float | None = None) -> int:
        """The time for an event that happens now, or happened `at` so many seconds. No two are the same."""
        moment = self.peek(session_id) if at is None else round(at * 1e6)
        self._latest = moment = self._latest + 1 if 0 <= self._latest - moment < _CLOSE else moment
        for name in filter(None, (_MACHINE, session_id)):
            self._floors[name] = max(self._floor(name, time.time_ns() // 1000), moment)
        return moment

    def save(self) -> None:
        while self._latest and self._floors:
            name, floor = self._floors.popitem()
            try:
                os.utime(_marker(name), ns=(floor * 1000, floor * 1000))
            except FileNotFoundError:
                write_private(_marker(name), b"", floor * 1000)

    def _floor(self, name: str, now: int) -> int:
        if name not in self._floors:
            floor = status.st_mtime_ns // 1000 if (status := status_of(_marker(name))) else 0
            self._floors[name] = floor if name != _MACHINE or floor < now + _FURTHEST_LEAD else now
        return self._floors[name]


def _marker(name: str) -> str:
    return spool_path("clocks", digest(name))
