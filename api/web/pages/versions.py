"""A file's versions, and the page that compares two of them."""

from dataclasses import dataclass

from litestar import get

from api.web.code import ShownDiff, shown_diff, shown_edit
from api.web.highlighting import Highlighter
from api.web.rendering import Page, render
from api.web.visit import AnyRequest, open_visit
from ingest.content.patches import make_patch, unified_diff
from ingest.events.fields import FilePath, Id
from ingest.refusals import NotFoundError
from ingest.routes.requests import Fields
from projections.queries.changes import StoredChange, change_by_id
from projections.queries.originals import known_by_hash
from projections.queries.replies import FileVersion
from projections.queries.scope import Scope
from projections.queries.versions import VersionsQuestion, list_file_versions

ORIGINAL = "original"
_DIFF_LINES = 20_000
_MOST_EDITS = 100
_COLOUR_SECONDS = 0.2


@dataclass(frozen=True)
class Versions:
    """A file after each of its recorded edits, numbered from 1."""

    path: str
    entries: list[FileVersion]

    @classmethod
    async def of(cls, scope: Scope, path: str) -> "Versions":
        question = VersionsQuestion(file_path=path, hours_ago=0)
        entries: list[FileVersion] = []
        while not entries or question.cursor:
            page = await list_file_versions(scope, question)
            if not page.versions:
                raise NotFoundError(f"no edit to `{path}` is recorded")
            entries += page.versions
            question.cursor = page.next_cursor
        return cls(path, entries[::-1])

    def number_of(self, change_id: str | None) -> int:
        """Without an id, the latest."""
        ids = [entry.change_id for entry in self.entries]
        if change_id and change_id not in ids:
            raise NotFoundError(f"`{self.path}` has no version `{change_id}`")
        return ids.index(change_id) + 1 if change_id else len(ids)

    async def change(self, scope: Scope, number: int) -> StoredChange:
        return await change_by_id(scope, self.entries[number - 1].change_id)

    def id_of(self, number: int) -> str | None:
        return self.entries[number - 1].change_id if 1 <= number <= len(self.entries) else None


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
