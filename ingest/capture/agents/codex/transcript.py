"""Codex's rollouts: where they are, whose they are, and the turns in them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ingest.capture.agents.codex.records import (
    ARGUMENTS,
    RECORD,
    USER_INPUT,
    FileChange,
    Payload,
    Question,
    TokenInfo,
    texts_of,
)
from ingest.capture.agents.codex.tools import (
    Commands,
    change_of,
    command_text,
    parse_chunk,
    requested_changes,
)
from ingest.capture.transcripts.adapter import Header, UnknownRecordError
from ingest.capture.transcripts.files import Files
from ingest.capture.transcripts.lines import decode_line
from ingest.capture.transcripts.recorder import Prompts, Recorder
from ingest.content.json_text import decode_json
from ingest.events.conversation import ERROR, REPLY, Log, Todo, TodoList, Usage
from ingest.events.delivery import Delivery
from ingest.events.sessions import SessionDescribed
from ingest.events.times import in_utc

_TYPES = frozenset({"session_meta", "turn_context", "event_msg", "response_item", "compacted", "world_state"})
_SHELL_TOOLS = frozenset({"exec_command", "write_stdin", "wait", "shell", "shell_command", "container.exec"})


class Reader:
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


class Thread:
    """The turns of one thread. Few records have ids, so they are numbered within their turn."""

    def __init__(self, recorder: Recorder, prompts: Prompts, thread_id: str) -> None:
        self._recorder, self._prompts = recorder, prompts
        self._files = Files(recorder)
        self._commands = Commands(recorder, self._files)
        self._patches: dict[str, str] = {}
        self._questions: dict[str, list[Question]] = {}
        self._turn_id = thread_id
        self._turn_is_unclaimed = False
        self._counts: dict[str, int] = {}
        self._unanswered_prompt: str | None = None
        self.total_tokens = 0

    def begin_turn(self, turn_id: str) -> None:
        if turn_id != self._turn_id:
            self._commands.turn_ended()
            self._turn_id, self._turn_is_unclaimed, self._counts = turn_id, True, {}
            self._unanswered_prompt = None

    def read(self, payload: Payload) -> None:
        call_id = payload.call_id or payload.id or ""
        match payload.type:
            case "token_count" if payload.info:
                self._count_tokens(payload.info)
            case "function_call" | "custom_tool_call":
                self._called(call_id, payload)
            case "function_call_output" | "custom_tool_call_output":
                self._answered(call_id, texts_of(payload.output))
            case "message" if payload.role == "assistant":
                self._said(REPLY, "\n\n".join(texts_of(payload.content)))
            case "user_message" | "UserMessage":
                self._prompted((payload.message or "\n\n".join(texts_of(payload.content))).strip())
            case "exec_command_end" | "CommandExecution":
                output = payload.aggregated_output or ""
                self._commands.ended(call_id, command_text(payload.command), output, payload.exit_code)
            case "patch_apply_end" | "FileChange":
                self._patch_ended(call_id, payload)
            case "item_completed" if payload.item:
                self.read(payload.item)
            case "error" | "stream_error":
                self._said(ERROR, payload.message or "")
            case "task_complete" | "turn_aborted":
                self._commands.turn_ended()
                if payload.type == "turn_aborted" and not self._recorder.agent_id:
                    self._recorder.interruption(self._turn_id)

    def _next_id(self, kind: str) -> str:
        self._counts[kind] = self._counts.get(kind, 0) + 1
        return f"{self._turn_id}:{kind}:{self._counts[kind]}"

    def _prompted(self, text: str) -> None:
        self._files.forget_contents()
        if self._recorder.agent_id:
            self._recorder.prompt_id = self._prompts.current_at(self._recorder.now)
        elif text and text != self._unanswered_prompt:  # a review writes its request twice
            delivery_id = self._next_id("prompt")
            prompt_id = self._turn_id if self._turn_is_unclaimed else None
            self._turn_is_unclaimed, self._unanswered_prompt = False, text
            self._recorder.prompt(delivery_id, prompt_id, text, self._prompts)

    def _said(self, event_type: str, text: str) -> None:
        self._unanswered_prompt = None
        if text.strip():
            self._recorder.add(self._next_id(event_type), Log(event_type=event_type, content=text.strip()))

    def _count_tokens(self, info: TokenInfo) -> None:
        if info.total_token_usage.total_tokens == self.total_tokens:
            return
        self.total_tokens, tokens = info.total_token_usage.total_tokens, info.last_token_usage
        usage = Usage(
            message_id=f"{self._turn_id}:{self.total_tokens}",
            input_tokens=max(
                tokens.input_tokens - tokens.cached_input_tokens - tokens.cache_write_input_tokens, 0
            ),
            output_tokens=tokens.output_tokens,
            cache_read_tokens=tokens.cached_input_tokens,
            cache_write_tokens=tokens.cache_write_input_tokens,
        )
        self._recorder.add(usage.message_id, usage)

    def _called(self, call_id: str, call: Payload) -> None:
        self._unanswered_prompt = None
        if call.name == "exec":
            self._commands.scripted(call_id, call.input)
        elif call.name == "apply_patch" and call.input:
            self._patches[call_id] = call.input
        elif call.name == "request_user_input":
            self._questions[call_id] = decode_json(ARGUMENTS, str(call.arguments).encode()).questions
        elif call.name in _SHELL_TOOLS or call.name in ("update_plan", "apply_patch"):
            arguments = decode_json(ARGUMENTS, str(call.arguments).encode())
            if call.name == "update_plan":
                items = [Todo(step.step, step.status == "completed") for step in arguments.plan]
                self._recorder.add(call_id, TodoList(items=items))
            elif call.name == "apply_patch":
                self._patches[call_id] = arguments.input
            elif isinstance(arguments.command, list) and arguments.command[:1] == ["apply_patch"]:
                self._patches[call_id] = arguments.command[-1]
            else:
                self._commands.called(call_id, arguments)
        else:
            self._files.forget_contents()

    def _answered(self, call_id: str, texts: list[str]) -> None:
        if (questions := self._questions.pop(call_id, None)) and (reply := "".join(texts)).startswith("{"):
            given = decode_json(USER_INPUT, reply.encode()).answers
            answers = {
                each.question: ", ".join(given[each.id].answers) for each in questions if each.id in given
            }
            self._recorder.answers(call_id, answers)
        elif (patch := self._patches.pop(call_id, None)) is None:
            self._commands.answered(call_id, texts)
        else:
            self._patch_answered(call_id, patch, texts)

    def _patch_answered(self, call_id: str, patch: str, texts: list[str]) -> None:
        place, summary = self._recorder.place, parse_chunk("\n".join(texts)).output
        changes = dict(requested_changes(patch, place.cwd if place else None))
        if summary.startswith("Success."):
            self._patched(call_id, changes, summary)
        else:
            self._patch_failed(call_id, changes, summary)

    def _patch_ended(self, call_id: str, end: Payload) -> None:
        self._patches.pop(call_id, None)
        if end.success or (end.success is None and end.status == "completed"):
            self._patched(call_id, end.changes, end.stdout or "")
        else:
            self._patch_failed(call_id, end.changes, end.stderr or str(end.status))

    def _patched(self, call_id: str, changes: dict[str, FileChange], summary: str) -> None:
        for path, reported in changes.items():
            change = change_of(path, reported, summary, self._files.carried(path))
            self._files.record(call_id, "apply_patch", change)

    def _patch_failed(self, call_id: str, paths: Iterable[str], reason: str) -> None:
        self._files.forget_contents()
        self._recorder.failure(call_id, "apply_patch", ", ".join(paths), reason)
