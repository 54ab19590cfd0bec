"""Fills the `file_versions` view for the files whose blame is slow, and checks what it holds."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

import msgspec
import structlog

from ingest.refusals import NotFoundError
from projections.projector.schemas import VIEWS
from projections.queries.blame.lines import forms_of
from projections.queries.blame.pacing import paced
from projections.queries.blame.record import Record
from projections.queries.blame.replay import Replay
from projections.queries.blame.stored import CHANNEL, StoreRequest, columns_of, key_of
from projections.queries.blame.tracing import (
    Subject,
    Traced,
    recorded_subject,
    trace_from_latest,
    trace_in_rounds,
)
from projections.queries.files import Repository
from projections.queries.repositories import folders_of_repository
from projections.queries.scope import Databases, Scope, Tier, Views, queries_beside
from projections.views.files import file_at
from sql.connections import DATABASE_AWAY, Pool, lone_connection, standing_pool
from sql.statements import statements_beside

SQL, STATEMENTS = queries_beside(__file__), statements_beside(__file__)
log = structlog.get_logger()

_MOST_WAITING = 100  # a request that is dropped comes again with the next slow blame
_PAUSE_SECONDS = 1
_BUSY_EVENTS = 200  # with more in one pause, the writers have better use for the processor
_SECONDS_A_CLONE = 30
_TRIES = 3
_decode = msgspec.json.Decoder(StoreRequest).decode


async def keep_file_versions(database_url: str) -> None:
    # Queries set their own way of planning on a connection, so these are not the projector's.
    async with standing_pool(database_url, size=2) as pool:

        async def keep_up(job: Callable[[Pool], Awaitable[None]]) -> None:
            while True:
                try:
                    await job(pool)
                except Exception as error:
                    log.info("file versions put off", error=type(error).__name__)
                    await asyncio.sleep(_PAUSE_SECONDS)

        await asyncio.gather(keep_up(_serve_requests), keep_up(_follow_imports))


async def _follow_imports(pool: Pool) -> None:
    """Takes up a clone once the log is quiet and the views have all of its history."""
    head = 0
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        before, [(head, is_due)] = head, await pool.fetch(STATEMENTS["is_any_clone_due"])
        if is_due and head - before <= _BUSY_EVENTS:
            for space, root in await pool.fetch(STATEMENTS["take_clone"]):
                await store_clone(pool, space, root)


async def store_clone(pool: Pool, space: str, root: str) -> None:
    """Stores the files of a clone's repository, the most edited first, for as long as time allows."""
    scope, deadline = await _scope_of(pool, space, "pro"), monotonic() + _SECONDS_A_CLONE
    repository = await Repository.around(scope, f"{root}/.", None)
    roots = [f"{folder}/" for folder in await folders_of_repository(scope, repository.ids)]
    paths = [path for (path,) in await scope.fetch(SQL["most_edited"], roots=roots)]
    for name in dict.fromkeys((await repository.names(scope, paths)).values()):
        if monotonic() < deadline:
            await store_versions(pool, StoreRequest(space, scope.tier, repository, f"{root}/{name}"))


async def _serve_requests(pool: Pool) -> None:
    waiting: dict[str, None] = {}  # each request once, the oldest first
    arrived = asyncio.Event()

    def note(_connection: object, _sender: int, _channel: str, request: object) -> None:
        if len(waiting) < _MOST_WAITING:
            waiting[str(request)] = None
            arrived.set()

    async with lone_connection(pool) as listener:
        await listener.add_listener(CHANNEL, note)
        while not listener.is_closed():
            while waiting:
                del waiting[request := next(iter(waiting))]
                await store_versions(pool, _decode(request))
            arrived.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), _PAUSE_SECONDS)


async def store_versions(pool: Pool, request: StoreRequest) -> None:
    """Blames the file's last recorded version, and stores each replay that this took."""
    scope = await _scope_of(pool, request.space, request.tier)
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
        scope = await _scope_of(pool, request.space, request.tier)
        blames.append(await trace(scope, *await _latest_of(scope, request)))
    return blames


def _summary(traced: Traced) -> list[list[tuple[Any, ...]]]:
    return [
        [(form.text, form.author, form.exact, form.action, form.by) for form in forms_of(line)]
        for line in traced.lines
    ]


async def _scope_of(pool: Pool, space: str, default_tier: Tier) -> Scope:
    views = Views(Databases(pool, pool), list(VIEWS.values()), default_tier)
    return await views.scope(space, reader="", eventual=True)


async def _latest_of(scope: Scope, request: StoreRequest) -> tuple[Record, Subject]:
    record = Record(scope, request.repository, None)
    await record.add({request.path: request.repository.name_of(request.path)})
    return record, await recorded_subject(scope, record, request.path)
