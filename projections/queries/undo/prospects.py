"""What the record alone says of undoing some edits. Only the machine with the files can find a conflict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from projections.queries.authorship import authorless
from projections.queries.changes import StoredChange
from projections.queries.scope import Scope, queries_beside

SQL = queries_beside(__file__)


class Outlook(NamedTuple):
    edits: int
    standing: int  # those that no undo has taken back
    obstacles: dict[str, str]  # by path, why a file cannot be taken back
    has_some: bool  # there is a file with no obstacle
    has_fragments: bool  # one of those has an edit that is known only in part


@dataclass(frozen=True)
class Prospects:
    undone: set[str]
    without_author: set[str]

    def of(self, changes: Sequence[StoredChange]) -> Outlook:
        own = [change for change in changes if change.id not in self.without_author]
        standing = [change for change in own if change.id not in self.undone]
        obstacles = {change.edit.path: reason for change in standing if (reason := _obstacle(change))}
        free = [change.edit for change in standing if change.edit.path not in obstacles]
        has_fragments = any(edit.patch is None for edit in free)
        return Outlook(len(own), len(standing), obstacles, bool(free), has_fragments)


async def undo_prospects(scope: Scope, changes: Sequence[StoredChange]) -> Prospects:
    """An edit counts as undone once the reader, or whoever made it, has taken it back in any worktree."""
    actors = {change.id: change.actor for change in changes}
    rows = await scope.fetch(SQL["undone"], ids=list(actors)) if changes else ()
    undone = {change_id for change_id, actor in rows if actor in (scope.reader, actors[change_id])}
    return Prospects(undone, await authorless(scope, changes))


def _obstacle(change: StoredChange) -> str | None:
    edit = change.edit
    if edit.withheld:
        return "its content is kept out of the record"
    if edit.patch is None or not edit.before or not edit.after:
        return "there is no exact record of what it held before"
    if edit.overlapped:
        return "a shell command changed it while other work ran"
    return None
