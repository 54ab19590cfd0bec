"""A line of a file, with the edit that wrote it and the forms that it had before."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import count
from typing import Literal

from msgspec import Struct

from projections.views.changes.stored import StoredChange

Action = Literal["written", "reformatted", "moved"]

DISTINCTIVE = 20  # the length from which two equal keys are unlikely to be chance
_COMPARED = 120
_LAYOUT = b" \t\r\n\f\v\"'(),;\\"
_LAYOUT_WITHIN_LINES = _LAYOUT.replace(b"\n", b"")
_LOWER_CASE = bytes(range(256)).lower()
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_IMPORTS = (b"import", b"from", b"use", b"#include", b"package", b"require")
_serials = count(1)


class Line(Struct, gc=False):
    text: bytes
    key: bytes
    serial: int  # shared by all forms of one writing, and higher for a later writing
    author: StoredChange | None
    exact: bool
    by: StoredChange | None  # the edit that gave it this form
    action: Action = "written"
    earlier: Sequence["Line"] = ()  # its form before, or the lines in whose place it was written


def key_of(text: bytes) -> bytes:
    """What no formatter changes in a line. It is empty for a blank line or a lone parenthesis."""
    return text.removeprefix(_BYTE_ORDER_MARK).translate(_LOWER_CASE, _LAYOUT)


def keys_of(content: bytes) -> list[bytes]:
    """The key of each line, in one pass. Only a first line can have a byte order mark."""
    text = content.removeprefix(_BYTE_ORDER_MARK).removesuffix(b"\n")
    return text.translate(_LOWER_CASE, _LAYOUT_WITHIN_LINES).split(b"\n") if content else []


def is_import(key: bytes) -> bool:
    """Any two files may have such a line in common."""
    return key.startswith(_IMPORTS)


def bare(text: bytes) -> bytes:
    return text.removeprefix(_BYTE_ORDER_MARK).rstrip(b"\r\n")


def likeness(old: Line, new: Line) -> float:
    """From 0 to 1."""
    return SequenceMatcher(None, old.key[:_COMPARED], new.key[:_COMPARED], autojunk=False).ratio()


def written(texts: Sequence[bytes], author: StoredChange | None, *, exact: bool = False) -> list[Line]:
    # This is the hot loop of a replay, and only a first line can have a byte order mark.
    lines = [
        Line(text, text.translate(_LOWER_CASE, _LAYOUT), next(_serials), author, exact, author)
        for text in texts
    ]
    if lines:
        lines[0].key = lines[0].key.removeprefix(_BYTE_ORDER_MARK)
    return lines


def restyled(line: Line, text: bytes, action: Action, by: StoredChange | None) -> Line:
    return Line(text, key_of(text), line.serial, line.author, False, by, action, (line,))


def content_of(lines: Sequence[Line]) -> bytes:
    return b"".join([line.text for line in lines])
