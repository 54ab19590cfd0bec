"""When a newer importer reads a record otherwise than the one that stored it, the log takes both.

The new reading is stored under a key of its own and names the old one, which it replaces in the views.
"""

from collections.abc import Sequence

import asyncpg
import msgspec
from msgspec.structs import replace

from ingest.erasure.needle import MARK
from ingest.events.base import Observation
from ingest.events.conversation import Command, Log, Usage
from ingest.events.fields import derived_id
from ingest.events.files import Edit
from ingest.events.kinds import DECODERS
from ingest.log.sink import Sink
from ingest.log.writer import Row
from ingest.masking.credentials import mask_event

# The fields whose change is worth a second event.
_CORRECTABLE: dict[type, tuple[str, ...]] = {
    Edit: (
        "change_type",
        "before",
        "after",
        "patch",
        "diff",
        "moved_from",
        "follows",
        "prompt_id",
        "agent_id",
        "model",
    ),
    Log: ("event_type", "content", "queued", "prompt_id", "agent_id"),
    Command: ("command", "output", "exit_code", "background"),
    Usage: ("model", "cost", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"),
}

_encode = msgspec.msgpack.Encoder().encode


async def append_imported(sink: Sink, rows: Sequence[Row]) -> tuple[list[int], list[int]]:
    """Gives the indexes of the rows that added nothing, and of those that were stored as corrections."""
    held = await sink.held(rows)
    # What a newer importer finds in a record could bring back what `forget` erased from it.
    erased = {(row.session, row.at) for row in rows if row.key in held and _was_erased(held[row.key], row)}
    firsts = {row.key: index for index, row in reversed(list(enumerate(rows)))}  # as a first import keeps
    new = {
        index: revised
        for index, row in enumerate(rows)
        if firsts[row.key] == index
        and (row.session, row.at) not in erased
        and (revised := _correction(row, held[row.key]) if row.key in held else row)
    }
    indexes = list(new)
    stored = set(indexes).difference(indexes[number] for number in await sink.append(list(new.values())))
    duplicates = [index for index in range(len(rows)) if index not in stored]
    return duplicates, sorted(index for index in stored if rows[index].key in held)


def _was_erased(old: asyncpg.Record, row: Row) -> bool:
    marks = (MARK.encode(), _encode("withheld"))
    return old["kind"] != row.kind or any(mark in old["body"] and mark not in row.body for mark in marks)


def _correction(row: Row, old: asyncpg.Record) -> Row | None:
    if old["body"] == row.body or (old["actor"], old["session"]) != (row.actor, row.session):
        return None
    stored, event = DECODERS[row.kind].decode(old["body"]), DECODERS[row.kind].decode(row.body)
    if not (isinstance(event, Observation) and isinstance(stored, Observation)):
        return None
    if event.edition <= stored.edition:
        return None
    stored = mask_event(stored, old["body"])
    if all(getattr(stored, name) == getattr(event, name) for name in _CORRECTABLE.get(type(event), ())):
        return None
    if isinstance(event, Edit) and isinstance(stored, Edit):
        event.path = stored.path  # it is part of the edit's id, so under another the edit would stand twice
    key = derived_id(row.key, "correction", str(event.edition))
    return row._replace(key=key, at=old["happened_at"], body=_encode(replace(event, corrects=row.key)))
