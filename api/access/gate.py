"""Who is asking: a token's owner or, in local mode, the account that runs the server.

Every way in calls `admit` first, with its ASGI scope.
"""

import asyncio
import os
import re
import socket
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from api.access.caller import Caller
from api.http import headers_of
from api.services import Services
from ingest.log.writer import PATIENCE_SECONDS
from ingest.refusals import ForbiddenError, UnauthorizedError, UnavailableError
from sql import system

_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="backstory"'}

_LOOPBACK_HOST = re.compile(rb"(localhost\.?|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_is_loopback = lru_cache(maxsize=8)(_LOOPBACK_HOST.fullmatch)
_FORWARDING = frozenset(
    {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip"}
)

PEER = "peer"  # a key in the `state` of each ASGI scope

socket_table = cache(system.open_socket_table)


async def admit(services: Services, scope: Any, cookie_token: str | None = None) -> Caller:
    """Who is asking. `cookie_token` is a browser's token; a bearer token comes before it."""
    token = _bearer(scope) or cookie_token
    if not services.keyring.is_fresh(token):
        # Existing hooks never retry, so a write outlasts a short absence of Postgres here as in the writer.
        await services.keyring.freshen(token, PATIENCE_SECONDS if scope["method"] == "POST" else 0)
    return await _identify(services, scope, token)


async def caller_for_token(services: Services, token: str) -> Caller:
    """The token's owner, for a sign-in form."""
    await services.keyring.freshen(token)
    return _owner(services, token)


async def admit_probe(services: Services, scope: Any) -> None:
    """For health checks and the sign-in page: they need no token, and answer while Postgres is away."""
    if services.keyring.team:
        return
    try:
        await _require_local(scope)
    except ForbiddenError:
        with suppress(UnavailableError):
            await services.keyring.freshen(None)
        if not services.keyring.team:
            raise


async def admit_monitor(services: Services, scope: Any) -> None:
    """For metrics, which must be able to say that Postgres is away: then the last known tokens count."""
    with suppress(UnavailableError):
        await services.keyring.freshen(_bearer(scope))
    (await _identify(services, scope, _bearer(scope))).require_admin()


async def _identify(services: Services, scope: Any, token: str | None) -> Caller:
    if not services.keyring.team:
        await _require_local(scope)
        return services.local_caller
    if not token:
        raise UnauthorizedError(
            "this server needs a token: run `backstory login URL`, or send `Authorization: Bearer TOKEN`",
            _CHALLENGE,
        )
    return _owner(services, token)


def _owner(services: Services, token: str) -> Caller:
    if not (key := services.keyring.find(token)):
        raise UnauthorizedError(
            "the token is unknown or revoked; the server's admin makes one with `backstory token create`",
            _CHALLENGE,
        )
    key.allowance.spend()
    return key.caller


def _bearer(scope: Any) -> str | None:
    if not (authorization := headers_of(scope).get(b"authorization")):
        return None
    scheme, _, token = authorization.partition(b" ")
    return token.strip().decode("latin-1") if scheme.lower() == b"bearer" else None


async def _require_local(scope: Any) -> None:
    """Local mode takes no token, so it must be out of reach of web pages, proxies and other accounts."""
    if not await scope["state"][PEER].is_own():
        raise ForbiddenError("without tokens, only the account that runs the server may connect")
    headers = headers_of(scope)
    host = headers.get(b"host", b"")
    if not _is_loopback(host):
        raise ForbiddenError("without tokens, the `Host` header must be localhost or a loopback address")
    if (origin := headers.get(b"origin")) and origin.lower() != b"http://" + host.lower():
        raise ForbiddenError("without tokens, requests from another `Origin` are refused")
    if not _FORWARDING.isdisjoint(headers):
        raise ForbiddenError("without tokens, forwarded requests are refused; see `backstory token create`")


class Peer:
    """Knows whether the other end of a loopback connection belongs to the server's account, or to root.

    Each connection is looked up anew, since a port can pass to another account. Linux is asked at once.
    Elsewhere the account's own processes are searched, which is slower, and so waits until a request asks.
    """

    def __init__(self, accepted: socket.socket) -> None:
        self._accepted = accepted
        self._is_own: bool | None = None
        try:
            self._ends = accepted.getpeername(), accepted.getsockname()
            if table := socket_table():
                self._settle(system.socket_owner(table, *self._ends) in (0, os.geteuid()))
        except OSError:
            self._is_own = False

    async def is_own(self) -> bool:
        if self._is_own is None:
            self._settle(await asyncio.to_thread(system.own_process_holds, *self._ends))
        return bool(self._is_own)

    def _settle(self, is_own: bool) -> None:
        try:
            # This fails after a reset, which frees the peer's port for a socket that is not the peer.
            self._is_own = is_own and self._accepted.getpeername() == self._ends[0]
        except OSError:
            self._is_own = False
