"""Commits, each with the sessions whose lines it holds."""

import os
import time

from ingest.capture.git import fields, git, read_blobs
from ingest.capture.hook.events import Commit
from ingest.capture.hook.ledger import WHOLE_FILE, Ledger, line_marks
from ingest.capture.hook.outbox import Outbox, Source
from ingest.capture.hook.reflog import head_commit, moves_since, reflog_size
from ingest.capture.ignoring import kept_private
from ingest.capture.private_files import digest, load, save, spool_path
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree
from ingest.content.comparing import differing_hunks
from ingest.limits import MAX_FILE_BYTES

_MOST_FILES = 5000
_SHOW = ("-c", "log.showSignature=false", "show", "-s", "--encoding=UTF-8", "--format=%P%x00%an%x00%ct%x00%B")


def after_commit(outbox: Outbox, worktree: Worktree) -> None:
    last = moves_since(worktree, reflog_size(worktree) - 4096)[-1:]
    is_rebasing = any(
        os.path.isdir(f"{worktree.git_dir}/{name}") for name in ("rebase-merge", "rebase-apply")
    )
    if is_rebasing and not any(move.is_commit for move in last):
        return  # post-rewrite reports the commits that last
    if commit := head_commit(worktree):
        record_commit(outbox, worktree, commit, [old for move in last for old in move.amended])


def after_rewrite(outbox: Outbox, worktree: Worktree, pairs: str) -> None:
    """`pairs` has a line of an old and a new hash for each rewritten commit."""
    replaced: dict[str, list[str]] = {}
    for old, new, *_ in map(str.split, filter(str.strip, pairs.splitlines())):
        replaced.setdefault(new, []).append(old)
    for new, olds in replaced.items():
        record_commit(outbox, worktree, new, olds)


def record_commit(outbox: Outbox, worktree: Worktree, commit: str, replaces: list[str]) -> None:
    """A commit can be reported again: what one command both writes and commits is known only after it."""
    shown = git(worktree.root, *_SHOW, commit, "--").decode(errors="replace")
    parent_list, author, committed, message = shown.split("\0", 3)
    parents = parent_list.split()
    if not parents:
        worktree.identity(refresh=True)
    blobs, counts = _changed_files(worktree, commit, parents)
    known = load(_record_of(commit))
    inherited = [session for old in replaces for session in load(_record_of(old)).get("sessions", [])]
    holders = _contributors(worktree, commit, parents, blobs)
    sessions = list(dict.fromkeys([*inherited, *known.get("sessions", []), *holders]))
    # Git keeps whole seconds, which could put a commit before the edits that it holds.
    at = known.get("at") or min(time.time(), int(committed) + 1.0)
    save(_record_of(commit), {"sessions": sessions, "at": at})
    private = kept_private([f"{worktree.root}/{name}" for name in blobs])
    event = Commit(
        hash=commit,
        message=message.strip(),
        author=author or None,
        files=tuple(name for name in blobs if f"{worktree.root}/{name}" not in private)[:_MOST_FILES],
        files_count=len(blobs),
        insertions=sum(added for added, _ in counts),
        deletions=sum(removed for _, removed in counts),
        is_merge=len(parents) > 1,
        parents=tuple(parents),
        replaces=tuple(replaces),
        contributing_sessions=tuple(sessions),
    )
    source = Source(worktree.root, worktree, sessions[-1] if sessions else None)
    outbox.add(source, f"{commit}:{digest(*sorted(sessions))}", event, at)


def _record_of(commit: str) -> str:
    return spool_path("commits", digest(commit))


def _changed_files(
    worktree: Worktree, commit: str, parents: list[str]
) -> tuple[dict[str, list[str]], list[tuple[int, int]]]:
    """Each file's old and new blob, and its added and removed lines."""
    comparison = ("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--no-renames", "--raw", "--numstat")
    items = iter(fields(git(worktree.root, *comparison, *parents[:1], commit, "--")))
    blobs, counts = {}, []
    for item in items:
        if item.startswith(":"):
            blobs[next(items)] = item.split()[2:4]
        elif not item.startswith("-"):  # a binary file has no counts
            added, removed, _ = item.split("\t", 2)
            counts.append((int(added), int(removed)))
    return blobs, counts


def _contributors(
    worktree: Worktree, commit: str, parents: list[str], blobs: dict[str, list[str]]
) -> list[str]:
    """In order of their last edit. Lines that an ancestor holds are spent; a replaced commit's are not."""
    ledgers = {
        name: ledger for name in blobs if (ledger := Ledger(worktree, f"{worktree.root}/{name}")).entries
    }
    earlier = {old for ledger in ledgers.values() for entry in ledger.entries for old in entry["commits"]}
    ancestors = _ancestors_among(worktree, earlier, parents)
    contents = read_blobs(worktree.root, [blob for name in ledgers for blob in blobs[name]], MAX_FILE_BYTES)
    found = []
    for name, ledger in ledgers.items():
        old, new = (contents.get(blob, b"") for blob in blobs[name])
        committed = set(line_marks(differing_hunks(old, new), most=None))
        for entry in ledger.entries:
            if held := _held_lines(entry, committed, ancestors, entry["root"] == ledger.root):
                entry["commits"][commit] = held
                found.append((entry["at"], entry["session"]))
        ledger.save()
    return [session for _, session in sorted(found)]


def _held_lines(entry: Json, committed: set[int], ancestors: set[str], is_here: bool) -> list[int]:
    spent = [lines for commit, lines in entry["commits"].items() if commit in ancestors]
    waiting = set(entry["lines"]).difference(*spent)
    held = waiting & (committed | {WHOLE_FILE}) if is_here else waiting & committed - {WHOLE_FILE}
    # One line in common with work in another worktree, or on another branch, may be chance.
    is_fresh = is_here and bool(held.difference(*entry["commits"].values()))
    is_mostly_added = 2 * sum(line > 0 for line in held) > sum(line > 0 for line in waiting)
    return list(held) if is_fresh or is_mostly_added or held == waiting else []


def _ancestors_among(worktree: Worktree, commits: set[str], parents: list[str]) -> set[str]:
    if not commits or not parents:
        return set()
    revisions = "".join(f"{revision}\n" for revision in [*commits, *(f"^{parent}" for parent in parents)])
    others = git(worktree.root, "rev-list", "--ignore-missing", "--stdin", stdin=revisions.encode())
    return commits.difference(others.decode().split())
