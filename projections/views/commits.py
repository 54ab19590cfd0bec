"""One row per report of a commit. A transcript's, with its short hash, gives way to a hook's.

Of two hooks' reports, the one that names more sessions wins: git's hook runs before the edits of the command
that committed are known.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ingest.content.paths import file_name
from ingest.events.fields import digest
from ingest.events.files import Commit
from ingest.log.reader import Recorded
from projections.views import Events, View, Write, number_list

SHORT_HASH = 7


@lru_cache(maxsize=4096)
def link(space: str, kind: str, name: str) -> int:
    """A session, terminal or file name by which a commit can be looked up."""
    return digest(f"{space}\0{kind}\0{name}")


def _links(space: str, session: str | None, commit: Commit) -> list[int]:
    links = {link(space, "file", name) for name in map(file_name, commit.files) if name}
    links.update(link(space, "session", name) for name in (session, *commit.contributing_sessions) if name)
    links.update(
        link(space, "terminal", name) for name in (commit.terminal, *commit.contributing_terminals) if name
    )
    return sorted(links)


def project(events: Events) -> Iterator[Write]:
    best: dict[tuple[str, bool, str], Recorded[Commit]] = {}
    for recorded in events:
        commit = recorded.event
        key = recorded.space, commit.source == "transcript", commit.hash
        if len(commit.contributing_sessions) > len(
            best.setdefault(key, recorded).event.contributing_sessions
        ):
            best[key] = recorded
    yield Write("write", map(_row, best.values()))


def _row(recorded: Recorded[Commit]) -> tuple[Any, ...]:
    commit = recorded.event
    return (
        recorded.position,
        commit.hash,
        commit.source == "transcript",
        commit.branch,
        number_list(_links(recorded.space, recorded.session, commit)),
        len(commit.contributing_sessions),
    )


VIEW = View("commits", __file__, version=1, kinds=(Commit,), project=project)
