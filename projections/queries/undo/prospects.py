"""What the record alone says of undoing some edits. Only the machine with the files can find a conflict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ingest.events.files import Edit
from projections.queries.authorship import is_bystander, judge
from projections.queries.changes import StoredChange
from projections.queries.scope import Scope, queries_beside
from projections.queries.undo.obstacles import (
    command_of,
    gaps_in_calls,
    is_agents_own_file,
    obstacle_of,
    unrecorded_edits,
)

SQL = queries_beside(__file__)
_OUTSIDE = "it is outside the repository"


class Outlook(NamedTuple):
    edits: int
    standing: int  # those that no undo has taken back
    obstacles: dict[str, str]  # by path, why a file cannot be taken back
    has_some: bool  # there is a file with no obstacle
    has_fragments: bool  # one of those has an edit that is known only in part


@dataclass(frozen=True)
class Prospects:
    undone: set[str]
    unrecorded: list[StoredChange]

    def of(self, changes: Sequence[StoredChange]) -> Outlook:
        prompts = {change.edit.prompt_id for change in changes}
        own = [change for change in changes if _is_work(change.edit)]
        standing = [change for change in own if change.id not in self.undone]
        unrecorded = [change for change in self.unrecorded if standing and change.edit.prompt_id in prompts]
        gaps = gaps_in_calls(changes)
        obstacles = {
            change.edit.path: reason
            for change in (*standing, *unrecorded)
            if (
                reason := _OUTSIDE
                if _is_outside(change.edit)
                else obstacle_of(change.edit, gaps.get(change.id))
            )
        }
        broken = {command_of(change.edit) for change in standing if change.edit.path in obstacles} - {None}
        stuck = {*obstacles, *(change.edit.path for change in standing if command_of(change.edit) in broken)}
        free = [change.edit for change in standing if change.edit.path not in stuck]
        has_fragments = any(edit.patch is None for edit in free)
        return Outlook(len(own), len(standing), obstacles, bool(free), has_fragments)


async def undo_prospects(scope: Scope, changes: Sequence[StoredChange]) -> Prospects:
    """For edits of one session. One counts as undone once the reader, or its maker, took it back anywhere."""
    if not changes:
        return Prospects(set(), [])
    await judge(scope, changes)
    actors = {change.id: change.actor for change in changes}
    rows = await scope.fetch(SQL["undone"], ids=list(actors))
    undone = {change_id for change_id, actor in rows if actor in (scope.reader, actors[change_id])}
    unrecorded = await unrecorded_edits(scope, changes[0].session or "", changes)
    # A file that a command made may be long gone, and only the machine can tell.
    return Prospects(undone, [change for change in unrecorded if change.edit.change_type != "added"])


def _is_work(edit: Edit) -> bool:
    return not is_bystander(edit) and not (_is_outside(edit) and is_agents_own_file(edit.path))


def _is_outside(edit: Edit) -> bool:
    """The hook names the worktree of each file that has one. A transcript knows only the session's folder."""
    folder = edit.place and (edit.place.root or edit.place.cwd)
    is_within = not folder or edit.path.startswith(f"{folder}/")
    return not is_within and (
        edit.source == "hook" or edit.path.startswith("/tmp/") or is_agents_own_file(edit.path)
    )
