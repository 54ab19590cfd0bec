"""Events that wait on disk, and their delivery. A queue sends only to its own server, token and space."""

import fcntl
import os
import time

from ingest.capture.preferences import Destination, token_for
from ingest.capture.private_files import (
    digest,
    load,
    make_folder,
    names_in,
    note_problem,
    open_private,
    read_bytes,
    remove,
    save,
    spool_path,
    status_of,
    write_private,
)
from ingest.capture.quick_json import decode_object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import TypeVar

    T = TypeVar("T")

# The status, the seconds of Retry-After, and the body.
Answer = tuple[int, float, bytes]

EVENTS_PATH = "/api/v1/events"
BATCH_BYTES = 2 * 1024 * 1024
BATCH_EVENTS = 500
LONGEST_BACKOFF = 3600
_BUSY = (429, 503)
_BAD_BATCH = (400, 413, 422)
PATIENCE = 20
_DAY = 86_400
_DAYS_KEPT = {
    "calls": 1,
    "open": 1,
    "listings": 30,
    "worktrees": 3,
    "sessions": 30,
    "clocks": 30,
    "files": 30,
    "commits": 180,
    "heads": 180,
}


class Queue:
    """The events that wait for one destination, as files that each hold one upload."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.key = digest(destination.url, destination.token or "", destination.space or "")
        self._folder = spool_path("queues", self.key)
        self._events = f"{self._folder}/events"

    def add(self, deliveries: list[bytes]) -> None:
        """Each delivery is one line of JSON. A file's name gives its order and its number of events."""
        if not load(f"{self._folder}/destination"):
            save(f"{self._folder}/destination", vars(self.destination))
        for number, part in enumerate(_batches((line, len(line), 1) for line in deliveries)):
            name = f"{time.time_ns():020}-{os.getpid()}-{number}-{len(part)}"
            write_private(f"{self._events}/{name}", b",".join(part))

    def __len__(self) -> int:
        return _count(self._events)

    def uploads(self) -> list[str]:
        """The names of the files that wait, oldest first."""
        return sorted(names_in(self._events))

    @property
    def space(self) -> str:
        """The named space, else the one that the server gave this token. Empty if it never said."""
        return self.destination.space or (read_bytes(f"{self._folder}/space") or b"").decode()

    def bind_to(self, space: str) -> None:
        if space != self.space and not self.destination.space:
            write_private(f"{self._folder}/space", space.encode())

    def backoff(self) -> float:
        """For how many more seconds the server asked to be left alone."""
        until: float = load(f"{self._folder}/backoff").get("until", 0)
        return max(until - time.time(), 0)

    def claim(self) -> int | None:
        """Locks the queue, and returns the descriptor to close. None while a background process holds it."""
        descriptor = open_private(f"{self._folder}/lock", os.O_CREAT | os.O_WRONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor

    def deliver(self, post: "Callable[[Destination, bytes], Answer]") -> bool:
        """Send what waits, oldest first. False means that the server took only some of it, or none."""
        if self.backoff():
            return False
        files = (
            (name, status.st_size, _events_in(name))
            for name in self.uploads()
            if (status := status_of(f"{self._events}/{name}"))
        )
        return all(self._send(names, post) for names in _batches(files))

    def _send(self, names: list[str], post: "Callable[[Destination, bytes], Answer]") -> bool:
        parts = (read_bytes(f"{self._events}/{name}") for name in names)
        body = b'{"events":[%b]}' % b",".join(filter(None, parts))
        url = self.destination.url
        status, pause, answer = post(self.destination, body)
        if status == 401 and (renewed := self._with_new_token()):
            status, pause, answer = post(renewed, body)
        if status == 200 and b'"stored"' in answer:
            for name in names:
                remove(f"{self._events}/{name}")
            receipt = decode_object(answer)
            self.bind_to(receipt.get("space", ""))
            for skipped in receipt.get("skipped", [])[:3]:
                note_problem(f"{url} skipped an event: {skipped['reason']}")
            return True
        if status in _BUSY:
            save(f"{self._folder}/backoff", {"until": time.time() + min(pause, LONGEST_BACKOFF)})
            return False
        if status in _BAD_BATCH and len(names) > 1:
            return all(self._send([name], post) for name in names)
        note_problem(f"{url} answered {status}: {answer[:300].decode(errors='replace')}")
        if status in _BAD_BATCH and b'"detail"' in answer:  # Backstory's own verdict, not a proxy's
            make_folder(refused_folder())
            os.replace(f"{self._events}/{names[0]}", f"{refused_folder()}/{names[0]}")
        return status in _BAD_BATCH

    def _with_new_token(self) -> Destination | None:
        """The destination under the token of a later login, if there is one and the space is known.

        The space must be named, because the new token's default may be another person's.
        """
        token, space = token_for(self.destination.url), self.space
        is_new = token not in (None, self.destination.token)
        return Destination(self.destination.url, token, space) if is_new and space else None


def _batches(items: "Iterator[tuple[T, int, int]]") -> "Iterator[list[T]]":
    """Groups items, each given with its bytes and its events, so that a group makes a modest request."""
    batch: list[T] = []
    size = count = 0
    for item, its_size, its_count in items:
        if batch and (size + its_size > BATCH_BYTES or count + its_count > BATCH_EVENTS):
            yield batch
            batch, size, count = [], 0, 0
        batch.append(item)
        size, count = size + its_size, count + its_count
    if batch:
        yield batch


def _events_in(name: str) -> int:
    count = name.rpartition("-")[2]
    return int(count) if count.isdecimal() else 0


def _count(folder: str) -> int:
    return sum(map(_events_in, names_in(folder)))


def refused_folder() -> str:
    """Where events go that the server will never take, so that they hold up no others."""
    return spool_path("refused")


def refused_count() -> int:
    return _count(refused_folder())


def all_queues() -> list[Queue]:
    saved = (load(spool_path("queues", key, "destination")) for key in names_in(spool_path("queues")))
    return [Queue(Destination(**destination)) for destination in saved if destination]


def spooled_count() -> int:
    return sum(map(len, all_queues()))


def deliver_spool(url: str) -> None:
    """Send one server what waits for it. Whatever it does not take stays in the spool."""
    for queue in all_queues():
        if queue.destination.url == url:
            _attempt(queue)


def drain(queue: Queue) -> None:
    """Deliver as the queue's one background process, waiting out a busy server for a while."""
    deadline = time.monotonic() + PATIENCE
    tried: set[str] = set()
    # A hook that finds the queue claimed leaves its events to us, so look again after letting go.
    while not tried.issuperset(waiting := queue.uploads()) and (claim := queue.claim()) is not None:
        tried.update(waiting)  # one that a proxy refuses stays in the queue
        try:
            while not _attempt(queue):
                pause = queue.backoff()
                if not pause or time.monotonic() + pause > deadline:
                    return
                time.sleep(pause)
        finally:
            os.close(claim)
        if time.monotonic() > deadline + PATIENCE:
            return


def _attempt(queue: Queue) -> bool:
    from ingest.capture.client import Client, UnreachableError  # too slow to load for the hook

    def post(destination: Destination, body: bytes) -> Answer:
        with Client(destination.url, destination.token, destination.space, PATIENCE) as client:
            return client.post_json(EVENTS_PATH, body)

    try:
        return queue.deliver(post)
    except UnreachableError as error:
        if queue.destination.url.startswith("https://") or queue.destination.is_remote:
            note_problem(str(error))  # unlike a stopped local server, this may not mend by itself
        return False


def sweep() -> None:
    """Once a day, delete the hook's stale working files. Events that wait are never deleted."""
    now, last = time.time(), status_of(spool_path("swept"))
    if last and last.st_mtime > now - _DAY:
        return
    write_private(spool_path("swept"), b"")
    for folder, days in _DAYS_KEPT.items():
        for path in (
            f"{parent}/{name}" for parent, _, names in os.walk(spool_path(folder)) for name in names
        ):
            if (status := status_of(path)) and status.st_ctime < now - days * _DAY:
                remove(path)
