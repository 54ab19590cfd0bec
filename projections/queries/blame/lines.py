"""A line of a file, with the edit that wrote it and the forms that it had before."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import count

from msgspec import Struct

from projections.queries.changes import StoredChange
from projections.queries.replies import Action
from projections.views.provenance import BYTE_ORDER_MARK, LAYOUT, LOWER_CASE, key_of

DISTINCTIVE = 20  # the length from which two equal keys are unlikely to be chance
_COMPARED = 120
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


def bare(text: bytes) -> bytes:
    return text.removeprefix(BYTE_ORDER_MARK).rstrip(b"\r\n")


def likeness(old: Line, new: Line) -> float:
    """From 0 to 1."""
    return SequenceMatcher(None, old.key[:_COMPARED], new.key[:_COMPARED], autojunk=False).ratio()


def written(texts: Sequence[bytes], author: StoredChange | None, *, exact: bool = False) -> list[Line]:
    # This is the hot loop of a replay, and only a first line can have a byte order mark.
    lines = [
        Line(text, text.translate(LOWER_CASE, LAYOUT), next(_serials), author, exact, author)
        for text in texts
    ]
    if lines:
        lines[0].key = lines[0].key.removeprefix(BYTE_ORDER_MARK)
    return lines


def restyled(line: Line, text: bytes, action: Action, by: StoredChange | None) -> Line:
    return Line(text, key_of(text), line.serial, line.author, False, by, action, (line,))


def content_of(lines: Sequence[Line]) -> bytes:
    return b"".join([line.text for line in lines])
