"""The events of a session: its description and its end, what was said and run in it, and what it cost."""

from datetime import UTC, datetime
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ingest.events.base import Observation
from ingest.events.fields import Count, Dollars, ExitCode, FilePath, Id, Label, Seconds

PROMPT = "user_prompt"
REPLY = "assistant_output"
ERROR = "error"
INTERRUPTION = "interruption"  # the user stopped the agent in mid-task
COMMAND_TEXT = "command_text"  # the start of the instructions that a slash command stands for
SUBAGENT_TASK = "subagent_task"  # what a subagent was asked to do
ANSWER = "user_answer"  # a question or a tool call of the agent's, and what the user said to it
PLAN_APPROVED = "plan_approved"
PLAN_REJECTED = "plan_rejected"  # the plan, and what the user said to it

_BEFORE_ANSWER = "\n\nAnswer: "


class SessionDescribed(Observation, tag="session_described", kw_only=True):
    """What is known about a session so far. Later reports add to it, field by field."""

    title: str | None = None
    terminal_name: Label | None = None
    repo: Label | None = None
    author: Label | None = None  # who did the work, where someone else recorded it
    config: dict[str, Any] | None = None


class SessionEnded(Observation, tag="session_ended", kw_only=True):
    reason: Label | None = None


class Heartbeat(Observation, tag="heartbeat", kw_only=True):
    pass


def with_answer(question: str, answer: str) -> str:
    """Both stand in a log's content, where search, masking and erasure find them."""
    return f"{question}{_BEFORE_ANSWER}{answer}"


def question_and_answer(content: str) -> tuple[str, str]:
    question, _, answer = content.partition(_BEFORE_ANSWER)
    return question, answer


class Log(Observation, tag="log", kw_only=True):
    """A prompt, a reply, an error or any other line from a terminal. A prompt's `prompt_id` is its own."""

    event_type: Id
    content: str = ""
    role: Id | None = None
    session_name: Id | None = None
    metadata: Any = None
    made_up_id: bool = False  # set when the agent gave this prompt no id: hook and import then differ on it
    queued: bool = False  # a prompt that was typed while the agent worked

    @property
    def speaker(self) -> Literal["user", "assistant"] | None:
        if self.event_type == PROMPT or (self.event_type == "turn" and self.role == "user"):
            return "user"
        if self.event_type == REPLY or self.role == "assistant":
            return "assistant"
        return None


class Command(Observation, tag="command", kw_only=True):
    """A shell command that the agent ran, with the head and tail of its output."""

    command: str
    output: str = ""
    exit_code: ExitCode | None = None
    tool_use_id: Id | None = None
    duration: Seconds | None = None
    background: bool = False
    has_unshared_id: bool = False  # the hook is not told this `tool_use_id`, so reports match by their text
    folder: FilePath | None = None  # where it ran, if not in the session's folder


class Usage(Observation, tag="usage", kw_only=True):
    """The tokens of one reply, in four counts that do not overlap. A later report replaces an earlier."""

    message_id: Id
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    hour_cache_write_tokens: Count = 0  # the part of `cache_write_tokens` that is kept for an hour
    service_tier: Id | None = None  # such as fast or flex, where the price depends on it
    cost: Dollars | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens

    def admitted(self, at: datetime | None = None) -> Self:
        if self.cost is not None or not self.model:
            return self
        from ingest.log.prices import list_price  # slow to load, and only the API process needs it

        cost = list_price(
            self.model,
            at or datetime.now(UTC),
            fresh=self.input_tokens,
            output=self.output_tokens,
            cache_read=self.cache_read_tokens,
            cache_write=self.cache_write_tokens,
            hour_cache_write=min(self.hour_cache_write_tokens, self.cache_write_tokens),
            tier=self.service_tier,
        )
        return replace(self, cost=cost)


class Todo(Struct, frozen=True):
    text: str
    done: bool = False


class TodoList(Observation, tag="todo_list", kw_only=True):
    """The agent's whole to-do list as it stood."""

    items: list[Todo]


class Said(msgspec.Struct, gc=False):
    """The few fields of a `Log` or a `Command` that summaries show; the others are not worth decoding."""

    content: str = ""
    command: str = ""
    exit_code: int | None = None
    source: str = "api"
    prompt_id: str | None = None
    made_up_id: bool = False
    queued: bool = False


decode_said = msgspec.msgpack.Decoder(Said).decode
