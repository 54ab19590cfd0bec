"""Fills the `file_versions` view for the files whose blame is slow, and checks what it holds."""

import asyncio
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

import msgspec
import structlog

from ingest.refusals import NotFoundError
from projections.projector.schemas import projectors_scope
from projections.queries.blame.lines import forms_of
from projections.queries.blame.pacing import paced
from projections.queries.blame.record import Record
from projections.queries.blame.replay import Replay
from projections.queries.blame.stored import DamagedRows, StoreRequest, columns_of, key_of
from projections.queries.blame.tracing import (
    Subject,
    Traced,
    recorded_subject,
    trace_from_latest,
    trace_in_rounds,
)
from projections.queries.files import Repository
from projections.queries.repositories import folders_of_repository
from projections.queries.scope import Scope, queries_beside
from projections.views.files import file_at
from sql.connections import DATABASE_AWAY, Pool
from sql.statements import statements_beside

SQL, STATEMENTS = queries_beside(__file__), statements_beside(__file__)
log = structlog.get_logger()

_MOST_WAITING = 100  # a request that is dropped comes again with the next slow blame
_SECONDS_A_CLONE = 30
_TRIES = 3
_decode = msgspec.json.Decoder(StoreRequest).decode


class StoreRequests:
    """The files whose blame was slow, as reads announce them on `STORE_CHANNEL`."""

    def __init__(self) -> None:
        self._waiting: dict[str, None] = {}  # each request once, the oldest first
        self._arrived = asyncio.Event()

    def note(self, _connection: object, _sender: int, _channel: str, request: object) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting[str(request)] = None
            self._arrived.set()

    async def serve(self, pool: Pool) -> None:
        while await self._arrived.wait():
            del self._waiting[request := next(iter(self._waiting))]
            if not self._waiting:
                self._arrived.clear()
            try:
                await store_versions(pool, _decode(request))
            except Exception as error:
                log.info("file version left out", error=type(error).__name__)


async def store_imported_clone(pool: Pool) -> None:
    """Takes up the next clone, once the views have all of its history."""
    for space, root in await pool.fetch(STATEMENTS["take_clone"]):
        await store_clone(pool, space, root)


async def store_clone(pool: Pool, space: str, root: str) -> None:
    """Stores the files of a clone's repository, the most edited first, for as long as time allows."""
    scope, deadline = await projectors_scope(pool, space), monotonic() + _SECONDS_A_CLONE
    repository = await Repository.around(scope, f"{root}/.", None)
    roots = [f"{folder}/" for folder in await folders_of_repository(scope, repository.ids)]
    paths = [path for (path,) in await scope.fetch(SQL["most_edited"], roots=roots)]
    for name in dict.fromkeys((await repository.names(scope, paths)).values()):
        if monotonic() < deadline:
            await store_versions(pool, StoreRequest(space, scope.tier, repository, f"{root}/{name}"))


async def store_versions(pool: Pool, request: StoreRequest) -> None:
    """Blames the file's last recorded version, and stores each replay that this took."""
    scope = await projectors_scope(pool, request.space, request.tier)
    [(table,)] = await scope.store(SQL["table"])
    in_use: list[int] = []

    async def store(record: Record, replay: Replay, played: int) -> None:
        key = key_of(record, subject.path)
        in_use.append(key["inputs"])
        if played:
            [(dated,)] = await scope.fetch(SQL["oldest"], files=[file_at(path).id for path in record.files])
            row = {"file": min(key["files"]), "dated": dated, "asked": msgspec.json.encode(request)}
            await scope.store(
                SQL["store"], **key, **row, **await paced(columns_of, record, replay), table=table
            )

    with suppress(NotFoundError):
        record, subject = await _latest_of(scope, request)
        if (stored := await trace_from_latest(scope, record, subject)) and not stored.played:
            return
        await trace_in_rounds(scope, record, subject, on_round=store)
        await scope.store(SQL["drop_others"], files=key_of(record, subject.path)["files"], in_use=in_use)


async def count_wrong_versions(pool: Pool) -> tuple[int, int]:
    """How many rows are stored, and how many belong to a file whose blame they change."""
    rows = await pool.fetch(STATEMENTS["requests"])
    wrong = [count for request, count in rows if not await _is_sound(pool, request)]
    return sum(count for _, count in rows), sum(wrong)


async def _is_sound(pool: Pool, asked: bytes) -> bool:
    try:
        request = _decode(asked)
        for _ in range(_TRIES):  # an edit that arrives meanwhile makes a difference too, but only once
            fresh, *others = map(_summary, filter(None, await _blames(pool, request)))
            if all(other == fresh for other in others):
                return True
    except NotFoundError:  # the file has since been deleted, or has left the window
        return True
    except DATABASE_AWAY:
        raise
    except Exception as error:
        log.info("unreadable file version", error=type(error).__name__)
    return False


async def _blames(pool: Pool, request: StoreRequest) -> list[Traced | None]:
    """From the file's first edit, from the stored replay, and from the stored latest version."""
    blames = []
    for trace in (partial(trace_in_rounds, afresh=True), trace_in_rounds, trace_from_latest):
        scope = await projectors_scope(pool, request.space, request.tier)
        blames.append(await trace(scope, *await _latest_of(scope, request)))
        if scope.memo(DamagedRows).count:
            raise ValueError("a row is damaged")
    return blames


def _summary(traced: Traced) -> list[list[tuple[Any, ...]]]:
    return [
        [(form.text, form.author, form.exact, form.action, form.by) for form in forms_of(line)]
        for line in traced.lines
    ]


async def _latest_of(scope: Scope, request: StoreRequest) -> tuple[Record, Subject]:
    record = Record(scope, request.repository, None)
    await record.add({request.path: request.repository.name_of(request.path)})
    return record, await recorded_subject(scope, record, request.path)
