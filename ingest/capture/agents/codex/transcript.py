"""Codex's rollouts: where they are, whose they are, and the turns in them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from ingest.capture.agents.codex.hook import patch_in
from ingest.capture.agents.codex.records import (
    ARGUMENTS,
    RECORD,
    USER_INPUT,
    Payload,
    Question,
    TokenInfo,
    Tokens,
    texts_of,
)
from ingest.capture.agents.codex.tools import Commands, command_text, parse_chunk, plan_in
from ingest.capture.agents.prompts import typed_text
from ingest.capture.hook.steps import ToolCall, part, parts, patch_edit, text, unfamiliar_tool
from ingest.capture.transcripts.adapter import Adapter, Header, UnknownRecordError, decode_line
from ingest.capture.transcripts.calls import Calls
from ingest.capture.transcripts.recorder import Prompts, Recorder
from ingest.content.json_text import decode_json
from ingest.events.conversation import ERROR, REPLY, Log, SessionDescribed, Todo, TodoList, Usage
from ingest.events.times import in_utc

_TYPES = frozenset(
    {"session_meta", "turn_context", "event_msg", "response_item", "compacted", "world_state"}
    | {"token_usage_record", "inter_agent_communication", "inter_agent_communication_metadata"}
    | {"dynamic_tools_updated", "security_risk_score", "realtime_item", "id_allocation"}
)
_DAY = len("rollout-YYYY-MM-DD")
_REFUSED_PATCH = "apply_patch verification failed"
_SHELL_TOOLS = frozenset({"exec_command", "write_stdin", "wait", "shell", "shell_command", "container.exec"})


class Reader(Adapter):
    @staticmethod
    def usual_paths() -> list[Path]:
        home = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
        return [home / "sessions", home / "archived_sessions"]

    @staticmethod
    def recognises(line: bytes, path: Path) -> Header | bool:
        for record in decode_line(RECORD, line):
            if record.type == "session_meta" and (thread_id := record.payload.id):
                parent = _parent_of(record.payload)
                return Header(
                    path, parent or thread_id, in_utc(record.timestamp), thread_id if parent else None
                )
        return False

    @staticmethod
    def subagent_files(path: Path) -> list[Path]:
        """They are rollouts like any other, filed and named by the time at which they began."""
        is_filed = all(folder.name.isdecimal() for folder in list(path.parents)[:3])
        nearby = path.parents[3].glob("*/*/*/rollout-*") if is_filed else path.parent.glob("rollout-*")
        return [other for other in nearby if other.name[:_DAY] >= path.name[:_DAY] and other != path]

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
                    self._thread.tokens.total = payload.info.total_token_usage.total_tokens
            elif record.type == "session_meta":
                self._opened(payload)
            elif record.type == "turn_context":
                self._settings_changed(payload)
            elif record.type == "token_usage_record" and payload.usage:
                self._thread.tokens.billed(payload, payload.usage)
            elif record.type == "compacted":
                self._thread.tokens.settle()
            elif payload.thread_settings:
                self._thread.tokens.service_tier = payload.thread_settings.service_tier
            elif payload.thread_name:
                self._describe(SessionDescribed(title=payload.thread_name))
            elif not (record.metadata and record.metadata.compaction_output):
                self._thread.read(payload)

    def end_file(self) -> None:
        """Running commands stay held back, and wait for the rest of their turn."""
        self._thread.tokens.count_ahead()

    def _opened(self, meta: Payload) -> None:
        if meta.id != self._thread_id:
            return
        self._thread.commands.reports_every_end = meta.history_mode == "paginated"
        self._thread.has_task = "guardian" not in str(meta.source)
        if meta.source == {"subagent": "review"} and all(header.agent_id for header in self._headers):
            self._recorder.agent_id = None  # without its session's file, the review is the session
        self._is_fork = self._is_fork or bool(meta.forked_from_id)
        if meta.git:
            self._recorder.branch = meta.git.branch or None
            self._remotes = (meta.git.repository_url,) if meta.git.repository_url else ()
        self._recorder.move_to(meta.cwd, self._remotes)
        self._describe(SessionDescribed(repo=next(iter(self._remotes), None)))

    def _settings_changed(self, context: Payload) -> None:
        self._recorder.move_to(context.cwd, self._remotes)
        self._thread.tokens.service_tier = context.service_tier or self._thread.tokens.service_tier
        if context.model and context.model != self._recorder.model:
            self._recorder.model = context.model
            self._describe(SessionDescribed())

    def _describe(self, description: SessionDescribed) -> None:
        if not self._recorder.agent_id:
            self._descriptions += 1
            self._recorder.add(f"{self._thread_id}:{self._descriptions}", description)


def _parent_of(meta: Payload) -> str | None:
    """The session of a subagent, or of a thread that Codex starts by itself, such as an approval's review."""
    source = meta.source if isinstance(meta.source, dict) else {}
    parent = meta.parent_thread_id or text(part(part(source, "subagent"), "thread_spawn"), "parent_thread_id")
    is_helper = parent or "subagent" in source or "internal" in source
    return meta.session_id if is_helper and meta.session_id not in (None, meta.id) else parent


