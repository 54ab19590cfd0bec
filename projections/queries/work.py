"""The files that sessions changed and the commits that they made, whether recorded or posted."""

import posixpath
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

import asyncpg
import msgspec
from msgspec import Struct, field

from ingest.content.paths import normal_path
from ingest.events.chronicles import FileAction, TimelineMark
from ingest.events.conversation import Command
from ingest.events.files import Commit
from ingest.shell.evidence import PathSet
from ingest.shell.writes import plain_removals
from projections.queries.logs import decode_log
from projections.queries.originals import CREATING
from projections.queries.replies import Session
from projections.queries.scope import END, Scope, queries_beside
from projections.views.commits import SHORT_HASH, link

SQL = queries_beside(__file__)
_SECOND = timedelta(seconds=1)
_DELETING = frozenset({"deleted", "delete", "removed", "remove"})

decode_mark = msgspec.msgpack.Decoder(TimelineMark).decode
_decode_commit = msgspec.msgpack.Decoder(Commit).decode


class Stretch(NamedTuple):
    """A session, as far as it had come at `until`."""

    session: Session
    until: datetime = END


class ChangedFile(Struct, gc=False):
    path: str
    ins: int
    removed: int
    first_at: datetime
    last_at: datetime
    last_position: int
    created: bool  # by its first edit
    deleted: bool  # by its last
    may_be_new: bool = False  # its first edit shows nothing that it held before

    @property
    def status(self) -> Literal["new", "mod", "del"]:
        return "del" if self.deleted else "new" if self.created else "mod"

    def absorb(self, other: "ChangedFile") -> None:
        self.ins += other.ins
        self.removed += other.removed
        if other.first_at < self.first_at:
            self.first_at, self.created = other.first_at, other.created
        if (other.last_at, other.last_position) > (self.last_at, self.last_position):
            self.last_at, self.last_position, self.deleted = other.last_at, other.last_position, other.deleted


class MadeCommit(NamedTuple):
    at: datetime
    position: int
    commit: Commit
    posted: bool = False

    @property
    def subject(self) -> str:
        return self.commit.message.strip().partition("\n")[0].rstrip()

    def follows(self, at: datetime, position: int) -> bool:
        """Git cuts times to whole seconds, so within the commit's own second the log's order decides."""
        if not self.at.microsecond and self.at <= at < self.at + _SECOND:
            return self.position > position
        return (self.at, self.position) > (at, position)


class Work(Struct):
    files: dict[str, ChangedFile] = field(default_factory=dict)
    commits: list[MadeCommit] = field(default_factory=list)  # oldest first

    def add_command(self, at: datetime, command: Command) -> None:
        """A transcript has no edit for `rm`, so the command itself says which of the files are gone."""
        if command.source != "transcript" or not (command.place and command.place.cwd):
            return
        folder = normal_path(posixpath.join(normal_path(command.place.cwd), command.folder or "."))
        if paths := list(plain_removals(command.command, folder, command.output, command.exit_code)):
            removed = PathSet(paths)
            for file in self.files.values():
                if file.last_at <= at and not file.deleted and file.path in removed:
                    file.deleted, file.created = True, file.created or file.may_be_new

    def add_mark(self, start: datetime, position: int, mark: TimelineMark) -> None:
        at = start + timedelta(seconds=mark.t)
        if mark.type == "file":
            lines = mark.lines_added or 0, mark.lines_removed or 0
            edit = ChangedFile(
                mark.label, *lines, at, at, position, mark.action == "created", mark.action == "deleted"
            )
            if (known := self.files.setdefault(edit.path, edit)) is not edit:
                known.absorb(edit)
        elif mark.hash:
            self.commits.append(MadeCommit(at, position, Commit(hash=mark.hash, message=mark.label), True))


def action_of(change_type: str) -> FileAction:
    word = change_type.lower()
    return "created" if word in CREATING else "deleted" if word in _DELETING else "modified"


def stretch_values(stretches: Sequence[Stretch]) -> dict[str, Any]:
    return {
        "sessions": [stretch.session.session_id for stretch in stretches],
        "untils": [stretch.until for stretch in stretches],
    }


async def commit_rows(scope: Scope, sessions: list[str], untils: list[datetime]) -> list[asyncpg.Record]:
    links = [link(scope.space, "session", session) for session in sessions]
    return await scope.fetch(SQL["commits"], links=links, untils=untils)


async def work_of(scope: Scope, stretches: Sequence[Stretch]) -> list[Work]:
    works = [Work() for _ in stretches]
    values = stretch_values(stretches)
    for number, *file in await scope.fetch(
        SQL["files"], **values, creating=list(CREATING), deleting=list(_DELETING)
    ):
        works[number].files[file[0]] = ChangedFile(*file)
    if any(work.files for work in works):
        for number, at, body in await scope.fetch(SQL["removing_commands"], **values):
            if isinstance(command := decode_log(body), Command):
                works[number].add_command(at, command)
    for number, at, position, body in await commit_rows(scope, **values):
        works[number].commits.append(MadeCommit(at, position, _decode_commit(body)))
    for number, position, body in await scope.fetch(SQL["posted"], **values):
        works[number].add_mark(stretches[number].session.started_at, position, decode_mark(body))
    for work in works:
        # One commit may be known from a transcript, a hook and a posted event.
        distinct = {made.commit.hash[:SHORT_HASH].lower(): made for made in reversed(work.commits)}
        work.commits = sorted(distinct.values(), key=lambda made: made[:2])
    return works
