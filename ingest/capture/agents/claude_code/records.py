"""The fields of Claude Code's records that matter here. The decoder skips all others unread."""

from datetime import datetime
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from ingest.capture.agents.prompts import without_reminders
from ingest.content.diffs import ReportedHunk
from ingest.events.fields import Count

_NULL = Raw(b"null")
_EMPTY = Raw(b"{}")


class Block(Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Raw = _EMPTY
    tool_use_id: str = ""
    content: Raw = _NULL
    is_error: bool | None = None


class CacheWrites(Struct):
    ephemeral_1h_input_tokens: Count | None = None


class Tokens(Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: CacheWrites | None = None
    speed: str | None = None
    iterations: "list[Tokens] | None" = None  # the model calls behind one reply, each with `type` and `model`
    type: str | None = None
    model: str | None = None


class Message(Struct):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] = ""
    usage: Tokens | None = None


class Origin(Struct):
    kind: str = "human"


class Attachment(Struct, rename="camel"):
    type: str = ""
    command_mode: str | None = None
    prompt: Raw = _NULL
    origin: Origin | None = None
    source: Raw = _NULL  # of a `model_call`, which is a record of what was `sent` and one of what `came`
    sent: Raw = _EMPTY
    came: Raw = _EMPTY


class Progress(Struct, rename="camel"):
    type: str = ""
    agent_id: str | None = None
    message: Raw = _EMPTY


class Fork(Struct, rename="camel"):
    session_id: str


class Record(Struct, rename="camel"):
    type: str
    subtype: str | None = None
    uuid: str | None = None
    session_id: str | None = None
    forked_from: Fork | None = None
    timestamp: datetime | None = None
    cwd: str | None = None
    git_branch: str | None = None
    is_sidechain: bool | None = None
    agent_id: str | None = None
    prompt_id: str | None = None
    origin: Origin | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    message: Message | None = None
    tool_use_result: Raw = _NULL
    attachment: Attachment | None = None
    data: Progress | None = None
    error: Raw = _NULL
    summary: str | None = None
    leaf_uuid: str | None = None
    ai_title: str | None = None
    custom_title: str | None = None


class Replacement(Struct):
    old_string: str | None = None
    new_string: str = ""
    replace_all: bool | str | None = None


class TodoItem(Struct):
    content: str = ""
    status: str = ""


class ToolInput(Replacement):
    file_path: str = ""
    notebook_path: str = ""
    content: str | None = None
    edits: list[Replacement] = []
    new_source: str = ""
    command: str = ""
    run_in_background: bool | str | None = None
    todos: list[TodoItem] = []
    task_id: str | int = field(default="", name="taskId")
    subject: str | None = None
    status: str | None = None
    plan: str | None = None


class EditResult(Struct, rename="camel"):
    type: str | None = None
    old_string: str | None = None
    new_string: str = ""
    replace_all: bool | None = None
    edits: list[Replacement] = []
    content: str | None = None
    original_file: str | None = None
    original_file_contents: str | None = None
    structured_patch: list[ReportedHunk] = []
    staged: bool | None = None
    original_notebook: str | None = field(default=None, name="original_file")
    updated_notebook: str | None = field(default=None, name="updated_file")
    error: str | None = None


class GitCommit(Struct):
    sha: str
    branch: str | None = None


class GitOperation(Struct):
    commit: GitCommit | None = None


class BashResult(Struct, rename="camel"):
    interrupted: bool | None = None
    persisted_output_path: str | None = None
    background_task_id: str | None = None
    return_code_interpretation: str | None = None
    git_operation: GitOperation | None = None


class Decision(Struct):
    """The result of AskUserQuestion or ExitPlanMode."""

    answers: dict[str, str | list[str]] = {}  # by question
    plan: str | None = None


DECISION: Decoder[Decision | str | None] = Decoder(Decision | str | None)
RECORD = Decoder(Record)
CONTENT: Decoder[str | list[Block] | None] = Decoder(str | list[Block] | None)
MESSAGE = Decoder(Message)
ANY_INPUT = Decoder(dict[str, Any])
TOOL_INPUT = Decoder(ToolInput)
EDIT_RESULT: Decoder[EditResult | str | None] = Decoder(EditResult | str | None)
BASH_RESULT: Decoder[BashResult | str | None] = Decoder(BashResult | str | None)


def texts_of(content: str | list[Block] | None) -> list[str]:
    texts = [content] if isinstance(content, str) else [block.text for block in content or ()]
    return list(filter(None, map(without_reminders, texts)))