def _made_before(turn_id: str, thread_id: str) -> bool:
    """A version 7 UUID begins with the millisecond in which it was made."""
    return turn_id[14:15] == thread_id[14:15] == "7" and turn_id[:13] < thread_id[:13]


class TokenCounter:
    """A response is reported as it is billed, and again in a running total. A compaction is only billed."""

    def __init__(self, recorder: Recorder, turn_id: str) -> None:
        self._recorder, self.turn_id = recorder, turn_id
        self._uncounted: tuple[Payload, Tokens] | None = None
        self.total = 0
        self.service_tier: str | None = None

    def billed(self, record: Payload, tokens: Tokens) -> None:
        self.settle()
        self._uncounted = record, tokens

    def counted(self, info: TokenInfo) -> None:
        if info.total_token_usage.total_tokens != self.total:
            self.total = info.total_token_usage.total_tokens
            record, tokens = self._uncounted or (Payload(), info.last_token_usage)
            self._add(f"{self.turn_id}:{self.total}", tokens, record.model)
        self.settle()

    def settle(self) -> None:
        """No total will include what was billed last."""
        if self._uncounted:
            record, tokens = self._uncounted
            self._add(record.response_id or f"{self.turn_id}:{self._recorder.now}", tokens, record.model)

    def count_ahead(self) -> None:
        """The file ends before the next total, so this takes the id that it will get from that."""
        if self._uncounted:
            record, tokens = self._uncounted
            self._add(
                f"{self.turn_id}:{self.total + tokens.input_tokens + tokens.output_tokens}",
                tokens,
                record.model,
            )

    def _add(self, message_id: str, tokens: Tokens, model: str | None) -> None:
        self._uncounted = None
        usage = Usage(
            message_id=message_id,
            input_tokens=max(
                tokens.input_tokens - tokens.cached_input_tokens - tokens.cache_write_input_tokens, 0
            ),
            output_tokens=tokens.output_tokens,
            cache_read_tokens=tokens.cached_input_tokens,
            cache_write_tokens=tokens.cache_write_input_tokens,
            service_tier=self.service_tier,
        )
        self._recorder.add(message_id, usage)
        usage.model = model or usage.model


