import re

from litestar import get, post

from api.access.gate import admit_probe, caller_for_token
from api.services import Services
from api.web.rendering import Page, render, see_other
from api.web.visit import (
    TOKEN_COOKIE,
    AnyRequest,
    admit_browser,
    form_fields,
    form_proof,
    is_proven,
    private_cookie,
    read_form,
)
from ingest.refusals import ForbiddenError, UnauthorizedError

_SIGNED_IN_SECONDS = 30 * 86_400
_OWN_PAGE = re.compile(r"/([a-z][a-z/]*)?(\?[!-~]*)?")


@get("/sign-in")
async def sign_in_page(request: AnyRequest) -> Page:
    services: Services = request.app.state.services
    await admit_probe(services, request.scope)
    await services.keyring.freshen(None)
    return sign_in_form(request, "/") if services.keyring.team else see_other("/")


@post("/sign-in", status_code=200)
async def sign_in(request: AnyRequest) -> Page:
    await admit_probe(request.app.state.services, request.scope)
    form = await form_fields(request)
    token, target = form.get("token", "").strip(), form.get("next", "/")
    if not is_proven(form, form_proof(request, signed_in=False)):
        problem = "That form was out of date. Enter the token again; if this repeats, allow cookies here."
        return sign_in_form(request, target, problem, ForbiddenError.status)
    try:
        await caller_for_token(request.app.state.services, token)
    except UnauthorizedError as refusal:
        return sign_in_form(request, target, "That token is unknown or revoked.", refusal.status)
    page = see_other(target if _OWN_PAGE.fullmatch(target) else "/")
    page.set_cookie(private_cookie(request, TOKEN_COOKIE, token, _SIGNED_IN_SECONDS))
    return page


@post("/sign-out")
async def sign_out(request: AnyRequest) -> Page:
    await admit_browser(request)
    await read_form(request)
    page = see_other("/sign-in")
    page.delete_cookie(TOKEN_COOKIE)
    return page


def sign_in_form(request: AnyRequest, target: str, problem: str | None = None, status: int = 200) -> Page:
    proof = form_proof(request, signed_in=False)
    page = render(request, "sign_in.html", target=target.removesuffix("?"), problem=problem, proof=proof)
    page.status_code = status
    return page
