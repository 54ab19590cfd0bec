"""One repository, across its clones and worktrees, as seen from one of its files."""

import posixpath
from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

from ingest.events.base import Place
from ingest.paths import is_absolute, normal_path
from projections.scope import Scope
from projections.views.files.queries import identities, matching_files
from projections.views.files.view import repository_marks


class Repository(NamedTuple):
    marks: frozenset[int]
    root: str  # of the clone that holds the file, or its folder where nothing says more

    @classmethod
    async def around(cls, scope: Scope, path: str, place: Place | None) -> Self:
        """`place` is what the asker knows, whose clone the server may never have seen."""
        [known] = await identities(scope, [path])
        if place and place.root and path.startswith(f"{(root := normal_path(place.root))}/"):
            is_same = path == f"{root}/{known.path}"
            return cls(repository_marks(place) | (known.marks if is_same else frozenset()), root)
        if known.marks:
            return cls(known.marks, path[: -len(known.path) - 1])
        folder = normal_path(place.cwd) if place and place.cwd else None
        if folder and path.startswith(f"{folder}/"):
            return cls(frozenset(), folder)
        return cls(frozenset(), posixpath.dirname(path) if is_absolute(path) else "")

    def name_of(self, path: str) -> str:
        return path.removeprefix(f"{self.root}/") if self.root else path

    async def names(self, scope: Scope, paths: Collection[str]) -> dict[str, str]:
        """For each of the paths that lies in this repository, the path within it."""
        names = {}
        for path, identity in zip(paths, await identities(scope, list(paths)), strict=True):
            if not self.marks.isdisjoint(identity.marks):
                names[path] = identity.path
            elif not is_absolute(path) or (self.root and path.startswith(f"{self.root}/")):
                names[path] = self.name_of(path)
        return names

    async def copies(self, scope: Scope, names: Iterable[str]) -> dict[str, str]:
        """The recorded paths of the files that have these names within the repository."""
        wanted = set(names)
        paths = [file.path for file in await matching_files(scope, *sorted(wanted))]
        return {path: name for path, name in (await self.names(scope, paths)).items() if name in wanted}
