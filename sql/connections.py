"""Pools of connections to Postgres. Each connection goes to whichever of the URL's hosts can take it now."""

import asyncio
import re
import ssl
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from enum import IntEnum
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast
from urllib.parse import parse_qsl, urlencode
from weakref import WeakSet

import asyncpg
import certifi

from sql.errors import BackstoryError
from sql.statements import statements_beside

CONNECT_SECONDS = 2

_PARTS = re.compile(r"(\w+://(?:[^/?]*@)?)([^/?]*)([^?]*)\??(.*)", re.DOTALL)
# The server sends these probes in place of the client, and that keeps a connection open just as well.
_KEEPALIVES = {
    "keepalives_idle": "tcp_keepalives_idle",
    "keepalives_interval": "tcp_keepalives_interval",
    "keepalives_count": "tcp_keepalives_count",
    "tcp_user_timeout": "tcp_user_timeout",
}
# These ask for what happens anyway, or are meant for another client's pool.
_WITHOUT_EFFECT = frozenset(
    {"keepalives", "sslsni", "sslcompression", "fallback_application_name", "load_balance_hosts"}
    | {"client_encoding", "channel_binding", "gssencmode", "pgbouncer", "connection_limit", "pool_timeout"}
)
_UNSUPPORTED = ("hostaddr", "require_auth", "requirepeer", "requiressl", "sslcertmode", "sslcrldir")

SQL = statements_beside(__file__)
_SLICE_SECONDS = 0.1
_WATCH_SECONDS = 0.6
_SILENCE_REMEMBERED_SECONDS = 1
_REFUSALS = (
    OSError,
    ValueError,
    OverflowError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)

if TYPE_CHECKING:
    Pool: TypeAlias = asyncpg.Pool[asyncpg.Record]
    Connection: TypeAlias = (
        asyncpg.Connection[asyncpg.Record] | asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
    )
    _PlainConnection: TypeAlias = asyncpg.Connection[asyncpg.Record]
else:
    Pool, Connection, _PlainConnection = asyncpg.Pool, asyncpg.Connection, asyncpg.Connection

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


class Address(NamedTuple):
    urls: list[str]  # one for each host: asyncpg would let a silent first host use up the time of all
    connect_seconds: float = CONNECT_SECONDS
    settings: dict[str, str] = {}  # noqa: RUF012
    remark: str = ""  # why the server's certificate is checked, if the URL did not ask for that


def address_of(url: str) -> Address:
    if not (parts := _PARTS.fullmatch(url.strip())):
        return Address([url])
    given = dict(parse_qsl(parts[4]))
    refused = [name for name in _UNSUPPORTED if name in given]
    if refused or given.get("gssencmode") == "require":
        name = next(iter(refused), "gssencmode=require")
        raise BackstoryError(f"Backstory cannot honour `{name}` in a Postgres URL; leave it out.")
    for name in ("connect_timeout", *_KEEPALIVES):
        if not given.get(name, "0").isdecimal():
            raise BackstoryError(f"`{name}` in the Postgres URL must be a whole number.")
    remark = _check_certificate(given)
    seconds = int(given.pop("connect_timeout", 0)) or CONNECT_SECONDS
    settings = {setting: given.pop(name) for name, setting in _KEEPALIVES.items() if name in given}
    query = urlencode({name: value for name, value in given.items() if name not in _WITHOUT_EFFECT})
    urls = [f"{parts[1]}{host}{parts[3]}?{query}".removesuffix("?") for host in parts[2].split(",")]
    return Address(urls, seconds, settings, remark)


def _check_certificate(given: dict[str, str]) -> str:
    """asyncpg has no channel binding. Checking the server's certificate stops the same eavesdropper."""
    is_bound = given.get("channel_binding") == "require"
    if is_bound or given.get("sslrootcert") == "system":
        given["sslmode"] = "verify-full"
        if given.setdefault("sslrootcert", "system") == "system":
            given["sslrootcert"] = ssl.get_default_verify_paths().cafile or certifi.where()
    return _FOR_CHANNEL_BINDING if is_bound else ""


_FOR_CHANNEL_BINDING = (
    "; Backstory cannot honour channel_binding=require, and asks for TLS with a trusted certificate in its "
    "place, so name the server's authority with sslrootcert or leave channel_binding out"
)


class CannotConnectError(ConnectionError):
    pass


