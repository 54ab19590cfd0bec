"""Prompts, replies, commands and other terminal events, with the words by which to find them."""

from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import Any

from ingest.events.conversation import Command, Log
from ingest.ids import digest
from ingest.reader import Recorded
from projections.view import Events, View, Write
from projections.views.logs.words import index_words
from projections.views.sessions.view import canonical_tool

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
    rows = [_row(recorded) for recorded in events]
    yield Write("write_sightings", (row[:5] for row in rows if row[2] is not None))
    yield Write("write", (row[1:] for row in rows))


def _row(recorded: Recorded[Log | Command]) -> tuple[Any, ...]:
    event, session = recorded.event, recorded.session
    text = text_of(event)
    fact = same_prompt = prompt_id = speaker = session_name = None
    if isinstance(event, Command):
        event_type = COMMAND
        if event.tool_use_id:
            fact = digest(event.tool_use_id)
    else:
        event_type, session_name = event.event_type, event.session_name
        speaker = event.speaker if text else None
        if speaker and session:
            fact = digest(f"{session}\0{speaker}\0{text.strip()}")
        if speaker == "user" and (prompt_id := event.prompt_id) and not event.made_up_id:
            same_prompt = digest(f"{session}\0{prompt_id}")
    return (
        recorded.space,
        recorded.position,
        fact,
        event.source == "transcript",
        same_prompt,
        terminal_of(event),
        session_name,
        canonical_tool(event.ai_tool),
        event_type,
        speaker,
        prompt_id,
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


VIEW = View("logs", __file__, version=1, kinds=(Log, Command), project=project)
