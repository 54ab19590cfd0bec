"""A tool's result: JSON in one text block, small enough for an agent's context."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import Any

import msgspec

from ingest.refusals import TooLargeError
from projections.queries.listing import cursor_at

Result = dict[str, Any]

_DETAIL_CHARS = 10_000

# The rest of the 80,000 is for the JSON-RPC envelope and for `truncation`.
MAX_CHARS = 78_000
_SHORTEST_TEXT = 1000
_MOST_ITEMS = 4000
_FEWEST_KEYS = 50  # more than any reply's own objects have, so only users' metadata loses keys
_ADVICE = "Narrow the question, or use the REST API or the `backstory` command, which cut nothing."


class UnknownToolError(Exception):
    """The protocol reports this as an error of the request, not as a tool's failure."""


def json_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def success(reply: object) -> Result:
    return {"content": [{"type": "text", "text": json_text(reply)}], "isError": False}


def failure(error: str, detail: str) -> Result:
    return success({"error": error, "detail": detail[:_DETAIL_CHARS]}) | {"isError": True}


def size_of(reply: object) -> int:
    """As it stands in the message, where the reply's JSON is escaped once more."""
    return len(json_text(json_text(reply)))


def marked(reply: Any, notes: list[str]) -> dict[str, Any]:
    body = reply if isinstance(reply, dict) else {"items": reply}
    note = " ".join(["This reply was cut to stay under 80,000 characters.", *notes])
    return {"truncated": True, "truncation": note, **body}


def start_of_page(reply: Any, count: int) -> Any:
    """What a `limit` of `count` would have given, or None where only asking again can tell."""
    if isinstance(reply, list):
        return reply[:count]
    lists = [name for name, value in reply.items() if isinstance(value, list)]
    if "next_cursor" not in reply or len(lists) != 1 or len(items := reply[lists[0]]) <= count:
        return None
    last, following = (item.get("timestamp") for item in items[count - 1 : count + 1])
    if last == following:  # items do not show the positions that break a tie
        return None
    cursor = cursor_at(datetime.fromisoformat(last), 0)
    return {**reply, lists[0]: items[:count], "count": count, "next_cursor": cursor}


def cut_to_fit(reply: Any, notes: list[str]) -> dict[str, Any]:
    """Long texts are shortened first. Lists lose their middles only if that is not enough."""
    chars = _SHORTEST_TEXT
    items = _largest(range(1, _MOST_ITEMS + 1), lambda items: _Cut(chars, items).fits(reply))
    if items is None:
        raise TooLargeError(f"the reply cannot be cut to 80,000 characters. {_ADVICE}")
    if items == _MOST_ITEMS:
        lengths = range(chars, MAX_CHARS, 500)
        chars = _largest(lengths, lambda chars: _Cut(chars, _MOST_ITEMS).fits(reply)) or chars
    cut = _Cut(chars, items)
    shorter = cut.apply(reply)
    if isinstance(reply, dict) and any(isinstance(v, list) and len(v) > items for v in reply.values()):
        shorter.pop("next_cursor", None)  # it would skip what was left out
    return marked(shorter, [*notes, *cut.notes, _ADVICE])


def _largest(values: range, fits: Callable[[int], bool]) -> int | None:
    fitting = bisect_left(values, True, key=lambda value: not fits(value))
    return values[fitting - 1] if fitting else None


class _Cut:
    def __init__(self, chars: int, items: int) -> None:
        self._chars, self._items = chars, items
        self.notes: dict[str, None] = {}

    def fits(self, reply: Any) -> bool:
        return size_of(self.apply(reply)) <= MAX_CHARS

    def apply(self, value: Any) -> Any:
        if isinstance(value, str) and len(value) > self._chars:
            self.notes[f"Texts stop at {self._chars:,} characters, where marked."] = None
            return f"{value[: self._chars]}… [cut: {len(value) - self._chars:,} more characters]"
        if isinstance(value, list | tuple):
            if len(value) > self._items:
                # Both ends, because a timeline or a chain ends with what matters most.
                last = self._items // 2
                first = self._items - last
                self.notes[f"Longer lists hold only their first {first:,} and last {last:,} items."] = None
                value = [*value[:first], *value[len(value) - last :]]
            return [self.apply(item) for item in value]
        return self._object(value) if isinstance(value, dict) else value

    def _object(self, value: dict[str, Any]) -> dict[str, Any]:
        keys = max(self._items, _FEWEST_KEYS)
        if len(value) > keys:
            self.notes[f"Larger objects hold only their first {keys:,} keys."] = None
        shorter = {self.apply(key): self.apply(item) for key, item in islice(value.items(), keys)}
        if "exact" in value and any(shorter.get(k) != value.get(k) for k in ("content", "content_base64")):
            self.notes["A file with `content_cut` is not whole: never write it to disk."] = None
            shorter |= {"exact": False, "content_cut": True}
            shorter.pop("content_base64", None)
            if "action" in value:  # a plan, which an agent would apply
                shorter |= {"action": "unavailable", "content": None}
        return shorter
