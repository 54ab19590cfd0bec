"""A line with its author and its earlier forms, and what counts as the same line in another layout."""

import re
from collections.abc import Sequence
from datetime import datetime
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import count, pairwise
from operator import itemgetter

from msgspec import Struct

from projections.queries.changes import StoredChange
from projections.queries.replies import Action
from projections.views.provenance import BYTE_ORDER_MARK, LAYOUT, LOWER_CASE, key_of

DISTINCTIVE = 20  # the length from which two equal keys are unlikely to be chance
_COMPARED = 120
_serials = count(1)
MOST_FORMS = 50
_ALIKE = 0.55
_STRING = re.compile(rb""""((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'""")
_WORD = re.compile(rb"\w+")
_CASELESS = re.compile(rb"""\b\d[\w.]*|\b[BFRbfr]{1,2}(?=["'])|\\[uUx][0-9A-Fa-f]+""")
_TRAILING_COMMA = re.compile(rb",(?=[)\]}]|$)")
_INVISIBLE = b" \t\r\n\f\v\"';\\"
_OPENS_EXPRESSION = re.compile(
    rb"(?:^|[=,:(\[{]|=>|\b(?:and|assert|del|elif|else|except|for|if|import|in|return|while|with|yield))\s*$"
)
_CLOSES_EXPRESSION = re.compile(rb"\s*(?:$|[,:;)\]}#]|=(?!=)|(?:as|else|for|if|in)\b)")
_EMPTY_BASES = re.compile(rb"^(\s*class \w+)\(\)")
_MARK = re.compile(rb"\s*([/!#*>%-]+)\s+\S")
_STARRED_ITEM = re.compile(rb"\s*\*(?: +[*_`\[(]*[\w\x80-\xff]\S*+){3}")  # three words are no formula
_LONGEST_FORMATTED = 2000


class Line(Struct, gc=False):
    text: bytes
    key: bytes
    serial: int  # shared by all forms of one writing, and higher for a later writing
    author: StoredChange | None
    exact: bool
    by: StoredChange | None  # the edit that gave it this form
    action: Action = "written"
    earlier: Sequence["Line"] = ()  # its form before, or the lines in whose place it was written
    first_seen: datetime | None = None  # of a line that no recorded edit wrote


def bare(text: bytes) -> bytes:
    return text.removeprefix(BYTE_ORDER_MARK).rstrip(b"\r\n")


def mark_of(line: Line) -> bytes:
    """The sign before the words of a comment or a quotation, such as `//` or `>`. Empty if there is none."""
    return found[1] if (found := _MARK.match(line.text)) else b""


def flowing_text(line: Line, mark: bytes = b"") -> bytes:
    """Its key without the `mark` that each line of a comment repeats, and with markup in one spelling."""
    key = line.key.removeprefix(mark)
    if key.startswith((b"*", b"|", b"source:")):
        if not mark and _STARRED_ITEM.match(line.text):
            key = b"-" + key[1:]
        elif not key.strip(b"|:-"):  # the rule under a table's heading
            key = key.replace(b"-", b"")
        elif line.text.lstrip().startswith(b'"source": "'):  # Jupyter saves such a cell as a list of lines
            key = key.removeprefix(b"source:")
    return key.replace(b"_", b"*")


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
    """Transcripts show only part of a file's past, so there a line that has no author may be any agent's.

    The imported edit that pasted such a line is all that is known of it, and counts as its author.
    """
    author = line.author
    if not author and action == "moved" and by and is_imported(by) and not by.edit.moved_from:
        author = by
    return Line(text, key_of(text), line.serial, author, False, by, action, (line,))


def is_imported(change: StoredChange) -> bool:
    return change.edit.source == "transcript"


def become(line: Line, traced: Line) -> None:
    """Gives a line the past that was found for it later, in every version that holds it."""
    for name in Line.__struct_fields__:
        setattr(line, name, getattr(traced, name))


def content_of(lines: Sequence[Line]) -> bytes:
    return b"".join([line.text for line in lines])


def forms_of(line: Line) -> list[Line]:
    """The line itself, then each form before it."""
    forms = [line]
    while len(forms) < MOST_FORMS and (before := _before(forms[-1])):
        forms.append(before)
    return forms


def telling_past(line: Line, depth: int) -> Sequence[Line]:
    """As much of `earlier` as `forms_of` and `first_form` need, for a line that is so many forms back."""
    if line.action != "written":
        return line.earlier
    if depth >= MOST_FORMS:
        return ()
    if len(line.earlier) > MOST_FORMS:  # choosing among them for every line would take too long
        return line.earlier
    return (before,) if (before := _before(line)) else ()


def first_form(line: Line) -> Line:
    while line.action != "written":
        line = line.earlier[0]
    return line


def _before(line: Line) -> Line | None:
    if line.action != "written":
        return line.earlier[0]
    if len(line.earlier) == 1 and line.author and line.key and line.earlier[0].key:
        return line.earlier[0]
    pairs = set(pairwise(line.key))
    likely = nlargest(
        3,
        line.earlier,
        key=lambda old: len(pairs.intersection(pairwise(old.key))) / (len(pairs) + len(old.key) + 1),
    )
    score, best = max(((likeness(old, line), old) for old in likely), key=itemgetter(0), default=(0, None))
    return best if line.key and score >= _ALIKE else None


def differs_only_in_layout(old: bytes, new: bytes) -> bool:
    if old.strip() == new.strip():
        return True
    if max(len(old), len(new)) > _LONGEST_FORMATTED:
        return False
    old, new = (_CASELESS.sub(lambda found: found[0].lower(), line) for line in (old, new))
    if _WORD.findall(old) != _WORD.findall(new) or _strings(old) != _strings(new):
        return False
    if any(line.count(b"(") != line.count(b")") for line in (old, new)):
        return True  # part of a statement that was wrapped anew
    return _signs(old) == _signs(new) or _signs(_unwrapped(old)) == _signs(_unwrapped(new))


def _strings(line: bytes) -> list[bytes]:
    if b'"""' in line or b"'''" in line:  # formatters trim docstrings
        return []
    return [(double or single).translate(None, b"\"'\\") for double, single in _STRING.findall(line)]


def _signs(line: bytes) -> bytes:
    return _TRAILING_COMMA.sub(b"", line.translate(None, _INVISIBLE))


def _unwrapped(line: bytes) -> bytes:
    """The line without the parentheses that hold a whole expression."""
    line = _EMPTY_BASES.sub(rb"\1", line)
    kept, opened = bytearray(line), []
    for found in re.finditer(rb"[()]", line):
        if found[0] == b"(":
            opened.append(found.start())
        elif opened:
            start = opened.pop()
            if _OPENS_EXPRESSION.search(line, 0, start) and _CLOSES_EXPRESSION.match(line, found.end()):
                kept[start] = kept[found.start()] = ord(" ")
    return bytes(kept)
