"""A file's source with the origin of each line, and the panel that explains one line."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from litestar import get
from markupsafe import Markup

from api.web.charts import MOST_BARS, Bar, Chart, Period, periods
from api.web.code import COLOURS, DIFF_LINES_A_PAGE, Highlighter, shown_around, shown_edit, source_blocks
from api.web.formats import Clock
from api.web.pages.versions import Versions, traced_version
from api.web.rendering import Page, render
from api.web.visit import AnyRequest, PageNumber, Visit, open_visit
from ingest.content.patches import follow_line, make_patch
from ingest.events.fields import FilePath, Id
from ingest.refusals import NotFoundError
from ingest.routes.requests import Fields
from projections.queries.blame.answer import BlameQuestion, blame_of
from projections.queries.blame.lines import content_of
from projections.queries.blame.partial import UNKNOWN
from projections.queries.blame.tracing import Traced
from projections.queries.changes import change_by_id
from projections.queries.commits import CommitsQuestion, list_git_commits
from projections.queries.listing import MAX_LIMIT
from projections.queries.reasons import requests_served
from projections.queries.recall import recent_intents
from projections.queries.replies import Blame
from projections.queries.scope import Scope
from projections.queries.sessions import sessions_by_id
from projections.queries.wording import counted

LINES_A_PAGE = 20_000
_INTENTS = 8
# The page comes with what a moment allows, and its script asks for the rest.
_COLOUR_SECONDS, _FULL_COLOUR_SECONDS = 0.025, 3
_LINES = re.compile(r"L?([1-9][0-9]{0,8})(?: ?[-\u2013] ?L?([1-9][0-9]{0,8}))?", re.IGNORECASE)


class FileAddress(Fields, kw_only=True):
    path: FilePath
    version: Id | None = None
    line: str | None = None  # a number, or a range such as 2-4
    line_of: Id | None = None  # the version in which `line` was counted, if that is another
    page: PageNumber = 1
    full_colour: bool = False

    def chosen(self, visit: Visit) -> range:
        if not self.line:
            return range(0)
        if not (found := _LINES.fullmatch(self.line.strip())):
            raise visit.bad_field("line", "Give a line's number, like 12, or a range, like 12-20.")
        first, last = sorted((int(found[1]), int(found[2] or found[1])))
        return range(first, last + 1)


@dataclass
class Source:
    blame: Blame  # of this page's lines
    page: int
    is_binary: bool
    chosen: range = range(0)
    remark: str | None = None  # why the lines that are marked are not those that were asked for
    is_coloured: bool = True
    blocks: list[Markup] = field(default_factory=list)
    colours: dict[str, int] = field(default_factory=dict)  # by session
    shares: Counter[str | None] = field(default_factory=Counter)  # each session's lines in the whole file
    without_author: int = 0
    story: dict[str, Any] | None = None  # of the first chosen line

    @property
    def skipped(self) -> int:
        return (self.page - 1) * LINES_A_PAGE

    @property
    def shown(self) -> int:
        return min(self.blame.line_count - self.skipped, LINES_A_PAGE)

    @property
    def has_inferred(self) -> bool:
        return any(line.evidence == "inferred" for line in self.blame.lines)


@get("/file")
async def file_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    asked, scope = visit.asked(FileAddress), visit.scope
    versions = await Versions.of(visit, asked.path, asked.version)
    number = versions.number_of(visit, asked.version)
    change, chosen = versions.changes[number - 1], asked.chosen(visit)
    here = {"path": versions.path, "version": change.id}
    highlighter = Highlighter(_FULL_COLOUR_SECONDS if asked.full_colour else _COLOUR_SECONDS)
    source = diff = None
    if traced := await traced_version(scope, change):
        remark = None
        if chosen and asked.line_of:
            chosen, remark = await _followed(
                scope, versions, versions.number_of(visit, asked.line_of), traced, chosen
            )
        source = await _source(scope, traced, chosen, asked.page)
        source.remark = source.remark or remark
        if not source.is_binary:
            await _draw(source, traced, versions, highlighter, visit.url("/file", **here))
    else:
        diff = await shown_edit(scope, highlighter, change, DIFF_LINES_A_PAGE, asked.page)
    page = source.page if source else asked.page
    [reason] = await requests_served(scope, [change])
    return render(
        request,
        "file.html",
        here=here | {"page": page if page > 1 else None},
        line=_written(source.chosen) if source else None,
        versions=versions,
        number=number,
        change=change,
        asked_for=reason.request or reason.prompt,
        source=source,
        last_whole=None if traced and traced.is_whole else await versions.last_whole(scope, number),
        lines_a_page=LINES_A_PAGE,
        newer=[],
        diff=diff,
        sessions=await sessions_by_id(scope, [*(source.shares if source else ()), change.session]),
        intents=await recent_intents(scope, versions.file_ids, _INTENTS),
        chart=_edits_chart(versions, Clock(visit.zone)),
    )


@get("/file/line")
async def line_part(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    asked = visit.asked(FileAddress)
    versions = await Versions.of(visit, asked.path, asked.version)
    traced = await traced_version(visit.scope, versions.changes[versions.number_of(visit, asked.version) - 1])
    chosen = asked.chosen(visit) or range(1, 2)
    if not (story := traced and chosen[0] <= len(traced.lines) and await _story(visit.scope, traced, chosen)):
        raise NotFoundError("the record does not show that line")
    return render(request, "line.html", story=story)


class NewsAddress(Fields, kw_only=True):
    path: FilePath
    latest: Id  # the last version that the open page knows of


@get("/file/news")
async def news_part(request: AnyRequest) -> Page:
    """An open file keeps its version, and says when newer ones have arrived."""
    visit = await open_visit(request)
    asked = visit.asked(NewsAddress)
    versions = await Versions.of(visit, asked.path, asked.latest)
    newer = versions.changes[versions.number_of(visit, asked.latest) :]
    return render(request, "news.html", newer=newer)


def _written(lines: range) -> str | None:
    return None if not lines else str(lines[0]) if len(lines) == 1 else f"{lines[0]}-{lines[-1]}"


async def _followed(
    scope: Scope, versions: Versions, number: int, traced: Traced, lines: range
) -> tuple[range, str | None]:
    """Where some lines of version `number` stand in the traced version."""
    if not (other := await traced_version(scope, versions.changes[number - 1])):
        return lines, None
    patch = make_patch(content_of(other.lines), content_of(traced.lines))
    (first, is_same), (last, _) = (follow_line(patch, line - 1) for line in (lines[0], lines[-1]))
    if not is_same:  # it may have been the file's last
        first = max(min(first, len(traced.lines) - 1), 0)
    remark = (
        f"Line {lines[0]:,} of version {number:,} is not in this version. The line in its place is marked."
    )
    return range(first + 1, last + 2), None if is_same else remark


async def _source(scope: Scope, traced: Traced, chosen: range, page: int) -> Source:
    count = len(traced.lines)
    on_hand = range(chosen.start, min(chosen.stop, count + 1))
    page = (
        math.ceil(on_hand[0] / LINES_A_PAGE) if on_hand else min(page, math.ceil(count / LINES_A_PAGE) or 1)
    )
    end = page * LINES_A_PAGE
    question = BlameQuestion(file_path=traced.path, start_line=end - LINES_A_PAGE + 1, end_line=end)
    blame = await blame_of(scope, traced, question)
    source = Source(blame, page, any("\0" in line.text for line in blame.lines), on_hand)
    if on_hand and not source.is_binary:
        source.story = await _story(scope, traced, on_hand)
    if chosen and not source.story and not source.is_binary:
        source.remark = (
            f"The record does not show line {chosen[0]:,} of this version."
            if on_hand or blame.partial
            else f"This version has no line {chosen[0]:,}: it has {counted(count, 'line')}."
        )
    return source


async def _draw(
    source: Source, traced: Traced, versions: Versions, highlighter: Highlighter, url: str
) -> None:
    known = [line for line in traced.lines if line.text != UNKNOWN]
    source.shares = Counter(line.author.session for line in known if line.author)
    source.without_author = len(known) - source.shares.total()
    # In the order of their first edits, so that a session keeps its colour from version to version.
    sessions = dict.fromkeys([*(change.session for change in versions.changes), *source.shares])
    if len(sessions) > COLOURS:  # too many for that, so those that have lines here come first
        sessions = dict.fromkeys(name for name, _ in source.shares.most_common())
    source.colours = {name: index % COLOURS for index, name in enumerate(filter(None, sessions))}
    code = await highlighter.lines(traced.path, [line.text for line in source.blame.lines])
    source.is_coloured = not highlighter.is_spent
    source.blocks = source_blocks(
        source.blame.lines, code, source.colours, url, source.chosen, source.skipped
    )


async def _story(scope: Scope, traced: Traced, chosen: range) -> dict[str, Any] | None:
    """What the panel says of the first chosen line. None if the record does not show it."""
    question = BlameQuestion(file_path=traced.path, line_number=chosen[0])
    if not (lines := (await blame_of(scope, traced, question)).lines):
        return None
    line = lines[0]
    if not line.change_id:
        return {"line": line, "chosen": chosen, "is_undecided": await _is_undecided(traced, chosen[0])}
    change = await change_by_id(scope, line.change_id)
    return {
        "line": line,
        "chosen": chosen,
        "change": change,
        "diff": await shown_around(scope, Highlighter(_COLOUR_SECONDS), change, line.text, line.line),
        "session": (await sessions_by_id(scope, [line.session_id])).get(line.session_id or ""),
        "commit_message": line.commit and await _commit_message(scope, line.commit, change.file.path),
    }


async def _is_undecided(traced: Traced, number: int) -> bool:
    """An agent may still have written a line with no author, if an edit is inexact or added its like."""
    text = traced.lines[number - 1].text.strip()
    return any(
        change.edit.patch is None
        or any(text in map(bytes.strip, hunk.added.splitlines()) for hunk in change.edit.patch)
        for change in await traced.record.all_changes()
    )


async def _commit_message(scope: Scope, commit_id: str, path: str) -> str | None:
    found = await list_git_commits(scope, CommitsQuestion(hours_ago=0, limit=MAX_LIMIT, file_path=path))
    return next((commit.message for commit in found.commits if commit.id == commit_id), None)


def _edits_chart(versions: Versions, clock: Clock) -> Chart:
    edits = Counter(clock.local(change.at).date() for change in versions.changes)
    unit, days = periods(min(edits), max(edits))
    if unit != "day":
        days = [Period.of_day(day) for day in sorted(edits)[-MOST_BARS:]]
    which = f"{'the last ' if len(edits) > MOST_BARS else ''}{counted(len(days), 'active day')}"
    title = "Edits per day" if unit == "day" else f"Edits per day, on {which}"
    return Chart(title, "edit", [Bar(day.tick, day.label, [edits[day.first]]) for day in days])
