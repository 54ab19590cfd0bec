"""Rebuilds any recorded version of a file from the nearest checkpoint, and checks it against its hash."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from ingest.content.patches import Link, PatchMismatchError, VersionGraph, content_hash, split_lines
from ingest.events.files import ABSENT, Checkpoint
from projections.queries.changes import changes_by_id, with_patch
from projections.queries.scope import Scope, queries_beside
from projections.queries.sessions import terminal_filter
from projections.views.files import File, file_at

SQL = queries_beside(__file__)
_decode = msgspec.msgpack.Decoder(Checkpoint).decode


class StoredCheckpoint(NamedTuple):
    position: int
    at: datetime
    actor: str
    session: str | None
    change_id: str | None
    path: str
    checkpoint_type: str
    git_ref: str | None
    hash: str | None  # None when it has no content

    @property
    def file(self) -> File:
        return file_at(self.path)

    async def content(self, scope: Scope) -> bytes | None:
        return (await contents_by_hash(scope, [self])).get(self.hash or "")


async def contents_by_hash(scope: Scope, checkpoints: Sequence[StoredCheckpoint]) -> dict[str, bytes]:
    if not checkpoints:
        return {}
    files, times, positions = zip(*((c.file.id, c.at, c.position) for c in checkpoints), strict=True)
    rows = await scope.fetch(SQL["contents"], files=files, times=times, positions=positions)
    return {digest: content for digest, body in rows if (content := content_in(body)) is not None}


def content_in(body: bytes) -> bytes | None:
    return _decode(body).content


async def find_checkpoints(
    scope: Scope,
    *,
    files: Sequence[int] | None = None,
    session: str | None = None,
    terminal: str | None = None,
) -> list[StoredCheckpoint]:
    """Oldest first."""
    filters = await terminal_filter(scope, terminal)
    rows = await scope.fetch(SQL["find"], **filters, files=files, session=session)
    return [StoredCheckpoint(*row) for row in rows]


class Version(NamedTuple):
    content: bytes
    senders: frozenset[str]  # the actors whose events it was built from
    checkpoint: StoredCheckpoint | None  # None when it was built from the file's creation


class Wanted(NamedTuple):
    file: int
    hash: str
    session: str | None  # where to look first


class _Route(NamedTuple):
    start: StoredCheckpoint | None
    steps: list[Link[str]]  # by the ids of their edits


async def versions_with_hashes(scope: Scope, wanted: Sequence[Wanted]) -> dict[Wanted, Version]:
    """Those that the record determines. The content is unmasked: pass it through `scope.reveal`."""
    by_session: dict[str | None, list[Wanted]] = defaultdict(list)
    for one in wanted:
        by_session[one.session].append(one)
    routes: dict[Wanted, _Route] = {}
    for session, own in by_session.items():
        routes |= await _routes(scope, own, session)
    found = await _follow(scope, routes)
    if rest := [one for one in wanted if one.session and one not in found]:
        found |= await _follow(scope, await _routes(scope, rest, None))
    return {one: version for one, version in found.items() if content_hash(version.content) == one.hash}


async def _routes(scope: Scope, wanted: list[Wanted], session: str | None) -> dict[Wanted, _Route]:
    starts: dict[int, dict[str, StoredCheckpoint | None]] = {one.file: {ABSENT: None} for one in wanted}
    for checkpoint in await find_checkpoints(scope, files=list(starts), session=session):
        if checkpoint.hash:
            starts[checkpoint.file.id].setdefault(checkpoint.hash, checkpoint)
    patches = defaultdict(list)
    if files := [one.file for one in wanted if one.hash not in starts[one.file]]:
        for file, *patch in await scope.fetch(SQL["patches"], files=files, session=session):
            patches[file].append(patch)
    return {one: route for one in wanted if (route := _route(one.hash, starts[one.file], patches[one.file]))}


def _route(
    wanted: str, starts: Mapping[str, StoredCheckpoint | None], patches: Iterable[Sequence[str]]
) -> _Route | None:
    """The shortest way from a hash whose content is known to the wanted one."""
    graph = VersionGraph((change_id, before, after) for change_id, before, after in patches)
    # The walk leaves the wanted version, so each step is the link turned round, before the steps so far.
    nothing: dict[str, tuple[Any, ...]] = {wanted: ()}
    for version, chain in graph.walk(nothing, lambda onward, link: (link, onward)):
        if version in starts:
            steps = []
            while chain:
                link, chain = chain
                steps.append(link._replace(forward=not link.forward))
            return _Route(starts[version], steps)
    return None


async def _follow(scope: Scope, routes: Mapping[Wanted, _Route]) -> dict[Wanted, Version]:
    contents = await contents_by_hash(scope, [start for start, _ in routes.values() if start])
    ids = [step.edit for _, steps in routes.values() for step in steps]
    changes = await changes_by_id(scope, ids, outlines=True)
    versions = {}
    for wanted, (start, steps) in routes.items():
        with suppress(PatchMismatchError, KeyError):
            content = contents[start.hash or ""] if start else b""
            lines = split_lines(content) if steps else [content]
            senders = {start.actor} if start else set()
            for step in steps:
                change = await with_patch(scope, changes[step.edit])
                step.apply(lines, change.edit.patch or [])
                senders.add(change.actor)
            versions[wanted] = Version(b"".join(lines), frozenset(senders), start)
    return versions
