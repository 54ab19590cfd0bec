from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import tzinfo
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import quote

from msgspec import Meta

from api.access.caller import Caller
from api.endpoint import query_values
from api.routes import OPERATIONS
from api.services import Services
from api.web.browser import AnyRequest, admit_browser, time_zone
from ingest.events.fields import Id
from ingest.routes.requests import F, Fields, typed_fields
from projections.projector.status import recorded_spaces
from projections.queries.scope import Scope

MOST_SPACES = 500

PageNumber = Annotated[int, Meta(ge=1, le=1_000_000)]


class _Where(Fields, kw_only=True):
    space: Id | None = None


@dataclass(frozen=True)
class Visit:
    """One admitted request for a page, in one space."""

    path: str
    services: Services
    caller: Caller
    scope: Scope
    spaces: list[str]
    query: dict[str, str]
    zone: tzinfo | None

    def asked(self, kind: type[F]) -> F:
        return typed_fields(self.query, kind)

    def url(self, path: str, /, **values: object) -> str:
        """It always names the space, so that it shows a teammate the same."""
        given = {name: value for name, value in values.items() if value not in (None, "")}
        return f"{path}?" + "&".join(
            [_field(*field) for field in {"space": self.scope.space, **given}.items()]
        )

    def url_with(self, **changes: object) -> str:
        return self.url(self.path, **self.query | changes)

    async def run(
        self, function: Callable[..., Awaitable[Any]], request_key: str | None = None, **values: object
    ) -> Any:
        """Runs an operation of the REST API."""
        operation = next(operation for operation in OPERATIONS if operation.function is function)
        values["user_id"] = self.scope.space
        return (await operation.run(self.services, self.caller, values, request_key))[0]


@lru_cache(maxsize=256, typed=True)  # most of a page's links repeat its space and its subject
def _field(name: str, value: object) -> str:
    return f"{quote(name, '/@')}={quote(str(value), '/@')}"


async def open_visit(request: AnyRequest) -> Visit:
    services: Services = request.app.state.services
    caller = await admit_browser(request)
    query = query_values(request.scope["query_string"])
    space = caller.space(typed_fields(query, _Where).space)
    others = await recorded_spaces(services.views, MOST_SPACES) if caller.role == "admin" else []
    scope = await services.views.scope(space, caller.actor)
    spaces = list(dict.fromkeys([*caller.spaces, *others, space]))
    visit = Visit(request.scope["path"], services, caller, scope, spaces, query, time_zone(request))
    request.state.visit = visit  # for the templates, that of an error page too
    return visit
