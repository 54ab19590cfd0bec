"""A tool's result: JSON in one text block, small enough for an agent's context."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from ingest.refusals import TooLargeError
from ingest.routes.requests import Fields

Result = dict[str, Any]

USUAL_CHARS, MOST_CHARS = 12_000, 45_000
_FEWEST_CHARS = 4000
_SLACK = 200  # for what is added to a reply once it has been fitted
_DETAIL_CHARS = 10_000
_SHORTEST_TEXT = 200
_MOST_ITEMS = 4000
_FEWEST_KEYS = 50  # more than any reply's own objects have, so only users' metadata loses keys
_ADVICE = f"`max_chars` gives up to {MOST_CHARS:,} characters; the REST API and `backstory` cut nothing."

Json = dict[str, Any]


class UnknownToolError(Exception):
    """The protocol reports this as an error of the request, not as a tool's failure."""


class Extent(Fields, kw_only=True):
    """The arguments that any call may have, beside those of its operation."""

    max_chars: Annotated[int, Meta(ge=1)] = USUAL_CHARS
    offset: Annotated[int, Meta(ge=0)] = 0

    @property
    def room(self) -> int:
        return min(max(self.max_chars, _FEWEST_CHARS), MOST_CHARS) - _SLACK


def success(reply: object) -> Result:
    return {"content": [{"type": "text", "text": msgspec.json.encode(reply).decode()}], "isError": False}


def failure(error: str, detail: str) -> Result:
    return success({"error": error, "detail": detail[:_DETAIL_CHARS]}) | {"isError": True}


def size_of(reply: object) -> int:
    return len(msgspec.json.encode(reply).decode())


def cut_to_fit(reply: Any, room: int) -> Any:
    """The last resort. Long texts are shortened first, and lists lose their middles if that is not enough."""
    if size_of(reply) <= room:
        return reply

    def fits(chars: int, items: int) -> bool:
        return size_of(_Cut(chars, items).of(reply)) <= room

    chars = _SHORTEST_TEXT
    if (items := _largest(range(1, _MOST_ITEMS + 1), lambda items: fits(chars, items))) is None:
        raise TooLargeError(f"the reply cannot be cut to {room:,} characters. {_ADVICE}")
    if items == _MOST_ITEMS:
        chars = _largest(range(chars, room, 100), lambda chars: fits(chars, _MOST_ITEMS)) or chars
    return _Cut(chars, items).of(reply)


def _largest(values: range, fits: Callable[[int], bool]) -> int | None:
    fitting = bisect_left(values, True, key=lambda value: not fits(value))
    return values[fitting - 1] if fitting else None


class _Cut:
    def __init__(self, chars: int, items: int) -> None:
        self._chars, self._items = chars, items
        self._notes: dict[str, None] = {}

    def of(self, reply: Any) -> Json:
        shorter = self._shorter(reply)
        if isinstance(reply, dict):
            shorter["truncation"] = reply.get("truncation")
            if any(isinstance(value, list) and len(value) > self._items for value in reply.values()):
                shorter.pop("next_cursor", None)  # it would skip what was left out
        return marked(shorter, " ".join([*self._notes, _ADVICE]))

    def _shorter(self, value: Any) -> Any:
        if isinstance(value, str) and len(value) > self._chars:
            self._notes[f"Texts stop at {self._chars:,} characters, where marked."] = None
            return f"{value[: self._chars]}… [cut: {len(value) - self._chars:,} more characters]"
        if isinstance(value, list | tuple):
            if len(value) > self._items:
                # Both ends, because a chain of sessions ends with what matters most.
                last = self._items // 2
                first = self._items - last
                self._notes[f"Longer lists hold only their first {first:,} and last {last:,} items."] = None
                value = [*value[:first], *value[len(value) - last :]]
            return [self._shorter(item) for item in value]
        if isinstance(value, dict):
            keys = max(self._items, _FEWEST_KEYS)
            if len(value) > keys:
                self._notes[f"Larger objects hold only their first {keys:,} keys."] = None
            return {self._shorter(key): self._shorter(item) for key, item in islice(value.items(), keys)}
        return value


def marked(reply: Any, note: str) -> Json:
    """The reply, with a note on what it lacks."""
    body = reply if isinstance(reply, dict) else {"items": reply}
    notes = " ".join(filter(None, (body.get("truncation"), note)))
    return {"truncated": True, "truncation": notes} | without(body, "truncation")


def without(item: Json, *names: str) -> Json:
    return {name: value for name, value in item.items() if name not in names}


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def fewer(count: int) -> Iterator[int]:
    """Ever smaller counts, down to 1."""
    while count > 1:
        yield (count := min(count * 9 // 10, 1000))
