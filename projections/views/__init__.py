"""The views. Each is one module, which says how events change its tables, and the `.sql` file beside it."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from msgspec.json import encode

from ingest.events.base import Event
from ingest.events.kinds import KINDS
from ingest.log.reader import Recorded
from ingest.masking.judging import RULES_EDITION
from sql.statements import statements_beside

Events = Sequence[Recorded[Any]]


class Write(NamedTuple):
    """Runs the statement of this name once, with an array for each column of the rows."""

    statement: str
    rows: Iterable[tuple[Any, ...]]


def number_list(numbers: Sequence[int]) -> str:
    """Several numbers as one value of a row. Postgres casts it with `::bigint[]`."""
    return f"{{{encode(numbers)[1:-1].decode()}}}"


class View:
    """Tables that are a pure function of the log.

    The `.sql` file beside the module has `tables`, with the indexes that writing needs; `indexes`, which
    only queries need and a rebuild makes last; the statements that `project` names, which may join
    `log.recorded` for what they copy unchanged; and perhaps `upkeep`, which runs now and then beside the
    projector. Every table that is queried has `space` and `dated`. Raise `version` whenever the same log
    would give other rows. New masking rules raise that of every view.

    The tables in `filled_later` hold results that a query worked out from other views. Any of their rows may
    be missing, so `verify` works them out again instead of comparing them with a replay.
    """

    def __init__(
        self,
        name: str,
        module_file: str,
        *,
        version: int,
        kinds: tuple[type[Event], ...],
        project: Callable[[Events], Iterable[Write]],
        filled_later: tuple[str, ...] = (),
        **borrowed_statements: str,
    ) -> None:
        self.name, self.version, self._project = name, version + RULES_EDITION, project
        self._kinds = frozenset(kind for kind in KINDS.values() if issubclass(kind, kinds))
        self.sql = statements_beside(module_file, **borrowed_statements)
        self.tables: list[str] = re.findall(r"CREATE TABLE (\w+)", self.sql["tables"])
        self.filled_later = filled_later
        self.indexes: list[str] = re.findall(r"[^;]+;", self.sql.get("indexes", ""))

    def statements_for(self, events: Events) -> list[tuple[str, list[tuple[Any, ...]]]]:
        own = [recorded for recorded in events if type(recorded.event) in self._kinds]
        writes = self._project(own) if own else ()
        statements = [(self.sql[write.statement], _columns(write.rows)) for write in writes]
        return [(statement, columns) for statement, columns in statements if columns]


def _columns(rows: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """A column of nothing but nulls is sent empty, which is cheaper. `unnest` fills it up again."""
    columns = zip(*rows, strict=True)
    return [() if each[0] is None and each.count(None) == len(each) else each for each in columns]
