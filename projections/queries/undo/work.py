"""The work that an undo takes back, as the server describes it to the machine that holds the files."""

from datetime import datetime

from msgspec import Struct

from ingest.content.diffs import ReportedHunk
from ingest.events.files import Input


class FileState(Struct, frozen=True):
    """A symlink's content is its target. A transcript knows no `mode`."""

    content: bytes
    mode: int | None = None


class Step(Struct, kw_only=True):
    """Edits with nobody else's between them. None is an absent file; only in a move do the paths differ."""

    old_path: str
    path: str
    before: FileState | None
    after: FileState | None
    at: datetime
    fragment: list[ReportedHunk] = []  # stands in for both versions when only the edit's diff is known

    @property
    def size(self) -> int:
        return sum(len(state.content) for state in (self.before, self.after) if state)


class FileWork(Struct, kw_only=True):
    """One file, under every name that the work gave it. Paths are relative to the worktree's root."""

    steps: list[Step]  # oldest first
    change_ids: list[str] = []
    later_names: dict[str, str] = {}  # where recorded moves have since taken a path
    commands: list[str] = []  # the shell commands that changed it; each is undone whole or not at all


class LeftAlone(Struct):
    path: str
    reason: str
    is_work: bool = True  # false if the change is not the agent's, so that undo is whole without it
    is_new: bool = False  # the work created it, so nothing is left to take back once it is gone
    commands: list[str] = []
    change_ids: list[str] = []


class Subject(Struct, kw_only=True):
    """A session, or with `prompt` one prompt of it."""

    session_id: str
    title: str | None
    ai_tool: str | None
    prompt_count: int
    is_partly_hidden: bool = False  # it began before the window that the free tier sees
    prompt_number: int | None = None
    prompt: str | None = None
    request: str | None = None  # the instruction that the prompt served


class Work(Struct, kw_only=True):
    subject: Subject
    files: list[FileWork]
    left_alone: list[LeftAlone]
    already_undone: int  # edits
    inputs: dict[str, list[Input]] = {}  # what each command read; within the worktree, paths are relative
    edit_count: int = 0
    next_skip: int | None = None  # given as `skip`, it gets the files that did not fit into this reply
