"""OpenCode's sessions: in its SQLite database, or as `opencode export` prints one.

`DATABASE#ID` is the path of one session. Its lines are pieces of an export: the heading, then each message.
"""

from collections.abc import Generator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.json import Decoder

from ingest.capture.agents.opencode.hook import data_folder, databases, own_call_id, request_of, tool_call
from ingest.capture.agents.prompts import typed_text
from ingest.capture.hook.steps import part, parts, text
from ingest.capture.transcripts.adapter import Adapter, Header, decode_line, open_database, read_lines
from ingest.capture.transcripts.calls import Calls
from ingest.capture.transcripts.recorder import Recorder
from ingest.events.conversation import ERROR, Log, SessionDescribed, Todo, TodoList, Usage
from ingest.events.fields import Count, Id, derived_id

_SESSIONS = """
    WITH RECURSIVE family (id) AS (
        SELECT id FROM session WHERE ? IN (id, '')
        UNION SELECT session.id FROM session JOIN family ON parent_id = family.id
    )
    SELECT s.id, s.parent_id, s.time_created, count(*), max(s.time_updated, max(m.time_updated))
    FROM family JOIN session s USING (id) JOIN message m ON m.session_id = s.id
    GROUP BY s.id
"""
_HEADING = """
    SELECT json_object('info', json_object(
        'id', id, 'parentID', parent_id, 'directory', directory, 'title', title,
        'time', json_object('created', time_created)
    )) FROM session WHERE id = ?
"""
_MESSAGES = """
    SELECT id, json_set(json_remove(data, '$.summary'), '$.id', id)
    FROM message WHERE session_id = ? ORDER BY time_created, id
"""
_PARTS = "SELECT json_set(data, '$.id', id) FROM part WHERE message_id = ? ORDER BY id"
_UNTITLED = ("New session - ", "Child session - ")

Milliseconds = Annotated[float, Meta(ge=0, lt=1e13)]


class Times(Struct):
    created: Milliseconds = 0
    completed: Milliseconds | None = None
    start: Milliseconds | None = None
    end: Milliseconds | None = None


class Cache(Struct):
    read: Count = 0
    write: Count = 0


class Tokens(Struct):
    total: Count | None = None
    input: Count = 0
    output: Count = 0  # newer versions leave reasoning out, which only the total shows
    reasoning: Count = 0
    cache: Cache = field(default_factory=Cache)


class Info(Struct):
    """Of a session or a message."""

    id: str
    time: Times
    parent_id: str | None = field(default=None, name="parentID")
    directory: str | None = None
    title: str = ""
    role: str = ""
    mode: str = ""
    model_id: Id | None = field(default=None, name="modelID")
    tokens: Tokens | None = None
    cost: Annotated[float, Meta(ge=0, lt=1e6)] = 0
    error: dict[str, Any] | None = None


class Message(Struct):
    info: Info
    parts: list[dict[str, Any]] = []


class Export(Struct):
    info: Info | None = None
    messages: list[Message] = []


_EXPORT = Decoder(Export)


