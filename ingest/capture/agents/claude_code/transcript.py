"""Claude Code's transcripts: where they are, and the conversations in them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ingest.capture.agents.claude_code.forks import copied_records
from ingest.capture.agents.claude_code.records import (
    CONTENT,
    MESSAGE,
    RECORD,
    Attachment,
    Message,
    Origin,
    Record,
    Tokens,
    texts_of,
)
from ingest.capture.agents.claude_code.tools import Tools
from ingest.capture.agents.prompts import announces_local_command, typed_text
from ingest.capture.ignoring import head_and_tail
from ingest.capture.transcripts.adapter import Adapter, Header, UnknownRecordError, decode_line, decode_part
from ingest.capture.transcripts.recorder import Prompts, Recorder
from ingest.events.conversation import COMMAND_TEXT, ERROR, REPLY, Log, SessionDescribed, Usage
from ingest.events.delivery import Delivery
from ingest.events.times import in_utc

_TURNS = frozenset({"user", "assistant", "attachment", "system"})
_SIDE_CALLS = "model-calls"  # the subagent under which compactions and the like are kept
_TITLES = frozenset({"summary", "ai-title", "custom-title"})
_BOOKKEEPING = frozenset(
    {"progress", "file-history-snapshot", "queue-operation", "last-prompt", "mode", "permission-mode"}
    | {"bridge-session", "pr-link", "tag", "agent-name", "agent-color", "agent-setting", "worktree-state"}
    | {
        "api-request",
        "api-request-blob",
        "api-request-route",
        "api-request-shape",
        "call-started",
        "tools-used",
    }
    | {"atis-latch", "cost-state", "frame-link", "continued-in", "file-history-delta", "attribution-snapshot"}
    | {"content-replacement", "speculation-accept", "task-summary", "relocated", "isolation-latch"}
    | {"marble-origami-commit", "marble-origami-snapshot", "fork-context-ref", "started", "result"}
    | {"session-owner", "artifact-comment-monitor", "artifact-autoreact-ledger", "history-suppression"}
    | {"ended-by-model", "repl-mode", "memory-mode"}
)


class Reader(Adapter):
    FILE_NAMES = (*Adapter.FILE_NAMES, "calls.jsonl.record")

    def __init__(self, out: list[Delivery], headers: Sequence[Header]) -> None:
        super().__init__(out, headers)
        self._agents_with_files = {header.agent_id for header in headers if header.agent_id}
        self._task_names: dict[str, str] = {}  # by number; the agent and its subagents share them

    @staticmethod
    def usual_paths() -> list[Path]:
        return [Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser() / "projects"]

    @staticmethod
    def recognises(line: bytes, path: Path) -> Header | bool:
        for record in decode_line(RECORD, line):
            if record.uuid and record.session_id and record.timestamp:
                return Header(path, record.session_id, in_utc(record.timestamp), _agent_of(record))
            if record.type in _TITLES or record.type in _BOOKKEEPING:
                return True
        return False

    @staticmethod
    def subagent_files(path: Path) -> list[Path]:
        own_folder = path.with_name(path.name.partition(".jsonl")[0]) / "subagents"
        return [*own_folder.rglob("*.jsonl*"), *path.parent.glob("agent-*.jsonl*")]

    def begin_file(self, header: Header) -> None:
        self._header = header
        self._copied = set() if header.agent_id else copied_records(header.path)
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
                self._out, recorder, self._prompts, Tools(recorder, self._task_names, str(self._header.path))
            )
        recorder = conversation.recorder
        origin = record.forked_from.session_id if record.forked_from else record.session_id
        recorder.session_id = origin or recorder.session_id
        recorder.now = in_utc(record.timestamp or recorder.now)
        recorder.branch = None if record.git_branch in ("", "HEAD") else record.git_branch
        recorder.move_to(record.cwd)
        if record.uuid in self._copied and recorder.session_id == self._header.session_id:
            conversation.pass_over(record, record.uuid)
            return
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


class Conversation:
    """The turns of one agent: the session's own, or a subagent."""

    def __init__(self, out: list[Delivery], recorder: Recorder, prompts: Prompts, tools: Tools) -> None:
        self._out, self.recorder, self._prompts = out, recorder, prompts
        self._tools = tools
        self._last_turn_id: str | None = None
        self._local_command_follows = False
        self._usage: tuple[str, list[Delivery]] | None = None
        self._follows_slash_command = False
        self._side_call_models: dict[bytes, str | None] = {}

    def read(self, record: Record, uuid: str) -> None:
        if self.recorder.agent_id and self.recorder.prompt_id is None:
            self._find_parents_prompt(record)
        if self.recorder.agent_id == _SIDE_CALLS:
            self._side_call(uuid, record.attachment)
        elif record.type == "assistant" and record.message:
            self._assistant(record, uuid, record.message)
        elif record.type == "user" and record.message:
            self._user(record, uuid, record.message)
        elif record.attachment:
            self._attached(uuid, record.attachment)
        elif record.subtype == "api_error":
            detail = head_and_tail(bytes(record.error).decode())
            self.recorder.add(uuid, Log(event_type=ERROR, content=f"API error: {detail}"))

    def pass_over(self, record: Record, uuid: str) -> None:
        """Another session made this record. A fork that goes on in mid-turn still serves its prompt."""
        if record.type == "user":
            kept = len(self._out)
            self.read(record, uuid)
            del self._out[kept:]
            self._last_turn_id = None  # a copy can bear the id of the fork's first prompt

    def report_usage(self) -> None:
        if self._usage:
            self._out += self._usage[1]
        self._usage = None

    def _assistant(self, record: Record, uuid: str, message: Message) -> None:
        self._follows_slash_command = False
        synthetic = message.model == "<synthetic>"
        if not synthetic:
            self.recorder.model = message.model or self.recorder.model
            self._count_tokens(message)
        text = "\n\n".join(texts_of(message.content)).strip()
        if text and (record.is_api_error_message or not synthetic):
            self.recorder.add(
                uuid, Log(event_type=ERROR if record.is_api_error_message else REPLY, content=text)
            )
        if not isinstance(message.content, str):
            for block in message.content:
                if block.type == "tool_use":
                    self._tools.called(block)

    def _count_tokens(self, message: Message) -> None:
        """Every line of a reply repeats its usage, which can grow, so only the last is sent."""
        if not (message.id and (tokens := message.usage)):
            return
        if self._usage and self._usage[0] != message.id:
            self.report_usage()
        # An advisor's calls and the server's compactions are billed beside the reply's own counts.
        extras = [
            self._usage_of(f"{message.id}:{index}", each, each.model)
            for index, each in enumerate(tokens.iterations or ())
            if each.type in ("advisor_message", "compaction")
        ]
        self._usage = message.id, [self._usage_of(message.id, tokens), *extras]

    def _side_call(self, uuid: str, attachment: Attachment | None) -> None:
        if attachment and attachment.type == "model_call":
            sent, came = (decode_part(MESSAGE, each) for each in (attachment.sent, attachment.came))
            model = sent.model or self._side_call_models.get(bytes(attachment.source))
            self._side_call_models[bytes(attachment.source)] = model
            if came.usage:
                self._out.append(self._usage_of(uuid, came.usage, came.model or model))

    def _usage_of(self, message_id: str, tokens: Tokens, model: str | None = None) -> Delivery:
        usage = Usage(
            message_id=message_id,
            input_tokens=tokens.input_tokens or 0,
            output_tokens=tokens.output_tokens or 0,
            cache_read_tokens=tokens.cache_read_input_tokens or 0,
            cache_write_tokens=tokens.cache_creation_input_tokens or 0,
            service_tier="fast" if tokens.speed == "fast" else None,
        )
        if tokens.cache_creation:
            usage.hour_cache_write_tokens = tokens.cache_creation.ephemeral_1h_input_tokens or 0
        return self.recorder.stamped_usage(usage, model)

    def _user(self, record: Record, uuid: str, message: Message) -> None:
        blocks = [] if isinstance(message.content, str) else message.content
        answers = [block for block in blocks if block.type == "tool_result"]
        for answer in answers:
            self._tools.answered(answer, record.tool_use_result)
        texts = texts_of(message.content)
        if answers:
            # What the user types on allowing a tool comes beside its result.
            if texts and not record.is_meta:
                self._remarked(uuid, record.origin, texts)
            return
        self._tools.files.forget_contents()
        local, self._local_command_follows = self._local_command_follows, announces_local_command(texts)
        follows_slash_command, self._follows_slash_command = self._follows_slash_command, False
        if record.is_meta and follows_slash_command and texts:
            text = re.sub(r"\ABase directory for this skill:.*", "", "\n".join(texts)).strip()
            self.recorder.add(
                uuid,
                Log(event_type=COMMAND_TEXT, content=text[:1000].rpartition(" ")[0] if text[1000:] else text),
            )
        if record.is_meta or record.is_compact_summary or self._local_command_follows:
            return
        if self.recorder.agent_id:
            self.recorder.task(uuid, typed_text(texts), self._prompts)
            self._find_parents_prompt(record)
        elif record.origin is None or record.origin.kind == "human":
            if any(text.startswith("[Request interrupted by user") for text in texts):
                self.recorder.interruption(uuid)
            text = typed_text(texts, local=local)
            self._prompted(uuid, record.prompt_id, text or "[image]" * any(b.type == "image" for b in blocks))

    def _attached(self, uuid: str, attachment: Attachment) -> None:
        if attachment.type == "edited_text_file":
            self._tools.files.forget_contents()
        elif attachment.type == "queued_command" and attachment.command_mode == "prompt":
            self._remarked(uuid, attachment.origin, texts_of(decode_part(CONTENT, attachment.prompt)))

    def _remarked(self, uuid: str, origin: Origin | None, texts: list[str]) -> None:
        """Words that reached the agent in the middle of its turn."""
        is_users = (origin is None or origin.kind == "human") and not self.recorder.agent_id
        if is_users and (text := typed_text(texts)):
            self.recorder.prompt(uuid, None, text, self._prompts, queued=True)

    def _prompted(self, uuid: str, turn_id: str | None, text: str) -> None:
        if text:
            prompt_id = turn_id if turn_id != self._last_turn_id else None
            self._last_turn_id = turn_id or self._last_turn_id
            self.recorder.prompt(uuid, prompt_id, text, self._prompts)
            self._follows_slash_command = text.startswith("/")

    def _find_parents_prompt(self, record: Record) -> None:
        self.recorder.prompt_id = self._prompts.current_at(self.recorder.now) or record.prompt_id or None
