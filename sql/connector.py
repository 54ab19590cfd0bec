"""Opens a pool's connections: to the host that can take them now, and without waiting long."""

import asyncio
import re
import ssl
from collections import deque
from contextlib import AsyncExitStack, suppress
from time import monotonic
from typing import Any
from weakref import WeakSet

import asyncpg

from sql.errors import BackstoryError
from sql.statements import statements_beside
from sql.urls import CONNECT_SECONDS, address_of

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
