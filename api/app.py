from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from litestar import Litestar, Request, Response, Router, get
from litestar.datastructures import State
from litestar.exceptions import HTTPException, MethodNotAllowedException, NotFoundException
from litestar.types import ControllerRouterHandler

from api.access.gate import admit_monitor, admit_probe
from api.handlers import VERSION, hot_handlers, rest_router, schema
from api.http import refusal_for
from api.mcp.http import serve_mcp
from api.metrics import measured, metrics_text
from api.services import open_services
from api.settings import Settings
from api.web.routes import pages, refusal_page, wants_page
from ingest.refusals import (
    MalformedError,
    MethodNotAllowedError,
    NotFoundError,
    RefusedError,
    UnavailableError,
)
from projections.projector.status import readable_log

AnyRequest = Request[Any, Any, Any]


def create_app(settings: Settings, database_url: str) -> Litestar:
    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        async with open_services(settings, database_url) as app.state.services:
            yield

    ordinary: list[ControllerRouterHandler] = [
        rest_router(),
        serve_mcp,
        pages(),
        schema,
        health,
        ready,
        metrics,
    ]
    return Litestar(
        [*hot_handlers(), Router("/", route_handlers=ordinary, middleware=[measured])],
        lifespan=[lifespan],
        exception_handlers={Exception: _refuse},
        openapi_config=None,
        logging_config=None,
    )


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


def _refuse(request: AnyRequest, error: Exception) -> Response[Any]:
    if isinstance(error, NotFoundException) and wants_page(request):
        return refusal_page(request, error)
    refusal = _router_refusal(error) if isinstance(error, HTTPException) else refusal_for(error)
    body = {"error": refusal.error, "detail": str(refusal)}
    return Response(body, status_code=refusal.status, headers=refusal.headers)


def _router_refusal(error: HTTPException) -> RefusedError:
    if isinstance(error, NotFoundException):
        return NotFoundError("no such route; /schema lists them")
    if isinstance(error, MethodNotAllowedException):
        methods = (error.headers or {})["allow"].split(", ")
        allow = ", ".join(method for method in sorted(methods, reverse=True) if method != "OPTIONS")
        return MethodNotAllowedError(f"this path takes {allow}", {"Allow": allow})
    return MalformedError(error.detail) if error.status_code < 500 else refusal_for(error)
