from datetime import UTC, datetime, timedelta
from uuid import UUID

from projections.projector.purge import is_unpurged
from projections.projector.schemas import live_versions
from projections.queries.replies import SetAside, Status, StoppedReplay, ViewStatus
from projections.queries.scope import Views
from sql.connections import Lock
from sql.statements import statements_beside

SQL = statements_beside(__file__)


async def read_status(views: Views) -> Status:
    """The log's head, each view's lag in events, the latest events set aside, and disk use."""
    primary = views.databases.primary
    progress = await primary.fetch(SQL["progress"], Lock.REPLAY_ASIDE)
    stopped = await primary.fetchrow(SQL["stopped_replay"], Lock.REPLAY_ASIDE)
    [(head, size)] = await primary.fetch(SQL["head_and_size"])
    return Status(
        head,
        [ViewStatus(name, position, head - position, *rest) for name, position, *rest in progress],
        [SetAside(*row) for row in await primary.fetch(SQL["set_aside"])],
        size,
        await is_unpurged(primary),
        StoppedReplay(*stopped) if stopped else None,
    )


async def recent_arrivals(views: Views, minutes: int) -> dict[datetime, int]:
    """The events of all spaces in each of the last minutes, the current one included."""
    current = datetime.now(UTC).replace(second=0, microsecond=0)
    starts = [current - timedelta(minutes=back) for back in reversed(range(minutes))]
    rows = await views.databases.reads.fetch(SQL["arrivals"], starts[0])
    return dict.fromkeys(starts, 0) | {row["dated"]: row["events"] for row in rows}


async def read_pulse(views: Views) -> str:
    """Differs from its last value once an event has arrived, or a view or a rebuild has moved or stopped."""
    pulse: str = await views.databases.primary.fetchval(SQL["pulse"], Lock.REPLAY_ASIDE)
    return pulse


async def recorded_spaces(views: Views, most: int) -> list[str]:
    """The spaces that hold a session, a log or an edit, in the order of their names."""
    return [space for (space,) in await views.databases.reads.fetch(SQL["spaces"], most)]


async def readable_log(views: Views) -> UUID | None:
    """The log's id, if every view is there in the version that this code reads."""
    stored = await live_versions(views.databases.primary)
    if any(stored.get(view.name) != view.version for view in views.views):
        return None
    return UUID(await views.databases.primary.fetchval(SQL["log_id"]))
