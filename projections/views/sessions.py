"""One row per session, with the last known value of each of its fields, and counts of the sessions."""

from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec

from ingest.content.paths import file_name
from ingest.events.base import Observation, Place
from ingest.events.conversation import SessionDescribed, SessionEnded
from ingest.log.reader import Recorded
from projections.views import Events, View, Write
from projections.views.files import repository_name

_AFTER_ALL = datetime(9000, 1, 1, tzinfo=UTC)


def canonical_tool(ai_tool: str | None) -> str | None:
    name = ai_tool and ai_tool.lower()
    return "claude-code" if name == "claude" else name


def project_of(repo: str | None, folder: str | None) -> str | None:
    home = repository_name(repo) if repo else folder
    return file_name(home) if home else None


class _Row(msgspec.Struct):
    space: str
    session: str
    position: int
    actor: str
    started_at: datetime
    dated: datetime
    active_at: datetime | None = None
    ended_at: datetime | None = None
    imported: bool = False
    terminal: str | None = None
    ai_tool: str | None = None
    branch: str | None = None
    model: str | None = None
    folder: str | None = None
    remote: str | None = None
    repo: str | None = None
    terminal_name: str | None = None
    config: bytes | None = None
    title: bytes | None = None
    title_dated: datetime | None = None
    project: str | None = None
    last_position: int = 0
    branch_at: datetime | None = None
    model_at: datetime | None = None
    title_at: datetime | None = None
    folder_at: datetime | None = None
    author: str | None = None

    def take(self, recorded: Recorded[Observation]) -> None:
        event = recorded.event
        if recorded.at < self.started_at:
            self.started_at = recorded.at
        if recorded.dated > self.dated:
            self.dated = recorded.dated
        if isinstance(event, SessionEnded):
            self.ended_at = max(self.ended_at or recorded.at, recorded.at)
        elif (until := recorded.until) > (self.active_at or until) or not self.active_at:
            self.active_at = until
        self.imported = self.imported or event.source == "transcript"
        self.terminal = event.terminal or self.terminal
        self.ai_tool = event.ai_tool or self.ai_tool
        self.last_position = recorded.position
        # A registration bears its session's start time, however late it is repeated.
        at = recorded.recorded_at if event.source == "api" else recorded.at
        if not event.agent_id:  # a subagent may have a model and a worktree of its own
            if event.branch and at >= (self.branch_at or at):
                self.branch, self.branch_at = event.branch, at
            if event.model and at >= (self.model_at or at):
                self.model, self.model_at = event.model, at
            if event.place:
                # A reforge only says where the work should go on. Where it was seen to go on counts for more.
                is_announced = event.source == "api" and isinstance(event, SessionDescribed)
                self._take_place(event.place, _AFTER_ALL if is_announced else at)
        if isinstance(event, SessionDescribed):
            self._take_description(event, at, recorded.dated)

    def _take_place(self, place: Place, at: datetime) -> None:
        if (not self.folder_at or at < self.folder_at) and (folder := place.root or place.cwd):
            self.folder, self.folder_at = folder, at  # the first: agents wander
        self.remote = self.remote or next(iter(place.remotes), None)

    def _take_description(self, event: SessionDescribed, at: datetime, dated: datetime) -> None:
        self.repo = event.repo or self.repo
        self.author = event.author or self.author
        self.terminal_name = event.terminal_name or self.terminal_name
        if event.config:
            self.config = msgspec.msgpack.encode(event.config)
        if event.title and at >= (self.title_at or at):
            self.title, self.title_at, self.title_dated = event.title.encode(), at, dated


def project(events: Events) -> Iterator[Write]:
    rows: dict[tuple[str, str], _Row] = {}
    for recorded in events:
        if recorded.session:
            key = recorded.space, recorded.session
            if key not in rows:
                rows[key] = _Row(*key, recorded.position, recorded.actor, recorded.at, recorded.dated)
            rows[key].take(recorded)
    for row in rows.values():
        row.ai_tool = canonical_tool(row.ai_tool)
        row.project = project_of(row.repo or row.remote, row.folder)
    yield Write("write", map(msgspec.structs.astuple, rows.values()))


VIEW = View("sessions", __file__, version=4, kinds=(Observation,), project=project)
