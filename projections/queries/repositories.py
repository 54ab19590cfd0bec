"""Which repository a folder is a copy of, and what that repository is called.

A repository has ids: its remotes and its root commit. Two folders that share an id hold the same one.
A folder gets its ids from the events recorded in it, and from the links that a clone has made to it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import asyncpg

from ingest.content.paths import folders_above, normal_path
from ingest.events.fields import digest
from projections.queries.scope import Scope, queries_beside
from projections.views.files import NameRank

SQL = queries_beside(__file__)


class Checkout(NamedTuple):
    """A folder whose repository is known, or that a person has unlinked."""

    folder: str
    ids: frozenset[int]
    is_root: bool  # false where an agent named only its working folder, which may lie below the root
    refused: frozenset[int]  # the ids of repositories from which it was unlinked
    ids_by_name: dict[str, set[int]]  # of each repository that was here


class Home(NamedTuple):
    """What a session itself says of where it ran. Either part may be empty."""

    folder: str
    project: str


class _Checkouts(dict[str, Checkout | None]):
    """By folder, for those that a request has asked about."""


async def checkouts_of(scope: Scope, paths: Iterable[str]) -> dict[str, Checkout]:
    """For each normal path that lies in a known checkout, the innermost one."""
    above = {path: [*folders_above(path), path] for path in paths}
    known = scope.memo(_Checkouts)
    if unread := {folder for folders in above.values() for folder in folders if folder not in known}:
        rows = defaultdict(list)
        for row in await scope.fetch(SQL["checkouts"], folders=list(map(digest, unread))):
            rows[row["path"]].append(row)
        known |= dict.fromkeys(unread)
        known |= {folder: _checkout(folder, own) for folder, own in rows.items() if folder != "/"}
    return {
        path: max(holders, key=lambda checkout: (checkout.is_root, len(checkout.folder)))
        for path, folders in above.items()
        if (holders := list(filter(None, map(known.get, folders))))
    }


def _checkout(folder: str, rows: list[asyncpg.Record]) -> Checkout:
    is_root = any(row["is_root"] for row in rows)
    refused = frozenset(row["repository_id"] for row in rows if row["refused"])
    if refused:  # the repository's other ids go too, such as the remote of another of its clones
        names = {row["name"] for row in rows if row["refused"]}
        rows = [row for row in rows if row["is_root"] and row["name"] not in names]
    ids_by_name = defaultdict(set)
    for row in rows:
        if row["is_root"] == is_root:
            ids_by_name[row["name"]].add(row["repository_id"])
    return Checkout(folder, frozenset(row["repository_id"] for row in rows), is_root, refused, ids_by_name)


async def folders_of_repository(scope: Scope, ids: frozenset[int]) -> list[str]:
    """The top folder of each known clone and worktree."""
    folders = [path for (path,) in await scope.fetch(SQL["sharing_ids"], ids=list(ids))]
    checkouts = (await checkouts_of(scope, folders)).values()
    return sorted({each.folder for each in checkouts if not ids.isdisjoint(each.ids)})


async def spellings_of(scope: Scope, path: str) -> list[str]:
    """A normal path, and the same file or folder in each other clone and worktree."""
    if not (checkout := (await checkouts_of(scope, [path])).get(path)):
        return [path]
    rest = path.removeprefix(checkout.folder)
    others = (folder + rest for folder in await folders_of_repository(scope, checkout.ids))
    return list(dict.fromkeys([path, *others]))


class _Names(dict[Home, str | None]):
    """Of the homes that a request has asked about."""


async def project_names(scope: Scope, homes: Collection[Home]) -> dict[Home, str | None]:
    """One name for all the sessions of a repository, whatever their folders and remotes were called."""
    known = scope.memo(_Names)
    if unread := [home for home in homes if home not in known]:
        known |= await _read_names(scope, unread)
    return {home: known[home] for home in homes}


async def _read_names(scope: Scope, homes: list[Home]) -> dict[Home, str | None]:
    checkouts = await checkouts_of(scope, {normal_path(home.folder) for home in homes if home.folder})
    # One folder can hold two repositories in turn, as /workspace does in containers.
    ids = {
        home: checkout.ids_by_name.get(home.project) or checkout.ids
        for home in homes
        if home.folder and (checkout := checkouts.get(normal_path(home.folder)))
    }
    wanted = list({repository_id for own in ids.values() for repository_id in own})
    candidates = defaultdict(list)
    rows = await scope.fetch(SQL["names"], ids=wanted) if wanted else ()
    for repository_id, name, rank, is_of_clone, dated in rows:
        # A renamed repository takes its latest name. A worktree's folder is often the clone's, with more.
        latest = dated if rank == NameRank.HOSTED else None
        candidates[repository_id].append((rank, is_of_clone, latest, -len(name), name))
    names = {
        home: max(found)[-1]
        for home, own in ids.items()
        if (found := [candidate for repository_id in own for candidate in candidates[repository_id]])
    }
    return {home: names.get(home) or home.project or None for home in homes}


async def session_projects(scope: Scope) -> dict[Home, str | None]:
    """The project's name for the home of every session."""
    return await project_names(scope, [Home(*row) for row in await scope.fetch(SQL["session_homes"])])


async def project_filter(scope: Scope, project: str | None) -> dict[str, list[str] | None]:
    """Values for `(folder, project) IN unnest(:folders, :projects)`, which picks a project's sessions."""
    if project is None:
        return {"folders": None, "projects": None}
    names = await session_projects(scope)
    homes = [home for home, name in names.items() if name and name.lower() == project.lower()]
    return {"folders": [home.folder for home in homes], "projects": [home.project for home in homes]}
