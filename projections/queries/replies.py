"""The replies that both the server and the command line need.

They stand apart from their queries because importing a query, and with it the database driver, would more
than double the time that a command takes. Any other reply stands beside its query.
"""

from datetime import datetime
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from ingest.events.chronicles import ChronicleStatus
from ingest.events.fields import FilePath, Id

SessionStatus = Literal["alive", "idle", "ended"]
Grouping = Literal["day", "week", "month", "person", "model", "project", "agent"]
Action = Literal["written", "reformatted", "moved"]


class Answer(Struct, kw_only=True):
    """A reply that says what the reader's tier let it see. The caller of a query fills these in."""

    tier: Literal["free", "pro"] = "pro"
    retention_window: str | UnsetType = UNSET


class PageOf(Answer, kw_only=True):
    count: int
    next_cursor: str | None


class Session(Struct, kw_only=True):
    session_id: str
    status: SessionStatus
    title: str | None
    ai_tool: str | None
    started_at: datetime
    last_active_at: datetime
    ended_at: datetime | None
    edit_count: int
    actor: str
    author: str  # whose work it is: the actor, unless an import named someone else
    immorterm_id: str | None
    terminal_name: str | None
    project: str | None
    folder: str | None
    repo: str | None
    branch: str | None
    model: str | None
    config: dict[str, Any]


class Sessions(PageOf, kw_only=True):
    sessions: list[Session]


class LogEntry(Struct, kw_only=True):
    id: str
    session_id: str | None
    event_type: str
    content: str
    metadata: Any
    timestamp: datetime
    immorterm_id: str | None
    session_name: str | None
    ai_tool: str | None
    role: str | None


class FoundLog(LogEntry, kw_only=True):
    match_at: int  # the offset of the first match in `content`, in characters


class FoundSession(Struct):
    session_id: str
    title: str
    project: str | None
    started_at: datetime


class FoundCommit(Struct):
    id: str
    message: str
    session_id: str | None
    timestamp: datetime


class Found(PageOf, kw_only=True):
    logs: list[FoundLog]
    query: str
    as_written: bool = False  # the query's AND, OR and NOT were found as words, and so not used as operators
    sessions: list[FoundSession] = []  # by title; like `commits`, on the first page only
    commits: list[FoundCommit] = []  # by hash


class Change(Struct, kw_only=True):
    id: str
    file_path: str
    change_type: str
    file_action: str
    line_count: int
    lines_added: int
    lines_removed: int
    tool_name: str | None
    session_id: str | None
    immorterm_id: str | None
    branch: str | None
    timestamp: datetime
    actor: str


class Diff(Answer, kw_only=True):
    diff: str | None
    metadata: Change


class FileVersion(Struct, kw_only=True):
    change_id: str
    file_path: str
    session_id: str | None
    change_type: str
    line_count: int
    tool_name: str | None
    timestamp: datetime
    has_checkpoint: bool  # its session has a checkpoint of the file


class Versions(PageOf, kw_only=True):
    file_path: str
    versions: list[FileVersion]
    checkpoint_count: int


class Reconstruction(Answer, kw_only=True):
    file_path: str
    content: str | None
    content_base64: bytes | UnsetType = UNSET  # stands in for content that is not UTF-8
    exact: bool
    checkpoint_type: str | None
    checkpoint_at: datetime | None
    session_id: str | None
    git_ref: str | None


class CommitEntry(Struct, kw_only=True):
    id: str
    message: str
    author: str | None
    branch: str | None
    session_id: str | None
    immorterm_id: str | None
    timestamp: datetime
    files_changed: list[str]
    files_count: int
    insertions: int
    deletions: int
    is_merge: bool
    parent_hashes: list[str]
    replaces: list[str]
    contributing_sessions: list[str]
    contributing_immorterm_ids: list[str]


class Memory(Struct, kw_only=True, omit_defaults=True):
    id: str
    kind: Literal["note", "chronicle"]
    entity: str
    preview: str
    timestamp: datetime
    actor: str | None = None
    content: str | None = None  # a note that is longer than its preview, where one file was asked about
    session_id: str | None = None


class Reply(Struct):
    """What the user answered when the agent asked a question, or asked for leave to go on."""

    question: str
    answer: str


class Cause(Struct, kw_only=True):
    session_id: str | None
    change_id: str | None
    prompt: str | None
    request: str | None = None  # the instruction that the work served: the prompt, if that stands alone
    proposal: str | None = None  # the agent's words that the prompt accepted
    explanation: str | None = None  # the agent's last words before the edit
    answers: list[Reply] | None = None
    author: str | None = None  # whose session it was; the actor may only have imported it
    actor: str | None
    ai_tool: str | None
    model: str | None
    commit: str | None
    timestamp: datetime | None


