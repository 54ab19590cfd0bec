"""The chronicle on a session's page, its chain, and the forms that change it."""

from hashlib import sha256
from typing import Any
from uuid import uuid4

from litestar import post

from api.commands.chronicles import (
    MOST_KEY_CHANGE_CHARS,
    MOST_KEY_CHANGES,
    MOST_TAGS,
    MOST_TEXT_CHARS,
    create_chronicle,
    update_chronicle,
)
from api.commands.reforge import preview_reforge, reforge_chronicle
from api.web.rendering import Page, see_other
from api.web.visit import AnyRequest, Visit, open_visit, read_form
from ingest.limits import MAX_ID_CHARS
from ingest.routes.requests import typed_fields
from projections.queries.chronicles.answers import OneChronicle, chronicles_from
from projections.queries.chronicles.stored import (
    StoredChronicle,
    chain_ids,
    chronicles_by_id,
    continuing_sessions,
    latest_chronicles,
    stored_chronicle,
)
from projections.queries.replies import Chronicle, Session
from projections.queries.sessions import session_by_id, sessions_by_id
from projections.queries.wording import excerpt

_SHOWN_OF_CHAIN = 20
_EDITABLE = ("summary", "key_changes", "unfinished_work", "tags", "status")
_SEPARATORS = {"key_changes": "\n", "tags": ","}


async def chronicle_values(visit: Visit, session: Session, *, is_blank: bool) -> dict[str, Any]:
    scope = visit.scope
    if not (stored := (await latest_chronicles(scope, [session.session_id])).get(session.session_id)):
        return {"chronicle": None, "briefing": None}
    [chronicle] = await chronicles_from(scope, [stored])
    above = await chain_ids(scope, stored.parent) if stored.parent else []
    earlier = await chronicles_by_id(scope, above[-_SHOWN_OF_CHAIN:])
    plan = None
    if stored.parent and is_blank:
        plan = await preview_reforge(scope, OneChronicle(chronicle_id=stored.parent))
    texts = _as_texts(chronicle)
    return {
        "chronicle": chronicle,
        "is_overtaken": _is_overtaken(stored, session),
        "form": texts | {f"{name}_was": _fingerprint(text) for name, text in texts.items()},
        "earlier": (await sessions_by_id(scope, [one.session for one in earlier])).values(),
        "earlier_left_out": len(above) - len(earlier),
        "later": (await sessions_by_id(scope, await continuing_sessions(scope, session.session_id))).values(),
        "briefing": plan and plan.briefing,
        "request_key": uuid4(),
    }


@post("/chronicle/start")
async def start_chronicle(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    form = await read_form(request)
    return _back_to(visit, await visit.run(create_chronicle, session_id=form.get("session")))


@post("/chronicle/reforge")
async def reforge(request: AnyRequest) -> Page:
    """The form's key makes one session of a double click. Work after a completion gets a new draft first."""
    visit = await open_visit(request)
    form = await read_form(request)
    stored = await stored_chronicle(visit.scope, _chronicle_id(form))
    chronicle_id = stored.id
    if _is_overtaken(stored, await session_by_id(visit.scope, stored.session)):
        chronicle_id = (await visit.run(create_chronicle, session_id=stored.session)).id
    reforged = await visit.run(reforge_chronicle, form.get("key"), chronicle_id=chronicle_id)
    return see_other(visit.url("/session", id=reforged.id))


def changed_fields(form: dict[str, str]) -> dict[str, Any]:
    """Only what the person changed is written: the rest stays derived, or as a teammate just wrote it."""
    changed: dict[str, Any] = {
        name: _tidy(form[name])
        for name in _EDITABLE
        if name in form and _fingerprint(form[name]) != form.get(f"{name}_was")
    }
    for name in _SEPARATORS.keys() & changed.keys():
        changed[name] = [item.strip() for item in changed[name].split(_SEPARATORS[name]) if item.strip()]
    return changed


def problem_with(changed: dict[str, Any]) -> str | None:
    """Why these fields cannot be saved."""
    for name, label in (("summary", "The summary"), ("unfinished_work", "The unfinished work")):
        if len(changed.get(name, "")) > MOST_TEXT_CHARS:
            return f"{label} is too long. It can have {MOST_TEXT_CHARS:,} characters."
    for name, noun, most, longest in (
        ("tags", "tag", MOST_TAGS, MAX_ID_CHARS),
        ("key_changes", "key change", MOST_KEY_CHANGES, MOST_KEY_CHANGE_CHARS),
    ):
        if len(items := changed.get(name, ())) > most:
            return f"There are {len(items):,} {noun}s, and a chronicle can have {most:,}."
        if long := next((item for item in items if len(item) > longest), None):
            return f"The {noun} “{excerpt(long, 30)}” is too long. A {noun} can have {longest:,} characters."
    return None


async def save(visit: Visit, form: dict[str, str], changed: dict[str, Any]) -> Page:
    return _back_to(visit, await visit.run(update_chronicle, chronicle_id=_chronicle_id(form), **changed))


def _chronicle_id(form: dict[str, str]) -> str:
    return typed_fields({"chronicle_id": form.get("chronicle")}, OneChronicle).chronicle_id


def _is_overtaken(stored: StoredChronicle, session: Session) -> bool:
    """Whether the session went on after its chronicle was completed."""
    return stored.completed_at is not None and session.last_active_at > stored.completed_at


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
