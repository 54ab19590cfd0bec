"""What a browser brings with each request: its cookies, its address, and the proof that a form is ours."""

import hmac
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import tzinfo
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import quote, unquote
from zoneinfo import ZoneInfo

from litestar import Request
from litestar.datastructures import Cookie
from msgspec import Meta

from api.access.caller import Caller
from api.access.gate import admit
from api.http import headers_of, query_values, read_body
from api.routes import OPERATIONS
from api.services import Services
from ingest.events.fields import Id
from ingest.refusals import ForbiddenError
from ingest.routes.requests import F, Fields, typed_fields
from projections.projector.status import recorded_spaces
from projections.queries.scope import Scope

AnyRequest = Request[Any, Any, Any]

TOKEN_COOKIE = "backstory_token"
FORM_COOKIE = "backstory_form"
_ZONE_COOKIE = "backstory_zone"
MOST_SPACES = 500

PageNumber = Annotated[int, Meta(ge=1, le=1_000_000)]


async def admit_browser(request: AnyRequest) -> Caller:
    return await admit(request.app.state.services, request.scope, request.cookies.get(TOKEN_COOKIE))


def scheme_of(request: AnyRequest) -> str:
    """As the browser sees it, behind a proxy too."""
    return (
        "https" if "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto")) else "http"
    )


def private_cookie(request: AnyRequest, name: str, value: str, max_age: int | None = None) -> Cookie:
    """Lax, so that a link from a chat opens signed in; no GET changes anything."""
    secure = scheme_of(request) == "https"
    return Cookie(name, value=value, max_age=max_age, httponly=True, samesite="lax", secure=secure)


def form_secret(request: AnyRequest) -> str:
    """This browser's, or the one that the reply will give it."""
    secret: str = request.state.setdefault(
        FORM_COOKIE, request.cookies.get(FORM_COOKIE) or secrets.token_urlsafe(24)
    )
    return secret


def form_proof(request: AnyRequest) -> str:
    """It rests on the token too, which a site that can plant a cookie still does not know."""
    token = request.cookies.get(TOKEN_COOKIE, "")
    return hmac.new(form_secret(request).encode(), token.encode(), "sha256").hexdigest()


async def read_form(request: AnyRequest) -> dict[str, str]:
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise ForbiddenError("this form was sent from another site")
    form = query_values(await read_body(request.receive, headers_of(request.scope)))
    if not hmac.compare_digest(form.get("proof", "").encode(), form_proof(request).encode()):
        raise ForbiddenError("this form is out of date, or cookies are off; load its page again")
    return form


def time_zone(request: AnyRequest) -> tzinfo | None:
    """The zone that the page's script reported. None is the server's."""
    try:
        return ZoneInfo(unquote(request.cookies[_ZONE_COOKIE]))
    except (KeyError, ValueError, OSError):
        return None


class _Where(Fields, kw_only=True):
    space: Id | None = None


@dataclass(frozen=True)
class Visit:
    """One admitted request for a page, in one space."""

    path: str
    services: Services
    caller: Caller
    scope: Scope
    spaces: list[str]
    query: dict[str, str]
    zone: tzinfo | None

    def asked(self, kind: type[F]) -> F:
        return typed_fields(self.query, kind)

    def url(self, path: str, /, **values: object) -> str:
        """It always names the space, so that it shows a teammate the same."""
        given = {name: value for name, value in values.items() if value not in (None, "")}
        return f"{path}?" + "&".join(
            [_field(*field) for field in {"space": self.scope.space, **given}.items()]
        )

    def url_with(self, **changes: object) -> str:
        return self.url(self.path, **self.query | changes)

    async def run(
        self, function: Callable[..., Awaitable[Any]], request_key: str | None = None, **values: object
    ) -> Any:
        """Runs an operation of the REST API."""
        operation = next(operation for operation in OPERATIONS if operation.function is function)
        values["user_id"] = self.scope.space
        return (await operation.run(self.services, self.caller, values, request_key))[0]


@lru_cache(maxsize=256, typed=True)  # most of a page's links repeat its space and its subject
def _field(name: str, value: object) -> str:
    return f"{quote(name, '/@')}={quote(str(value), '/@')}"


async def open_visit(request: AnyRequest) -> Visit:
    services: Services = request.app.state.services
    caller = await admit_browser(request)
    query = query_values(request.scope["query_string"])
    space = caller.space(typed_fields(query, _Where).space)
    others = await recorded_spaces(services.views, MOST_SPACES) if caller.role == "admin" else []
    scope = await services.views.scope(space, caller.actor)
    spaces = list(dict.fromkeys([*caller.spaces, *others, space]))
    visit = Visit(request.scope["path"], services, caller, scope, spaces, query, time_zone(request))
    request.state.visit = visit  # for the templates, that of an error page too
    return visit
