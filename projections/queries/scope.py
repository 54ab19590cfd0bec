"""The one place that every query passes through.

A query names a view's table as `visible.<table>`, and so sees only its space and its retention window.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple, TypeVar, cast

import asyncpg

from ingest.masking.credentials import mask_content
from projections.queries.freshness import Databases, Freshness, read_opening
from projections.views import View
from sql.statements import NamedStatement, statements_beside

T = TypeVar("T")
Tier = Literal["free", "pro"]

FREE_HOURS = 72
BEGINNING = datetime.min.replace(tzinfo=UTC) + timedelta(days=2)
END = datetime.max.replace(tzinfo=UTC) - timedelta(days=2)

_VISIBLE = re.compile(r"\bvisible\.(\w+)")
_NARROWED = r"""(
    SELECT * FROM views.\1 WHERE space = :space AND (:horizon::timestamptz IS NULL OR dated >= :horizon)
)"""


class Query(NamedTuple):
    statement: NamedStatement
    tables: frozenset[str]


def queries_beside(module_file: str) -> dict[str, Query]:
    return {name: _query(source) for name, source in statements_beside(module_file).items()}


def _query(source: str) -> Query:
    return Query(NamedStatement(_VISIBLE.sub(_NARROWED, source)), frozenset(_VISIBLE.findall(source)))


@dataclass(frozen=True)
class Views:
    """The live views of a database, from which each request opens its scope."""

    databases: Databases
    views: list[View]
    default_tier: Tier = "pro"

    async def scope(self, space: str, reader: str, *, eventual: bool = False) -> "Scope":
        head, tier, progress = await read_opening(self.databases.primary, space)
        freshness = Freshness(self.databases, self.views, space, 0 if eventual else head, progress)
        return Scope(self, freshness, space, reader, tier or self.default_tier)


class Scope:
    """One space, as one reader may see it now."""

    def __init__(self, views: Views, freshness: Freshness, space: str, reader: str, tier: Tier) -> None:
        self._views, self.freshness = views, freshness
        self.space, self.reader, self.tier = space, reader, tier
        self.now = datetime.now(UTC)
        self.horizon = self.now - timedelta(hours=FREE_HOURS) if tier == "free" else None
        self._memos: dict[type[Any], Any] = {}

    def memo(self, kind: type[T]) -> T:
        """This request's one instance of a class, in which queries keep what they would else read twice."""
        if kind not in self._memos:
            self._memos[kind] = kind()
        return cast(T, self._memos[kind])

    async def fetch(self, query: Query, /, **values: object) -> list[asyncpg.Record]:
        values.update(space=self.space, horizon=self.horizon)
        return await self.freshness.fetch(query.tables, *query.statement.bound(values))

    async def store(self, query: Query, /, **values: object) -> list[asyncpg.Record]:
        """Runs a statement that writes to one of the tables that a view has `filled_later`."""
        values.update(space=self.space, horizon=self.horizon)
        return await self._views.databases.primary.fetch(*query.statement.bound(values))

    async def renewed(self) -> "Scope":
        """A scope that also sees what this request has appended."""
        return await self._views.scope(self.space, self.reader)

    def reveal(self, content: bytes, *senders: str) -> bytes:
        """File content, with its credentials masked unless the reader sent all of it."""
        return content if all(sender == self.reader for sender in senders) else mask_content(content)
