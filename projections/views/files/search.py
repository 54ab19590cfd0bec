from datetime import datetime
from typing import NamedTuple

from projections.scope import Scope, queries_beside
from projections.views.files.view import folded

SQL = queries_beside(__file__)


class FoundFile(NamedTuple):
    path: str
    edits: int
    sessions: int
    last_edit_at: datetime


async def search_paths(scope: Scope, text: str, limit: int, offset: int = 0) -> list[FoundFile]:
    """The edited files whose paths hold every word of the text, the last touched first."""
    words = folded(text).replace('"', " ").replace("*", " ").split()
    patterns = ["%" + word.replace("%", r"\%").replace("_", r"\_") + "%" for word in words]
    rows = await scope.fetch(SQL["holding"], patterns=patterns, limit=limit, offset=offset)
    return [FoundFile(*row) for row in rows]
