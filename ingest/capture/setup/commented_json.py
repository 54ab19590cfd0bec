"""Reading and changing JSON that people maintain, with its comments, trailing commas and layout."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/|^\ufeff)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_TOKEN = re.compile(r"[^\s,:]")
_decode_at = json.JSONDecoder().raw_decode


def parse(text: str) -> Any:
    """A file that holds no value counts as an empty object."""
    plain = _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))
    return json.loads(plain) if plain.strip() else {}


def comments(text: str) -> list[str]:
    return list(filter(None, _COMMENT.findall(text.removeprefix("\ufeff"))))


def rewritten(text: str, value: Any) -> str:
    """The text, changed only where `value` differs from what it holds. Comments outside those parts stay."""
    if not _blanked(_COMMENT, text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip("\n")
    return _Document(text).holding(value)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces take the place of what the pattern captures, so that every offset stays as it is."""
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text)


class _Member(NamedTuple):
    """An item of an array, or a name with its value."""

    name: str | None
    value: Any
    start: int
    value_start: int
    end: int


class _Document:
    def __init__(self, text: str) -> None:
        self._text, self._uncommented = text, _blanked(_COMMENT, text)
        self._plain = _blanked(_TRAILING_COMMA, self._uncommented)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        self._indent = indent[1] if indent else "  "

    def holding(self, value: Any) -> str:
        whole = self._member_at(self._next_token(0), named=False)
        return self._text[: whole.start] + self._changed(whole, value, 0) + self._text[whole.end :]

    def _changed(self, old: _Member, new: Any, depth: int) -> str:
        if old.value == new:
            return self._text[old.value_start : old.end]
        if type(old.value) is not type(new) or not isinstance(new, dict | list):
            return self._formatted(new, depth)
        # What is left in here at the end is appended.
        wanted = list(new.items()) if isinstance(new, dict) else [(None, item) for item in new]
        parts: list[str] = []  # each member that stays, after the comments and blanks that precede it
        gap, end = "", old.value_start + 1
        for member in self._members(old):
            gap, end = self._joined(gap, self._between(end, member.start)), member.end
            if member.name in dict(wanted) and (member.name is not None or wanted[0][1] == member.value):
                value = wanted.pop([name for name, _ in wanted].index(member.name))[1]
                label = self._text[member.start : member.value_start]
                parts.append(gap + label + self._changed(member, value, depth + 1))
                gap = ""
            else:
                gap = gap.rstrip()
        gap = self._joined(gap, self._between(end, old.end - 1))
        for name, value in wanted:
            label = "" if name is None else f"{json.dumps(name)}: "
            parts.append(gap.rstrip() + self._line(depth + 1) + label + self._formatted(value, depth + 1))
            gap = self._line(depth)
        return self._text[old.value_start] + ",".join(parts) + gap + self._text[old.end - 1]

    def _members(self, container: _Member) -> Iterator[_Member]:
        start = self._next_token(container.value_start + 1)
        while start < container.end - 1:
            yield (member := self._member_at(start, named=isinstance(container.value, dict)))
            start = self._next_token(member.end)

    def _member_at(self, start: int, *, named: bool) -> _Member:
        name, name_end = _decode_at(self._plain, start) if named else (None, start)
        value_start = self._next_token(name_end)
        value, end = _decode_at(self._plain, value_start)
        return _Member(name, value, start, value_start, end)

    def _next_token(self, offset: int) -> int:
        return next(_TOKEN.finditer(self._plain, offset)).start()

    def _between(self, start: int, end: int) -> str:
        """The comments and blanks between two members, without the comma."""
        return "".join(self._text[at] for at in range(start, end) if self._uncommented[at] != ",")

    def _joined(self, comments: str, gap: str) -> str:
        """The comments before a removed member stay, and the last may need its line ended."""
        return comments + self._newline * bool(comments and not gap.startswith(self._newline)) + gap

    def _line(self, depth: int) -> str:
        return self._newline + self._indent * depth

    def _formatted(self, value: Any, depth: int) -> str:
        text = json.dumps(value, indent=self._indent, ensure_ascii=False).replace("\n", self._line(depth))
        return text.encode(errors="backslashreplace").decode()  # half a surrogate pair stays an escape
