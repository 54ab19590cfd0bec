"""Replays the log beside the live views, and compares the two."""

from collections.abc import Sequence

from msgspec import Struct

from projections.projector import schemas
from projections.projector.file_versions import count_wrong_versions
from projections.projector.rebuild import OnProgress, outdated_views, replay_to, sole_replay, unwatched
from projections.projector.schemas import ASIDE, LIVE
from projections.projector.summarizer import count_wrong_summaries
from projections.views import View
from sql.connections import Connection, Pool
from sql.errors import BackstoryError
from sql.statements import statements_beside

SQL = statements_beside(__file__)
# For each view that is filled later: how many rows it has, and how many of them are wrong.
_CHECKS = {"summaries": count_wrong_summaries, "file_versions": count_wrong_versions}


class Difference(Struct):
    view: str
    table: str
    live_rows: int
    replayed_rows: int


async def verify(pool: Pool, views: Sequence[View], on_progress: OnProgress = unwatched) -> list[Difference]:
    async with sole_replay(pool) as connection:
        if outdated := [view.name for view in await outdated_views(pool) if view in views]:
            raise BackstoryError(f"An older version built {', '.join(outdated)}; run `backstory rebuild`.")
        # A snapshot holds the live side still, at checkpoints that the replay then reaches exactly.
        async with connection.transaction(isolation="repeatable_read", readonly=True):
            goals = await schemas.positions(connection, LIVE)
            live = await _fingerprints(connection, LIVE, views)
        async with connection.transaction():
            await schemas.create_tables(connection, ASIDE, views)
        await replay_to(pool, views, goals, on_progress)
        replayed = await _fingerprints(connection, ASIDE, views)
        checked = {view.name: await _CHECKS[view.name](pool) for view in views if view.filled_later}
    differences = [
        Difference(*name, live[name][0], replayed[name][0]) for name in live if live[name] != replayed[name]
    ]
    return differences + [
        Difference(name, name, stored, stored - wrong) for name, (stored, wrong) in checked.items() if wrong
    ]


async def _fingerprints(
    connection: Connection, schema: str, views: Sequence[View]
) -> dict[tuple[str, str], tuple[int, object]]:
    """For each table, the count of its rows and the sum of their hashes."""
    fingerprints = {}
    for view in views:
        for table in (table for table in view.tables if table not in view.filled_later):
            statement = await connection.fetchval(SQL["fingerprint"], schema, table)
            [(rows, hashes)] = await connection.fetch(statement)
            fingerprints[view.name, table] = rows, hashes
    return fingerprints
