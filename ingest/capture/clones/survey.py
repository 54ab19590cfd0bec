"""What the server tells a clone about recorded work, so that the clone can hold it against git."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property

from msgspec import Struct

from ingest.capture.client import Client
from ingest.content.diffs import ReportedHunk, parse_hunks
from ingest.content.patches import unified_diff
from ingest.events.base import Place
from ingest.events.files import Edit

MOST_PATHS = 100


class LooseFile(Struct, kw_only=True, omit_defaults=True):
    """A file with an edit that did not name its repository's root commit, as no transcript does."""

    path: str
    since: datetime
    folder: str | None = None  # the checkout in which it is known to lie
    is_root: bool = False  # that folder is known to be the top of its checkout
    is_ours: bool = False  # that checkout is of the asker's repository
    is_refused: bool = False  # a person has said that it is not


class Survey(Struct, kw_only=True):
    next_cursor: str  # with which to ask next time for only the files edited since
    is_known: bool  # the asker's own folder is tied to its repository
    copy: str | None  # some folder that is, if there is one
    files: list[LooseFile]


class RecordedEdit(Struct, kw_only=True, omit_defaults=True, dict=True):
    """Another actor's edit has only a `diff`, with its credentials masked."""

    edit: Edit
    session_id: str | None
    timestamp: datetime
    is_own: bool
    content: bytes | None = None  # the file after it, if that is known and it or the next is a fragment
    blobs_shown: list[str] = []  # the starts of the ids that `git diff` gave the file just after it

    @cached_property
    def hunks(self) -> list[ReportedHunk]:
        diff = self.edit.diff if self.edit.patch is None else unified_diff(self.edit.patch)
        return parse_hunks((diff or b"").decode(errors="surrogateescape"))


class RecordedWork(Struct, kw_only=True):
    edits: dict[str, list[RecordedEdit]]  # by path, oldest first
    commits: dict[str, dict[str, str | None]]  # by session, each commit's hash or its start, with its branch


def survey(client: Client, place: Place, cursor: str | None = None) -> Survey:
    return client.post_as(Survey, "/api/v1/repository/survey", {"place": place, "cursor": cursor})


def recorded_work(client: Client, paths: Sequence[str], latest: int | None = None) -> Iterator[RecordedWork]:
    """Some of the files at a time."""
    for start in range(0, len(paths), MOST_PATHS):
        question = {"file_paths": paths[start : start + MOST_PATHS], "latest": latest}
        yield client.post_as(RecordedWork, "/api/v1/repository/edits", question)
