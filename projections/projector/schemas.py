"""Creating, dropping and moving the views' tables. The live ones and a rebuild's lie in two schemas."""

import importlib
import pkgutil
from collections.abc import Iterable

import projections.views
from projections.queries.scope import Databases, Scope, Tier, Views
from projections.views import View
from sql.connections import Connection, Pool
from sql.migrate import migrate
from sql.statements import statements_beside

VIEWS: dict[str, View] = {
    module.name: importlib.import_module(f"projections.views.{module.name}").VIEW
    for module in pkgutil.iter_modules(projections.views.__path__)
}


SQL = statements_beside(__file__)
LIVE = "views"
ASIDE = "replay"


async def prepare_database(pool: Pool) -> None:
    """Bring a database, empty or older, to where this version can use it. Nodes may do so at once."""
    async with pool.acquire() as connection, connection.transaction():
        await migrate(connection)
        existing = await positions(connection, LIVE)
        missing = [view for view in VIEWS.values() if view.name not in existing]
        await create_tables(connection, LIVE, missing)
        await create_indexes(connection, LIVE, [index for view in missing for index in view.indexes])


async def projectors_scope(pool: Pool, space: str, default_tier: Tier = "pro") -> Scope:
    """For the queries that a projector runs itself. It reads the live views as they are, without waiting."""
    views = Views(Databases(pool, pool), list(VIEWS.values()), default_tier)
    return await views.scope(space, reader="", eventual=True)


async def positions(source: Connection | Pool, schema: str) -> dict[str, int]:
    return {row["view"]: row["position"] for row in await source.fetch(SQL["progress"], schema)}


async def live_versions(source: Connection | Pool) -> dict[str, int]:
    return {row["view"]: row["version"] for row in await source.fetch(SQL["live_versions"])}


async def enter_schema(connection: Connection, schema: str, *, reuse_plans: bool = False) -> None:
    await connection.execute(
        SQL["enter_schema"], schema, "force_generic_plan" if reuse_plans else "force_custom_plan"
    )


async def create_tables(connection: Connection, schema: str, views: Iterable[View]) -> None:
    await enter_schema(connection, schema)
    for view in views:
        await connection.execute(view.sql["tables"])
        await connection.execute(SQL["register"], schema, view.name, view.version, view.tables)


async def create_indexes(connection: Connection, schema: str, statements: Iterable[str]) -> None:
    await enter_schema(connection, schema)
    for statement in statements:
        await connection.execute(statement)


async def analyze(connection: Connection, schema: str, views: Iterable[View]) -> None:
    await _run_generated(connection, "analyze", schema, [view.name for view in views])


async def clear_aside(connection: Connection) -> None:
    await connection.execute(SQL["clear_aside"])


async def make_live(connection: Connection, views: Iterable[View]) -> None:
    names = [view.name for view in views]
    await _run_generated(connection, "replace_live_tables", names)
    await connection.execute(SQL["forget_live"], names)
    await connection.execute(SQL["promote_aside"], names)


async def _run_generated(connection: Connection, generator: str, *arguments: object) -> None:
    """Table names cannot be parameters, so Postgres writes these statements itself, with `format`."""
    for (statement,) in await connection.fetch(SQL[generator], *arguments):
        await connection.execute(statement)
