"""Fingerprints of lines, by which a file finds the files that its lines came from."""

from collections.abc import Iterator
from zlib import adler32, crc32

from ingest.events.files import Edit
from projections.views.provenance.lines import is_import

SHORTEST_MARKED = 8
_LINES_PER_MARK = 3
_MOST_MARKS = 200


def turn_of(session: str | None, edit: Edit) -> str:
    """Names the edits that one prompt caused."""
    return f"{session or edit.terminal}\0{edit.prompt_id}"


def mark_of(key: bytes, cut_by: str = "") -> int:
    """A line that was removed during a turn has another mark than one that was added.

    The mark of an empty key says only that the turn removed something.
    """
    return crc32(key, crc32(cut_by.encode())) << 31 ^ adler32(key)


def sampled_keys(keys: list[bytes], most: int = _MOST_MARKS) -> Iterator[bytes]:
    """The longest of every few lines. One hit is enough to have the whole file compared."""
    size = max(_LINES_PER_MARK, -(-len(keys) // most))
    for start in range(0, len(keys), size):
        group = keys[start : start + size]
        if is_import(key := max(group, key=len)):
            key = max(group, key=lambda key: not is_import(key) and len(key))
        if len(key) >= SHORTEST_MARKED:
            yield key
