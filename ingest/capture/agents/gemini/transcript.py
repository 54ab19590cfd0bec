"""Gemini CLI's chats: lines of JSON in which a message is written again as it grows, or one JSON object."""

import hashlib
import os
import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from ingest.capture.agents.gemini.hook import tool_call
from ingest.capture.agents.gemini.settings import FOLDER
from ingest.capture.agents.prompts import typed_text
from ingest.capture.hook.steps import part, parts, text
from ingest.capture.transcripts.adapter import Adapter, Header, UnknownRecordError, decode_line
from ingest.capture.transcripts.calls import Calls
from ingest.capture.transcripts.recorder import Recorder
from ingest.content.paths import folders_above
from ingest.events.conversation import ERROR, Log, SessionDescribed, Todo, TodoList, Usage
from ingest.events.fields import Count
from ingest.events.times import in_utc

_PATH = re.compile(r'(?:"|- )(/[^"\\\n]{1,1000})')
_AT_ONCE = timedelta(seconds=1)


class Tokens(Struct):
    input: Count = 0  # cached ones included
    cached: Count = 0
    tool: Count = 0
    output: Count = 0
    thoughts: Count = 0


class Call(Struct, rename="camel"):
    id: str
    name: str
    args: dict[str, Any] = {}
    status: str = ""
    timestamp: datetime | None = None
    result: Any = None
    result_display: Any = None


class Record(Struct, rename="camel"):
    """The file's heading, a message, or a change to either."""

    session_id: str | None = None
    project_hash: str | None = None
    start_time: datetime | None = None
    kind: str | None = None
    summary: str | None = None
    messages: "list[Record]" = []
    id: str | None = None
    type: str | None = None
    timestamp: datetime | None = None
    content: Any = None
    display_content: Any = None
    model: str | None = None
    tokens: Tokens | None = None
    tool_calls: list[Call] = []
    changed: "Record | None" = field(default=None, name="$set")
    patched: Any = field(default=None, name="$patch")
    rewound_to: str | None = field(default=None, name="$rewindTo")


_RECORD = Decoder(Record)


