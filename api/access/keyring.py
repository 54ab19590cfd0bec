"""One process's copy of the tokens. Requests renew it, so an idle server asks Postgres nothing."""

import asyncio
from ipaddress import ip_address
from math import inf
from time import monotonic
from typing import NamedTuple

import asyncpg

from api.access.allowance import Allowance
from api.access.caller import Caller
from api.access.tokens import TOKEN_SHAPE, token_hash
from api.settings import Settings
from ingest.log.writer import Writer
from ingest.refusals import UnavailableError
from sql.connections import DATABASE_AWAY, Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)

RENEW_SECONDS = 0.4  # a copy this old is renewed in the background
TRUST_SECONDS = 0.8  # and one this old is not used: a revocation must hold within a second
_QUERY_SECONDS = 3
_RETRY_SECONDS = 0.1
_MOST_STRANGERS = 1024


class Key(NamedTuple):
    caller: Caller
    allowance: Allowance


class Keyring:
    def __init__(self, pool: Pool, writer: Writer, settings: Settings) -> None:
        self.team = settings.auth == "required" or not _is_loopback(settings.host)
        self._pool, self._writer, self._rate_limit = pool, writer, settings.rate_limit
        self._keys: dict[bytes, Key] = {}
        self._strangers: set[bytes] = set()  # looked up and not found
        self._revision: asyncpg.Record | None = None
        self._read_at = -inf
        self._failing_since = inf
        self._renewal: asyncio.Task[str | None] | None = None

    def find(self, token: str) -> Key | None:
        return self._keys.get(token_hash(token))

    async def freshen(self, token: str | None, patience: float = 0) -> None:
        """Returns once the copy can be trusted about this token, and raises if Postgres cannot say."""
        now = monotonic()
        # Only a short absence is worth waiting out, and the writer may have been the first to notice it.
        deadline = min(now, self._failing_since, self._writer.failing_since) + patience
        if token and self._may_be_new(token):
            await self._read_since(now, deadline)
            self._note_stranger(token_hash(token))
        if now - self._read_at > TRUST_SECONDS:
            await self._read_since(now - TRUST_SECONDS, deadline)
        elif now - self._read_at > RENEW_SECONDS:
            self._start_renewal()

    def _may_be_new(self, token: str) -> bool:
        hashed = token_hash(token)
        return (
            hashed not in self._keys and hashed not in self._strangers and bool(TOKEN_SHAPE.fullmatch(token))
        )

    def _note_stranger(self, hashed: bytes) -> None:
        if len(self._strangers) >= _MOST_STRANGERS:
            self._strangers.clear()
        if hashed not in self._keys:
            self._strangers.add(hashed)

    async def _read_since(self, moment: float, deadline: float) -> None:
        while self._read_at < moment:
            if failure := await asyncio.shield(self._start_renewal()):
                if monotonic() >= deadline:
                    raise UnavailableError(f"Postgres is not answering ({failure}); ask again in a moment")
                await asyncio.sleep(_RETRY_SECONDS)

    def _start_renewal(self) -> "asyncio.Task[str | None]":
        if not self._renewal or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
        return self._renewal

    async def _renew(self) -> str | None:
        """Returns the name of the failure, if there was one."""
        began = monotonic()
        try:
            async with asyncio.timeout(_QUERY_SECONDS):
                [revision] = await self._pool.fetch(SQL["revision"])
                if revision != self._revision:
                    self._keys = {row["hash"]: self._key(row) for row in await self._pool.fetch(SQL["valid"])}
        except (*DATABASE_AWAY, asyncpg.PostgresError) as error:
            self._failing_since = min(self._failing_since, began)
            return type(error).__name__
        self._failing_since = inf
        self.team = self.team or revision["made"] > 0
        self._revision, self._read_at = revision, began
        return None

    def _key(self, row: asyncpg.Record) -> Key:
        known = self._keys.get(row["hash"])
        spaces = tuple(dict.fromkeys((row["name"], *row["spaces"])))
        caller = Caller(row["name"], row["role"], spaces, team=True)
        return Key(caller, known.allowance if known else Allowance(self._rate_limit))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
