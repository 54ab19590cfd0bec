"""A file's versions, and the page that compares two of them."""

import math
from dataclasses import dataclass
from typing import Any, Self

from litestar import get

from api.web.code import DIFF_LINES_A_PAGE, Highlighter, shown_diff, shown_edit
from api.web.rendering import Page, render
from api.web.visit import AnyRequest, PageError, PageNumber, Visit, open_visit
from ingest.content.patches import make_patch, unified_diff
from ingest.content.paths import file_name
from ingest.events.fields import FilePath, Id
from ingest.refusals import InvalidError, NotFoundError
from ingest.routes.requests import Fields
from projections.queries.blame.lines import content_of
from projections.queries.blame.tracing import Traced, trace
from projections.queries.changes import StoredChange
from projections.queries.file_history import Rename, file_history
from projections.queries.originals import known_by_hash
from projections.queries.scope import Scope
from projections.queries.work import action_of

ORIGINAL = "original"
_EDITS_A_PAGE = 100
_COLOUR_SECONDS = 0.2


@dataclass(frozen=True)
class Versions:
    """A file after each of its recorded edits, numbered from 1, in every clone and under every name."""

    changes: list[StoredChange]
    renames: list[Rename]
    additions: dict[str, str]

    @classmethod
    async def of(cls, visit: Visit, path: str, change_id: str | None) -> Self:
        try:
            history = await file_history(visit.scope, path, change_id)
        except InvalidError:
            choice = {"Choose one": visit.url("/files", q=f'"{path}"')}
            raise PageError(422, f"Several files have a path that ends in `{path}`.", choice) from None
        if not history.changes:
            similar = {"Find files of that name": visit.url("/files", q=file_name(path))}
            raise PageError(404, f"No edit to `{path}` is recorded.", similar)
        return cls(*history)

    @property
    def path(self) -> str:
        """The latest, which every link to this history uses."""
        return self.changes[-1].file.path

    def __len__(self) -> int:
        return len(self.changes)

    def at(self, number: int) -> StoredChange | None:
        return self.changes[number - 1] if 1 <= number <= len(self) else None

    def number_of(self, visit: Visit, change_id: str | None) -> int:
        """By a change's id or its start. Without one, the latest."""
        if not change_id:
            return len(self)
        change_id = self.additions.get(change_id, change_id)
        ids = [change.id for change in self.changes]
        found = [change_id] if change_id in ids else [each for each in ids if each.startswith(change_id)]
        if len(found) != 1:
            problem = "several versions that start with" if found else "no version"
            latest = {"Show the latest version": visit.url("/file", path=self.path)}
            raise PageError(404, f"`{self.path}` has {problem} `{change_id}`.", latest)
        return ids.index(found[0]) + 1

    def follows_a_gap(self, number: int) -> bool:
        """Whether that edit is known to have found the file other than the edit before had left it."""
        earlier, change = self.at(number - 1), self.at(number)
        if change and change.edit.moved_from:
            return False
        left, found = earlier and earlier.edit.after, change and change.edit.before
        return bool(left and found and not (left.startswith(found) or found.startswith(left)))

    async def last_whole(self, scope: Scope, number: int) -> int | None:
        """The nearest version before that one with an exact edit, if the record holds the whole of it."""
        for earlier, change in reversed(list(enumerate(self.changes[: number - 1], 1))):
            if change.edit.patch is not None:
                [known] = await known_by_hash(scope, [(change, change.edit.after)])
                return earlier if known.content else None
        return None

    @property
    def file_ids(self) -> list[int]:
        return list({change.file.id for change in self.changes})


async def traced_version(scope: Scope, change: StoredChange) -> Traced | None:
    """None if the file was deleted or withheld, or its fragments cannot be put together."""
    try:
        return await trace(scope, change.file.path, None, None, change.id)
    except NotFoundError:
        return None


class Comparison(Fields, kw_only=True):
    path: FilePath
    old: Id | None = None  # a version, or ORIGINAL; without it, the file as the edit that made `new` found it
    new: Id | None = None
    page: PageNumber = 1


@get("/file/compare")
async def compare_page(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    asked, scope = visit.asked(Comparison), visit.scope
    versions = await Versions.of(visit, asked.path, asked.new)
    new = versions.number_of(visit, asked.new)
    change, highlighter = versions.changes[new - 1], Highlighter(_COLOUR_SECONDS)
    old = None if not asked.old else 0 if asked.old == ORIGINAL else versions.number_of(visit, asked.old)
    if old is None and change.edit.moved_from and new > 1:
        old = new - 1  # a move is recorded as the addition of every line
    if old is None:
        shown = {"diff": await shown_edit(scope, highlighter, change, DIFF_LINES_A_PAGE, asked.page)}
    else:
        shown = await _between(scope, highlighter, versions, old, new, asked.page)
    return render(
        request,
        "compare.html",
        address=visit.url_with(path=versions.path, new=change.id),
        versions=versions,
        change=change,
        old=old,
        new=new,
        **shown,
    )


async def _between(
    scope: Scope, highlighter: Highlighter, versions: Versions, old: int, new: int, page: int
) -> dict[str, Any]:
    """One diff if the record holds both versions whole, and otherwise the edits between them."""
    numbers = range(min(old, new) + 1, max(old, new) + 1)
    gaps = [number for number in numbers if versions.follows_a_gap(number)]
    (before, old_mode), (after, new_mode) = [await _state(scope, versions, each) for each in (old, new)]
    if old == new or (before is not None and after is not None):
        text = unified_diff(make_patch(before or b"", after or b"")).decode(errors="replace")
        path = versions.changes[new - 1].file.path
        diff = await shown_diff(highlighter, path, text, DIFF_LINES_A_PAGE, page, modes=(old_mode, new_mode))
        return {"diff": diff, "gaps": gaps}
    start = (min(page, math.ceil(len(numbers) / _EDITS_A_PAGE)) - 1) * _EDITS_A_PAGE
    listed = (numbers[::-1] if new < old else numbers)[start : start + _EDITS_A_PAGE]
    room = DIFF_LINES_A_PAGE // len(listed)
    edits = {
        number: await shown_edit(scope, highlighter, versions.changes[number - 1], room, backwards=new < old)
        for number in listed
    }
    return {
        "diff": None,
        "gaps": gaps,
        "edits": edits,
        "skipped": start,
        "edit_count": len(numbers),
        "edits_a_page": _EDITS_A_PAGE,
    }


async def _state(scope: Scope, versions: Versions, number: int) -> tuple[bytes | None, int | None]:
    """A version's content, if the file's page would show it whole, and its mode. 0 is the original."""
    change = versions.changes[max(number, 1) - 1]
    edit = change.edit
    [known] = await known_by_hash(scope, [(change, edit.after if number else edit.before)])
    is_absent = action_of(edit.change_type) == ("deleted" if number else "created")
    content = b"" if is_absent else known.content
    if content is None and number and (traced := await traced_version(scope, change)) and traced.is_whole:
        content = scope.reveal(content_of(traced.lines), *traced.record.senders)
    return content, edit.mode_after if number else edit.mode_before
