from msgspec.structs import replace

from api.access.caller import Caller
from projections.projector.status import read_status
from projections.queries.replies import Status
from projections.queries.scope import Views


async def whoami(caller: Caller) -> Caller:
    """Your name, role and spaces, and whether this server is in team mode. An admin reaches every space."""
    return caller


async def get_status(views: Views, caller: Caller) -> Status:
    """The log's head, each view's lag in events, your spaces' latest events set aside, and disk use."""
    status = await read_status(views)
    return replace(status, set_aside=[event for event in status.set_aside if caller.reaches(event.space)])
