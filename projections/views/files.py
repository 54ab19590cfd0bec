"""Every path that was seen, and the worktrees and links from which a file's identity follows."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from ingest.content.paths import file_name, normal_path
from ingest.events.base import Place
from ingest.events.conversation import SessionDescribed
from ingest.events.fields import digest
from ingest.events.files import Checkpoint, Commit, Edit, FolderLinked
from projections.views import Events, View, Write

_REMOTE = re.compile(r"(?:[\w+.-]+://)?(?:[^/@]*@)?([^/:]*)(?::\d+(?=/))?[:/]*(.*?)(?:\.git)?/*", re.DOTALL)
_LOCAL_REMOTE = re.compile(r"[/.]|file:|[A-Za-z]:[/\\]")
_WORKTREE_FOLDER = re.compile(r"/(?:\.claude/worktrees|\.worktrees)/.*")
_NOWHERE = Place()
_ALWAYS = datetime.max.replace(tzinfo=UTC) - timedelta(
    days=2
)  # what a person said outlasts any retention window


class NameRank(IntEnum):
    """Where a repository's name came from. The highest is shown."""

    FOLDER = 0
    LOCAL_REMOTE = 1
    HOSTED = 2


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
def repository_ids(place: Place) -> frozenset[int]:
    """Two worktrees that share an id hold the same repository."""
    ids = [repository_name(remote).lower() for remote in place.remotes]
    return frozenset(digest(repository_id) for repository_id in (*ids, place.root_commit) if repository_id)


@lru_cache(maxsize=8192)
def _columns(file: File) -> tuple[int, int, str, str]:
    return file.id, digest(file_name(file.path)), file.path, folded(file.path)


def repository_title(place: Place) -> tuple[str, NameRank]:
    """The name by which people know a repository."""
    hosted = [remote for remote in place.remotes if not _LOCAL_REMOTE.match(remote)]
    for remotes, rank in ((hosted, NameRank.HOSTED), (place.remotes, NameRank.LOCAL_REMOTE)):
        if remotes:
            return file_name(repository_name(remotes[0])), rank
    folder = normal_path(place.root or place.cwd or "")
    return file_name(_WORKTREE_FOLDER.sub("", folder)), NameRank.FOLDER


def project(events: Events) -> Iterator[Write]:
    files: dict[tuple[str, File], tuple[datetime, int, int | None]] = {}
    places: dict[tuple[str, str, bool, Place], datetime] = {}
    verdicts: dict[tuple[str, int, int], tuple[bool, int]] = {}
    for recorded in events:
        event, space, dated = recorded.event, recorded.space, recorded.dated
        if isinstance(event, FolderLinked):
            folder, is_root, place = event.folder, True, event.clone
            if event.by_hand:
                dated = _ALWAYS
                for repository_id in repository_ids(place):
                    verdicts[space, file_at(folder).id, repository_id] = event.linked, recorded.position
        else:
            place = event.place or _NOWHERE
            folder, is_root = place.root or place.cwd or "", place.root is not None
        if isinstance(event, Edit | Checkpoint):
            last, loose, first_edit = files.get(key := (space, file_at(event.path)), (dated, 0, None))
            if isinstance(event, Edit):
                first_edit = first_edit or recorded.position
                loose = loose if place.root_commit else recorded.position
            files[key] = max(last, dated), loose, first_edit
        if folder:
            places[space, folder, is_root, place] = max(
                dated, places.get((space, folder, is_root, place), dated)
            )
    yield Write("write_files", ((space, *_columns(file), *seen) for (space, file), seen in files.items()))
    yield Write(
        "write_worktrees",
        (
            (space, *file_at(folder), repository_id, *repository_title(place), is_root, dated)
            for (space, folder, is_root, place), dated in places.items()
            for repository_id in repository_ids(place)
        ),
    )
    yield Write("write_verdicts", ((*key, *verdict) for key, verdict in verdicts.items()))


_KINDS = (Edit, Checkpoint, Commit, SessionDescribed, FolderLinked)
VIEW = View("files", __file__, version=3, kinds=_KINDS, project=project)
