"""Making, revoking and checking tokens, and limiting their requests. Only their hashes are stored."""

import asyncio
import re
import secrets
from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from ipaddress import ip_address
from math import ceil, inf
from time import monotonic
from typing import NamedTuple

import asyncpg
from msgspec import Struct

from api.access.caller import Caller, Role
from api.settings import Settings
from ingest.log.writer import Writer
from ingest.refusals import RefusedError, UnavailableError
from sql.connections import DATABASE_AWAY, Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)
TOKEN_SHAPE = re.compile(r"backstory_[\w-]{43}")

BURST_MINUTES = 5
RENEW_SECONDS = 0.4  # a copy this old is renewed in the background
TRUST_SECONDS = 0.8  # and one this old is not used: a revocation must hold within a second
_QUERY_SECONDS = 3
_RETRY_SECONDS = 0.1
_MOST_STRANGERS = 1024


class Grant(Struct):
    name: str
    role: Role
    spaces: list[str]  # besides the one called `name`
    created_at: datetime
    revoked_at: datetime | None


def token_hash(token: str) -> bytes:
    """A token is 256 random bits, so a slow hash would add nothing."""
    return sha256(token.encode()).digest()


async def create_token(pool: Pool, name: str, role: Role, spaces: Sequence[str]) -> str:
    token = f"backstory_{secrets.token_urlsafe(32)}"
    others = [space for space in dict.fromkeys(spaces) if space != name]
    await pool.execute(SQL["create"], token_hash(token), name, role, others)
    return token


async def list_grants(pool: Pool) -> list[Grant]:
    return [Grant(*row) for row in await pool.fetch(SQL["list"])]


async def revoke_tokens(pool: Pool, name: str) -> int:
    """Revokes every token of this name, and says how many there were."""
    return len(await pool.fetch(SQL["revoke"], name))


class TooManyRequestsError(RefusedError):
    status, error = 429, "too_many_requests"


class Allowance:
    """A bucket that holds five minutes' requests, and refills evenly."""

    __slots__ = ("_left", "_per_minute", "_spent_at")

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._left = float(per_minute * BURST_MINUTES)
        self._spent_at = monotonic()

    def spend(self) -> None:
        now = monotonic()
        refilled = self._left + (now - self._spent_at) * self._per_minute / 60
        self._left = min(refilled, self._per_minute * BURST_MINUTES)
        self._spent_at = now
        if self._left < 1:
            seconds = ceil((1 - self._left) * 60 / self._per_minute)
            raise TooManyRequestsError(
                f"a token may send {self._per_minute:,} requests a minute; ask again in {seconds} s",
                {"Retry-After": str(seconds)},
            )
        self._left -= 1


class Key(NamedTuple):
    caller: Caller
    allowance: Allowance


class Keyring:
    """One process's copy of the tokens. Requests renew it, so an idle server asks Postgres nothing."""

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

    def is_fresh(self, token: str | None) -> bool:
        """Whether `freshen` has nothing to do."""
        return monotonic() - self._read_at <= RENEW_SECONDS and not (token and self._may_be_new(token))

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
