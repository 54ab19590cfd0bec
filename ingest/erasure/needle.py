"""The text to forget: finding it in any letter case, as search does, and taking it out of any event."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec.structs import fields, replace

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
        return bool(self._clue.search(encoded)) or (number is not None and number in encoded)

    def is_in(self, value: str | bytes) -> bool:
        return bool(self._in_text.search(value) if isinstance(value, str) else self._in_bytes.search(value))

    def is_in_content(self, value: Any) -> bool:
        """Whether any `bytes` within the value hold it."""
        return any(map(self.is_in, _contents(value)))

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
