"""The events of a repository: edits, checkpoints, undos, commits, and links between its copies."""

from datetime import datetime
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from ingest.content.comparing import ABSENT as ABSENT
from ingest.content.paths import is_secret_file, normal_path
from ingest.events.base import Event, Observation, Place
from ingest.events.fields import Count, FilePath, Id, Label, derived_id
from ingest.limits import MAX_FILE_BYTES

Content = Annotated[bytes, Meta(max_length=MAX_FILE_BYTES)]
Mode = Annotated[int, Meta(ge=0, le=0o177777)]
# What ties a change on disk to the shell command that was running:
Evidence = Literal[
    "command",  # the command or a script of it names the file, or is known to write such files
    "output",  # its output names the file
    "header",  # the file says that it is generated
    "discard",  # it had git throw away uncommitted work; the lines that came back are not its own
    "mixed",  # it names the file, but someone else must have written to it as well
    "none",  # nothing but the timing
]


def change_id_of(tool_use_id: str, path: str) -> str:
    """The id under which every report of one tool call's edit to one file is merged."""
    return derived_id("change", tool_use_id, normal_path(path))


class Hunk(Struct, array_like=True, frozen=True):
    """Whole lines replaced at `line`, counted from 0 in the file before the edit.

    `above` and `below` are unchanged neighbours, for display only.
    """

    line: Count
    removed: Content
    added: Content
    above: Content = b""
    below: Content = b""


class Input(Struct, array_like=True, frozen=True):
    """A file or folder that a command read. Once it is gone, what the command made may be its only copy."""

    path: FilePath
    fingerprint: Id | None = (
        None  # given when the command copied or converted it, so that a change matters too
    )


class Edit(Observation, tag="edit", kw_only=True):
    """One change to one file. It is exact when it has a `patch`; a `diff` is only a fragment."""

    path: FilePath
    change_type: Id  # added, modified or deleted from our own capture; any word over REST
    id: Id | None = None
    tool_use_id: Id | None = None
    tool_name: Label | None = None
    before: Id | None = None  # SHA-256 in hex, or ABSENT; other tools send only a prefix
    after: Id | None = None
    patch: list[Hunk] | None = None
    diff: Content | None = None
    mode_before: Mode | None = None  # st_mode
    mode_after: Mode | None = None
    moved_from: FilePath | None = None  # a move is a deletion, and an addition that names it
    lines_added: Count = 0
    lines_removed: Count = 0
    line_count: Count | None = None
    inferred: bool = False  # seen on disk after a shell command, not reported by an edit tool
    evidence: Evidence | None = None  # of an inferred edit; the first release did not record it
    overlapped: bool = False  # another call that ran meanwhile may have changed the file too
    call_size: Count | None = None  # how many files its command was found to have changed itself
    unseen: Label | None = None  # why a part of this command's effects is not in the record
    inputs: tuple[Input, ...] = ()  # the command's, on one of its edits
    prompt_lost: bool = False  # its prompt was not recorded, so the one before must not stand in
    follows: Id | None = None  # of a fragment: the call whose result it found, as nothing wrote in between
    from_git: bool = False  # a transcript gave only a fragment, and a clone proved the rest
    withheld: bool = False  # the content was left out: a secret file, or erased

    def admitted(self, at: datetime | None = None) -> Self:
        secret = is_secret_file(self.path) or (self.moved_from and is_secret_file(self.moved_from))
        return self.without_content() if secret else self

    def without_content(self) -> Self:
        # A short secret can be guessed from its hash.
        before, after = (state if state == ABSENT else None for state in (self.before, self.after))
        return replace(self, before=before, after=after, patch=None, diff=None, withheld=True)


class Checkpoint(Observation, tag="checkpoint", kw_only=True):
    """A whole file. With `tool_use_id` it is exactly the file before that edit; without, a guess."""

    path: FilePath
    content: Content | None = None
    tool_use_id: Id | None = None
    checkpoint_type: Id = "pre_edit"
    git_ref: Label | None = None
    withheld: bool = False

    def admitted(self, at: datetime | None = None) -> Self:
        return self.without_content() if is_secret_file(self.path) else self

    def without_content(self) -> Self:
        return replace(self, content=None, withheld=True)


class CheckpointLinked(Event, tag="checkpoint_linked", kw_only=True):
    """A commit hook named a git object for the session's checkpoint of this file."""

    path: FilePath
    git_ref: Label


class RevertPlanned(Event, tag="revert_planned", kw_only=True):
    """A client asked for the plan to revert these files, and said that it would apply it."""

    paths: list[FilePath]


# The `tool_name` of the edits that these commands make. Those edits belong to no session.
UNDO_TOOLS = UNDO_TOOL, REDO_TOOL = "backstory undo", "backstory redo"


class Undo(Event, tag="undo", kw_only=True):
    """Edits of a session were taken back in the worktree at `root` or, if `redone`, put back there."""

    root: FilePath
    change_ids: list[Id]
    redone: bool = False


class Commit(Observation, tag="commit", kw_only=True):
    hash: Id  # a transcript knows only a prefix
    message: str = ""
    author: Label | None = None
    files: tuple[FilePath, ...] = ()  # relative to the worktree's root
    files_count: Count | None = None
    insertions: Count = 0
    deletions: Count = 0
    is_merge: bool = False
    parents: tuple[Id, ...] = ()
    replaces: tuple[Id, ...] = ()  # the commits that an amend, a rebase or a squash made into this one
    contributing_sessions: tuple[Id, ...] = ()
    contributing_terminals: tuple[Id, ...] = ()


class FolderLinked(Event, tag="folder_linked", kw_only=True):
    """A recorded folder is a copy of the repository of `clone` or, without `linked`, is not."""

    folder: FilePath
    clone: Place
    linked: bool = True
    by_hand: bool = False  # a person said so; otherwise the clone held evidence of it
