"""The two ways in which views see an event otherwise than it is stored.

Text that was stored under older masking rules is masked by today's. And a session belongs to the actor
of its first event, so what another actor sends under its id is kept out of it.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import asyncpg
import msgspec

from ingest.events.base import Observation
from ingest.events.files import Checkpoint, Edit
from ingest.events.kinds import KINDS
from ingest.limits import MAX_ID_CHARS
from ingest.log.reader import Recorded
from ingest.masking.credentials import mask_event
from ingest.masking.judging import RULES_EDITION
from projections.views import Events
from sql.connections import Connection, Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)

Owners = dict[tuple[str, str], str]  # the actor, by space and session
Amendment = tuple[int, str | None, bytes]  # position, session and body

_OBSERVED = frozenset(name for name, kind in KINDS.items() if issubclass(kind, Observation))
_encode = msgspec.msgpack.Encoder().encode


async def owners_of(pool: Pool, rows: Sequence[asyncpg.Record]) -> Owners:
    """The owners of the sessions in a batch of the log. It notes those of sessions that begin there."""
    firsts = {
        (space, session): (position, actor)
        for position, _, space, actor, session, _, _, _, kind, _ in reversed(rows)
        if session and kind in _OBSERVED
    }
    known = await pool.fetch(SQL["owners"], *zip(*firsts, strict=True)) if firsts else ()
    owners = {
        (space, session): actor
        for space, session, start, actor in known
        if start <= firsts[space, session][0]
    }
    if new := [(*session, *first) for session, first in firsts.items() if session not in owners]:
        await pool.execute(SQL["claim"], *zip(*new, strict=True))
    return {session: owners.get(session, actor) for session, (_, actor) in firsts.items()}


def amend(events: Events, owners: Owners) -> list[Amendment]:
    """Changes the events in place, and returns what `log.recorded` must show for those that changed."""
    amendments = []
    for recorded in events:
        event, session = recorded.event, recorded.session
        if event.masked_by < RULES_EDITION:
            admitted = event.admitted() if isinstance(event, Edit | Checkpoint) else event
            recorded.event = mask_event(admitted, _encode(admitted))
        if session and isinstance(event, Observation) and owners[recorded.space, session] != recorded.actor:
            recorded.session = _session_of_guest(recorded)
        if recorded.event is not event or recorded.session != session:
            amendments.append((recorded.position, recorded.session, _encode(recorded.event)))
    return amendments


def _session_of_guest(recorded: Recorded[Any]) -> str | None:
    """Someone whose agent resumed a teammate's session gets one of their own. A mere report gets none."""
    return f"{recorded.actor}:{recorded.session}"[:MAX_ID_CHARS] if recorded.event.source == "hook" else None


@asynccontextmanager
async def shown(connection: Connection, amendments: list[Amendment]) -> AsyncIterator[None]:
    """Within a transaction, `log.recorded` has these amendments, for this connection alone."""
    if amendments:
        await connection.execute(SQL["show"], *zip(*amendments, strict=True))
    yield
    if amendments:
        await connection.execute(SQL["withdraw"])
