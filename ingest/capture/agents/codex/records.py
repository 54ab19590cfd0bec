"""The fields of Codex's records that matter here. The decoder skips all others unread."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.json import Decoder

from ingest.capture.transcripts.calls import FileChange
from ingest.events.fields import Count, ExitCode


class Text(Struct):
    text: str = ""


class Tokens(Struct):
    input_tokens: Count = 0  # cached ones included
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0  # reasoning included


class Total(Struct):
    total_tokens: Annotated[int, Meta(ge=0)] = 0


class TokenInfo(Struct):
    total_token_usage: Total
    last_token_usage: Tokens


class Git(Struct):
    branch: str | None = None
    repository_url: str | None = None


class Payload(Struct):
    type: str = ""
    id: str | None = None
    session_id: str | None = None
    parent_thread_id: str | None = None
    history_mode: str | None = None
    forked_from_id: str | None = None
    source: Any = None
    git: Git | None = None
    cwd: str | None = None
    model: str | None = None
    service_tier: str | None = None
    thread_settings: "Payload | None" = None
    usage: Tokens | None = None
    response_id: str | None = None
    turn_id: str | None = None
    thread_name: str | None = None
    message: str | None = None
    role: str | None = None
    content: list[Text] | str | None = None
    info: TokenInfo | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    input: str = ""
    output: list[Text] | str | Text | None = None
    command: list[str] | str | None = None
    aggregated_output: str | None = None
    exit_code: ExitCode | None = None
    changes: dict[str, FileChange] = {}
    success: bool | None = None
    status: Any = None
    stdout: str | None = None
    stderr: str | None = None
    server: str | None = None
    tool: str | None = None
    invocation: "Payload | None" = None
    result: Any = None
    item: "Payload | None" = None


class Metadata(Struct):
    compaction_output: bool = False  # a summary for the model, which the user never sees


class Record(Struct):
    type: str
    timestamp: datetime
    payload: Payload
    metadata: Metadata | None = None


class Step(Struct):
    step: str = ""
    status: str = ""


class Question(Struct):
    id: str = ""
    question: str = ""


class Choices(Struct):
    answers: list[str] = []


class UserInput(Struct):
    answers: dict[str, Choices] = {}  # by the question's id


class Arguments(Struct):
    cmd: str | None = None
    workdir: str | None = None
    command: list[str] | str | None = None
    session_id: int | str | None = None
    cell_id: int | str | None = None
    input: str = ""
    plan: list[Step] = []
    questions: list[Question] = []


class ChunkMetadata(Struct):
    exit_code: ExitCode | None = None


class Chunk(Struct):
    """A command's output so far. `session_id` is that of a process that is still running."""

    output: str
    exit_code: ExitCode | None = None
    session_id: int | str | None = None
    metadata: ChunkMetadata | None = None


RECORD = Decoder(Record)
ARGUMENTS = Decoder(Arguments)
USER_INPUT = Decoder(UserInput)
CHUNK = Decoder(Chunk)
STRING = Decoder(str)


def texts_of(content: list[Text] | str | Text | None) -> list[str]:
    if isinstance(content, list):
        return [block.text for block in content]
    return [content.text if isinstance(content, Text) else content or ""]
