"""What a browser brings with each request: its cookies, its address, and the proof that a form is ours."""

import hmac
import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote, unquote
from zoneinfo import ZoneInfo

from litestar import Request
from litestar.datastructures import Cookie
from msgspec import Meta

from api.access.caller import Caller
from api.access.gate import admit
from api.http import headers_of, query_values, read_body
from api.routes import OPERATIONS
from api.services import Services
from ingest.limits import MAX_ID_CHARS
from ingest.refusals import ForbiddenError, InvalidError, RefusedError
from ingest.routes.requests import F, typed_fields
from projections.projector.status import read_pulse, recorded_spaces
from projections.queries.scope import Scope
from projections.queries.wording import excerpt

AnyRequest = Request[Any, Any, Any]

TOKEN_COOKIE = "backstory_token"
FORM_COOKIE = "backstory_form"
_ZONE_COOKIE = "backstory_zone"
MOST_SPACES = 500

PageNumber = Annotated[int, Meta(ge=1, le=1_000_000)]

_FIELD_AT_FAULT = re.compile(r"`\$\.(\w+)|required field `(\w+)")
# For each field of an address, the name that a person knows it by, and what it must be.
_FIELDS = {
    "since": ("first date", "Write it as year, month and day, like 2026-07-31."),
    "until": ("last date", "Write it as year, month and day, like 2026-07-31."),
    "page": ("page number", "Pages are counted from 1."),
    "part": ("page of steps", "Pages are counted from 1."),
    "prompt": ("prompt number", "Prompts are counted from 1."),
    "cursor": ("place in the list", "A link may have been cut short when it was copied."),
    "id": ("session", "A link may have been cut short when it was copied."),
    "path": ("file", "A link may have been cut short when it was copied."),
    "q": ("search", "It holds a character that cannot be searched for."),
    "by": ("grouping", "There are day, week, month, person, model, project and agent."),
    "chart": ("figure to draw", "There are cost, tokens, prompts and lines."),
    "kind": ("kind of result", "There are prompts, replies and commands."),
}


class PageError(RefusedError):
    """A refusal in a person's words, with the links that lead on from it."""

    error = "page"

    def __init__(self, status: int, sentence: str, ways_on: dict[str, str]) -> None:
        super().__init__(sentence)
        self.status, self.ways_on = status, ways_on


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


def form_proof(request: AnyRequest, *, signed_in: bool = True) -> str:
    """It rests on the token too, which a site that can plant a cookie still does not know.

    The form that signs in cannot rest on one: another tab may sign in while it is open.
    """
    token = request.cookies.get(TOKEN_COOKIE, "") if signed_in else ""
    return hmac.new(form_secret(request).encode(), token.encode(), "sha256").hexdigest()


async def form_fields(request: AnyRequest) -> dict[str, str]:
    """An emptied field is among them."""
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise ForbiddenError("this form was sent from another site")
    body = await read_body(request.receive, headers_of(request.scope))
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def is_proven(form: dict[str, str], proof: str) -> bool:
    return hmac.compare_digest(form.get("proof", "").encode(), proof.encode())


async def read_form(request: AnyRequest) -> dict[str, str]:
    if not is_proven(form := await form_fields(request), form_proof(request)):
        raise ForbiddenError(
            "this form is out of date, because you signed in again since it was opened or cookies are off. "
            "Go back and reload its page"
        )
    return form


def _zone_named(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


@dataclass(frozen=True)
class Visit:
    """One admitted request for a page, in one space."""

    path: str
    services: Services
    caller: Caller
    scope: Scope
    spaces: list[str]
    query: dict[str, str]
    pulse: str  # the state of the record before anything on the page was read
    zone: ZoneInfo  # the one that the address names, else the reader's, else UTC

    def asked(self, kind: type[F]) -> F:
        try:
            return typed_fields(self.query, kind)
        except InvalidError as error:
            found = _FIELD_AT_FAULT.search(str(error))
            raise self.bad_field(found[1] or found[2] if found else "") from None

    def bad_field(self, field: str, advice: str | None = None) -> PageError:
        name, usual = _FIELDS.get(
            field, (field.replace("_", " "), "It may have been changed when it was copied.")
        )
        if field not in self.query:
            return PageError(422, f"This address names no {name}. {usual}", {})
        sentence = f"“{excerpt(self.query[field], 60)}” will not do as the {name}. {advice or usual}"
        ways_on = {} if field in ("id", "path") else {f"Leave out the {name}": self.url_with(**{field: None})}
        return PageError(422, sentence, ways_on)

    def cursor(self) -> str | None:
        if (cursor := self.query.get("cursor")) and not re.fullmatch(r"[0-9]{1,18}_[0-9]{1,18}", cursor):
            raise self.bad_field("cursor")
        return cursor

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
    wanted = query.get("space", caller.actor)
    is_a_name = len(wanted) <= MAX_ID_CHARS and "\0" not in wanted
    space = wanted if is_a_name and caller.reaches(wanted) else caller.actor
    others = await recorded_spaces(services.views, MOST_SPACES) if caller.role == "admin" else []
    pulse = await read_pulse(services.views)
    scope = await services.views.scope(space, caller.actor)
    spaces = list(dict.fromkeys([*caller.spaces, *others, space]))
    named_zone = _zone_named(query.get("zone", ""))
    zone = named_zone or _zone_named(unquote(request.cookies.get(_ZONE_COOKIE, ""))) or ZoneInfo("UTC")
    visit = Visit(request.scope["path"], services, caller, scope, spaces, query, pulse, zone)
    request.state.visit = visit  # for the templates, that of an error page too
    if not is_a_name:
        raise visit.bad_field("space")
    if space != wanted:
        sentence = (
            f"You are signed in as {caller.actor}, and your token does not reach the space “{wanted}”. "
            "The server\u2019s admin can make one that does."
        )
        own = {f"Go to {name}": visit.url("/", space=name) for name in caller.spaces[:5]}
        raise PageError(403, sentence, own | {"Sign in with another token": "/sign-in"})
    if "zone" in query and not named_zone:
        raise visit.bad_field("zone", "A time zone has a name like Europe/Berlin.")
    return visit
