"""The one door into the log: every event is admitted, masked, keyed and encoded here."""

import itertools
import secrets
from collections.abc import Coroutine, Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol

import asyncpg
import msgspec

from ingest.events.base import Event
from ingest.events.fields import derived_id
from ingest.events.kinds import KIND_NAMES
from ingest.log.writer import Row
from ingest.masking.credentials import mask_event
from ingest.masking.judging import RULES_EDITION
from ingest.refusals import InvalidError

_encode = msgspec.msgpack.Encoder().encode

# An event with no id of its own still needs a key, so that an append of unknown outcome can be
# retried. Counting up from a random start keeps those keys together in the index.
_KEY_PREFIX = derived_id(secrets.token_hex())[:24]
_key_counter = itertools.count(secrets.randbits(46))


class Appender(Protocol):
    async def append(self, rows: Sequence[Row]) -> list[int]: ...

    async def held(self, space: str, keys: Sequence[str]) -> Mapping[str, asyncpg.Record]: ...


class Sink:
    """Appends to one space on behalf of one actor."""

    __slots__ = ("_prepared", "_writer", "actor", "request_key", "space")

    def __init__(self, writer: Appender, space: str, actor: str, request_key: str | None = None) -> None:
        self._writer, self.space, self.actor = writer, space, actor
        self.request_key = request_key
        self._prepared = 0

    def prepare(
        self, event: Event, session: str | None, at: datetime | None = None, own_id: Sequence[str] = ()
    ) -> Row:
        """`own_id` is what the source calls this event; a space stores it once."""
        kind = KIND_NAMES[type(event)]
        body = _masked_body(event.admitted(at))
        key = self._key(kind, getattr(event, "source", "api"), own_id)
        return Row(self.space, key, self.actor, kind, event.version, session, at, body)

    def append(self, rows: Sequence[Row]) -> Coroutine[Any, Any, list[int]]:
        """Returns once the rows are committed, with the indexes of those that the log already held."""
        return self._writer.append(rows)

    async def held(self, rows: Sequence[Row]) -> Mapping[str, asyncpg.Record]:
        """By key, the events that the log already has in place of these rows."""
        return await self._writer.held(self.space, [row.key for row in rows]) if rows else {}

    async def record(
        self, event: Event, session: str | None, at: datetime | None = None, own_id: Sequence[str] = ()
    ) -> bool:
        """Append one event, and say whether it was new."""
        return not await self._writer.append([self.prepare(event, session, at, own_id)])

    def _key(self, kind: str, source: str, own_id: Sequence[str]) -> str:
        self._prepared += 1
        if own_id:
            return derived_id(source, kind, *own_id)
        if self.request_key:
            return derived_id("request", kind, self.actor, self.request_key, str(self._prepared))
        return f"{_KEY_PREFIX}{next(_key_counter):012x}"


def _masked_body(event: Event) -> bytes:
    event.masked_by = RULES_EDITION
    try:
        body = _encode(event)
        if (masked := mask_event(event, body)) is not event:
            body = _encode(masked)
            msgspec.msgpack.decode(body, type=type(event))
    except OverflowError:
        raise InvalidError("a number does not fit in 64 bits; send it as a string") from None
    except msgspec.ValidationError as error:
        raise InvalidError(f"once its credentials are masked, the event is not valid: {error}") from None
    return body
