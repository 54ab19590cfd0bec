"""Which recorded files a path names, and which of them are one file in several clones or worktrees."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Self

from ingest.content.paths import file_name, is_absolute, normal_path
from ingest.events.base import Place
from ingest.events.fields import digest
from ingest.refusals import InvalidError
from projections.queries.repositories import checkouts_of
from projections.queries.scope import Scope, queries_beside
from projections.views.files import File, file_at, repository_ids

SQL = queries_beside(__file__)
_LISTED_MATCHES = 20
_SAMPLED_FILES = 30


class Identity(NamedTuple):
    """A file, whichever clone or worktree it lies in."""

    ids: frozenset[int]
    path: str  # within the repository

    def agrees_with(self, other: "Identity") -> bool:
        return self == other or (self.path == other.path and not self.ids.isdisjoint(other.ids))


async def matching_files(scope: Scope, *wanted: str) -> list[File]:
    """The recorded files that some paths name: one that is absolute itself, any other all that end in it."""
    paths = list(dict.fromkeys(map(normal_path, wanted)))
    files = [file_at(path) for path in paths if is_absolute(path)]
    if ends := [path for path in paths if not is_absolute(path)]:
        names = [digest(file_name(end)) for end in ends]
        files += (File(*row) for row in await scope.fetch(SQL["ending_in"], names=names, ends=ends))
    return files


async def matching_ids(scope: Scope, wanted: str | None) -> list[int] | None:
    return None if wanted is None else [file.id for file in await matching_files(scope, wanted)]


async def files_named(scope: Scope, wanted: str, with_copies: bool) -> list[File]:
    """One file, as `one_file` chooses it."""
    files = await one_file(scope, wanted, await matching_files(scope, wanted))
    copies = await copies_of(scope, files) if with_copies else [files]
    return list(dict.fromkeys(file for own in copies for file in own))


async def copies_of(scope: Scope, files: Sequence[File]) -> list[list[File]]:
    """Each file in every clone and worktree, and under every spelling that a symlink gives its root."""
    known = dict(zip(files, await identities(scope, [file.path for file in files]), strict=True))
    matches = await matching_files(scope, *(own.path for own in known.values() if own.ids))
    others = [match for match in matches if match not in known]
    known.update(zip(others, await identities(scope, [other.path for other in others]), strict=True))
    namesakes = defaultdict(list)
    for file, identity in known.items():
        namesakes[identity.path].append(file)
    return [
        [other for other in namesakes[known[file].path] if known[file].agrees_with(known[other])]
        for file in files
    ]


async def one_file(scope: Scope, wanted: str, matches: Iterable[File]) -> list[File]:
    """The matches if they are copies of one file, for an answer that is about one file."""
    files = sorted(set(matches), key=lambda file: file.path)
    if len(files) <= 1:
        return files
    distinct = _distinct(files, await identities(scope, [file.path for file in files]))
    if len(distinct) == 1:
        return files
    # A path that was recorded as relative has no longer spelling by which to ask for it.
    if file_at(wanted) in files:
        return [file_at(wanted)]
    listed = ", ".join(file.path for file in distinct[:_LISTED_MATCHES])
    raise InvalidError(f"`file_path` matches {len(distinct)} files; give more of the path: {listed}")


def _distinct(files: Sequence[File], known: Sequence[Identity]) -> list[File]:
    """One copy of each file. A clone that has two remotes joins the clones that have one each."""
    groups: dict[str, list[tuple[File, Identity]]] = defaultdict(list)
    for file, identity in zip(files, known, strict=True):
        namesakes = groups[identity.path]
        for other, theirs in [each for each in namesakes if identity.agrees_with(each[1])]:
            namesakes.remove((other, theirs))
            file, identity = other, Identity(identity.ids | theirs.ids, identity.path)
        namesakes.append((file, identity))
    return sorted((file for group in groups.values() for file, _ in group), key=lambda file: file.path)


async def identities(scope: Scope, paths: Sequence[str]) -> list[Identity]:
    checkouts = await checkouts_of(scope, paths)
    return [
        Identity(checkout.ids, path[len(checkout.folder) + 1 :])
        if (checkout := checkouts.get(path)) and checkout.ids
        else Identity(frozenset(), path)
        for path in paths
    ]


async def unlinked_folders(scope: Scope, path: str, place: Place | None = None) -> list[str]:
    """The folders that may be copies of the file's repository, and have edits of the same relative path."""
    repository = await Repository.around(scope, normal_path(path), place)
    if not repository.ids:
        return []
    name = repository.name_of(normal_path(path))
    paths = [file.path for file in await matching_files(scope, name) if is_absolute(file.path)]
    checkouts = await checkouts_of(scope, paths)
    # A shallow clone has no root commit, so a folder with other remotes may still hold its repository.
    is_shallow = place and place.root and not place.root_commit
    is_unplaced = is_shallow and all(repository.ids.isdisjoint(own.ids) for own in checkouts.values())
    folders = {
        found.removesuffix(f"/{name}")
        for found in paths
        if not (own := checkouts.get(found))
        or (repository.ids.isdisjoint(own.ids) and (is_unplaced or not (own.is_root and own.ids)))
    }
    return sorted(folders - {repository.root, ""})[:_LISTED_MATCHES]


async def likely_copies(scope: Scope, paths: Sequence[str], place: Place | None) -> list[str]:
    """The `unlinked_folders` of a sample of the files. Those that have more of them come first."""
    folders: Counter[str] = Counter()
    for path in paths[:: len(paths) // _SAMPLED_FILES + 1]:
        folders.update(await unlinked_folders(scope, path, place))
    return [folder for folder, _ in folders.most_common(_LISTED_MATCHES)]


class Repository(NamedTuple):
    ids: frozenset[int]
    root: str  # of the clone that holds the file, or its folder where nothing says more

    @classmethod
    async def around(cls, scope: Scope, path: str, place: Place | None) -> Self:
        """`place` is what the asker knows, whose clone the server may never have seen."""
        [known] = await identities(scope, [path])
        if place and place.root and path.startswith(f"{(root := normal_path(place.root))}/"):
            is_same = path == f"{root}/{known.path}"
            return cls(repository_ids(place) | (known.ids if is_same else frozenset()), root)
        if known.ids:
            return cls(known.ids, path[: -len(known.path) - 1])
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
            if not self.ids.isdisjoint(identity.ids):
                names[path] = identity.path
            elif not is_absolute(path) or (self.root and path.startswith(f"{self.root}/")):
                names[path] = self.name_of(path)
        return names

    async def copies(self, scope: Scope, names: Iterable[str]) -> dict[str, str]:
        """The recorded paths of the files that have these names within the repository."""
        wanted = set(names)
        paths = [file.path for file in await matching_files(scope, *sorted(wanted))]
        return {path: name for path, name in (await self.names(scope, paths)).items() if name in wanted}
