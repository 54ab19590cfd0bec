"""Slow blames take turns, and stop when their client leaves."""

import asyncio
import socket
import threading

import msgspec
import pytest
import uvicorn

from api.http import stops_when_abandoned
from projections.queries.blame.pacing import paced, pause


class Endless:
    def __init__(self):
        self.began, self.ended = threading.Event(), threading.Event()

    def __call__(self):
        self.began.set()
        try:
            while True:
                pause()
        finally:
            self.ended.set()


async def test_quick_work_passes_endless_work_which_ends_when_cancelled():
    works = [Endless() for _ in range(12)]
    tasks = [asyncio.create_task(paced(work)) for work in works]
    try:
        assert await asyncio.wait_for(paced(lambda: "done"), 30) == "done"
    finally:
        for task in tasks:
            task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    assert all(work.ended.wait(30) for work in works if work.began.is_set())


@pytest.mark.parametrize(
    "body", [b"", msgspec.json.encode({"file_path": "a" * 200_000})], ids=["get", "post"]
)
async def test_work_stops_when_its_client_hangs_up(body):
    work = Endless()

    async def app(scope, receive, send):
        while body and (await receive())["more_body"]:
            pass
        await paced(work)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = uvicorn.Config(stops_when_abandoned(app), lifespan="off", ws="none", log_config=None)
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        _, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(b"POST / HTTP/1.1\r\nhost: a\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))
        assert await asyncio.to_thread(work.began.wait, 30)
        assert not work.ended.is_set()
        writer.close()
        has_ended = await asyncio.to_thread(work.ended.wait, 30)
        server.should_exit = True
        await serving
    assert has_ended
