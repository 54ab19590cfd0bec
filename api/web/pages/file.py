"""A file's source with the origin of each line, and the panel that explains one line."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from litestar import get
from markupsafe import Markup

from api.web.charts import MOST_BARS, Bar, Chart, Period, periods
from api.web.code import COLOURS, shown_around, shown_edit, source_blocks
from api.web.highlighting import Highlighter
from api.web.pages.versions import Versions
from api.web.rendering import Page, render
from api.web.visit import AnyRequest, PageNumber, Visit, open_visit
from ingest.events.fields import FilePath, Id
from ingest.refusals import NotFoundError
from ingest.routes.requests import Fields
from projections.queries.blame.answer import BlameQuestion, LineNumber, blame_of
from projections.queries.blame.tracing import Traced, trace
from projections.queries.changes import change_by_id
from projections.queries.commits import CommitsQuestion, list_git_commits
from projections.queries.listing import MAX_LIMIT
from projections.queries.recall import recent_intents
from projections.queries.replies import Blame
from projections.queries.scope import Scope
from projections.queries.sessions import sessions_by_id
from projections.queries.wording import counted

LINES_A_PAGE = 20_000
_INTENTS = 8
_DIFF_LINES = 200
# The page comes with what a moment allows, and its script asks for the rest.
_COLOUR_SECONDS, _FULL_COLOUR_SECONDS = 0.025, 3


class LineAddress(Fields, kw_only=True):
    path: FilePath
    version: Id | None = None
    line: LineNumber | None = None


@get("/file/line")
async def line_part(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    address = visit.asked(LineAddress)
    traced = await trace(visit.scope, address.path, None, None, address.version)
    return render(request, "line.html", story=await story_of(visit.scope, traced, address.line or 1))


async def story_of(scope: Scope, traced: Traced, number: int) -> dict[str, Any]:
    question = BlameQuestion(file_path=traced.path, line_number=number)
    if not (lines := (await blame_of(scope, traced, question)).lines):
        raise NotFoundError("the record does not show that line")
    line = lines[0]
    if not line.change_id:
        return {"line": line}
    change = await change_by_id(scope, line.change_id)
    return {
        "line": line,
        "change": change,
        "diff": await shown_around(scope, Highlighter(_COLOUR_SECONDS), change, line.text, line.line),
        "session": (await sessions_by_id(scope, [line.session_id])).get(line.session_id or ""),
        "commit_message": line.commit and await _commit_message(scope, line.commit, change.file.path),
    }


async def _commit_message(scope: Scope, commit_id: str, path: str) -> str | None:
    found = await list_git_commits(scope, CommitsQuestion(hours_ago=0, limit=MAX_LIMIT, file_path=path))
    return next((commit.message for commit in found.commits if commit.id == commit_id), None)


class FileAddress(LineAddress, kw_only=True):
    page: PageNumber = 1
    full_colour: bool = False


@dataclass
class Source:
    blame: Blame
    page: int
    page_count: int
    is_binary: bool
    is_coloured: bool = True
    blocks: list[Markup] = field(default_factory=list)
    colours: dict[str, int] = field(default_factory=dict)  # by session
    shares: Counter[str | None] = field(default_factory=Counter)  # each session's lines
    story: dict[str, Any] | None = None  # of the chosen line

    @property
    def has_inferred(self) -> bool:
        return any(line.evidence == "inferred" for line in self.blame.lines)


@get("/file")
async def file_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    address, scope = visit.asked(FileAddress), visit.scope
    versions = await Versions.of(scope, address.path)
    number = versions.number_of(address.version)
    change = await versions.change(scope, number)
    highlighter = Highlighter(_FULL_COLOUR_SECONDS if address.full_colour else _COLOUR_SECONDS)
    source = await _source(visit, address, versions, highlighter)
    return render(
        request,
        "file.html",
        address=address,
        path=change.file.path,
        versions=versions,
        number=number,
        change=change,
        source=source,
        diff=None if source else await shown_edit(scope, highlighter, change, _DIFF_LINES),
        sessions=await sessions_by_id(scope, [*(source.shares if source else ()), change.session]),
        intents=await recent_intents(scope, [change.file.id], _INTENTS),
        chart=_edits_chart(versions),
    )


async def _source(
    visit: Visit, address: FileAddress, versions: Versions, highlighter: Highlighter
) -> Source | None:
    """None if the file was deleted or withheld, or its fragments cannot be put together."""
    try:
        traced = await trace(visit.scope, address.path, None, None, address.version)
    except NotFoundError:
        return None
    page_count = math.ceil(len(traced.lines) / LINES_A_PAGE)
    page = max(min(math.ceil(address.line / LINES_A_PAGE) if address.line else address.page, page_count), 1)
    end = page * LINES_A_PAGE
    question = BlameQuestion(file_path=address.path, start_line=end - LINES_A_PAGE + 1, end_line=end)
    blame = await blame_of(visit.scope, traced, question)
    source = Source(blame, page, page_count, is_binary=any("\0" in line.text for line in blame.lines))
    if source.is_binary:
        return source
    # In the order of their first edits, so that a session keeps its colour from version to version.
    authors = [entry.session_id for entry in versions.entries] + [line.session_id for line in blame.lines]
    source.colours = {
        name: index % COLOURS for index, name in enumerate(filter(None, dict.fromkeys(authors)))
    }
    source.shares = Counter(line.session_id for line in blame.lines if line.evidence != "none")
    code = await highlighter.lines(traced.path, [line.text for line in blame.lines])
    source.is_coloured = not highlighter.is_spent
    here = visit.url("/file", path=address.path, version=address.version)
    source.blocks = source_blocks(blame.lines, code, source.colours, here, address.line)
    if address.line and any(line.line == address.line for line in blame.lines):
        source.story = await story_of(visit.scope, traced, address.line)
    return source


def _edits_chart(versions: Versions) -> Chart:
    edits = Counter(entry.timestamp.date() for entry in versions.entries)
    unit, days = periods(min(edits), max(edits))
    if unit != "day":
        days = [Period.of_day(day) for day in sorted(edits)[-MOST_BARS:]]
    title = "Edits per day" if unit == "day" else f"Edits per day, on {counted(len(days), 'active day')}"
    return Chart(title, "edit", [Bar(day.tick, day.label, [edits[day.first]]) for day in days])
