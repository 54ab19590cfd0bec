"""Commits, each with the sessions whose lines it holds. A git hook reports one, or it is picked up later."""

import os
import time

from ingest.capture.git import GitError, fields, git, read_blobs
from ingest.capture.hook.changes import WHOLE_FILE, Ledger, line_checksums
from ingest.capture.hook.events import Commit
from ingest.capture.hook.outbox import Outbox, Source
from ingest.capture.hook.reflog import (
    git_use_stamp,
    head_commit,
    head_position,
    last_look_file,
    last_move,
    moves_since,
    net_moves,
    was_git_used,
)
from ingest.capture.ignoring import kept_private
from ingest.capture.preferences import is_paused, pauses_at
from ingest.capture.private_files import digest, load, note_problem, save, spool_path
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree, find_worktree, worktrees_at
from ingest.content.comparing import differing_hunks
from ingest.limits import MAX_FILE_BYTES

_MOST_FILES = 5000
_MOST_PICKED_UP = 100
_SHOW = ("-c", "log.showSignature=false", "show", "-s", "--encoding=UTF-8", "--format=%P%x00%an%x00%ct%x00%B")


def record_git_event(outbox: Outbox, rewritten: str | None) -> None:
    """`rewritten` is the input of post-rewrite, with an old and a new hash a line, or None after a commit."""
    worktree = find_worktree(os.getcwd())
    if probe := os.environ.get("BACKSTORY_PROBE"):
        outbox.add_probe(Source(os.getcwd(), worktree, None), probe)
    elif worktree is None or is_paused(worktree.root, worktree):
        return
    elif rewritten is not None:
        replaced: dict[str, list[str]] = {}
        for old, new, *_ in map(str.split, filter(str.strip, rewritten.splitlines())):
            replaced.setdefault(new, []).append(old)
        for new, olds in replaced.items():
            record_commit(outbox, worktree, new, olds)
    else:
        last = last_move(worktree)
        is_passing = _is_rebasing(worktree) and not (last and last.is_commit)  # post-rewrite reports the rest
        if not is_passing and (commit := head_commit(worktree)):
            record_commit(outbox, worktree, commit, last.amended if last else [])


def pick_up_commits(outbox: Outbox, worktrees: list[Worktree]) -> None:
    """Records the commits made since the last look that no git hook reported. The first look finds none."""
    for worktree in worktrees:
        if _is_rebasing(worktree):
            continue
        last = load(last_look_file(worktree))
        look: Json = {"stamp": git_use_stamp(worktree), "at": int(time.time())}
        try:
            made = (_made_by_jj if os.path.isdir(worktree.jj_dir) else _made_by_git)(worktree, last, look)
            save(last_look_file(worktree), look)
            for commit, replaces in list(made.items())[-_MOST_PICKED_UP:]:
                if not load(_record_of(commit)) and not _was_paused(worktree, commit):
                    record_commit(outbox, worktree, commit, replaces)
        except GitError as error:
            note_problem(f"Commits are not picked up: {error}")


def spool_new_commits(folder: str) -> None:
    """Picks up commits when the user runs a command, but only where capture is set up or has run."""
    worktrees = worktrees_at(folder, find_worktree(folder))
    watched = [each for each in worktrees if os.path.exists(last_look_file(each)) and was_git_used(each)]
    pick_up_commits(outbox := Outbox(), watched)
    outbox.spool()


def _made_by_git(worktree: Worktree, last: Json, look: Json) -> dict[str, list[str]]:
    """The commits made here since the `last` look, each with those that it replaces.

    Fetched commits do not count. This also notes in `look` where to go on from next time.
    """
    if "position" not in last:
        look["position"] = head_position(worktree)
        return {}
    moves, look["position"] = moves_since(worktree, last["position"])
    made = {move.new: move.amended for move in moves if move.makes_a_commit}
    for move in moves:
        if not move.message:  # the repository keeps no log of HEAD
            recent = (f"--since={last['at'] - 1}", move.new, "--not", "--remotes", *filter(None, [move.old]))
            made |= {commit: [] for commit in _authorship(worktree, *recent)}
    for net in net_moves(moves):
        if net.old and any(move.makes_a_commit and not move.is_commit for move in moves):
            olds = _authorship(worktree, f"{net.new}..{net.old}")
            for commit, written in _authorship(worktree, f"{net.old}..{net.new}").items():
                if commit in made:
                    made[commit] = [old for old in olds if olds[old] == written]
    return made


