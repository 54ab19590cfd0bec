import re
from typing import Annotated, Any, Literal

from litestar import get
from markupsafe import Markup
from msgspec import Meta

from api.web.browser import AnyRequest
from api.web.rendering import Page, render
from api.web.snippets import in_context, marked
from api.web.visit import PageNumber, Visit, open_visit
from ingest.events.fields import WITHOUT_NUL
from ingest.routes.requests import Fields
from projections.queries.files import FoundFile, search_paths
from projections.queries.search import SearchQuery, SearchQuestion, search_terminal_logs
from projections.queries.sessions import sessions_by_id
from projections.views.logs import COMMAND, without_colours

LOGS_A_PAGE = 30
FILES_A_PAGE = 100
_FILES_AMONG_LOGS = 5
_KINDS: dict[str, dict[str, Any]] = {
    "all": {},
    "prompts": {"role": "user"},
    "replies": {"role": "assistant"},
    "commands": {"event_type": COMMAND},
}


class SearchAddress(Fields, kw_only=True):
    q: Annotated[str, Meta(max_length=1000, extra_json_schema=WITHOUT_NUL)] = ""
    kind: Literal["all", "prompts", "replies", "commands"] = "all"
    cursor: str | None = None
    page: PageNumber = 1


@get("/search")
async def search_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    address = visit.asked(SearchAddress)
    query = SearchQuery(address.q)
    if not query.alternatives:
        return render(request, "search.html", address=address, found=None, kinds=_KINDS)
    question = SearchQuestion(
        query=address.q, hours_ago=0, limit=LOGS_A_PAGE, cursor=address.cursor, **_KINDS[address.kind]
    )
    found = await search_terminal_logs(visit.scope, question)
    with_files = address.kind == "all" and not address.cursor and re.search(r"\w", address.q)
    files = await _files(visit, address.q, _FILES_AMONG_LOGS + 1) if with_files else []
    texts = [without_colours(log.content) for log in found.logs]
    return render(
        request,
        "search.html",
        address=address,
        found=found,
        kinds=_KINDS,
        snippets=[in_context(text, query.spans(text)) for text in texts],
        sessions=await sessions_by_id(visit.scope, (log.session_id for log in found.logs)),
        files=files[:_FILES_AMONG_LOGS],
        more_files=len(files) > _FILES_AMONG_LOGS,
    )


@get("/files")
async def files_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    address = visit.asked(SearchAddress)
    files = await _files(visit, address.q, FILES_A_PAGE + 1, (address.page - 1) * FILES_A_PAGE)
    return render(
        request,
        "files.html",
        address=address,
        files=files[:FILES_A_PAGE],
        more_files=len(files) > FILES_A_PAGE,
    )


async def _files(
    visit: Visit, text: str, limit: int, offset: int = 0
) -> list[tuple[FoundFile, Markup, Markup]]:
    """Each file with its folder and its name, marked."""
    query = SearchQuery(text)
    shown = []
    for file in await search_paths(visit.scope, text, limit, offset):
        spans, cut = list(query.spans(file.path)), file.path.rfind("/") + 1
        shown.append((file, marked(file.path, spans, 0, cut), marked(file.path, spans, cut)))
    return shown
