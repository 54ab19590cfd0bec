"""The text to forget: finding it in any letter case, as search does, and taking it out of any event."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec.structs import fields, replace

from ingest.content.patches import (
    Link,
    PatchMismatchError,
    VersionGraph,
    content_hash,
    split_lines,
    unified_diff,
)
from ingest.events.base import Event
from ingest.events.files import ABSENT, Checkpoint, Edit
from sql.errors import BackstoryError

SHORTEST_CHARS, LONGEST_CHARS = 4, 65_536
MARK = "[erased]"
_CLUE_CHARS = 100

# As a file, a diff or a quoted string spells it.
_LINE_BREAK = r"(?:\r?\n[-+ ]?|(?:\\r)?\\n)"


class Needle:
    def __init__(self, text: str) -> None:
        lines = re.split(r"\r?\n", text.strip())
        if not SHORTEST_CHARS <= len(text.strip()) <= LONGEST_CHARS:
            raise BackstoryError(f"The text must have {SHORTEST_CHARS} to {LONGEST_CHARS:,} characters.")
        pattern = _LINE_BREAK.join(map(_in_any_case, lines))
        self._in_text = re.compile(pattern, re.IGNORECASE | re.ASCII)
        self._in_bytes = _over_bytes(pattern)
        # Patches hold whole lines, so any file that ever held the text has an event with its longest line.
        self._clue = _over_bytes(_in_any_case(max(lines, key=len)[:_CLUE_CHARS]))
        self._number = _number_in(text)
        self._packed_number = None if self._number is None else msgspec.msgpack.encode(self._number)

    def has_clue_in(self, encoded: bytes) -> bool:
        """A quick test of an encoded event. If no event of a file passes, no version of it held the text."""
        number = self._packed_number
        return _finds(self._clue, encoded) or (number is not None and number in encoded)

    def is_in(self, value: str | bytes) -> bool:
        return bool(self._in_text.search(value)) if isinstance(value, str) else _finds(self._in_bytes, value)

    def without_content(self, event: Event, is_dependent: bool) -> Any:
        """An edit or checkpoint loses all of its content if that holds the text, or depends on what did."""
        if isinstance(event, Edit | Checkpoint) and (is_dependent or any(map(self.is_in, _contents(event)))):
            return event.without_content()
        return event

    def scrubbed(self, value: Any) -> Any:
        """The value with a mark where its strings held the text, and without the `bytes` that held it."""
        match value:
            case str():
                return self._scrubbed_text(value)
            case bytes():
                return b"" if self.is_in(value) else value
            case msgspec.Struct():
                names = _free_fields(type(value))
                return replace(value, **{name: self.scrubbed(getattr(value, name)) for name in names})
            case list() | tuple():
                return type(value)(map(self._scrubbed_item, value))
            case dict():
                return {self._scrubbed_item(name): self._scrubbed_item(item) for name, item in value.items()}
        return value

    def _scrubbed_item(self, item: Any) -> Any:
        """Metadata may hold a card or phone number as a number."""
        return MARK if self._number is not None and item == self._number else self.scrubbed(item)

    def _scrubbed_text(self, text: str) -> str:
        text = self._in_text.sub(MARK, text)
        while self.is_in(text):  # the mark and its neighbours spell the text again
            text = self._in_text.sub("*", text)
        return text


def _finds(pattern: re.Pattern[bytes], content: bytes) -> bool:
    """In UTF-16 too, where each ASCII character has a NUL beside it."""
    return bool(pattern.search(content) or (b"\0" in content and pattern.search(content.replace(b"\0", b""))))


def _in_any_case(line: str) -> str:
    """Over bytes, `re` knows the cases of ASCII letters alone, so this spells out those of the others."""
    return "".join(re.escape(char) if char.isascii() else f"(?:{'|'.join(_cases(char))})" for char in line)


def _cases(char: str) -> list[str]:
    upper = char.upper()
    word_final = f"a{upper}".lower()[1:]  # sigma has a second lower case
    return sorted({char, char.lower(), upper, upper.lower(), word_final})


def _over_bytes(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(errors="surrogateescape"), re.IGNORECASE)


def _number_in(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\s*[1-9][0-9]{0,18}\s*", text) else None


def _contents(value: Any) -> Iterator[bytes]:
    match value:
        case bytes():
            yield value
        case msgspec.Struct():
            yield from _contents(msgspec.structs.astuple(value))
        case list() | tuple():
            for item in value:
                yield from _contents(item)


@cache
def _free_fields(kind: type[msgspec.Struct]) -> list[str]:
    """All but those with a fixed choice of words, which no user wrote."""
    return [
        field.name
        for field in fields(kind)
        if all(get_origin(part) is not Literal for part in (field.type, *get_args(field.type)))
    ]


_HASH_DIGITS = 16  # all that some hooks send


def dependent_events(needle: Needle, events: Mapping[int, Edit | Checkpoint]) -> set[int]:
    """The positions of a file's edits that lead to or from a version that held the text.

    The text may have come into the file line by line, so that no event holds all of it. A hash of such a
    version would also confirm a guess.
    """
    edits = {position: edit for position, edit in events.items() if isinstance(edit, Edit)}
    graph = VersionGraph((at, _version(edit.before), _version(edit.after)) for at, edit in edits.items())
    # Seen from the version before an edit, its link leads forward.
    showing = {
        (position, forward)
        for position, edit in edits.items()
        for forward, sign in ((True, b"-"), (False, b"+"))
        if needle.is_in(_side(edit, sign))
    }
    known = {ABSENT: b""} | {
        _version(content_hash(event.content)): event.content
        for event in events.values()
        if isinstance(event, Checkpoint) and event.content is not None
    }
    rebuilt = graph.walk(known, lambda content, link: _across(content, link, edits[link.edit]))
    holds = {version: needle.is_in(content) for version, content in rebuilt} | {"": False}
    tainted = _with_unknown_versions(holds, graph, showing)
    return {position for position, _ in showing} | {
        position
        for position, edit in edits.items()
        if tainted & {_version(edit.before), _version(edit.after)}
    }


def _version(digest: str | None) -> str:
    """Empty when it is unknown."""
    return (digest or "")[:_HASH_DIGITS].lower()


def _side(edit: Edit, sign: bytes) -> bytes:
    lines = split_lines(unified_diff(edit.patch) if edit.patch else edit.diff or b"")
    return b"".join(line[1:] for line in lines if line.startswith((b" ", sign)))


def _across(content: bytes, link: Link[int], edit: Edit) -> bytes | None:
    if edit.patch is None or not link.to:
        return None
    try:
        link.apply(lines := split_lines(content), edit.patch)
    except PatchMismatchError:
        return None
    return b"".join(lines)


def _with_unknown_versions(
    holds: Mapping[str, bool], graph: VersionGraph[int], showing: set[tuple[int, bool]]
) -> set[str]:
    """A version that cannot be rebuilt has the text if an edit shows it there, or carried it over."""
    shown = {
        version: any((link.edit, link.forward) in showing for link in links)
        for version, links in graph.links.items()
    }

    def carries(_: bool, link: Link[int]) -> bool | None:
        return None if (link.edit, link.forward) in showing or link.to in holds else True

    starts = {version: True for version, held in {**shown, **holds}.items() if held}
    return {version for version, _ in graph.walk(starts, carries)}