class Thread:
    """The turns of one thread. Few records have ids, so they are numbered within their turn."""

    def __init__(self, recorder: Recorder, prompts: Prompts, thread_id: str) -> None:
        self._recorder, self._prompts = recorder, prompts
        self._calls = Calls(recorder)
        self._files = self._calls.files
        self.commands = Commands(recorder, self._files)
        self.tokens = TokenCounter(recorder, thread_id)
        self._patches: dict[str, ToolCall] = {}
        self._plans: dict[str, list[Todo]] = {}
        self._questions: dict[str, list[Question]] = {}
        self._turn_id = thread_id
        self._turn_is_unclaimed = False
        self.has_task = True  # an approval's review is given the whole history instead
        self._counts: dict[str, int] = {}
        self._unanswered_prompt: str | None = None

    def begin_turn(self, turn_id: str) -> None:
        if turn_id != self._turn_id:
            self.commands.turn_ended()
            self._turn_id, self._turn_is_unclaimed, self._counts = turn_id, True, {}
            self._unanswered_prompt = None
            self.tokens.settle()
            self.tokens.turn_id = turn_id
            if self._recorder.agent_id:
                self._recorder.prompt_id = self._prompts.current_at(self._recorder.now)

    def read(self, payload: Payload) -> None:
        call_id = payload.call_id or payload.id or ""
        match payload.type:
            case "token_count" if payload.info:
                self.tokens.counted(payload.info)
            case "function_call" | "custom_tool_call":
                self._called(call_id, payload)
            case "function_call_output" | "custom_tool_call_output":
                self._answered(call_id, texts_of(payload.output))
            case "message" if payload.role == "assistant":
                self._said(REPLY, "\n\n".join(texts_of(payload.content)))
            case "user_message" | "UserMessage":
                self._prompted(typed_text(texts_of(payload.message or payload.content)))
            case "exec_command_end" | "CommandExecution":
                command, output = command_text(payload.command), payload.aggregated_output or ""
                folder = payload.cwd and re.sub("^file://(.*)", lambda url: unquote(url[1]), payload.cwd)
                self.commands.ended(call_id, command, folder, output, payload.exit_code)
            case "mcp_tool_call_end" | "McpToolCall":
                self._served(call_id, payload)
            case "patch_apply_end" | "FileChange":
                self._patch_ended(call_id, payload)
            case "item_completed" if payload.item:
                self.read(payload.item)
            case "error" | "stream_error":
                self._said(ERROR, payload.message or "")
            case "task_complete" | "turn_aborted":
                self.commands.turn_ended()
                if payload.type == "turn_aborted" and not self._recorder.agent_id:
                    self._recorder.interruption(self._turn_id)

    def _next_id(self, kind: str) -> str:
        self._counts[kind] = self._counts.get(kind, 0) + 1
        return f"{self._turn_id}:{kind}:{self._counts[kind]}"

    def _prompted(self, text: str) -> None:
        self._files.forget_contents()
        if self._recorder.agent_id:
            self._recorder.task(self._next_id("task"), text if self.has_task else "", self._prompts)
        elif text and text != self._unanswered_prompt:  # a review writes its request twice
            delivery_id = self._next_id("prompt")
            prompt_id = self._turn_id if self._turn_is_unclaimed else None
            self._turn_is_unclaimed, self._unanswered_prompt = False, text
            self._recorder.prompt(delivery_id, prompt_id, text, self._prompts)

    def _said(self, event_type: str, text: str) -> None:
        self._unanswered_prompt = None
        if text.strip():
            self._recorder.add(self._next_id(event_type), Log(event_type=event_type, content=text.strip()))

    def _called(self, call_id: str, call: Payload) -> None:
        self._unanswered_prompt = None
        if call.name == "exec":
            self.commands.scripted(call_id, call.input)
            self._plans[call_id] = plan_in(call.input)
        elif call.name == "apply_patch" and call.input:
            self._await_patch(call_id, call.input)
        elif call.name in _SHELL_TOOLS or call.name in ("update_plan", "apply_patch", "request_user_input"):
            arguments = decode_json(ARGUMENTS, str(call.arguments).encode())
            if call.name == "update_plan":
                items = [Todo(step.step, step.status == "completed") for step in arguments.plan]
                self._recorder.add(call_id, TodoList(items=items))
            elif call.name == "request_user_input":
                self._questions[call_id] = arguments.questions
            elif call.name == "apply_patch":
                self._await_patch(call_id, arguments.input)
            elif patch := patch_in(arguments.cmd or command_text(arguments.command)):
                self._await_patch(call_id, patch[0], os.path.join(arguments.workdir or "", patch[1]))
            else:
                self.commands.called(call_id, arguments)
        else:
            self._files.forget_contents()

    def _await_patch(self, call_id: str, patch: str, folder: str = "") -> None:
        self._patches[call_id] = patch_edit(ToolCall("apply_patch", call_id), patch, folder)

    def _answered(self, call_id: str, texts: list[str]) -> None:
        if (questions := self._questions.pop(call_id, None)) and (reply := "".join(texts)).startswith("{"):
            given = decode_json(USER_INPUT, reply.encode()).answers
            answers = {
                each.question: ", ".join(given[each.id].answers) for each in questions if each.id in given
            }
            self._recorder.answers(call_id, answers)
        elif patch := self._patches.pop(call_id, None):
            patch.output = parse_chunk("\n".join(texts)).output
            patch.failed = "Success." not in patch.output[:200]
            self._calls.record(call_id, patch)
        else:
            self.commands.answered(call_id, texts)
            if (plan := self._plans.pop(call_id, None)) is not None:
                self._script_answered(call_id, plan, texts)

    def _script_answered(self, call_id: str, plan: list[Todo], texts: list[str]) -> None:
        """A plan, and a patch that does not fit, leave no record of their own."""
        if not (texts and texts[0].startswith("Script failed")):
            if plan:
                self._recorder.add(call_id, TodoList(items=plan))
        elif (reason := texts[-1].removeprefix("Script error:\n")).startswith(_REFUSED_PATCH):
            named = re.search(r"(?: in|to update|to delete|read) (/.*?):", reason)
            self._patch_failed(call_id, [named[1]] if named else [], reason)

    def _served(self, call_id: str, end: Payload) -> None:
        asked, result = end.invocation or end, end.result if isinstance(end.result, dict) else {}
        call, answer = ToolCall(f"mcp__{asked.server}__{asked.tool}", call_id), part(result, "Ok") or result
        call.output = "\n".join(text(block, "text") or "" for block in parts(answer, "content"))
        call.failed = end.status == "failed" or "Err" in result or bool(answer.get("isError"))
        self._calls.record(
            call_id, unfamiliar_tool(call, asked.arguments if isinstance(asked.arguments, dict) else {})
        )

    def _patch_ended(self, call_id: str, end: Payload) -> None:
        call = self._patches.pop(call_id, None)
        if end.success or (end.success is None and end.status == "completed"):
            self._calls.patched(call_id, end.changes, end.stdout or "", call)
        else:
            self._patch_failed(call_id, end.changes, end.stderr or str(end.status))

    def _patch_failed(self, call_id: str, paths: Iterable[str], reason: str) -> None:
        self._files.forget_contents()
        self._recorder.failure(call_id, "apply_patch", ", ".join(paths), reason)
