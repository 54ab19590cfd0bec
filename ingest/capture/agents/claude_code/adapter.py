"""Claude Code's transcripts: where they are, and which conversation each record belongs to."""

import os
from collections.abc import Sequence
from pathlib import Path

from ingest.capture.agents.claude_code.conversation import Conversation
from ingest.capture.agents.claude_code.records import RECORD, Record
from ingest.capture.transcripts.adapter import Header, UnknownRecordError
from ingest.capture.transcripts.lines import decode_line, decode_part
from ingest.capture.transcripts.recorder import Prompts, Recorder
from ingest.events.delivery import Delivery
from ingest.events.sessions import SessionDescribed
from ingest.events.times import in_utc

_TURNS = frozenset({"user", "assistant", "attachment", "system"})
_TITLES = frozenset({"summary", "ai-title", "custom-title"})
_BOOKKEEPING = frozenset(
    {"progress", "file-history-snapshot", "queue-operation", "last-prompt", "mode", "permission-mode"}
    | {"bridge-session", "pr-link", "tag", "agent-name", "agent-color", "agent-setting", "worktree-state"}
)


class ClaudeCode:
    def __init__(self, out: list[Delivery], headers: Sequence[Header]) -> None:
        self._out = out
        self._agents_with_files = {header.agent_id for header in headers if header.agent_id}
        self._prompts = Prompts()
        self._task_names: dict[str, str] = {}  # by number; the agent and its subagents share them

    @staticmethod
    def usual_folders() -> list[Path]:
        return [Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser() / "projects"]

    @staticmethod
    def recognises(line: bytes) -> Header | bool:
        for record in decode_line(RECORD, line):
            if record.uuid and record.session_id and record.timestamp:
                return Header(record.session_id, in_utc(record.timestamp), _agent_of(record))
            if record.type in _TITLES or record.type in _BOOKKEEPING:
                return True
        return False

    @staticmethod
    def subagent_files(path: Path) -> list[Path]:
        own_folder = path.with_name(path.name.partition(".jsonl")[0]) / "subagents"
        return [*own_folder.rglob("agent-*.jsonl*"), *path.parent.glob("agent-*.jsonl*")]

    def begin_file(self, header: Header) -> None:
        self._header = header
        self._conversations: dict[str | None, Conversation] = {}
        self._described: tuple[str | None, ...] = ()
        self._waiting_titles: dict[str | None, str] = {}  # by the record that must turn up first
        self._title: str | None = None
        self._title_count = 0
        self._named_by_user = False

    def read(self, line: bytes) -> None:
        for record in decode_line(RECORD, line):
            if record.type in _TURNS:
                self._turn(record)
            elif record.data and record.data.type == "agent_progress":
                if record.data.agent_id not in self._agents_with_files:
                    self._turn(_nested_in(record, decode_part(RECORD, record.data.message)))
            elif record.type in _TITLES:
                self._titled(record)
            elif record.type not in _BOOKKEEPING:
                raise UnknownRecordError(record.type)

    def end_file(self) -> None:
        for conversation in self._conversations.values():
            conversation.report_usage()

    def _turn(self, record: Record) -> None:
        if not record.uuid or (record.type in ("user", "assistant") and not record.message):
            raise UnknownRecordError(f"incomplete {record.type}")
        agent_id = _agent_of(record)
        if not (conversation := self._conversations.get(agent_id)):
            recorder = Recorder(
                self._out, "claude-code", self._header.session_id, self._header.started, agent_id
            )
            conversation = self._conversations[agent_id] = Conversation(
                self._out, recorder, self._prompts, self._task_names
            )
        recorder = conversation.recorder
        origin = record.forked_from.session_id if record.forked_from else record.session_id
        recorder.session_id = origin or recorder.session_id
        recorder.now = in_utc(record.timestamp or recorder.now)
        recorder.branch = None if record.git_branch in ("", "HEAD") else record.git_branch
        recorder.move_to(record.cwd)
        conversation.read(record, record.uuid)
        if not agent_id:
            self._describe(recorder, record.uuid)

    def _describe(self, recorder: Recorder, uuid: str) -> None:
        described = (recorder.session_id, recorder.branch, recorder.model)
        if described != self._described:
            self._described = described
            recorder.add(f"{recorder.session_id}:{uuid}", SessionDescribed())
        if self._waiting_titles:
            for key in (uuid, None):
                self._retitle(recorder, self._waiting_titles.pop(key, None))

    def _titled(self, record: Record) -> None:
        title = record.custom_title or record.ai_title or record.summary
        if not title or (self._named_by_user and not record.custom_title):
            return
        self._named_by_user = bool(record.custom_title)
        if conversation := self._conversations.get(None):
            self._retitle(conversation.recorder, title)
        else:  # summaries at the top of a file are often those of other sessions
            self._waiting_titles[record.leaf_uuid] = title

    def _retitle(self, recorder: Recorder, title: str | None) -> None:
        if title and title != self._title:
            self._title, self._title_count = title, self._title_count + 1
            recorder.add(f"{recorder.session_id}:title:{self._title_count}", SessionDescribed(title=title))


def _agent_of(record: Record) -> str | None:
    return (record.agent_id or "subagent") if record.is_sidechain else None


def _nested_in(outer: Record, inner: Record) -> Record:
    inner.is_sidechain, inner.agent_id = True, outer.data.agent_id if outer.data else None
    inner.session_id, inner.forked_from = outer.session_id, outer.forked_from
    inner.cwd, inner.git_branch = outer.cwd, outer.git_branch
    inner.uuid, inner.timestamp = inner.uuid or outer.uuid, inner.timestamp or outer.timestamp
    return inner
