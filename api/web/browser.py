"""What a browser brings with each request: its cookies, and the proof that a form is one of ours."""

import hmac
import secrets
from datetime import tzinfo
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from litestar import Request
from litestar.datastructures import Cookie

from api.access.caller import Caller
from api.access.gate import admit
from api.endpoint import query_values, read_body
from api.headers import headers_of
from ingest.refusals import ForbiddenError

AnyRequest = Request[Any, Any, Any]

TOKEN_COOKIE = "backstory_token"
FORM_COOKIE = "backstory_form"
_ZONE_COOKIE = "backstory_zone"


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
