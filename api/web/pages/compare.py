from litestar import get

from api.web.browser import AnyRequest
from api.web.diffs import ShownDiff, shown_diff, shown_edit
from api.web.highlighting import Highlighter
from api.web.pages.versions import Versions
from api.web.rendering import Page, render
from api.web.visit import open_visit
from ingest.content.patches import make_patch, unified_diff
from ingest.events.fields import FilePath, Id
from ingest.routes.requests import Fields
from projections.queries.changes import StoredChange
from projections.queries.originals import known_by_hash
from projections.queries.scope import Scope

ORIGINAL = "original"
_DIFF_LINES = 20_000
_MOST_EDITS = 100
_COLOUR_SECONDS = 0.2


class Comparison(Fields, kw_only=True):
    path: FilePath
    old: Id | None = None  # a version, or ORIGINAL; without it, the one edit that made `new`
    new: Id | None = None


@get("/file/compare")
async def compare_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    asked, scope = visit.asked(Comparison), visit.scope
    versions = await Versions.of(scope, asked.path)
    new = versions.number_of(asked.new)
    old = 0 if asked.old == ORIGINAL else versions.number_of(asked.old) if asked.old else new - 1
    highlighter = Highlighter(_COLOUR_SECONDS)
    diff = await _whole_diff(scope, highlighter, versions, old, new) if asked.old else None
    between = range(min(old, new) + 1, max(old, new) + 1) if diff is None else range(0)
    edits: list[tuple[int, StoredChange, ShownDiff]] = []
    for number in between[:_MOST_EDITS]:
        change = await versions.change(scope, number)
        most_lines = _DIFF_LINES // min(len(between), _MOST_EDITS)
        edits.append((number, change, await shown_edit(scope, highlighter, change, most_lines)))
    return render(
        request,
        "compare.html",
        versions=versions,
        old=old,
        new=new,
        diff=diff,
        edits=edits,
        edits_left_out=len(between) - len(edits),
        is_in_parts=bool(asked.old and edits),
    )


async def _whole_diff(
    scope: Scope, highlighter: Highlighter, versions: Versions, old: int, new: int
) -> ShownDiff | None:
    """None unless the record determines both versions."""
    if old == new:
        return ShownDiff([])
    before, after = await _content(scope, versions, old), await _content(scope, versions, new)
    if before is None or after is None:
        return None
    diff = unified_diff(make_patch(before, after)).decode(errors="replace")
    return await shown_diff(highlighter, versions.path, diff, _DIFF_LINES)


async def _content(scope: Scope, versions: Versions, number: int) -> bytes | None:
    """Version 0 is the file before its first edit."""
    change = await versions.change(scope, max(number, 1))
    wanted = change.edit.after if number else change.edit.before
    [known] = await known_by_hash(scope, [(change, wanted)])
    return known.content
