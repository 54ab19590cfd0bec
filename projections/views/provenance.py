"""Fingerprints of the lines that each file gained or lost, by which blame finds moved code."""

import re
from collections.abc import Iterator
from zlib import adler32, crc32

from ingest.events.files import Checkpoint, Edit
from projections.views import Events, View, Write, number_list
from projections.views.files import file_at

LAYOUT = b" \t\r\n\f\v\"'(),;\\"
_LAYOUT_WITHIN_LINES = LAYOUT.replace(b"\n", b"")
LOWER_CASE = bytes(range(256)).lower()
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# It reads keys, which have no spaces, so only what follows tells `use` from `user` or `useEffect`.
_IMPORT = re.compile(
    rb"import(?!ant)[^=]*$|from[\w.]+import|\}from|#include|require(?!d)|use\w+(?:::|$)|(?:package|using)[\w.]+$"
)
SHORTEST_SAMPLED = 8
_LINES_PER_SAMPLE = 3
_MOST_SAMPLES = 200
CHECKPOINT_HEAD = 2048
_CHECKPOINT_SAMPLES = 3
_ADDED_LINE = re.compile(rb"\n\+(.*)")


def key_of(text: bytes) -> bytes:
    """What no formatter changes in a line. It is empty for a blank line or a lone parenthesis."""
    return text.removeprefix(BYTE_ORDER_MARK).translate(LOWER_CASE, LAYOUT)


def keys_of(content: bytes) -> list[bytes]:
    """The key of each line, in one pass. Only a first line can have a byte order mark."""
    text = content.removeprefix(BYTE_ORDER_MARK).removesuffix(b"\n")
    return text.translate(LOWER_CASE, _LAYOUT_WITHIN_LINES).split(b"\n") if content else []


def is_import(key: bytes) -> bool:
    """Any two files may have such a line in common."""
    return bool(_IMPORT.match(key))


def turn_of(session: str | None, edit: Edit) -> str:
    """Names the edits that one prompt caused."""
    return f"{session or edit.terminal}\0{edit.prompt_id}"


def fingerprint_of(key: bytes, cut_by: str = "") -> int:
    """A line that was removed during a turn has another fingerprint than one that was added.

    The fingerprint of an empty key says only that the turn removed something.
    """
    return crc32(cut_by.encode() + key) << 31 ^ adler32(key)


def sampled_keys(keys: list[bytes], most: int = _MOST_SAMPLES) -> list[bytes]:
    """The longest of every few lines. One hit is enough to have the whole file compared."""
    size = max(_LINES_PER_SAMPLE, -(-len(keys) // most))
    samples = []
    for start in range(0, len(keys), size):
        group, longest = keys[start : start + size], b""
        for key in group:
            if len(key) > len(longest):
                longest = key
        if is_import(longest):
            longest = max(group, key=lambda key: not is_import(key) and len(key))
        if len(longest) >= SHORTEST_SAMPLED:
            samples.append(longest)
    return samples


def project(events: Events) -> Iterator[Write]:
    yield Write(
        "write",
        (
            (recorded.space, file_at(recorded.event.path).id, recorded.dated, number_list(fingerprints))
            for recorded in events
            if (fingerprints := _fingerprints(recorded.event, recorded.session))
        ),
    )


def _fingerprints(event: Edit | Checkpoint, session: str | None) -> list[int]:
    if isinstance(event, Checkpoint):  # by which a renamed file is known, however little was edited
        head = keys_of((event.content or b"")[:CHECKPOINT_HEAD])
        return list(map(fingerprint_of, sampled_keys(head, _CHECKPOINT_SAMPLES)))
    if event.patch is None:
        added = keys_of(b"\n".join([*_ADDED_LINE.findall(b"\n" + (event.diff or b"")), b""]))
        return list(map(fingerprint_of, sampled_keys(added)))
    fingerprints: list[int] = []
    for hunk in event.patch:
        added, removed = keys_of(hunk.added), keys_of(hunk.removed)
        fingerprints += map(fingerprint_of, sampled_keys(added))
        if len(removed) > len(added):
            fingerprints += (
                fingerprint_of(key, turn_of(session, event)) for key in (b"", *sampled_keys(removed))
            )
    return fingerprints


VIEW = View("provenance", __file__, version=4, kinds=(Edit, Checkpoint), project=project)
