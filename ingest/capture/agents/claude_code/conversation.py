"""The turns of one Claude Code agent: the session's own, or a subagent."""

from ingest.capture.agents.claude_code.records import CONTENT, Attachment, Message, Record
from ingest.capture.agents.claude_code.texts import announces_local_command, texts_of, typed_text
from ingest.capture.agents.claude_code.tools import Tools
from ingest.capture.command_output import head_and_tail
from ingest.capture.transcripts.lines import decode_part
from ingest.capture.transcripts.recorder import Prompts, Recorder
from ingest.events.conversation import ERROR, REPLY, Log, Usage
from ingest.events.delivery import Delivery


class Conversation:
    def __init__(
        self, out: list[Delivery], recorder: Recorder, prompts: Prompts, task_names: dict[str, str]
    ) -> None:
        self._out, self.recorder, self._prompts = out, recorder, prompts
        self._tools = Tools(recorder, task_names)
        self._last_turn_id: str | None = None
        self._local_command_follows = False
        self._usage: tuple[str, Delivery] | None = None

    def read(self, record: Record, uuid: str) -> None:
        if self.recorder.agent_id and self.recorder.prompt_id is None:
            self._find_parents_prompt(record)
        if record.type == "assistant" and record.message:
            self._assistant(record, uuid, record.message)
        elif record.type == "user" and record.message:
            self._user(record, uuid, record.message)
        elif record.attachment:
            self._attached(uuid, record.attachment)
        elif record.subtype == "api_error":
            detail = head_and_tail(bytes(record.error).decode())
            self.recorder.add(uuid, Log(event_type=ERROR, content=f"API error: {detail}"))

    def report_usage(self) -> None:
        if self._usage:
            self._out.append(self._usage[1])
        self._usage = None

    def _assistant(self, record: Record, uuid: str, message: Message) -> None:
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
        usage = Usage(
            message_id=message.id,
            input_tokens=tokens.input_tokens or 0,
            output_tokens=tokens.output_tokens or 0,
            cache_read_tokens=tokens.cache_read_input_tokens or 0,
            cache_write_tokens=tokens.cache_creation_input_tokens or 0,
        )
        total = usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens
        self._usage = message.id, self.recorder.stamped(f"{message.id}:{total}", usage)

    def _user(self, record: Record, uuid: str, message: Message) -> None:
        blocks = [] if isinstance(message.content, str) else message.content
        answers = [block for block in blocks if block.type == "tool_result"]
        for answer in answers:
            self._tools.answered(answer, record.tool_use_result)
        if answers:
            return
        texts = texts_of(message.content)
        self._tools.files.forget_contents()
        local, self._local_command_follows = self._local_command_follows, announces_local_command(texts)
        if record.is_meta or record.is_compact_summary or self._local_command_follows:
            return
        if self.recorder.agent_id:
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
            typed = attachment.origin is None or attachment.origin.kind == "human"
            text = typed_text(texts_of(decode_part(CONTENT, attachment.prompt)))
            if text and typed and not self.recorder.agent_id:
                self.recorder.prompt(uuid, None, text, self._prompts, queued=True)

    def _prompted(self, uuid: str, turn_id: str | None, text: str) -> None:
        if text:
            prompt_id = turn_id if turn_id != self._last_turn_id else None
            self._last_turn_id = turn_id or self._last_turn_id
            self.recorder.prompt(uuid, prompt_id, text, self._prompts)

    def _find_parents_prompt(self, record: Record) -> None:
        self.recorder.prompt_id = self._prompts.current_at(self.recorder.now) or record.prompt_id or None
