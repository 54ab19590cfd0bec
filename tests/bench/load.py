"""An HTTP load generator that takes little of the cores that it shares with the server."""

import asyncio
import itertools
import socket
import time

UNIQUE = "@@@@@@@@@@@@"  # replaced by a serial number in each request
_serial = itertools.count()


def http_post(path, body, token=None):
    authorization = f"Authorization: Bearer {token}\r\n" if token else ""
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n{authorization}"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def _numbered(request):
    return request.replace(UNIQUE.encode(), b"%012d" % next(_serial))


class _Poster(asyncio.Protocol):
    def __init__(self, requests, deadline):
        self._requests, self._deadline = requests, deadline
        self._reply = b""
        self.acknowledged = 0
        self.finished = asyncio.Future()

    def connection_made(self, transport):
        self._transport = transport
        transport.write(_numbered(next(self._requests)))

    def data_received(self, data):
        self._reply += data
        if not self._reply.endswith(b"}"):
            return
        if not self._reply.startswith(b"HTTP/1.1 20"):
            self.finished.set_exception(AssertionError(self._reply))
            self._transport.close()
            return
        self._reply = b""
        self.acknowledged += 1
        if time.monotonic() < self._deadline:
            self._transport.write(_numbered(next(self._requests)))
        else:
            self.finished.set_result(self.acknowledged)
            self._transport.close()

    def connection_lost(self, _):
        if not self.finished.done():
            self.finished.set_exception(AssertionError("the server closed a connection"))


async def flood(port, requests, seconds, connections):
    """Returns how many requests were acknowledged, and in how many seconds."""
    loop, began, endless = asyncio.get_running_loop(), time.monotonic(), itertools.cycle(requests)
    posters = [_Poster(endless, began + seconds) for _ in range(connections)]
    for poster in posters:
        await loop.create_connection(lambda poster=poster: poster, "127.0.0.1", port)
    counts = await asyncio.gather(*(poster.finished for poster in posters))
    return sum(counts), time.monotonic() - began


def one_by_one(port, requests, count):
    """A new connection for each request, as a hook makes. Returns the seconds that all took."""
    began = time.monotonic()
    for request in itertools.islice(itertools.cycle(requests), count):
        with socket.socket() as connection:
            connection.connect(("127.0.0.1", port))
            connection.sendall(_numbered(request))
            reply = b""
            while not reply.endswith(b"}"):
                reply += connection.recv(65536) or b"}"
            assert reply.startswith(b"HTTP/1.1 20"), reply
    return time.monotonic() - began
