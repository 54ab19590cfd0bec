"""Copilot CLI's `events.jsonl`, which holds a session's events and those of its subagents."""

import re
import sqlite3
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.json import Decoder

from ingest.capture.agents.copilot.hook import home_folder, tool_call
from ingest.capture.agents.prompts import typed_text
from ingest.capture.hook.steps import part, text
from ingest.capture.transcripts.adapter import Adapter, Header, UnknownRecordError, decode_line, open_database
from ingest.capture.transcripts.calls import Calls
from ingest.capture.transcripts.recorder import Recorder
from ingest.events.conversation import ERROR, Log, SessionDescribed, Todo, TodoList, Usage
from ingest.events.fields import Count, derived_id
from ingest.events.times import in_utc

# An event's type begins with one of these subjects. Most events tell only of the program's own state.
_SUBJECTS = frozenset(
    {"abort", "agent", "assistant", "auto_mode_switch", "capabilities", "command", "commands", "elicitation"}
    | {
        "exit_plan_mode",
        "external_tool",
        "hook",
        "human_response",
        "mcp",
        "mcp_app",
        "model",
        "pending_messages",
    }
    | {
        "permission",
        "prompt_cache_break",
        "sampling",
        "sandbox",
        "session",
        "session_limits_exhausted",
        "skill",
    }
    | {"subagent", "system", "tool", "tool_search", "ui", "user", "user_input", "workflow"}
)
_MOST_REQUESTS = 10_000


class Tokens(Struct, rename="camel"):
    model: str | None = None
    api_call_id: str | None = None
    input_tokens: Count = 0  # those read from the cache and written to it included
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0

    def counts(self) -> list[int]:
        fresh = max(self.input_tokens - self.cache_read_tokens - self.cache_write_tokens, 0)
        return [fresh, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens]


class Requests(Struct):
    count: Count = 1


class Totals(Struct):
    usage: Tokens
    requests: Requests = field(default_factory=Requests)


class Event(Struct, rename="camel"):
    type: str
    id: str
    timestamp: datetime
    data: dict[str, Any]
    agent_id: str | None = None


_EVENT = Decoder(Event)


