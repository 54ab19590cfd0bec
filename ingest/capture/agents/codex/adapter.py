"""Codex's rollouts: where they are, whose they are, and which of their turns are only replayed."""

import os
from collections.abc import Sequence
from pathlib import Path

from ingest.capture.agents.codex.records import RECORD, Payload
from ingest.capture.agents.codex.thread import Thread
from ingest.capture.transcripts.adapter import Header, UnknownRecordError
from ingest.capture.transcripts.lines import decode_line
from ingest.capture.transcripts.recorder import Prompts, Recorder
from ingest.events.delivery import Delivery
from ingest.events.sessions import SessionDescribed
from ingest.events.times import in_utc

_TYPES = frozenset({"session_meta", "turn_context", "event_msg", "response_item", "compacted", "world_state"})


class Codex:
    def __init__(self, out: list[Delivery], headers: Sequence[Header]) -> None:
        self._out = out
        self._prompts = Prompts()

    @staticmethod
    def usual_folders() -> list[Path]:
        home = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
        return [home / "sessions", home / "archived_sessions"]

    @staticmethod
    def recognises(line: bytes) -> Header | bool:
        for record in decode_line(RECORD, line):
            if record.type == "session_meta" and (thread_id := record.payload.id):
                parent = _parent_of(record.payload)
                return Header(parent or thread_id, in_utc(record.timestamp), thread_id if parent else None)
        return False

    @staticmethod
    def subagent_files(path: Path) -> list[Path]:
        return []  # they are rollouts like any other, filed by date

    def begin_file(self, header: Header) -> None:
        self._thread_id = header.agent_id or header.session_id
        self._recorder = Recorder(self._out, "codex", header.session_id, header.started, header.agent_id)
        self._thread = Thread(self._recorder, self._prompts, self._thread_id)
        self._remotes: tuple[str, ...] = ()
        self._descriptions = 0
        self._is_fork = self._replaying = False

    def read(self, line: bytes) -> None:
        for record in decode_line(RECORD, line):
            if record.type not in _TYPES:
                raise UnknownRecordError(record.type)
            payload, self._recorder.now = record.payload, in_utc(record.timestamp)
            if payload.turn_id and (record.type == "turn_context" or payload.type == "task_started"):
                self._replaying = self._is_fork and _made_before(payload.turn_id, self._thread_id)
                self._thread.begin_turn(payload.turn_id)
            if self._replaying:
                if payload.info:
                    self._thread.total_tokens = payload.info.total_token_usage.total_tokens
            elif record.type == "session_meta":
                self._opened(payload)
            elif record.type == "turn_context":
                self._settings_changed(payload)
            elif payload.thread_name:
                self._describe(SessionDescribed(title=payload.thread_name))
            else:
                self._thread.read(payload)

    def end_file(self) -> None:
        """Nothing is held back but running commands, which wait for the rest of their turn."""

    def _opened(self, meta: Payload) -> None:
        if meta.id != self._thread_id:
            return
        self._is_fork = self._is_fork or bool(meta.forked_from_id)
        if meta.git:
            self._recorder.branch = meta.git.branch or None
            self._remotes = (meta.git.repository_url,) if meta.git.repository_url else ()
        self._recorder.move_to(meta.cwd, self._remotes)
        self._describe(SessionDescribed(repo=next(iter(self._remotes), None)))

    def _settings_changed(self, context: Payload) -> None:
        self._recorder.move_to(context.cwd, self._remotes)
        if context.model and context.model != self._recorder.model:
            self._recorder.model = context.model
            self._describe(SessionDescribed())

    def _describe(self, description: SessionDescribed) -> None:
        if not self._recorder.agent_id:
            self._descriptions += 1
            self._recorder.add(f"{self._thread_id}:{self._descriptions}", description)


def _parent_of(meta: Payload) -> str | None:
    match meta.source:
        case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
            return meta.session_id if meta.session_id not in (None, meta.id) else parent
    return None


def _made_before(turn_id: str, thread_id: str) -> bool:
    """A version 7 UUID begins with the millisecond in which it was made."""
    return turn_id[14:15] == thread_id[14:15] == "7" and turn_id[:13] < thread_id[:13]