def _authorship(worktree: Worktree, *revisions: str) -> dict[str, str]:
    """For each commit, oldest first, what a rebase keeps of it: its author, their time and its subject."""
    listing = ("log", f"-{_MOST_PICKED_UP}", "--reverse", "--no-show-signature", "--format=%H %at %ae %s")
    lines = git(worktree.root, *listing, *revisions, "--").decode(errors="replace").split("\n")[:-1]
    return dict(line.split(" ", 1) for line in lines)


def _made_by_jj(worktree: Worktree, last: Json, look: Json) -> dict[str, list[str]]:
    """As `_made_by_git`, for jj, which runs no hooks. A jj change keeps its id when it is rewritten."""
    import subprocess

    made = _made_by_git(worktree, last, look) if os.path.lexists(f"{worktree.root}/.git") else {}
    mine = f"latest(mine() & ::@-, {_MOST_PICKED_UP})"
    row = 'separate(" ", change_id, commit_id, committer.timestamp().format("%s")) ++ "\\n"'
    command = ["jj", "log", "--ignore-working-copy", "--no-graph", "--color=never", "-r", mine, "-T", row]
    try:
        listed = subprocess.run(command, cwd=worktree.root, capture_output=True, text=True, timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        return made
    rows = [line.split() for line in reversed(listed.splitlines())]
    known, look["changes"] = last.get("changes"), {change: commit for change, commit, _ in rows}
    for change, commit, committed in rows:
        if known is not None and known.get(change) != commit and int(committed) >= last["at"] - 1:
            made[commit] = [known[change]] if change in known else []
    return made


def _was_paused(worktree: Worktree, commit: str) -> bool:
    """Git keeps whole seconds, so a commit in the first or last second of a pause counts as inside it."""
    if not (pauses := pauses_at(worktree.root, worktree)):
        return False
    committed = int(git(worktree.root, "log", "-1", "--no-show-signature", "--format=%ct", commit, "--"))
    return any(start - 1 < committed <= end for start, end in pauses)


def _is_rebasing(worktree: Worktree) -> bool:
    return any(os.path.isdir(f"{worktree.git_dir}/{name}") for name in ("rebase-merge", "rebase-apply"))


def record_commit(outbox: Outbox, worktree: Worktree, commit: str, replaces: list[str]) -> None:
    """Adds the commit with the sessions that contributed to it.

    A commit may be recorded twice. When one command both writes and commits, git's hook runs before the
    command's edits are known.
    """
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
    now = outbox.clock.peek(sessions[-1] if sessions else None) / 1e6
    at = known.get("at") or (now if int(committed) + 1 >= time.time() else int(committed) + 1.0)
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
    """The sessions whose lines the commit holds, in the order of their last edits.

    Lines that an ancestor of the commit already holds do not count again. Those of an amended commit do.
    """
    ledgers = {
        name: ledger for name in blobs if (ledger := Ledger(worktree, f"{worktree.root}/{name}")).entries
    }
    earlier = {old for ledger in ledgers.values() for entry in ledger.entries for old in entry["commits"]}
    ancestors = _ancestors_among(worktree, earlier, parents)
    contents = read_blobs(worktree.root, [blob for name in ledgers for blob in blobs[name]], MAX_FILE_BYTES)
    found = []
    for name, ledger in ledgers.items():
        old, new = (contents.get(blob, b"") for blob in blobs[name])
        committed = set(line_checksums(differing_hunks(old, new), most=None))
        for entry in ledger.entries:
            if held := _held_lines(entry, committed, ancestors, entry["root"] == ledger.root):
                entry["commits"][commit] = held
                found.append((entry["at"], entry["session"]))
        ledger.save()
    return [session for _, session in sorted(found)]


def _held_lines(entry: Json, committed: set[int], ancestors: set[str], is_here: bool) -> list[int]:
    """The lines of a ledger's entry that the commit holds, or none if the match may be chance."""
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
