from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from api.access.caller import Caller
from api.access.tokens import Keyring
from api.settings import Settings, local_user
from ingest.log.writer import Writer
from projections.projector.schemas import VIEWS
from projections.queries.scope import Databases, Views
from sql.connections import standing_pool

READ_CONNECTIONS = 10


@dataclass(frozen=True)
class Services:
    """What one API process shares among its requests."""

    settings: Settings
    writer: Writer
    views: Views
    keyring: Keyring
    local_caller: Caller


@asynccontextmanager
async def open_services(settings: Settings, database_url: str) -> AsyncIterator[Services]:
    async with AsyncExitStack() as stack:
        primary = reads = await stack.enter_async_context(standing_pool(database_url, READ_CONNECTIONS))
        if settings.replica_url:
            reads = await stack.enter_async_context(
                standing_pool(settings.replica_url, READ_CONNECTIONS, replica=True)
            )
        # The writer and the keyring have connections of their own, so that slow reads never hold up a write.
        writes = await stack.enter_async_context(standing_pool(database_url))
        writer = await stack.enter_async_context(Writer.running(writes))
        views = Views(Databases(primary, reads), list(VIEWS.values()), settings.default_tier)
        user = local_user(settings)
        local_caller = Caller(user, "admin", (user,), team=False)
        yield Services(settings, writer, views, Keyring(writes, writer, settings), local_caller)
