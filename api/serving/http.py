import asyncio
import gc
import socket
from collections.abc import Callable

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

import ingest.log.prices  # noqa: F401  # or the first usage event stalls every request while it loads
from api.access.gate import PEER, Peer
from api.app import create_app
from api.http import CORK, Cork
from api.serving.plan import BACKLOG, DRAIN_SECONDS
from api.settings import load_settings, local_user

_KEEP_ALIVE_SECONDS = 75  # longer than proxies keep an idle connection, so that they close it first


class _Protocol(HttpToolsProtocol):
    """Gives each request what belongs to its connection."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        accepted = transport.get_extra_info("socket")
        self.app_state = {**self.app_state, PEER: Peer(accepted), CORK: Cork(accepted)}

    def connection_lost(self, exc: Exception | None) -> None:
        self.app_state[CORK].let_go()
        super().connection_lost(exc)


async def serve_http(listener: socket.socket, database_url: str, on_ready: Callable[[], None]) -> None:
    """Serve until SIGTERM, and then finish the requests that are under way."""
    settings = load_settings()
    settings.user = local_user(settings)  # inside the lifespan, a failure would lose its plain sentence
    app = create_app(settings, database_url)
    config = uvicorn.Config(
        app,
        http=_Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    async with app.lifespan():
        gc.freeze()  # or each full collection walks the whole web stack, in the middle of a request
        on_ready()
        await uvicorn.Server(config).serve([listener])
