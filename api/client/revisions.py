"""Commits as a person names them, and the files in them."""

import os
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ingest.capture.git import GitError, git
from ingest.capture.worktree import Worktree, find_worktree
from ingest.limits import MAX_FILE_BYTES
from sql.errors import BackstoryError


class Revision(NamedTuple):
    worktree: Worktree
    hash: str
    made_at: datetime
    authored_at: datetime  # a rebase or an amend leaves this time as it was
    parents: list[str]

    @property
    def made_by(self) -> datetime:
        """Git keeps whole seconds."""
        return self.made_at + timedelta(seconds=1)

    def read(self, path: str) -> bytes:
        name = self.worktree.relative(path)
        try:
            content = git(self.worktree.root, "cat-file", "blob", f"{self.hash}:{name}")
        except GitError:
            raise BackstoryError(f"Commit {self.hash[:7]} has no file {name}; check the name.") from None
        if len(content) > MAX_FILE_BYTES:
            raise BackstoryError(
                f"{name} is larger than the {MAX_FILE_BYTES >> 20} MB that Backstory records."
            )
        return content


def required_worktree(path: str) -> Worktree:
    if not (worktree := find_worktree(path)):
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        raise BackstoryError(f"{folder} is not in a git repository; run this in a clone.")
    return worktree


def revision_named(worktree: Worktree, name: str) -> Revision:
    try:
        found = git(worktree.root, "rev-parse", "--verify", "--end-of-options", name).decode().strip()
        facts = git(worktree.root, "rev-list", "--format=%ct %at %P", "-1", f"{found}^{{commit}}", "--")
        _, commit, made, authored, *parents = facts.decode().split()
    except (GitError, ValueError):
        raise BackstoryError(f"This clone has no revision {name!r}; check the name, or fetch it.") from None
    made_at, authored_at = (datetime.fromtimestamp(int(time), UTC) for time in (made, authored))
    return Revision(worktree, commit, made_at, authored_at, parents)
