"""Every page's route, and failures as pages."""

from litestar import Router
from litestar.exceptions import HTTPException
from litestar.types import ControllerRouterHandler

from api.http import refusal_for, stops_when_abandoned
from api.routes import PREFIX
from api.web.pages.file import file_page, line_part, news_part
from api.web.pages.search import files_page, search_page
from api.web.pages.session import edit_chronicle, reforge, session_page, start_chronicle, steps_part
from api.web.pages.sessions import projects_page, sessions_page
from api.web.pages.sign_in import sign_in, sign_in_form, sign_in_page, sign_out
from api.web.pages.status import pulse, status_page
from api.web.pages.usage import usage_page
from api.web.pages.versions import compare_page
from api.web.rendering import Page, asset, render
from api.web.visit import TOKEN_COOKIE, AnyRequest, PageError
from ingest.refusals import MalformedError, NotFoundError, UnauthorizedError, UnavailableError


def pages() -> Router:
    handlers: list[ControllerRouterHandler] = [
        *(sessions_page, projects_page, session_page, steps_part),
        *(start_chronicle, edit_chronicle, reforge),
        *(files_page, file_page, line_part, news_part, compare_page),
        *(search_page, usage_page, status_page, pulse),
        *(sign_in_page, sign_in, sign_out, asset),
    ]
    return Router(
        "/",
        route_handlers=handlers,
        middleware=[stops_when_abandoned],
        exception_handlers={Exception: refusal_page},
    )


def wants_page(request: AnyRequest) -> bool:
    return "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith(PREFIX)


def refusal_page(request: AnyRequest, error: Exception) -> Page:
    if isinstance(error, HTTPException):
        missing = error.status_code == NotFoundError.status
        error = NotFoundError("there is no page at this address") if missing else MalformedError(error.detail)
    refusal = refusal_for(error)
    is_read = request.scope["method"] == "GET"
    if isinstance(refusal, UnauthorizedError):
        here = f"{request.scope['path']}?{request.scope['query_string'].decode('latin-1')}"
        problem = "Your token no longer works." if TOKEN_COOKIE in request.cookies else None
        page = sign_in_form(request, here if is_read else "/", problem)
    else:
        ways_on = refusal.ways_on if isinstance(refusal, PageError) else {}
        page = render(request, "refusal.html", refusal=refusal, status=refusal.status, ways_on=ways_on)
    page.status_code = refusal.status
    page.headers.update(refusal.headers)
    if isinstance(refusal, UnavailableError) and is_read:
        page.headers["Refresh"] = "3"
    return page
