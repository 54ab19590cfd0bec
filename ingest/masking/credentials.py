"""Masks credentials in text, file content and events.

One pass of RE2 over the text tells which rules can apply. Most text needs no more than that.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

import msgspec
import re2

from ingest.events.base import Event
from ingest.events.files import Checkpoint, Edit
from ingest.masking import judging, settings, shapes
from ingest.masking.shapes import BYTEWISE, Span

E = TypeVar("E", bound=Event)

MASK = judging.MASK.encode()

# What each rule needs in a text, and the function that finds its credentials there. A sign asks for no word
# boundary, because in an encoded event the byte before a string is its length.
_RULES: list[tuple[bytes, Callable[[bytes], Iterable[Span]]]] = [
    (shapes.TOKEN_SIGN, shapes.tokens_in),
    (shapes.KEY_BORDER_SIGN, shapes.private_keys_in),
    (settings.SETTING_SIGN, settings.settings_in),
    *(
        (sign, partial(settings.secrets_at, re2.compile(sign, BYTEWISE), demand))
        for sign, demand in settings.PLACES
    ),
]
_NAME_BEFORE_STRING = settings.NAME_END + rb"[\xa4-\xbf\xd9\xda]"  # a key of a map, in MessagePack
_UTF_16 = re.compile(rb"(?:[\t-~]\0){8,}+[\t-~]?")
_encode = msgspec.msgpack.Encoder().encode


def _search_set(signs: Iterable[bytes]) -> Callable[[bytes], list[int] | None]:
    searches = re2.Set.SearchSet(BYTEWISE)
    for sign in signs:
        searches.Add(sign)
    searches.Compile()
    return searches.Match  # type: ignore[no-any-return]


_signs_in = _search_set([*(sign for sign, _ in _RULES), _NAME_BEFORE_STRING])


def mask_content(content: bytes) -> bytes:
    """The content without credentials, and with as many lines as before."""
    if b"\0" in content:
        content = _UTF_16.sub(_masked_utf_16, content)
    spans = list(shapes.key_lines_in(content)) if shapes.may_hold_key_line(content) else []
    for sign in _signs_in(content) or ():
        spans += _RULES[sign][1](content) if sign < len(_RULES) else ()
    return b"".join(_around(content, sorted(spans))) if spans else content


def _masked_utf_16(run: re.Match[bytes]) -> bytes:
    wide = mask_content(run[0][::2]).decode().encode("utf-16-le")
    return wide[:-1] if len(run[0]) % 2 else wide


def _around(content: bytes, spans: list[Span]) -> Iterator[bytes]:
    """Spans that overlap share one mask."""
    copied = 0
    for start, end in spans:
        if start >= copied:
            yield content[copied:start] + MASK
        yield b"\n" * content.count(b"\n", max(start, copied), end)
        copied = max(copied, end)
    yield content[copied:]


def mask_diff(diff: bytes) -> bytes:
    """Masks the old and the new text apart, since a secret's name may be on a line that both share."""
    lines = diff.split(b"\n")
    for other_side in (b"+", b"-"):
        own = [index for index, line in enumerate(lines) if not line.startswith(other_side)]
        prefixes = [lines[index][:1] if lines[index][:1] in b"+- " else b"" for index in own]
        text = b"\n".join(lines[index][len(prefix) :] for index, prefix in zip(own, prefixes, strict=True))
        for index, prefix, line in zip(own, prefixes, mask_content(text).split(b"\n"), strict=False):
            lines[index] = prefix + line
    return mask_content(b"\n".join(lines))


def mask_text(text: str) -> str:
    return mask_content(text.encode()).decode(errors="replace")


def mask_event(event: E, encoded: bytes) -> E:
    """The event with its strings masked, or the same object if they hold no credential.

    `encoded` is the event in MessagePack. File content is `bytes`, and stays whole.
    """
    if isinstance(event, Edit | Checkpoint):
        encoded = _encode(event.without_content())
    masked = _masked(event) if _signs_in(encoded) or shapes.may_hold_key_line(encoded) else event
    return event if masked == event else masked


def _masked(value: Any, name: object = None) -> Any:
    match value:
        case str():
            is_secret = isinstance(name, str) and settings.is_secret_setting(name, value)
            return judging.MASK if is_secret else mask_text(value)
        case msgspec.Struct():
            fields = msgspec.structs.asdict(value).items()
            return msgspec.structs.replace(value, **{name: _masked(part) for name, part in fields if part})
        case list() | tuple():  # an option's value follows it
            options = [item if isinstance(item, str) and item.startswith("--") else None for item in value]
            return type(value)(map(_masked, value, [None, *options]))
        case dict():
            return {_masked(name): _masked(item, name) for name, item in value.items()}
    return value
