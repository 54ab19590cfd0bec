"""Search results and the list of files, with the matches marked in their context."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Annotated, Any, Literal

from litestar import get
from markupsafe import Markup, escape
from msgspec import Meta

from api.web.rendering import Page, render
from api.web.visit import AnyRequest, PageNumber, Visit, open_visit
from ingest.events.fields import WITHOUT_NUL
from ingest.routes.requests import Fields
from projections.queries.search import FoundFile, SearchQuestion, search_paths, search_terminal_logs
from projections.queries.search_query import SearchQuery
from projections.queries.sessions import sessions_by_id
from projections.views.logs import COMMAND, without_colours

LOGS_A_PAGE = 30
FILES_A_PAGE = 100
_FILES_AMONG_LOGS = 5
_BEFORE, _AFTER = 90, 190
_MOST_WINDOWS, _MOST_MATCHES = 2, 40
_SPACES = re.compile(r"\s+")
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
    query = SearchQuery.of(address.q)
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
    query = SearchQuery.of(text)
    shown = []
    for file in await search_paths(visit.scope, query, limit, offset):
        spans, cut = list(query.spans(file.path, inside_words=True)), file.path.rfind("/") + 1
        shown.append((file, marked(file.path, spans, 0, cut), marked(file.path, spans, cut)))
    return shown


def marked(text: str, spans: Iterable[tuple[int, int]], start: int = 0, end: int | None = None) -> Markup:
    """A stretch of the text, with the spans that begin in it marked."""
    end = len(text) if end is None else end
    parts = []
    for first, last in spans:
        if start <= first < end:
            parts.append(f"{escape(text[start:first])}<mark>{escape(text[first : min(last, end)])}</mark>")
            start = last
    return Markup("".join([*parts, escape(text[start:end])]))


def in_context(text: str, spans: Iterable[tuple[int, int]]) -> Markup:
    found = list(islice(spans, _MOST_MATCHES))
    windows: list[tuple[int, int]] = []
    for first, _ in found or [(0, 0)]:
        shown = windows[-1][1] if windows else 0
        if first >= shown and len(windows) < _MOST_WINDOWS:
            start = _word_edge(text, first - _BEFORE, first) if first - _BEFORE > shown else shown
            end = _word_edge(text, first + _AFTER, first + _AFTER + 20)
            windows.append((windows.pop()[0] if windows and start == shown else start, end))
    middle = Markup(" … ").join(marked(text, found, start, end) for start, end in windows)
    return ("… " if windows[0][0] else "") + middle + (" …" if windows[-1][1] < len(text) else "")


def _word_edge(text: str, start: int, limit: int) -> int:
    gap = _SPACES.search(text, start, limit)
    return gap.end() if gap else start
