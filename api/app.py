from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from litestar import Litestar, Request, Response, asgi, get
from litestar.datastructures import State
from litestar.exceptions import HTTPException, NotFoundException
from litestar.handlers import BaseRouteHandler
from litestar.routes import ASGIRoute
from litestar.types import ASGIApp, Receive, Send

from api.access.gate import admit, admit_monitor, admit_probe
from api.endpoint import endpoint
from api.failures import refusal_for
from api.mcp.http import MCP_PATHS, serve_mcp
from api.metrics.report import metrics_text
from api.openapi import PATH_PARAMETER, openapi_document
from api.routes import operations_by_path
from api.services import open_services
from api.settings import Settings
from api.web.routes import pages, refusal_page, wants_page
from ingest.refusals import UnavailableError
from projections.projector.status import readable_log

AnyRequest = Request[Any, Any, Any]
VERSION = version("backstory")


def create_app(settings: Settings, database_url: str) -> Litestar:
    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        _share_path_parameters(app.asgi_router.root_route_map_node)
        async with open_services(settings, database_url) as app.state.services:
            yield

    api = [_handler(path, endpoint(operations)) for path, operations in operations_by_path().items()]
    api += [_handler(path, serve_mcp) for path in MCP_PATHS]
    return Litestar(
        [health, ready, metrics, schema, pages(), *api],
        lifespan=[lifespan],
        exception_handlers={Exception: _refuse},
        openapi_config=None,
        logging_config=None,
    )


def with_direct_routes(app: Litestar) -> ASGIApp:
    """Hands a path with no parameters straight to its handler. Litestar's layers cost a tenth of a write."""
    direct = {
        route.path: route.route_handler.fn
        for route in app.routes
        if isinstance(route, ASGIRoute) and not route.path_parameters
    }

    def serve(scope: Any, receive: Receive, send: Send) -> Any:
        if handler := direct.get(path := scope["path"]):
            scope.update(litestar_app=app, path_template=path, path_params={})
        return (handler or app)(scope, receive, send)

    return serve


def _handler(path: str, serve: ASGIApp) -> BaseRouteHandler:
    return asgi(PATH_PARAMETER.sub(r"{\1:str}", path), copy_scope=False)(serve)


def _share_path_parameters(node: Any) -> None:
    """Litestar's router files an ASGI route's parameters under "asgi", but looks them up by the method."""
    if node.is_asgi:
        node.path_parameters = defaultdict(partial(tuple, node.path_parameters["asgi"]))
    for child in node.children.values():
        _share_path_parameters(child)


@get("/health")
async def health(request: AnyRequest, state: State) -> dict[str, str]:
    await admit_probe(state.services, request.scope)
    return {"status": "ok", "service": "backstory", "version": VERSION}


@get("/ready")
async def ready(request: AnyRequest, state: State) -> dict[str, object]:
    await admit_probe(state.services, request.scope)
    if not (log_id := await readable_log(state.services.views)):
        raise UnavailableError("a view is being rebuilt for this version")
    return {"status": "ready", "log_id": log_id}


@get("/metrics", media_type="text/plain; version=0.0.4")
async def metrics(request: AnyRequest, state: State) -> bytes:
    await admit_monitor(state.services, request.scope)
    return await metrics_text(state.services.views)


@get(["/schema", "/schema/openapi.json"])
async def schema(request: AnyRequest, state: State) -> dict[str, Any]:
    await admit(state.services, request.scope)
    return openapi_document()


def _refuse(request: AnyRequest, error: Exception) -> Response[Any]:
    if isinstance(error, NotFoundException) and wants_page(request):
        return refusal_page(request, error)
    if isinstance(error, HTTPException):
        name = error.detail.lower().replace(" ", "_")
        detail = "no such route; /schema lists them" if error.status_code == 404 else error.detail
        return Response(
            {"error": name, "detail": detail}, status_code=error.status_code, headers=error.headers
        )
    refusal = refusal_for(error)
    body = {"error": refusal.error, "detail": str(refusal)}
    return Response(body, status_code=refusal.status, headers=refusal.headers)
