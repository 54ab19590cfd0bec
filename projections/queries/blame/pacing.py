"""Runs long replays beside the event loop, so that they take turns and stop when nobody waits for them."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_TURN_SECONDS = 0.002
_HANDOVER_SECONDS = 0.00005  # long enough for a waiting thread to wake and take the turn
_WRITE_SECONDS = 0.002  # about as long as a write takes
_MOST_RESTS = 3  # after each turn, so that a replay goes on however many write
_FEW = 300

# Python runs one thread at a time. If every replay competed for that time, writes would get little of it.
_turn = threading.Lock()
_threads = ThreadPoolExecutor(32, "replay")
_under_way: set[threading.Event] = set()
_writing_until = 0.0


class _Job(threading.local):
    abandoned: threading.Event
    turn_ends = math.inf  # outside `paced`, never


_job = _Job()


async def paced(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Calls `work` in a thread. If this is cancelled, the work ends at its next `pause`."""
    abandoned = threading.Event()

    def run() -> T:
        with _turn:
            _job.abandoned, _job.turn_ends = abandoned, time.monotonic() + _TURN_SECONDS
            return work(*arguments)

    _under_way.add(abandoned)
    try:
        return await asyncio.get_running_loop().run_in_executor(_threads, run)
    finally:
        _under_way.remove(abandoned)
        abandoned.set()


async def paced_if_many(count: int, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """For work of a few microseconds on each of `count` things, which may cost less than the thread."""
    return await paced(work, *arguments) if count > _FEW else work(*arguments)


def give_way_to_write() -> None:
    """A write that shares the interpreter with a replay waits for it at every step, so replays rest."""
    global _writing_until
    _writing_until = time.monotonic() + _WRITE_SECONDS


def pause() -> None:
    """Every loop that can run for long calls this."""
    if time.monotonic() < _job.turn_ends:
        return
    if _job.abandoned.is_set():
        raise asyncio.CancelledError
    for _ in range(_MOST_RESTS):
        if (left := _writing_until - time.monotonic()) > 0:
            time.sleep(left)
    if len(_under_way) > 1:
        _turn.release()
        time.sleep(_HANDOVER_SECONDS)
        _turn.acquire()
    _job.turn_ends = time.monotonic() + _TURN_SECONDS
