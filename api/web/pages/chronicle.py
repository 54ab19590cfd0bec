"""The chronicle on a session's page, and the forms that change it."""

from hashlib import sha256
from typing import Any
from uuid import uuid4

from litestar import post

from api.commands.chronicles import create_chronicle, update_chronicle
from api.commands.reforge import preview_reforge, reforge_chronicle
from api.web.rendering import Page, see_other
from api.web.visit import AnyRequest, Visit, open_visit, read_form
from projections.queries.chronicles.answers import OneChronicle, chronicles_from, latest_chronicle
from projections.queries.chronicles.stored import chain_ids, chronicles_by_id
from projections.queries.replies import Chronicle, Session

_SHOWN_OF_CHAIN = 20
_EDITABLE = ("summary", "key_changes", "unfinished_work", "tags", "status")


async def chronicle_values(visit: Visit, session: Session, *, is_blank: bool) -> dict[str, Any]:
    scope = visit.scope
    if not (chronicle := await latest_chronicle(scope, session.session_id)):
        return {"chronicle": None, "briefing": None}
    parent = chronicle.parent_chronicle_id
    above = await chain_ids(scope, parent) if parent else []
    stored = await chronicles_by_id(scope, above[-_SHOWN_OF_CHAIN:])
    plan = await preview_reforge(scope, OneChronicle(chronicle_id=parent)) if parent and is_blank else None
    texts = _as_texts(chronicle)
    return {
        "chronicle": chronicle,
        "texts": texts,
        "fingerprints": {name: _fingerprint(text) for name, text in texts.items()},
        "chain": await chronicles_from(scope, stored),
        "chain_left_out": len(above) - len(stored),
        "briefing": plan and plan.briefing,
        "request_key": uuid4(),
    }


@post("/chronicle/start")
async def start_chronicle(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    form = await read_form(request)
    return _back_to(visit, await visit.run(create_chronicle, session_id=form.get("session")))


@post("/chronicle/edit")
async def edit_chronicle(request: AnyRequest) -> Page:
    """Only what the person changed is written: the rest stays derived, or as a teammate just wrote it."""
    visit = await open_visit(request)
    form = await read_form(request)
    changed: dict[str, Any] = {
        name: _tidy(form[name])
        for name in _EDITABLE
        if name in form and _fingerprint(form[name]) != form.get(f"{name}_was")
    }
    for name, separator in (("key_changes", "\n"), ("tags", ",")):
        if name in changed:
            changed[name] = [item.strip() for item in changed[name].split(separator) if item.strip()]
    return _back_to(visit, await visit.run(update_chronicle, chronicle_id=form.get("chronicle"), **changed))


@post("/chronicle/reforge")
async def reforge(request: AnyRequest) -> Page:
    """The form's key makes one session of a double click."""
    visit = await open_visit(request)
    form = await read_form(request)
    reforged = await visit.run(reforge_chronicle, form.get("key"), chronicle_id=form.get("chronicle"))
    return see_other(visit.url("/session", id=reforged.id))


def _back_to(visit: Visit, chronicle: Chronicle) -> Page:
    return see_other(visit.url("/session", id=chronicle.session_id) + "#chronicle")


def _as_texts(chronicle: Chronicle) -> dict[str, str]:
    return {
        "summary": chronicle.summary or "",
        "key_changes": "\n".join(chronicle.key_changes),
        "unfinished_work": chronicle.unfinished_work or "",
        "tags": ", ".join(chronicle.tags),
        "status": chronicle.status,
    }


def _tidy(text: str) -> str:
    """The text as it comes back from a form, with its line ends put right."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd").strip()


def _fingerprint(text: str) -> str:
    return sha256(_tidy(text).encode()).hexdigest()[:16]
