"""Every path that was seen, and the worktrees from which a file's identity follows."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from ingest.content.paths import file_name, normal_path
from ingest.events.base import Place
from ingest.events.commits import Commit
from ingest.events.files import Checkpoint, Edit
from ingest.events.ids import digest
from ingest.events.sessions import SessionDescribed
from projections.views import Events, View, Write

_REMOTE = re.compile(r"(?:[\w+.-]+://)?(?:[^/@]*@)?([^/:]*)(?::\d+(?=/))?[:/]*(.*?)(?:\.git)?/*", re.DOTALL)


class File(NamedTuple):
    id: int
    path: str


@lru_cache(maxsize=8192)
def file_at(path: str) -> File:
    normal = normal_path(path)
    return File(digest(normal), normal)


def folded(text: str) -> str:
    """The spelling in which letter case, slash direction and composed accents make no difference."""
    return normalize("NFC", text.casefold()).replace("\\", "/")


def repository_name(remote: str) -> str:
    """`host/owner/name`, however the remote's URL is spelled."""
    parts = _REMOTE.fullmatch(remote)
    return "/".join(parts.groups()).rstrip("/") if parts else remote


@lru_cache(maxsize=1024)
def repository_marks(place: Place) -> frozenset[int]:
    """Two worktrees that share a mark hold the same repository."""
    marks = [repository_name(remote).lower() for remote in place.remotes]
    return frozenset(digest(mark) for mark in (*marks, place.root_commit) if mark)


@lru_cache(maxsize=8192)
def _columns(file: File) -> tuple[int, int, str, str]:
    return file.id, digest(file_name(file.path)), file.path, folded(file.path)


def project(events: Events) -> Iterator[Write]:
    events = sorted(events, key=lambda recorded: recorded.dated)
    files = {
        (r.space, file_at(r.event.path)): r.dated for r in events if isinstance(r.event, Edit | Checkpoint)
    }
    yield Write("write_files", ((space, *_columns(file), dated) for (space, file), dated in files.items()))
    places = {(r.space, r.event.place): r.dated for r in events if r.event.place}
    yield Write(
        "write_worktrees",
        (
            (space, file_at(folder).id, mark, place.root is not None, dated)
            for (space, place), dated in places.items()
            if (folder := place.root or place.cwd)
            for mark in repository_marks(place)
        ),
    )


VIEW = View("files", __file__, version=1, kinds=(Edit, Checkpoint, Commit, SessionDescribed), project=project)