class Reader(Adapter):
    FILE_NAMES = (*Adapter.FILE_NAMES, "session-*.json")

    @staticmethod
    def usual_paths() -> list[Path]:
        return [Path(FOLDER).expanduser() / "tmp"]

    @staticmethod
    def recognises(line: bytes, path: Path) -> Header | bool:
        for record in decode_line(_RECORD, line):
            if record.session_id and record.project_hash and record.start_time:
                if record.kind == "subagent" and path.parents[1].name == "chats":
                    return Header(path, path.parent.name, in_utc(record.start_time), record.session_id)
                return Header(path, record.session_id, in_utc(record.start_time))
        return False

    @staticmethod
    def subagent_files(path: Path) -> list[Path]:
        """A session's file ends in the start of its id, which names the folder of its subagents."""
        start = path.name.partition(".")[0].rpartition("-")[2]
        return [other for other in path.parent.glob("*/*.json*") if other.parent.name.startswith(start)]

    def begin_file(self, header: Header) -> None:
        self._header = header
        self._recorder = Recorder(self._out, "gemini", header.session_id, header.started, header.agent_id)
        self._calls = Calls(self._recorder, header.session_id)
        self._recorded: set[str] = set()
        self._unanswered: Record | None = None
        self._copied_at: datetime | None = None

    def read(self, line: bytes) -> None:
        for record in decode_line(_RECORD, line):
            if record.patched or record.rewound_to:  # the work stays done, whatever the model now forgets
                self._copied_at = None
            elif record.id:
                self._message(record.id, record)
            elif record.project_hash or record.changed:
                self._described(record.changed or record)
            else:
                raise UnknownRecordError(record.type or "without a type")

    def end_file(self) -> None:
        self._record_prompt()

    def _described(self, record: Record) -> None:
        if record.project_hash:
            self._recorder.move_to(_project_folder(self._header.path, record.project_hash))
        for message in record.messages:
            self._message(message.id or "", message)
        if record.summary and not self._header.agent_id:
            title_id = f"{self._header.session_id}:{hashlib.sha256(record.summary.encode()).hexdigest()}"
            self._recorder.add(title_id, SessionDescribed(title=record.summary))

    def _message(self, message_id: str, message: Record) -> None:
        """Compression writes a summary as the user's, then copies of the last turns, all at once.

        The copies have new ids and name no model, so a prompt waits for the next message to show which it is.
        """
        at = in_utc(message.timestamp or self._recorder.now)
        if message.type == "gemini" and not message.model and isinstance(message.content, list):
            self._copied_at = at
        if self._copied_at and abs(at - self._copied_at) < _AT_ONCE and not message.model:
            self._unanswered = None
            return
        self._record_prompt()
        if message.type == "user":
            self._unanswered = message if self._is_new(message_id) else None
            return
        self._recorder.now, said = at, "".join(_texts(message.content))
        if message.type == "gemini":
            self._recorder.model = message.model or self._recorder.model
            if said and self._is_new(message_id):
                self._recorder.reply(message_id, said)
            if message.tokens and self._is_new(f"{message_id}:{message.tokens}"):
                self._out.append(self._recorder.stamped_usage(_usage(message_id, message.tokens)))
            for call in message.tool_calls:
                if call.status in ("success", "error", "cancelled") and self._is_new(call.id):
                    self._finished(call)
        elif message.type == "error":
            self._recorder.add(message_id, Log(event_type=ERROR, content=said))
        elif said.startswith("Request cancelled"):
            self._recorder.interruption(message_id)

    def _record_prompt(self) -> None:
        message, self._unanswered = self._unanswered, None
        if not (message and message.id):
            return
        if request := typed_text(["".join(_texts(message.display_content or message.content))]):
            self._recorder.now = in_utc(message.timestamp or self._recorder.now)
            self._calls.files.forget_contents()
            if self._header.agent_id:
                self._recorder.task(message.id, request, self._prompts)
            else:
                self._recorder.prompt(message.id, None, request, self._prompts)

    def _finished(self, made: Call) -> None:
        self._recorder.now = in_utc(made.timestamp or self._recorder.now)
        results = parts({"result": made.result}, "result")
        response = part(part(results[0], "functionResponse"), "response") if results else {}
        display = made.result_display if isinstance(made.result_display, dict) else {}
        call = tool_call(made.name, made.args, text(response, "output", "error") or "", display)
        call.failed = made.status != "success"
        call_id = f"{self._header.agent_id or self._header.session_id}-{made.id}"
        if made.name == "write_todos" and not call.failed:
            todos = [each for each in parts(made.args, "todos") if each.get("status") != "cancelled"]
            items = [
                Todo(text(each, "description") or "", each.get("status") == "completed") for each in todos
            ]
            self._recorder.add(call_id, TodoList(items=items))
        else:
            self._calls.record(call_id, call, text(display, "fileDiff") or "")

    def _is_new(self, key: str) -> bool:
        is_new = key not in self._recorded
        self._recorded.add(key)
        return is_new


def _texts(content: Any) -> list[str]:
    if isinstance(content, list):
        return [piece for each in content for piece in _texts(each)]
    if isinstance(content, dict):
        return [] if content.get("thought") else [text(content, "text") or ""]
    return [content] if isinstance(content, str) else []


def _usage(message_id: str, tokens: Tokens) -> Usage:
    return Usage(
        message_id=message_id,
        input_tokens=max(tokens.input - tokens.cached, 0) + tokens.tool,
        output_tokens=tokens.output + tokens.thoughts,
        cache_read_tokens=tokens.cached,
    )


def _project_folder(chat: Path, project_hash: str) -> str | None:
    """A chat has only the folder's hash. The path is in a file near it, or else among those that it names."""
    marks = (folder / ".project_root" for folder in list(chat.parents)[:3])
    if mark := next(filter(Path.is_file, marks), None):
        return mark.read_text(errors="replace").strip()
    with chat.open(errors="replace") as file:
        named = {*_PATH.findall(file.read(4 * 1024 * 1024)), os.getcwd()}
    folders = {folder for path in named for folder in (path, *folders_above(path))}
    return next(
        (each for each in folders if hashlib.sha256(os.fsencode(each)).hexdigest() == project_hash), None
    )