class Reader(Adapter):
    @staticmethod
    def usual_paths() -> list[Path]:
        return [Path(home_folder(), "session-state")]

    @staticmethod
    def recognises(line: bytes, path: Path) -> Header | bool:
        for event in decode_line(_EVENT, line):
            if event.type == "session.start" and (session_id := text(event.data, "sessionId")):
                return Header(path, session_id, in_utc(event.timestamp))
        return False

    def begin_file(self, header: Header) -> None:
        self._header = header
        self._threads: dict[str | None, tuple[Recorder, Calls]] = {}
        self._main = self._thread(None)[0]
        self._started: dict[str, Event] = {}
        self._has_usage_records = False
        self._totals: dict[tuple[object, str], list[int]] = {}

    def read(self, line: bytes) -> None:
        for event in decode_line(_EVENT, line):
            if event.type.partition(".")[0] not in _SUBJECTS:
                raise UnknownRecordError(event.type)
            data = event.data
            recorder, calls = self._thread(event.agent_id or text(data, "parentToolCallId"))
            recorder.now = in_utc(event.timestamp)
            match event.type:
                case "session.start" | "session.resume" | "session.context_changed" if not recorder.agent_id:
                    self._moved(event, part(data, "context") or data)
                case "session.model_change":
                    recorder.model = text(data, "newModel") or recorder.model
                case "session.title_changed" if not recorder.agent_id:
                    recorder.add(event.id, SessionDescribed(title=text(data, "title")))
                case "user.message":
                    calls.files.forget_contents()
                    self._prompted(recorder, event)
                case "assistant.message":
                    recorder.model = text(data, "model") or recorder.model
                    recorder.reply(event.id, text(data, "content") or "")
                case "tool.execution_start":
                    self._started[text(data, "toolCallId") or ""] = event
                case "tool.execution_complete":
                    self._finished(recorder, calls, text(data, "toolCallId") or "", data)
                case "session.usage_record":
                    self._has_usage_records = True
                    self._billed(recorder, event, part(data, "usage"))
                case "session.compaction_complete":
                    self._billed(recorder, event, part(data, "compactionTokensUsed"))
                case "session.shutdown" if not self._has_usage_records:
                    self._billed_in_total(event)
                case "session.error":
                    recorder.add(event.id, Log(event_type=ERROR, content=text(data, "message") or ""))
                case "abort" if not recorder.agent_id:
                    recorder.interruption(event.id)

    def end_file(self) -> None:
        """The to-do list is a table in a database beside the events, so only its last state is known."""
        with suppress(sqlite3.Error), open_database(self._header.path.with_name("session.db")) as database:
            rows = database.execute("SELECT title, status FROM todos ORDER BY rowid").fetchall()
            if rows and self._header.path.name == "events.jsonl":
                items = [Todo(str(title), status == "done") for title, status in rows]
                list_id = derived_id(self._header.session_id, self._main.prompt_id or "", repr(rows))
                self._main.add(list_id, TodoList(items=items))

    def _thread(self, agent_id: str | None) -> tuple[Recorder, Calls]:
        if agent_id not in self._threads:
            recorder = Recorder(self._out, "copilot", self._header.session_id, self._header.started, agent_id)
            if agent_id:
                recorder.place, recorder.branch = self._main.place, self._main.branch
                recorder.prompt_id = self._main.prompt_id
            self._threads[agent_id] = recorder, Calls(recorder, agent_id or self._header.session_id)
        return self._threads[agent_id]

    def _moved(self, event: Event, context: dict[str, Any]) -> None:
        repository, host = text(context, "repository"), text(context, "repositoryHost") or "github.com"
        self._main.move_to(text(context, "cwd"), (f"https://{host}/{repository}",) if repository else ())
        self._main.branch = text(context, "branch")
        self._main.model = text(event.data, "selectedModel") or self._main.model
        self._main.add(event.id, SessionDescribed())

    def _prompted(self, recorder: Recorder, event: Event) -> None:
        request, source = typed_text([text(event.data, "content") or ""]), text(event.data, "source") or ""
        is_injected = source.startswith(("skill-", "agent-", "system")) or event.data.get(
            "isAutopilotContinuation"
        )
        if recorder.agent_id:
            recorder.task(event.id, request, self._prompts)
        elif request and not is_injected:
            recorder.prompt(
                event.id, None, request, self._prompts, queued=event.data.get("delivery") == "steering"
            )

    def _finished(self, recorder: Recorder, calls: Calls, call_id: str, data: dict[str, Any]) -> None:
        if not (start := self._started.pop(call_id, None)):
            return
        result, name = part(data, "result"), text(start.data, "toolName") or ""
        said = text(result, "content") or text(part(data, "error"), "message") or ""
        call = tool_call(name, start.data.get("arguments"), said)
        call.failed = not data.get("success")
        if name == "ask_user" and not call.failed:
            question = text(part(start.data, "arguments"), "question", "message") or ""
            recorder.answers(call_id, {question: re.sub(r"^User (?:selected|responded): ", "", said)})
        # Its diffs show the end of the file as one more, empty line.
        diff = (text(result, "detailedContent") or "").rstrip(" \n") + "\n"
        calls.record(call_id, call, diff if "\n@@ " in diff else "")

    def _billed(self, recorder: Recorder, event: Event, reported: dict[str, Any]) -> None:
        tokens = msgspec.convert(reported, Tokens)
        if any(tokens.counts()):
            usage = _usage(tokens.api_call_id or event.id, tokens.counts())
            self._out.append(recorder.stamped_usage(usage, tokens.model))

    def _billed_in_total(self, shutdown: Event) -> None:
        """Older versions give only totals. They are spread over the requests, for the right price tier."""
        for model, totals in msgspec.convert(part(shutdown.data, "modelMetrics"), dict[str, Totals]).items():
            key, now = (
                (shutdown.data.get("sessionStartTime"), model),
                [totals.requests.count, *totals.usage.counts()],
            )
            added = [new - old for new, old in zip(now, self._totals.get(key, [0] * len(now)), strict=True)]
            self._totals[key] = now
            requests, *counts = added if min(added) >= 0 else now  # a resumed session may count anew
            requests = min(max(requests, 1), _MOST_REQUESTS)
            for number in range(requests if any(counts) else 0):
                share = [count // requests + (number < count % requests) for count in counts]
                self._out.append(
                    self._main.stamped_usage(_usage(f"{shutdown.id}:{model}:{number}", share), model)
                )


def _usage(message_id: str, counts: list[int]) -> Usage:
    fresh, output, read, written = counts
    return Usage(
        message_id=message_id,
        input_tokens=fresh,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
