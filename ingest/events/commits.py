from ingest.events.base import Event, Observation, Place
from ingest.events.fields import Count, FilePath, Id, Label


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
