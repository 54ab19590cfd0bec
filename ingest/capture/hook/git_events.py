import os

from ingest.capture.hook.commits import after_commit, after_rewrite
from ingest.capture.hook.outbox import Outbox, Source
from ingest.capture.preferences import is_paused
from ingest.capture.worktree import find_worktree


def record_git_event(outbox: Outbox, rewritten: str | None) -> None:
    """`rewritten` is the input of post-rewrite, or None after a commit."""
    worktree = find_worktree(os.getcwd())
    if probe := os.environ.get("BACKSTORY_PROBE"):
        outbox.add_probe(Source(os.getcwd(), worktree, None), probe)
    elif worktree is None or is_paused(worktree.root, worktree):
        return
    elif rewritten is None:
        after_commit(outbox, worktree)
    else:
        after_rewrite(outbox, worktree, rewritten)
