"""Whether the other end of a loopback connection belongs to the account that runs the server."""

import asyncio
import os
import socket
from functools import cache

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from sql import system

PEER = "peer"  # a key in the `state` of each ASGI scope

socket_table = cache(system.open_socket_table)


class Peer:
    """It is looked up once for each connection: a remembered port could pass to another account.

    Linux is asked at once. Elsewhere the account's own processes are searched, which is slower, and so waits
    until a request needs the answer.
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


class AccountCheckingProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {**self.app_state, PEER: Peer(transport.get_extra_info("socket"))}
