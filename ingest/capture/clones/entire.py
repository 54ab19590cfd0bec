"""The transcripts that Entire (entire.io) keeps in a repository.

At each commit Entire saves a checkpoint: a folder with a copy of each session's transcript and a
`metadata.json` beside it. Its versions have put those folders in different places:

    entire/checkpoints/v1, entire/sessions       branches, with a folder `ab/cdef012345` for each checkpoint
    refs/entire/checkpoints/v2/main, /full/*     the same folders, with metadata and transcripts apart
    refs/entire/checkpoints/<shard>/<id>         one checkpoint, at the top of the tree
    entire/<commit>-<worktree>                   work not yet committed, under `.entire/metadata`
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from posixpath import dirname
from typing import NamedTuple

import msgspec

from ingest.capture.clones.clone import Clone
from ingest.events.times import in_utc

_CHECKPOINT_REF = re.compile(r".*/entire/(?:checkpoints/.+|sessions(?:-legacy)?)")
_SHADOW_REF = re.compile(r"refs/heads/entire/[0-9a-f]{7,}(?:-[0-9a-f]+)?")
_SHADOW_FOLDER = ".entire/metadata"
_SINGLE_CHECKPOINT = re.compile(r"/checkpoints/\w\w/(\w{10,})$")
_TRANSCRIPT = re.compile(r"(full\.jsonl|full\.log|raw_transcript|agent-[\w-]+\.jsonl)(?:\.(\d{3,9}))?")
_TRAILER = re.compile(r"^Entire-Checkpoint: (\w+)", re.MULTILINE)
# Entire signs with these names when it migrates checkpoints, or does not know the user.
_NOBODY = re.compile(r"Entire(?: CLI| Migration)?|Unknown|")
_DEEPEST_FOLDER = 8
_UNDATED = datetime.max.replace(tzinfo=UTC)

ABSENT_TRANSCRIPT = "checkpoint whose transcript is not in this clone"
DAMAGED = "damaged or absent checkpoint"


class _Metadata(msgspec.Struct):
    session_id: str = ""
    created_at: datetime | None = None


class Copy(NamedTuple):
    """One checkpoint's copy of a transcript. A long one is in several blobs."""

    folder: str
    created: datetime
    size: int
    blobs: tuple[str, ...]


class SavedTranscript(NamedTuple):
    """All the copies of one session's transcript, or of one subagent's."""

    name: str
    copies: list[Copy]

    @property
    def is_subagent(self) -> bool:
        return self.name.startswith("agent-")

    @property
    def stamp(self) -> tuple[int, int]:
        """Changes whenever a copy does."""
        blobs = sorted({blob for copy in self.copies for blob in copy.blobs})
        return len(blobs), zlib.crc32("".join(blobs).encode())


def is_entire_ref(ref: str) -> bool:
    return bool(_CHECKPOINT_REF.fullmatch(ref) or _SHADOW_REF.fullmatch(ref))


