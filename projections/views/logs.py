"""Prompts, replies, commands and other terminal events, with the words by which to find them."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import Any

from ingest.events.conversation import Command, Log
from ingest.events.fields import digest
from ingest.log.reader import Recorded
from projections.views import Events, View, Write
from projections.views.sessions import canonical_tool

LONGEST_WORD = 64

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B)")
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: each character is a word.
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_ASCII = [chr(byte) for byte in range(128)]
_LOWER_RUNS = "".join(c.lower() if c.isalnum() else " " for c in _ASCII).encode() + bytes(range(128, 256))
# Text in outline: `A` for a capital, `a` for any other ASCII letter or digit, `x` for the rest of Unicode.
_OUTLINE = "".join("A" if c.isupper() else "a" if c.isalnum() else " " for c in _ASCII).encode() + b"x" * 128
# Each starts with a literal, which `re` finds four times as fast as any one of a set.
_UNUSUAL = [re.compile(rb"A(?:(?<=aA)|(?<=AA)a)"), re.compile(rb"x")]
_LONG_RUN = b"a" * (LONGEST_WORD + 1)


def without_colours(text: str) -> str:
    return _ESCAPE.sub("", text)


def fold(text: str) -> str:
    """The text in the form in which it is compared: no colours, letter case or backslashes."""
    return unicodedata.normalize("NFKC", without_colours(text)).casefold().replace("\\", "/")


def plain_words(folded: str) -> list[str]:
    return _WORD.findall(folded)


def index_words(text: str) -> set[bytes]:
    """Each word, and the parts of each identifier. Plain ASCII words cost no Python at all."""
    encoded = (without_colours(text) if "\x1b" in text else text).encode()
    words = set(encoded.translate(_LOWER_RUNS).split())
    outline = encoded.translate(_OUTLINE) + b" "
    if unusual := set(_unusual_runs(encoded, outline)):
        words.difference_update(map(bytes.lower, unusual))
        for run in unusual:
            if len(run) <= LONGEST_WORD:
                words.update(_remembered_forms(run))
            else:  # a sentence without spaces, or an encoded blob whose capitals mean nothing
                words.update([run[:LONGEST_WORD].lower()] if run.isascii() else _forms(run))
    if _LONG_RUN in outline.lower():
        return {word[:LONGEST_WORD] if word.isascii() else word for word in words}
    return words


def _unusual_runs(encoded: bytes, outline: bytes) -> Iterator[bytes]:
    """The runs of letters that hold a capital inside, or anything but ASCII."""
    for pattern in _UNUSUAL:
        end = 0
        while found := pattern.search(outline, end):
            end = outline.find(b" ", found.start())
            yield encoded[outline.rfind(b" ", 0, found.start()) + 1 : end]


def _forms(run: bytes) -> tuple[bytes, ...]:
    """getUserName is also found as get, user, name, getuser and username."""
    parts = _HUMP.split(run.decode())
    spellings = " ".join(["".join(parts), *parts, *map("".join, pairwise(parts))] if parts[1:] else parts)
    return tuple({word[:LONGEST_WORD].encode() for word in plain_words(fold(spellings))})


_remembered_forms = lru_cache(maxsize=32_768)(_forms)


COMMAND = "command"

# A tsvector holds 1 MB. A text with more words than that gets this one, which every search considers.
TOO_MANY_WORDS = "_overflow"
_MOST_WORD_BYTES = 1_000_000


@lru_cache(maxsize=1024)
def space_word(space: str) -> str:
    """A word that all of a space's logs share, so that the text index narrows by space too."""
    return f"_s{digest(space) & 0xFFFF_FFFF:x}"


@lru_cache(maxsize=1024)
def day_word(day: date) -> str:
    """A word that all of a day's logs share, by which a search looks at recent days first."""
    return f"_d{day.toordinal()}"


def text_of(event: Log | Command) -> str:
    return (
        event.content if isinstance(event, Log) else f"$ {event.command}\n{event.output}".removesuffix("\n")
    )


def terminal_of(event: Log | Command) -> str | None:
    if event.terminal or isinstance(event, Command) or not event.session_name:
        return event.terminal
    _, found, terminal = event.session_name.rpartition("-ai-")
    return terminal if found and terminal else None


def project(events: Events) -> Iterator[Write]:
    firsts = [recorded for recorded in events if not recorded.event.corrects]
    rows = list(map(_row, firsts))
    yield Write("write_sightings", (row[:6] for row in rows if row[2] is not None))
    yield Write("write", (row[1:] for row in rows))
    completing = (
        (recorded.space, recorded.session, row[4])
        for recorded, row in zip(firsts, rows, strict=True)
        if row[3] and row[4] and row[9] == COMMAND and not row[5]
    )
    yield Write("drop_completed", completing)
    latest = {(each.space, each.session, each.event.corrects): each for each in events if each.event.corrects}
    yield Write(
        "correct", ((each.position, each.event.corrects, *_row(each)[9:]) for each in latest.values())
    )


def turn_keys(turn: Log, session: str | None) -> tuple[int | None, int | None]:
    """What two reports of one turn share: a hash of its text, and one of the agent's own id for a prompt."""
    speaker = turn.speaker
    has_id = speaker == "user" and turn.prompt_id and not turn.made_up_id
    return (
        digest(f"{session}\0{speaker}\0{turn.content.strip()}") if session else None,
        digest(f"{session}\0{turn.prompt_id}") if has_id else None,
    )


def _row(recorded: Recorded[Log | Command]) -> tuple[Any, ...]:
    event, session = recorded.event, recorded.session
    text = text_of(event)
    fact = same_id = incomplete_at = prompt_id = speaker = session_name = None
    if isinstance(event, Command):
        event_type = COMMAND
        if event.tool_use_id:
            fact = digest(f"{session}\0{COMMAND}\0{event.command.strip()}")
            same_id = None if event.has_unshared_id else digest(event.tool_use_id)
            incomplete_at = recorded.at if event.exit_code is None else None
    else:
        event_type, session_name = event.event_type, event.session_name
        speaker = event.speaker if text else None
        if speaker:
            fact, same_id = turn_keys(event, session)
            prompt_id = event.prompt_id if speaker == "user" else None
    return (
        recorded.space,
        recorded.position,
        fact,
        event.source == "transcript",
        same_id,
        incomplete_at,
        terminal_of(event),
        session_name,
        canonical_tool(event.ai_tool),
        event_type,
        speaker,
        prompt_id,
        event.agent_id,
        _tsvector(text, space_word(recorded.space), day_word(recorded.at.date())),
    )


def _tsvector(text: str, *tags: str) -> bytes:
    """Postgres's binary form: a count, then each word with a NUL and a count of 0 positions."""
    words = index_words(text)
    words.update(map(str.encode, tags))
    listed = b"\0\0\0".join(words)
    if len(listed) > _MOST_WORD_BYTES:
        words = {word.encode() for word in (*tags, TOO_MANY_WORDS)}
        listed = b"\0\0\0".join(words)
    return b"%b%b\0\0\0" % (len(words).to_bytes(4), listed)


VIEW = View("logs", __file__, version=4, kinds=(Log, Command), project=project)
