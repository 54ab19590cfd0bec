"""The events of one run of the hook: each is given its time, saved in the spool, and then sent."""

import os
import time

from ingest.capture.hook.events import Deliverable, Log, Observation
from ingest.capture.preferences import Destination, capture_destination, loopback_address
from ingest.capture.private_files import digest, random_id, spool_path, status_of, write_private
from ingest.capture.quick_json import encode
from ingest.capture.secret_values import KnownSecrets
from ingest.capture.spool import EVENTS_PATH, Answer, Queue, all_queues
from ingest.capture.worktree import Worktree, earlier_roots, place_fields
from ingest.private_imports import sockets

# A session always keeps its order. Other sessions follow it only this far, so a wild date does not spread.
_FURTHEST_LEAD = 3600 * 1_000_000
_CLOSE = 100_000  # events that are given the same time follow one another within this span
_MACHINE = "\0machine"

WAIT_SECONDS = 1
PROBE = "capture_check"
_LONGEST_ANSWER = 1024 * 1024


class Clock:
    """Gives events their times, in microseconds.

    The times never run backwards, so events keep their order when the machine's clock is set back. Between
    runs of the hook, the last time is kept as the modification time of an empty file.
    """

    def __init__(self) -> None:
        self._latest = 0
        self._floors: dict[str, int] = {}  # the latest time of each session, and of the machine

    def peek(self, session_id: str | None) -> int:
        """A time that is later than all that were given so far. It is not used up."""
        now = time.time_ns() // 1000
        return max(
            now, self._latest + 1, *(self._floor(name, now) + 1 for name in (_MACHINE, session_id) if name)
        )

    def tick(self, session_id: str | None, at: float | None = None) -> int:
        """A new time for an event that happens now, or that happened `at` (in seconds since 1970)."""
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


class Source:
    """A worktree, or a folder outside any, with what all of its events share."""

    def __init__(self, cwd: str, worktree: Worktree | None, session_id: str | None) -> None:
        self.worktree, self.session_id = worktree, session_id
        self.destination = capture_destination(worktree)
        self._project = worktree.root if worktree else cwd
        self._secrets: KnownSecrets | None = None
        place = place_fields(cwd, worktree)
        earlier_roots(worktree.real_root if worktree else os.path.realpath(cwd), worktree)
        self.shared = Observation(source="hook", place=place, branch=worktree.branch() if worktree else None)

    def secrets(self, *, skip_subfolders: bool = False) -> KnownSecrets:
        """The secrets of the project, read once. See `settings_files` for `skip_subfolders`."""
        if not self._secrets:
            is_shared = self.destination.is_shared
            self._secrets = KnownSecrets(self._project, is_shared=is_shared, skip_subfolders=skip_subfolders)
        return self._secrets


class Outbox:
    def __init__(self) -> None:
        self._lines: dict[Destination, list[bytes]] = {}
        self._queues: list[Queue] = []
        self.clock = Clock()

    def add(self, source: Source, event_id: str, event: Deliverable, at: float | None = None) -> None:
        # No two events of a run share a time, so a checkpoint stays ahead of its edit.
        whole, micros = divmod(self.clock.tick(source.session_id, at), 1_000_000)
        fields = vars(source.shared) | source.secrets().masked(vars(event))
        delivery = {
            "id": event_id,
            "session_id": source.session_id,
            "timestamp": f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(whole))}.{micros:06}Z",
            "event": {name: value for name, value in fields.items() if value is not None},
        }
        self._lines.setdefault(source.destination, []).append(encode(delivery))

    def add_probe(self, source: Source, nonce: str) -> None:
        """What `backstory doctor` looks for. It belongs to no session."""
        source.session_id = None
        self.add(source, random_id(), Log(event_type=PROBE, content=nonce))

    def spool(self) -> None:
        while self._lines:
            destination, lines = self._lines.popitem()
            self._queues.append(Queue(destination))
            self._queues[-1].add(lines)
        self.clock.save()

    def deliver(self) -> list[Queue]:
        """Send what can be sent at once, and return the queues that need a more patient process."""
        deadline = time.monotonic() + WAIT_SECONDS
        urls = {queue.destination.url for queue in self._queues}
        reached = [queue for queue in all_queues() if queue.destination.url in urls] if urls else []
        return [queue for queue in reached if _needs_background(queue, deadline)]


def _needs_background(queue: Queue, deadline: float) -> bool:
    """Tries to deliver the queue by the deadline, and says whether a background process should go on."""
    if (claim := queue.claim()) is None:
        return False
    os.close(claim)
    if not _is_plain_loopback(queue.destination):
        return True
    try:
        return not queue.deliver(lambda to, body: _post_by(deadline, to, body)) and queue.backoff() > 0
    except TimeoutError:
        return True
    except OSError:
        return False


def _is_plain_loopback(destination: Destination) -> bool:
    return destination.url.startswith("http://") and not destination.is_remote


def _post_by(deadline: float, destination: Destination, body: bytes) -> Answer:
    """One POST to a server on this machine. `http.client` would triple the time that a hook takes.

    Raises TimeoutError at the deadline, a time of `time.monotonic`, however slowly the server answers.
    """
    address = loopback_address(destination.url)
    assert address
    connection = sockets.socket(sockets.AF_INET6 if ":" in address[0] else sockets.AF_INET)

    def in_time() -> sockets.socket:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        connection.settimeout(left)
        return connection

    answer = b""
    try:
        in_time().connect((address[0].encode(), address[1]))  # text would load the IDNA codec
        in_time().sendall(_request_head(destination, len(body)) + body)
        while len(answer) < _LONGEST_ANSWER and (chunk := in_time().recv(65536)):
            answer += chunk
    finally:
        connection.close()
    head, _, content = answer.partition(b"\r\n\r\n")
    if not head[9:12].isdigit():
        raise ConnectionError("the answer is not HTTP")
    pause = head.lower().partition(b"\r\nretry-after:")[2].partition(b"\r\n")[0].strip()
    return int(head[9:12]), int(pause) if pause.isdigit() else 1, content


def _request_head(destination: Destination, length: int) -> bytes:
    authority, slash, prefix = destination.url.removeprefix("http://").partition("/")
    space = "".join(f"%{byte:02X}" for byte in (destination.space or "").encode())
    lines = [
        f"POST {slash}{prefix}{EVENTS_PATH}{space and '?user_id='}{space} HTTP/1.0",
        f"Host: {authority}",
        "Content-Type: application/json",
        f"Content-Length: {length}",
    ]
    if destination.token:
        lines.append(f"Authorization: Bearer {''.join(destination.token.split())}")
    return "\r\n".join([*lines, "", ""]).encode()