class Connector:
    """Keeps all of a pool's connections on one host, so that no read steps back in time."""

    def __init__(self, url: str, *, replica: bool) -> None:
        self.address = address_of(url)
        self._urls = deque(self.address.urls)  # the host in use comes first
        self._role: Any = "any" if replica else "primary"
        self._connections: WeakSet[asyncpg.Connection[Any]] = WeakSet()
        self._silent_until = 0.0
        self._released = False

    async def connect(self, *_: object, **options: Any) -> "asyncpg.Connection[Any]":
        # Requests that queued behind a silent host fail together, not one timeout after another.
        if monotonic() < self._silent_until:
            raise CannotConnectError("no answer")
        failures = []
        for url in list(self._urls):
            try:
                connection = await self._attempt(url, options)
            except _REFUSALS as failure:
                failures.append(failure)
                if isinstance(failure, OSError) and url == self._urls[0]:
                    self._abandon_connections()
            else:
                if url != self._urls[0]:
                    self._abandon_connections()
                    self._urls.rotate(-self._urls.index(url))
                self._connections.add(connection)
                return connection
        if any(isinstance(failure, TimeoutError) for failure in failures):
            self._silent_until = monotonic() + _SILENCE_REMEMBERED_SECONDS
        raise CannotConnectError("; ".join(map(self._cause, failures)))

    async def require_own_sessions(self) -> None:
        """Refuses a pooler that hands a client another server session from one transaction to the next."""
        async with AsyncExitStack() as stack:

            async def opened() -> "asyncpg.Connection[Any]":
                connection = await self.connect(statement_cache_size=0)
                stack.callback(connection.terminate)
                return connection

            first = await opened()
            if await _backend_of(first) == first.get_server_pid():  # a pooler announces an id of its own
                return
            second = await opened()
            seen = {(one, await _backend_of(one)) for one in (first, first, second, second, first, second)}
        if len(seen) != 2 or len({backend for _, backend in seen}) != 2:
            raise BackstoryError(
                "This Postgres URL leads to a pooler in transaction mode, such as PgBouncer, which breaks "
                "Backstory's session locks; use the database's direct address, or pool_mode = session."
            )

    async def note_release(self, _: object) -> None:
        """Stands in for asyncpg's reset query, which costs a round trip at every release."""
        self._released = True

    async def watch(self, pool: "asyncpg.Pool[Any]") -> None:
        """A host that dies closes no connection. When work stalls, a new one tells slow from gone."""
        while True:
            self._released = pool.get_idle_size() == pool.get_size()
            await asyncio.sleep(_WATCH_SECONDS)
            if not self._released:
                with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
                    await (await self.connect()).close(timeout=CONNECT_SECONDS)

    async def _attempt(self, url: str, options: dict[str, Any]) -> "asyncpg.Connection[Any]":
        attempt: asyncio.Task[asyncpg.Connection[Any]] = asyncio.create_task(
            asyncpg.connect(url, target_session_attrs=self._role, **options)
        )
        try:
            # In slices, so that time for which this process was busy is not held against the host.
            for _ in range(round(self.address.connect_seconds / _SLICE_SECONDS)):
                await asyncio.wait([attempt], timeout=_SLICE_SECONDS)
                if attempt.done():
                    return attempt.result()
            raise TimeoutError
        finally:
            attempt.cancel()

    def _abandon_connections(self) -> None:
        for connection in list(self._connections):
            connection.terminate()
        self._connections.clear()

    def _cause(self, failure: Exception) -> str:
        if isinstance(failure, asyncpg.TargetServerAttributeNotMatched):
            return "it is a read-only standby"
        if isinstance(failure, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted: {failure.verify_message}{self.address.remark}"
        if isinstance(failure, FileNotFoundError | ssl.SSLError) and re.search("cert=|key=", self._urls[0]):
            return f"check the files that sslrootcert, sslcert and sslkey name: {failure}"
        # Other complaints about the URL may quote the password.
        if isinstance(failure, ValueError | OverflowError) and not re.match("`?ssl|root cert", str(failure)):
            return "the URL is not like postgresql://user:password@host:5432/database"
        return (str(failure) or "no answer") + (self.address.remark if "SSL" in str(failure) else "")


async def _backend_of(connection: "asyncpg.Connection[Any]") -> int:
    async with connection.transaction():
        backend: int = await connection.fetchval(SQL["backend"])
    return backend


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