class Reader(Adapter):
    FILE_NAMES = ("opencode*.db", "ses_*.json")

    @staticmethod
    def usual_paths() -> list[Path]:
        return list(map(Path, databases() or [f"{data_folder()}/opencode.db"]))

    @staticmethod
    def recognises(line: bytes, path: Path) -> Header | bool:
        for export in decode_line(_EXPORT, line):
            if (session := export.info) and session.directory:
                return _header(path, session.id, session.parent_id, session.time.created)
        return False

    @staticmethod
    def sessions_in(path: Path) -> list[tuple[Header, tuple[int, int]]] | None:
        """With an id after `#`, that session and its subagents."""
        database, wanted = _split(path)
        if database.suffix != ".db":
            return None
        with open_database(database) as connection:
            rows = connection.execute(_SESSIONS, [wanted]).fetchall()
        return [
            (_header(Path(f"{database.resolve()}#{own_id}"), own_id, parent_id, created), (size, changed))
            for own_id, parent_id, created, size, changed in rows
        ]

    @staticmethod
    def lines(path: Path) -> Generator[bytes]:
        database, session_id = _split(path)
        if not session_id:
            yield from read_lines(path)
            return
        with open_database(database) as connection:
            for (heading,) in connection.execute(_HEADING, [session_id]):
                yield f"{heading}\n".encode()
            for message_id, info in connection.execute(_MESSAGES, [session_id]):
                its_parts = ",".join(data for (data,) in connection.execute(_PARTS, [message_id]))
                yield f'{{"messages":[{{"info":{info},"parts":[{its_parts}]}}]}}\n'.encode()

    def begin_file(self, header: Header) -> None:
        self._header = header
        self._recorder = Recorder(self._out, "opencode", header.session_id, header.started, header.agent_id)
        self._calls = Calls(self._recorder)

    def read(self, line: bytes) -> None:
        for export in decode_line(_EXPORT, line):
            if export.info:
                self._described(export.info)
            for message in export.messages:
                created = _time(message.info.time.created)
                if created >= self._header.started:  # an older one was copied from the parent of a fork
                    self._recorder.now = created
                    (self._prompted if message.info.role == "user" else self._answered)(message)

    def _described(self, session: Info) -> None:
        self._recorder.move_to(session.directory)
        if not self._header.agent_id:
            title = None if session.title.startswith(_UNTITLED) else session.title or None
            self._recorder.add(derived_id(session.id, title or ""), SessionDescribed(title=title))

    def _prompted(self, message: Message) -> None:
        self._calls.files.forget_contents()
        request = typed_text([request_of(message.parts)])
        if self._header.agent_id:
            self._recorder.task(message.info.id, request, self._prompts)
        elif request:
            self._recorder.prompt(message.info.id, message.info.id, request, self._prompts)

    def _answered(self, message: Message) -> None:
        info, recorder = message.info, self._recorder
        if info.mode != "compaction":
            recorder.model = info.model_id or recorder.model
        for piece in message.parts:
            state = part(piece, "state")
            times = msgspec.convert(part(state or piece, "time"), Times)
            recorder.now = _time(times.end) if times.end else recorder.now
            if (
                piece.get("type") == "text"
                and (times.end or info.time.completed)
                and info.mode != "compaction"
            ):
                recorder.reply(text(piece, "id") or info.id, text(piece, "text") or "")
            elif state.get("status") in ("completed", "error"):
                self._finished(text(piece, "tool") or "", text(piece, "callID") or info.id, state)
        if info.tokens and (usage := _usage(info, info.tokens)).tokens:
            self._out.append(recorder.stamped_usage(usage, info.model_id))
        if info.error and info.error.get("name") == "MessageAbortedError":
            recorder.interruption(info.id)
        elif info.error:
            reason = text(part(info.error, "data"), "message") or text(info.error, "name") or ""
            recorder.add(info.id, Log(event_type=ERROR, content=reason))

    def _finished(self, name: str, call_id: str, state: dict[str, Any]) -> None:
        request, metadata = part(state, "input"), part(state, "metadata")
        call_id = own_call_id(self._header.agent_id or self._header.session_id, call_id)
        call = tool_call(name, call_id, request, state)
        call.failed = state["status"] == "error"
        if name == "todowrite" and not call.failed:
            todos = [each for each in parts(request, "todos") if each.get("status") != "cancelled"]
            items = [Todo(text(each, "content") or "", each.get("status") == "completed") for each in todos]
            self._recorder.add(call_id, TodoList(items=items))
        elif name == "question" and not call.failed:
            questions = [text(each, "question") or "" for each in parts(request, "questions")]
            chosen = msgspec.convert(metadata.get("answers", []), list[list[str]])
            self._recorder.answers(call_id, dict(zip(questions, map(", ".join, chosen), strict=False)))
        else:
            self._calls.record(call_id, call, text(metadata, "diff") or "")


def _split(path: Path) -> tuple[Path, str]:
    database, found, session_id = str(path).rpartition(".db#")
    return (Path(f"{database}.db"), session_id) if found else (path, "")


def _header(path: Path, own_id: str, parent_id: str | None, created: float) -> Header:
    return Header(path, parent_id or own_id, _time(created), own_id if parent_id else None)


def _time(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def _usage(message: Info, tokens: Tokens) -> Usage:
    """A cost of 0 means that OpenCode knows no price."""
    given = tokens.input + tokens.cache.read + tokens.cache.write
    has_reasoning_apart = tokens.total != given + tokens.output
    return Usage(
        message_id=message.id,
        input_tokens=tokens.input,
        output_tokens=tokens.output + tokens.reasoning * has_reasoning_apart,
        cache_read_tokens=tokens.cache.read,
        cache_write_tokens=tokens.cache.write,
        cost=f"{message.cost:.9f}" if message.cost else None,
    )
