"""Search results and the list of files, with the matches marked in their context."""

from typing import Annotated, Any, Literal

from litestar import get
from markupsafe import Markup
from msgspec import Meta

from api.web.prose import in_context, marked
from api.web.rendering import Page, render
from api.web.visit import AnyRequest, PageNumber, Visit, open_visit
from ingest.events.fields import WITHOUT_NUL, Label
from ingest.routes.requests import Fields
from projections.queries.search import (
    MOST_QUERY_CHARS,
    FoundFile,
    SearchQuestion,
    search_paths,
    search_terminal_logs,
)
from projections.queries.search_query import SearchQuery
from projections.queries.sessions import session_facets, sessions_by_id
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
    q: Annotated[str, Meta(extra_json_schema=WITHOUT_NUL)] = ""
    kind: Literal["all", "prompts", "replies", "commands"] = "all"
    project: Label | None = None  # of files
    cursor: str | None = None
    page: PageNumber = 1


def searched_part(text: str) -> str:
    """A long paste is cut to the limit between two words, since half a word would match nothing."""
    if len(text) <= MOST_QUERY_CHARS:
        return text
    return text[: MOST_QUERY_CHARS + 1].rpartition(" ")[0] or text[:MOST_QUERY_CHARS]


@get("/search")
async def search_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    address = visit.asked(SearchAddress)
    text = searched_part(address.q)
    query = SearchQuery.of(text)
    if not query.alternatives:
        return render(request, "search.html", asked=address, text=text, found=None, kinds=_KINDS)
    question = SearchQuestion(
        query=text, hours_ago=0, limit=LOGS_A_PAGE, cursor=visit.cursor(), **_KINDS[address.kind]
    )
    found = await search_terminal_logs(visit.scope, question)
    with_files = address.kind == "all" and not address.cursor and any(term.words for term in query.wanted)
    query = query.as_pasted() if found.as_written else query
    files = await _files(visit, query, _FILES_AMONG_LOGS + 1) if with_files else []
    named = [*(log.session_id for log in found.logs), *(commit.session_id for commit in found.commits)]
    named += (session.session_id for session in found.sessions)
    return render(
        request,
        "search.html",
        asked=address,
        text=text,
        found=found,
        kinds=_KINDS,
        snippet=lambda text: in_context(plain := without_colours(text), query.spans(plain)),
        sessions=await sessions_by_id(visit.scope, named),
        files=files[:_FILES_AMONG_LOGS],
        more_files=len(files) > _FILES_AMONG_LOGS,
    )


@get("/files")
async def files_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    address = visit.asked(SearchAddress)
    files = await _files(
        visit,
        SearchQuery.of(searched_part(address.q)),
        FILES_A_PAGE + 1,
        (address.page - 1) * FILES_A_PAGE,
        address.project,
    )
    return render(
        request,
        "files.html",
        asked=address,
        files=files[:FILES_A_PAGE],
        projects=(await session_facets(visit.scope)).projects,
        files_a_page=FILES_A_PAGE,
        more_files=len(files) > FILES_A_PAGE,
    )


async def _files(
    visit: Visit, query: SearchQuery, limit: int, offset: int = 0, project: str | None = None
) -> list[tuple[FoundFile, Markup, Markup]]:
    """Each file with its folder and its name, marked."""
    shown = []
    for file in await search_paths(visit.scope, query, limit, offset, project):
        spans, cut = list(query.spans(file.path, inside_words=True)), file.path.rfind("/") + 1
        shown.append((file, marked(file.path, spans, 0, cut), marked(file.path, spans, cut)))
    return shown
