"""One row per report of a commit. A transcript's, with its short hash, gives way to a hook's.

Of two hooks' reports, the one that names more sessions wins: git's hook runs before the edits of the command
that committed are known.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from ingest.content.paths import file_name
from ingest.events.fields import digest
from ingest.events.files import Commit
from ingest.log.reader import Recorded
from projections.views import Events, View, Write

SHORT_HASH = 7


@lru_cache(maxsize=4096)
def link(space: str, kind: str, name: str) -> int:
    """A session, terminal or file name by which a commit can be looked up."""
    return digest(f"{space}\0{kind}\0{name}")


def _links(space: str, session: str | None, commit: Commit) -> str:
    names: dict[str, Iterable[str | None]] = {
        "session": (session, *commit.contributing_sessions),
        "terminal": (commit.terminal, *commit.contributing_terminals),
        "file": map(file_name, commit.files),
    }
    links = {link(space, kind, name) for kind in names for name in names[kind] if name}
    return ",".join(map(str, sorted(links)))


def project(events: Events) -> Iterator[Write]:
    yield Write("write", map(_row, events))


def _row(recorded: Recorded[Commit]) -> tuple[Any, ...]:
    commit = recorded.event
    return (
        recorded.position,
        commit.hash,
        commit.source == "transcript",
        commit.branch,
        _links(recorded.space, recorded.session, commit),
        len(commit.contributing_sessions),
    )


VIEW = View("commits", __file__, version=1, kinds=(Commit,), project=project)
