"""Runs long replays beside the event loop, so that they take turns and stop when nobody waits for them."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_TURN_SECONDS = 0.002
_REST_SECONDS = 0.00005  # long enough for a waiting thread to wake and take the turn

# Python runs one thread at a time. If every replay competed for that time, writes would get little of it.
_turn = threading.Lock()
_threads = ThreadPoolExecutor(32, "replay")


class _Job(threading.local):
    abandoned: threading.Event | None = None
    turn_ends = 0.0


_job = _Job()


async def paced(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Calls `work` in a thread. If this is cancelled, the work ends at its next `pause`."""
    abandoned = threading.Event()

    def run() -> T:
        with _turn:
            _job.abandoned, _job.turn_ends = abandoned, time.monotonic() + _TURN_SECONDS
            return work(*arguments)

    try:
        return await asyncio.get_running_loop().run_in_executor(_threads, run)
    finally:
        abandoned.set()


def pause() -> None:
    """Every loop that can run for long calls this."""
    if _job.abandoned and time.monotonic() >= _job.turn_ends:
        if _job.abandoned.is_set():
            raise asyncio.CancelledError
        _turn.release()
        time.sleep(_REST_SECONDS)
        _turn.acquire()
        _job.turn_ends = time.monotonic() + _TURN_SECONDS
