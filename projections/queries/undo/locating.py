"""Where recorded edits fall in the worktree that asks, which may be another clone than theirs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ingest.content.paths import normal_path
from ingest.events.base import Place
from projections.queries.changes import StoredChange
from projections.queries.files import identities
from projections.queries.scope import Scope
from projections.views.files import repository_ids


class Asker(NamedTuple):
    """The worktree in which `backstory undo` was run."""

    place: Place
    roots: list[str]  # its real path, then any through a symlink, then those from before a rename

    def is_own(self, change: StoredChange) -> bool:
        """Whether the edit was made in this worktree, and not in another that is nested in it."""
        place = change.edit.place or Place()
        ids = repository_ids(place)
        if place.root in (None, *self.roots):
            # Another repository may be at this path on another machine, or at a path that this one left.
            is_here = place.host == self.place.host and place.root in (None, self.roots[0])
            is_other = not is_here and bool(ids) and not self.shares(ids)
        else:
            is_other = self.shares(ids)
        return not is_other and self.relative(change.edit.path) is not None

    def shares(self, ids: frozenset[int]) -> bool:
        return not ids.isdisjoint(repository_ids(self.place))

    def relative(self, path: str) -> str | None:
        # Under a root like this one, a backslash is part of a name.
        return next((path[len(root) + 1 :] for root in self.roots if path.startswith(f"{root}/")), None)


class Located(NamedTuple):
    """An edit with its path in the asker's worktree. If it has none there, `obstacle` says why."""

    change: StoredChange
    path: str
    obstacle: str | None = None


async def locate(scope: Scope, asker: Asker, changes: Sequence[StoredChange]) -> list[Located]:
    own = {change.id for change in changes if asker.is_own(change)}
    foreign = list({change.file.path for change in changes if change.id not in own})
    known = dict(zip(foreign, await identities(scope, foreign), strict=True)) if foreign else {}

    def located(change: StoredChange) -> Located:
        path = change.edit.path
        if change.id in own:
            return Located(change, asker.relative(path) or path)
        # A remote alone may be an earlier name of this repository.
        identity, place = known[change.file.path], change.edit.place or Place()
        if not asker.shares(identity.ids) or (
            place.root and not asker.shares(repository_ids(place) or identity.ids)
        ):
            return Located(change, path, "it is outside this worktree")
        if own:
            return Located(change, path, "it is in another worktree; run undo there")
        return Located(change, identity.path)

    return [located(change) for change in changes]


def origins(edits: Iterable[Located]) -> dict[str, Located]:
    """The deletion that belongs to each move, by the id of its addition."""
    deletions, additions = {}, []
    for located in edits:
        change = located.change
        if change.edit.change_type == "deleted":
            deletions[change.session, change.edit.tool_use_id, change.file.path] = located
        elif change.edit.moved_from:
            additions.append((change.id, (change.session, change.edit.tool_use_id, change.edit.moved_from)))
    # A file that was copied twice and then deleted has moved only once.
    return {
        change_id: deletion
        for change_id, (session, call, path) in additions
        if (deletion := deletions.pop((session, call, normal_path(path)), None))
    }


def by_file(edits: Sequence[Located]) -> list[list[Located]]:
    """The edits of each file, in their order. Paths that a move joins are one file."""
    moves = origins(edits)
    names = {located.path: {located.path} for located in edits}
    for located in edits:
        if origin := moves.get(located.change.id):
            joined = names[located.path] | names[origin.path]
            names.update(dict.fromkeys(joined, joined))
    files = defaultdict(list)
    for located in edits:
        files[min(names[located.path])].append(located)
    return [files[name] for name in sorted(files)]
