"""Templates and static files as replies."""

from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from litestar import MediaType, Response, get

from api.access.gate import admit_probe
from api.web.code import DIFF_LINES_A_PAGE
from api.web.formats import FILTERS, Clock
from api.web.prose import shown_text
from api.web.visit import (
    FORM_COOKIE,
    AnyRequest,
    Visit,
    form_proof,
    form_secret,
    private_cookie,
    scheme_of,
)
from ingest.refusals import NotFoundError

if TYPE_CHECKING:
    from jinja2 import Environment

Page = Response[str]

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {"Cache-Control": "max-age=31536000, immutable", "X-Content-Type-Options": "nosniff"}


def render(request: AnyRequest, template: str, /, **values: Any) -> Page:
    visit: Visit | None = request.state.get("visit")
    html = (
        _templates()
        .get_template(template)
        .render(
            {"proof": form_proof(request), **values},
            visit=visit,
            clock=visit and Clock(visit.zone),
            server_url=f"{scheme_of(request)}://{request.headers.get('host')}",
        )
    )
    is_known = request.cookies.get(FORM_COOKIE)
    cookies = [] if is_known else [private_cookie(request, FORM_COOKIE, form_secret(request))]
    return Response(html, media_type=MediaType.HTML, headers=HEADERS, cookies=cookies)


def see_other(url: str) -> Page:
    return Response("", status_code=303, media_type=MediaType.HTML, headers={**HEADERS, "Location": url})


@cache
def _templates() -> "Environment":
    """Made for the first page, so that a server that shows none never loads Jinja."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(FILTERS)
    environment.globals.update(
        asset_url=asset_url,
        shown_text=shown_text,
        DIFF_LINES_A_PAGE=DIFF_LINES_A_PAGE,
        SHORT_PROMPT_CHARS=300,
    )
    return environment


@get("/static/{name:path}")
async def asset(request: AnyRequest) -> Response[bytes]:
    """Needs no token, as the sign-in page is made of these."""
    await admit_probe(request.app.state.services, request.scope)
    if (name := request.path_params["name"].rpartition("/")[2]) not in _assets():
        raise NotFoundError("there is no such file")
    return Response(_assets()[name], media_type=_MEDIA_TYPES[Path(name).suffix], headers=_HEADERS)


@cache
def asset_url(name: str) -> str:
    """One folder for each version of the files, so that a script's imports are of its own version."""
    version = sha256(b"".join(content for _, content in sorted(_assets().items()))).hexdigest()[:12]
    return f"/static/{version}/{name}"


@cache
def _assets() -> dict[str, bytes]:
    files = Path(__file__).with_name("static").iterdir()
    return {file.name: file.read_bytes() for file in files if file.suffix in _MEDIA_TYPES}