class Checkpoints:
    """`problems` has a cause for each checkpoint that is passed over."""

    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        self._refs = list(filter(is_entire_ref, clone.refs()))
        self.problems: list[str] = []
        self._walked: set[tuple[str, str]] = set()
        self._authors: dict[str, str] | None = None

    def transcripts(self) -> list[SavedTranscript]:
        metadata: dict[str, str] = {}
        parts: set[tuple[str, str, tuple[str, ...]]] = set()
        for ref in self._refs:
            top = f"{ref}:{_SHADOW_FOLDER}" if _SHADOW_REF.fullmatch(ref) else f"{ref}^{{tree}}"
            for folder, files in self._folders(top, _prefix_of(ref)):
                if "metadata.json" in files:
                    metadata[folder] = files["metadata.json"]
                parts.update((folder, name, blobs) for name, blobs in _transcripts_among(files).items())
        described = {folder: self._metadata(blob) for folder, blob in metadata.items()}
        with_transcript = {folder for folder, _, _ in parts}
        self.problems += (
            ABSENT_TRANSCRIPT
            for folder, own in described.items()
            if own.session_id and folder not in with_transcript
        )
        copies = defaultdict(list)
        for folder, name, blobs in sorted(parts):
            sizes = [size for blob in blobs if (size := self._clone.size(blob)) is not None]
            own = described.get(folder, _Metadata())
            if len(sizes) < len(blobs):
                self.problems.append(ABSENT_TRANSCRIPT)
            if sum(sizes):
                key = name if name.startswith("agent-") else own.session_id or folder
                copies[key].append(Copy(folder, in_utc(own.created_at or _UNDATED), sum(sizes), blobs))
        return [SavedTranscript(*each) for each in copies.items()]

    def contents(self, transcript: SavedTranscript) -> list[tuple[str, bytes]]:
        """The suffix and content of one file with every record of the copies, or of each JSON document.

        Copies usually grow, so that the largest holds the rest. Some versions of Entire saved only what
        was new since the last checkpoint.
        """
        documents: list[bytes] = []
        pieces: list[tuple[datetime, bytes]] = []
        seen: set[bytes] = set()
        largest = b""
        for copy in sorted({copy.blobs: copy for copy in transcript.copies}.values(), key=lambda c: -c.size):
            parts = [self._clone.read(blob) for blob in copy.blobs]
            if parts.count(None) > sum(self._clone.size(blob) is None for blob in copy.blobs):
                self.problems.append(DAMAGED)
            if not (present := [part for part in parts if part]):
                continue
            if _is_document(present[0]):
                documents += present
                continue
            text = b"\n".join(present)
            if largest.startswith(text):
                continue
            if largest:
                seen.update(pieces[-1][1].split(b"\n"))
                text = _unseen_part(text, seen)
            largest = largest or text
            pieces.append((copy.created, text))
        pieces.sort(key=lambda piece: piece[0])
        lines = b"".join(text if text.endswith(b"\n") else text + b"\n" for _, text in pieces if text)
        return [(".jsonl", lines)] * bool(lines) + [(".json", document) for document in documents]

    def author(self, transcript: SavedTranscript) -> str | None:
        """Who saved the earliest checkpoint that names anyone."""
        if self._authors is None:
            self._authors = self._find_authors()
        for copy in sorted(transcript.copies, key=lambda copy: copy.created):
            checkpoint = copy.folder.replace("/", "", 1).partition("/")[0]
            if author := self._authors.get(copy.folder) or self._authors.get(checkpoint):
                return author
        return None

    def _find_authors(self) -> dict[str, str]:
        """By folder, who first committed it. By checkpoint id, who wrote the code commit that names it."""
        authors = {}
        for commit in self._clone.log(self._refs, "--date-order"):
            # The oldest commit of a shallow clone seems to add every checkpoint before it.
            folders = {_prefix_of(commit.ref) + dirname(change.name) for change in commit.changes}
            is_cut = (
                not commit.parents and self._clone.is_shallow and len({each[:13] for each in folders}) > 1
            )
            if not (is_cut or _NOBODY.fullmatch(commit.author)):
                own = (folder.removeprefix(f"{_SHADOW_FOLDER}/").rstrip("/") for folder in folders)
                authors.update(dict.fromkeys(own, commit.author))
        code = [ref for ref in self._clone.refs() if not is_entire_ref(ref)]
        for commit in self._clone.log(code, "--grep=^Entire-Checkpoint: ", "--no-patch"):
            authors.update(dict.fromkeys(_TRAILER.findall(commit.message), commit.author))
        return authors

    def _folders(self, tree: str, path: str) -> Iterator[tuple[str, dict[str, str]]]:
        """Each folder with its files' blobs. Several refs often hold the same one."""
        if (tree, path) in self._walked or path.count("/") > _DEEPEST_FOLDER:
            return
        self._walked.add((tree, path))
        if (entries := self._clone.tree(tree)) is None:
            self.problems += [] if tree.endswith(_SHADOW_FOLDER) else [DAMAGED]
            return
        yield path.rstrip("/"), {name: blob for name, (is_tree, blob) in entries.items() if not is_tree}
        for name, (is_tree, inner) in entries.items():
            if is_tree:
                yield from self._folders(inner, f"{path}{name}/")

    def _metadata(self, blob: str) -> _Metadata:
        try:
            return msgspec.json.decode(self._clone.read(blob) or b"", type=_Metadata)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self.problems.append(DAMAGED)
            return _Metadata()


def _prefix_of(ref: str) -> str:
    """The folder that the checkpoint of this ref would have on the branch."""
    found = _SINGLE_CHECKPOINT.search(ref)
    return f"{found[1][:2]}/{found[1][2:]}/" if found else ""


def _transcripts_among(files: dict[str, str]) -> dict[str, tuple[str, ...]]:
    numbered = defaultdict(list)
    for name, blob in files.items():
        if found := _TRANSCRIPT.fullmatch(name):
            numbered[found[1]].append((int(found[2] or 0), blob))
    return {name: tuple(blob for _, blob in sorted(parts)) for name, parts in numbered.items()}


def _is_document(text: bytes) -> bool:
    """Whether the text is one JSON value, as Gemini CLI and OpenCode write, and not one on each line."""
    return text.startswith((b"{\n", b"{\r\n")) or (
        text.startswith(b"{") and b"\n" not in text.rstrip() and b'"messages"' in text
    )


def _unseen_part(text: bytes, seen: set[bytes]) -> bytes:
    lines = text.rstrip().split(b"\n")
    unseen = [line for line in lines if line not in seen]
    # An earlier copy can differ in a few lines, where Entire later hid other secrets.
    is_earlier_copy = lines[-1] in seen and 2 * len(unseen) < len(lines)
    return b"" if is_earlier_copy else b"\n".join(unseen)
