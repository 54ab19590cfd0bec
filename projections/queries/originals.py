"""Each file as it was before a session, or a terminal, first touched it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from ingest.events.files import ABSENT
from projections.queries.changes import StoredChange, change_rows
from projections.queries.contents import (
    StoredCheckpoint,
    Version,
    Wanted,
    contents_by_hash,
    find_checkpoints,
    versions_with_hashes,
)
from projections.queries.scope import Scope
from projections.views.files import File

CREATING = frozenset({"added", "add", "created", "create"})
_SHORTEST_PROOF = 16  # hex digits


class Known(NamedTuple):
    """What may be shown of one version of a file."""

    content: bytes | None = None
    exact: bool = False
    masked: bool = False
    checkpoint: StoredCheckpoint | None = None


def text_fields(content: bytes | None) -> tuple[str | None, bytes | UnsetType]:
    try:
        return None if content is None else content.decode(), UNSET
    except UnicodeDecodeError:
        return None, content or UNSET


async def known_by_hash(scope: Scope, asked: Sequence[tuple[StoredChange, str | None]]) -> list[Known]:
    """For each edit, the version of its file that has that hash. An absent file counts as empty."""
    wanted = [Wanted(change.file.id, hash_ or "", change.session) for change, hash_ in asked]
    versions = await versions_with_hashes(scope, [one for one in wanted if one.hash not in ("", ABSENT)])
    return [
        Known(b"", exact=True) if one.hash == ABSENT else _shown(scope, versions.get(one)) for one in wanted
    ]


def _shown(scope: Scope, version: Version | None) -> Known:
    if version is None:
        return Known()
    shown = scope.reveal(version.content, *version.senders)
    return Known(shown, shown == version.content, shown != version.content, version.checkpoint)


def known_from(
    scope: Scope, checkpoint: StoredCheckpoint, contents: Mapping[str, bytes], proof: str | None = None
) -> Known:
    """`proof` is the hash, or its start, that an edit reported for this content."""
    if checkpoint.hash is None or (content := contents.get(checkpoint.hash)) is None:
        return Known(checkpoint=checkpoint)
    shown = scope.reveal(content, checkpoint.actor)
    proven = proof is not None and len(proof) >= _SHORTEST_PROOF and checkpoint.hash.startswith(proof.lower())
    return Known(
        shown, (proven or bool(checkpoint.change_id)) and shown == content, shown != content, checkpoint
    )


@dataclass
class Touched:
    path: str
    first: StoredChange | StoredCheckpoint  # the first edit, if there was one
    guess: StoredCheckpoint | None = None  # what a client posted as the file before the session

    @property
    def file(self) -> File:
        return self.first.file

    @property
    def created(self) -> bool:
        if not isinstance(self.first, StoredChange):
            return False
        return self.first.edit.before == ABSENT or self.first.edit.change_type.lower() in CREATING

    @property
    def hash_before(self) -> str | None:
        return self.first.edit.before if isinstance(self.first, StoredChange) else None


async def originals(scope: Scope, touched: Sequence[Touched]) -> dict[File, Known]:
    """Rebuilt from the hash that the first edit reported, else as a client posted it."""
    edits = [(entry.first, entry.hash_before) for entry in touched if isinstance(entry.first, StoredChange)]
    known = {entry.file: Known() for entry in touched}
    known.update(zip((edit.file for edit, _ in edits), await known_by_hash(scope, edits), strict=True))
    guesses = [(entry, entry.guess) for entry in touched if entry.guess and known[entry.file].content is None]
    contents = await contents_by_hash(scope, [guess for _, guess in guesses])
    return known | {
        entry.file: known_from(scope, guess, contents, entry.hash_before) for entry, guess in guesses
    }


async def touched_files(
    scope: Scope, session: str | None, terminal: str | None, files: Sequence[int] | None = None
) -> list[Touched]:
    touched: dict[File, Touched] = {}
    for row in await change_rows(
        scope, "first_of_each_file", files=files, session=session, terminal=terminal
    ):
        change = StoredChange.of(row)
        touched[change.file] = Touched(change.edit.path, change)
    for checkpoint in await find_checkpoints(scope, files=files, session=session, terminal=terminal):
        if not checkpoint.change_id:
            entry = touched.setdefault(checkpoint.file, Touched(checkpoint.path, checkpoint))
            entry.guess = entry.guess or checkpoint
    return sorted(touched.values(), key=lambda entry: entry.file.path)
