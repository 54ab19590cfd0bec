"""Taking a change out of a text. Line endings and the final newline merge apart from the lines."""

from typing import NamedTuple

from api.undo.line_merge import Clash, Lines, merge_lines
from ingest.content.patches import split_lines

LF, CRLF = b"\n", b"\r\n"


class Merged(NamedTuple):
    content: bytes  # with conflict markers around each clash
    clashes: list[Clash]


def is_binary(content: bytes) -> bool:
    return b"\0" in content


def has_same_lines(one: bytes, other: bytes) -> bool:
    return one == other or (not is_binary(one) and one.replace(CRLF, LF) == other.replace(CRLF, LF))


def without_change(current: bytes, before: bytes, after: bytes) -> Merged:
    """`current`, less the change from `before` to `after`."""
    texts = (after, current, before)
    is_mixed = any(0 < text.count(CRLF) < text.count(LF) for text in texts)
    base, ours, theirs = (_lines(text if is_mixed else text.replace(CRLF, LF)) for text in texts)
    pieces = merge_lines(base, ours, theirs)
    lines = [line for piece in pieces for line in (_marked(piece) if isinstance(piece, Clash) else [piece])]
    content = b"".join(lines)

    has_later_end = lines[-1:] == ours[-1:] != base[-1:] or _is_open(current) != _is_open(after)
    if pieces and not isinstance(pieces[-1], Clash) and _is_open(current if has_later_end else before):
        content = content.removesuffix(LF)
    preferred = (before, current) if _ending(current) == _ending(after) else (current, before)
    if not is_mixed and next(filter(None, map(_ending, preferred)), LF) == CRLF:
        content = content.replace(LF, CRLF)
    return Merged(content, [piece for piece in pieces if isinstance(piece, Clash)])


def _lines(text: bytes) -> Lines:
    return split_lines(text + LF if _is_open(text) else text)


def _is_open(text: bytes) -> bool:
    return bool(text) and not text.endswith(LF)


def _ending(text: bytes) -> bytes | None:
    return CRLF if CRLF in text else LF if LF in text else None


def _marked(clash: Clash) -> Lines:
    return [
        b"<<<<<<< now\n",
        *clash.ours,
        b"||||||| after the change\n",
        *clash.base,
        b"=======\n",
        *clash.theirs,
        b">>>>>>> before the change\n",
    ]
