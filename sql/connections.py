import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from enum import IntEnum
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, cast

import asyncpg

from sql.connector import Connector
from sql.errors import BackstoryError
from sql.statements import statements_beside

if TYPE_CHECKING:
    Pool: TypeAlias = asyncpg.Pool[asyncpg.Record]
    Connection: TypeAlias = (
        asyncpg.Connection[asyncpg.Record] | asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
    )
    _PlainConnection: TypeAlias = asyncpg.Connection[asyncpg.Record]
else:
    Pool, Connection, _PlainConnection = asyncpg.Pool, asyncpg.Connection, asyncpg.Connection

SQL = statements_beside(__file__)
KEEP_PLAN = "/* keep plan */"

# The statement was sound, and may succeed if it is tried again.
DATABASE_AWAY = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.PostgresSystemError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.TransactionRollbackError,
)
# These values will fail every time.
VALUES_REJECTED = (
    asyncpg.DataError,
    asyncpg.IntegrityConstraintViolationError,
    asyncpg.ProgramLimitExceededError,
)
_TIME_LIMITS = (
    "statement_timeout",
    "lock_timeout",
    "transaction_timeout",
    "idle_in_transaction_session_timeout",
    "idle_session_timeout",
)


class Lock(IntEnum):
    """The first half of each advisory lock's key. `log.append` spells out APPEND."""

    APPEND = 0x6273_0001
    SCHEMA = 0x6273_0002
    VIEW = 0x6273_0003
    REPLAY_ASIDE = 0x6273_0004


class _Session(_PlainConnection):
    """Remembers its `plan_cache_mode`, so that only a change of it costs a round trip."""

    _plan_cache_mode: str | None = None

    async def use_plan_cache_mode(self, mode: str) -> None:
        if mode != self._plan_cache_mode:
            self._plan_cache_mode = None  # unknown, if this is cancelled
            await self.execute(SQL["set_plan_cache_mode"], mode)
            self._plan_cache_mode = mode


async def fetch_planned(connection: Connection, statement: str, *arguments: object) -> list[asyncpg.Record]:
    """Has Postgres plan the statement for these arguments, unless it starts with `KEEP_PLAN`.

    A kept plan saves most of the time of a look-up by key, but for a range it can read a whole table.
    """
    mode = "force_generic_plan" if statement.startswith(KEEP_PLAN) else "force_custom_plan"
    await cast(_Session, connection).use_plan_cache_mode(mode)
    return await connection.fetch(statement, *arguments)


@asynccontextmanager
async def open_pool(url: str, size: int = 4, *, replica: bool = False) -> AsyncIterator[Pool]:
    """For a job that ends if Postgres cannot be reached."""
    connector = Connector(url, replica=replica)
    async with _pool_of(connector, size, patient=True) as pool:
        try:
            await connector.require_own_sessions()
        except (*DATABASE_AWAY, asyncpg.PostgresError) as error:
            setting = "BACKSTORY_REPLICA_URL" if replica else "BACKSTORY_DATABASE_URL"
            raise BackstoryError(f"Cannot connect to Postgres ({error}); check {setting}.") from error
        yield pool


@asynccontextmanager
async def standing_pool(
    url: str, size: int = 4, *, replica: bool = False, patient: bool = False
) -> AsyncIterator[Pool]:
    """For a server: it opens without Postgres, and its statements fail promptly when their host is gone.

    A `patient` pool is for work that must finish, whatever time limits the database sets.
    """
    connector = Connector(url, replica=replica)
    async with _pool_of(connector, size, patient=patient) as pool:
        watching = asyncio.create_task(connector.watch(pool))
        try:
            yield pool
        finally:
            watching.cancel()
            await asyncio.wait([watching])


@asynccontextmanager
async def _pool_of(connector: Connector, size: int, *, patient: bool) -> AsyncIterator[Pool]:
    settings = connector.address.settings | dict.fromkeys(_TIME_LIMITS if patient else (), "0")
    pool = await asyncpg.create_pool(
        min_size=0,
        max_size=size,
        connect=connector.connect,
        connection_class=_Session,
        init=partial(_prepare_session, settings),
        reset=connector.note_release,
        statement_cache_size=400,
        max_cached_statement_lifetime=0,
    )
    try:
        yield pool
    finally:
        pool.terminate()


@asynccontextmanager
async def lone_connection(pool: Pool) -> AsyncIterator[Connection]:
    """A connection that is closed afterwards, and its session locks and listeners with it."""
    async with pool.acquire() as connection:
        try:
            yield connection
        finally:
            with suppress(asyncpg.InterfaceError):  # it broke, and the pool has taken it back
                connection.terminate()


async def _prepare_session(settings: dict[str, str], connection: Connection) -> None:
    if settings:
        await connection.execute(SQL["apply_settings"], *zip(*settings.items(), strict=True))
    await connection.execute(SQL["prepare_session"])
    await connection.set_type_codec(
        "tsvector", schema="pg_catalog", encoder=bytes, decoder=bytes, format="binary"
    )