class Exchange(Answer, kw_only=True):
    """The conversation around an edit, from its request to the end of its turn."""

    before: list[LogEntry]
    left_out: int  # replies of the agent's before the edit
    after: list[LogEntry]


class CommittedLines(Struct):
    """The lines of a file that `git blame` gives to one commit."""

    commit: Id
    file_path: FilePath  # within the repository, in that commit
    lines: list[int]


class EarlierName(Struct):
    """A file that this one was renamed from."""

    file_path: str
    name: str  # within the repository
    until: datetime  # later edits under that name are another file's
    inferred: bool  # from the content alone, so it may have been copied instead


class Form(Cause):
    """What a line read at one time, and the recorded edit, if any, that made it so."""

    text: str
    action: Action
    file_path: str | None
    tool_name: str | None


class BlamedLine(Cause):
    line: int
    text: str
    evidence: Literal["exact", "inferred", "none"]
    seen_in: str | UnsetType = UNSET  # the file that it was in, if nothing recorded its leaving
    history: list[Form] | UnsetType = UNSET  # its present form first
    earlier_request: str | UnsetType = UNSET  # what the request points back to, if it does


class Blame(Answer, kw_only=True):
    file_path: str
    space: str
    earlier_names: list[EarlierName]  # the latest first
    line_count: int
    partial: bool  # only fragments are recorded, and `lines` has just what they show
    lines: list[BlamedLine]
    unlinked_folders: list[str] = []  # with no line attributed: where edits of the same relative path lie


class PromptedChange(Change, kw_only=True):
    prompt: str | None
    prompted_at: datetime | None
    request: str | None = None


class TextChange(Change, kw_only=True):
    action: Literal["added", "removed"]
    line: str  # the first that holds the text
    prompt: str | None
    request: str | None
    proposal: str | None
    explanation: str | None
    answers: list[Reply] | None
    author: str
    ai_tool: str | None


class TextHistory(Answer, kw_only=True):
    text: str
    changes: list[TextChange]
    has_more: bool


class EditGroup(Struct, kw_only=True):
    session_id: str | None
    immorterm_id: str | None
    title: str | None
    ai_tool: str | None
    edits: list[PromptedChange]


class Explanation(Answer, kw_only=True):
    file_path: str
    code_changes_by_terminal: list[EditGroup]
    git_commits: list[CommitEntry]
    line: BlamedLine | None
    related_decisions: list[Memory]
    has_more: bool  # the file has edits older than these
    unlinked_folders: list[str] = []  # with no edit to show: where edits of the same relative path lie


class Link(Answer, kw_only=True):
    folder: str
    linked: bool
    files: int  # that are recorded in it
    sessions: int


class Chronicle(Struct, kw_only=True, frozen=True):
    id: str
    session_id: str
    status: ChronicleStatus
    title: str | None
    project: str | None
    repo: str | None
    branch: str | None
    model: str | None
    ai_tool: str | None
    folder: str | None
    config_snapshot: dict[str, Any]
    summary: str | None
    key_changes: list[str]
    unfinished_work: str | None
    token_usage: int
    cost: str | None
    duration_seconds: int
    tags: list[str]
    actor: str  # its owner, who recorded the session
    written_by: dict[str, str]  # who last wrote each field that is not derived
    parent_chronicle_id: str | None
    created_at: datetime
    updated_at: datetime


class StatsRow(Struct):
    key: str
    sessions: int
    prompts: int
    tokens: int
    cost: float  # in dollars, without the tokens that have no known price
    lines_added: int
    lines_removed: int
    unpriced_tokens: int  # a part of `tokens`
    unpriced_models: list[str]


class Stats(Answer, kw_only=True):
    by: Grouping
    timezone: str
    rows: list[StatsRow]
    total: StatsRow


class Survival(Struct):
    agent: str | None
    model: str | None
    lines_written: int
    lines_surviving: int


class Survivals(Answer, kw_only=True):
    rows: list[Survival]
    space: str = ""  # the one that was searched
    unlinked_folders: list[str] = []  # with no rows: where edits of the same relative paths lie


class ViewStatus(Struct):
    name: str
    position: int
    lag: int
    set_aside: int
    replay_position: int | None  # how far a running rebuild or verify is


class SetAside(Struct):
    view: str
    position: int
    space: str
    error: str


class StoppedReplay(Struct):
    """A rebuild or verify whose process died before it was done."""

    position: int
    at: datetime


class Status(Struct):
    head: int
    views: list[ViewStatus]
    set_aside: list[SetAside]
    database_bytes: int
    unfinished_erasure: bool  # the views may still hold what `forget` took out of the log
    stopped_replay: StoppedReplay | None = None
