"""`python -m api.serving.worker ROLE CHANNEL [LISTENER]`: one process under the supervisor."""

import asyncio
import gc
import json
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import asyncpg
import uvloop

from api.logs import configure_logging
from api.serving.plan import DRAIN_SECONDS, Orders
from projections.projector.replay import YOUNG_OBJECTS
from projections.projector.schemas import prepare_database
from projections.projector.worker import run_projector
from sql.connections import DATABASE_AWAY, open_pool
from sql.errors import BackstoryError

# The longest that the event loop waits, at each of its steps, for a thread that replays. The default is 5 ms.
_SWITCH_SECONDS = 0.0001

Work = Callable[[str, Callable[[], None]], Awaitable[None]]


async def project(database_url: str, on_ready: Callable[[], None]) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    on_ready()
    await run_projector(database_url, stop)


async def carry_out(orders: Orders, work: Work, on_ready: Callable[[], None]) -> None:
    # A restarted worker asks nothing of Postgres first: if it is away, clients must hear that promptly.
    if not orders.restarted:
        await check_databases(orders.database_url)
    await work(orders.database_url, on_ready)


async def check_databases(database_url: str) -> None:
    async with open_pool(database_url) as pool:
        try:
            await prepare_database(pool)
        except (*DATABASE_AWAY, asyncpg.PostgresError) as error:
            raise BackstoryError(
                f"Cannot set up the database ({error}); use one that the URL's role owns."
            ) from error
    if replica_url := os.environ.get("BACKSTORY_REPLICA_URL"):
        async with open_pool(replica_url, replica=True):
            pass


def end_with_supervisor(channel: socket.socket) -> None:
    with suppress(ConnectionError):
        channel.recv(1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(DRAIN_SECONDS + 1)
    os._exit(1)


def main(channel: socket.socket, listener: socket.socket | None = None) -> None:
    def answer(failure: str = "") -> None:
        with suppress(ConnectionError):
            channel.sendall(" ".join(failure.split()).encode(errors="replace") + b"\n")

    configure_logging()
    gc.set_threshold(YOUNG_OBJECTS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    work: Work = project
    if listener:
        from api.serving.http import serve_http  # the projector has no use for the web stack's memory

        work = partial(serve_http, listener)
    if line := channel.makefile("rb", buffering=0).readline():
        threading.Thread(target=end_with_supervisor, args=[channel], daemon=True).start()
        try:
            uvloop.run(carry_out(Orders(*json.loads(line)), work, answer))
        except BackstoryError as error:
            answer(str(error))
            sys.exit(1)


if __name__ == "__main__":
    main(*(socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[2:]))  # ROLE is there for `ps`
