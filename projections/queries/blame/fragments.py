"""Reading the diff of an edit that has no exact patch."""

import re
from typing import NamedTuple

from ingest.content.patches import unified_diff
from ingest.events.files import Edit

_HEADER = re.compile(rb"@@ -\d{1,9}(?:,\d{1,9})? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_FILE_HEADER = re.compile(rb"\A(?:diff --git .*\n(?:[a-z].*\n)*)?--- .*\n\+\+\+ .*\n(?=@@)")


class Piece(NamedTuple):
    """Lines before and after. Without a `start`, the first and the last may be parts of lines."""

    old: list[bytes]
    new: list[bytes]
    start: int | None  # of `new`, from 0


def pieces_of(edit: Edit) -> list[Piece]:
    diff = (edit.diff or b"") if edit.patch is None else unified_diff(edit.patch)
    pieces = [Piece([], [], None)]
    for line in _FILE_HEADER.sub(b"", diff).split(b"\n"):
        mark, text, piece = line[:1], line[1:] + b"\n", pieces[-1]
        if line.startswith(b"@@") or (line.rstrip() == b"---" and piece.start is None):
            header = _HEADER.match(line)
            pieces.append(Piece([], [], max(0, int(header[1]) - (header[2] != b"0")) if header else None))
            continue
        if mark in (b"-", b" "):
            piece.old.append(text)
        if mark in (b"+", b" "):
            piece.new.append(text)
    return [piece for piece in pieces if piece.old or piece.new]


def repeats_earlier_work(edit: Edit) -> bool:
    """A hook reports a Write as the whole file, or as all that changed since the last commit."""
    return edit.source == "api" and edit.tool_name == "Write"
