"""What a review's client and the server tell each other. The command line imports this, so it is light."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from ingest.events.fields import FilePath
from projections.queries.replies import Answer, Reply


class ChangedFile(Struct, kw_only=True):
    file_path: FilePath
    old_file_path: FilePath | None = None  # if it was renamed
    is_deleted: bool = False
    content_base64: bytes = b""  # after the change
    added: list[int] = []  # line numbers
    removed: list[list[str]] = []  # the lines of each passage


class WrittenLine(Struct):
    line: int
    change_id: str
    seen_in: str | None  # as in a blame
    is_earlier: bool  # its edit was in the base already, and no recorded edit moved it here


class TracedFile(Struct):
    file_path: str
    added: list[WrittenLine]  # those that an agent wrote
    removed: list[list[str | None]]  # for each removed line, the id of an edit or of a command
    renamed_by: str | None = None  # likewise


class TracedDiff(Answer, kw_only=True):
    files: list[TracedFile]
    command_ids: list[str]  # those of its ids that are no edit's
    space: str = ""  # the one that was searched
    unlinked_folders: list[str] = field(default_factory=list)  # as in a blame


class RunOfTests(Struct, kw_only=True):
    command: str
    outcome: Literal["passed", "failed", "unknown"]
    exit_code: int | None
    last_line: str
    timestamp: datetime


class Request(Struct, kw_only=True):
    request: str | None
    prompts: list[str]  # the later ones that led to these edits, such as "yes"
    proposal: str | None
    answers: list[Reply]
    session_id: str | None
    author: str
    actor: str
    ai_tool: str | None
    model: str | None
    timestamp: datetime
    change_ids: list[str]
    command_ids: list[str]  # of imported commands that removed lines or renamed a file
    tests: list[RunOfTests]
    tokens: int
    cost: str | None
    unfinished: list[str]


class Requests(Answer, kw_only=True):
    requests: list[Request]  # oldest first
