"""Where HEAD has been, as git tells it. Git's own files are not read, because their format can differ."""

import os

from ingest.capture.git import git
from ingest.capture.private_files import digest, load, names_in, remove, signature, spool_path, status_of
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree

_ENTRIES_KEPT = 10  # enough to find the same place in the log again
_MOST_MOVES = 500
_REWRITING = ("(pick)", "(squash)", "(fixup)", "(reword)", "(edit)", "(continue)")


class Move:
    """One step of HEAD from commit to commit. `old` is empty before the first commit."""

    def __init__(self, old: str, new: str, message: str) -> None:
        self.old, self.new, self.message = old, new, message

    @property
    def is_commit(self) -> bool:
        return self.message.startswith("commit")

    @property
    def makes_a_commit(self) -> bool:
        """Unlike `is_commit`, this is also true when a rebase, cherry-pick or merge made one."""
        action, _, detail = self.message.partition(": ")
        is_copied = action in ("cherry-pick", "revert", "am") or action.endswith(_REWRITING)
        return self.is_commit or is_copied or detail.startswith("Merge made")

    @property
    def amended(self) -> list[str]:
        return [self.old] if self.message.startswith("commit (amend)") else []


def head_position(worktree: Worktree) -> Json:
    """HEAD's commit and the last entries of its log, from which `moves_since` can go on later."""
    entries = _entries(worktree, _ENTRIES_KEPT)
    return {"entries": entries, "head": entries[0].split("\t")[0] if entries else head_commit(worktree)}


def moves_since(worktree: Worktree, position: Json) -> tuple[list[Move], Json]:
    """HEAD's moves, oldest first, and its position now."""
    now, known = head_position(worktree), position["entries"]
    if now == position:
        return [], now
    entries = _entries(worktree, _MOST_MOVES) if now["entries"] else []
    places = (at for at in range(len(entries)) if known and entries[at : at + len(known)] == known)
    fresh = [entry.split("\t", 2) for entry in reversed(entries[: next(places, 0 if known else None)])]
    olds = [position["head"], *(entry[0] for entry in fresh)]
    moves = [Move(old, new, message) for old, (new, _, message) in zip(olds, fresh, strict=False)]
    if not moves and now["head"] not in ("", position["head"]):
        return [Move(position["head"], now["head"], "")], now  # no log says how it got there
    return moves, now


def net_moves(moves: list[Move]) -> list[Move]:
    """Joins the moves between two commits into one, since a rebase takes files away and puts them back."""
    joined: list[Move] = []
    for previous, move in zip([None, *moves], moves, strict=False):
        if not move.is_commit:
            start = joined.pop().old if previous and not previous.is_commit else move.old
            joined.append(Move(start, move.new, move.message))
    return joined


def last_move(worktree: Worktree) -> Move | None:
    entries = [entry.split("\t", 2) for entry in _entries(worktree, 2)]
    return Move(entries[-1][0], entries[0][0], entries[0][2]) if entries else None


def head_commit(worktree: Worktree) -> str:
    return git(worktree.root, "rev-parse", "-q", "--verify", "HEAD", accept=(0, 1, 128)).decode().strip()


def last_look_file(worktree: Worktree) -> str:
    """Where the hook notes how far it has picked up this worktree's commits."""
    return spool_path("heads", digest(worktree.real_root))


def stop_looking(worktrees: list[Worktree] | None) -> None:
    """Forgets the last look at these worktrees, or at all, so that commands pick up no commits there."""
    everywhere = (spool_path("heads", name) for name in names_in(spool_path("heads")))
    for file in everywhere if worktrees is None else map(last_look_file, worktrees):
        remove(file)


def git_use_stamp(worktree: Worktree) -> str:
    """Text that changes when git or jj does anything here, so that an edit's hook need not ask them."""
    folders = (worktree.git_dir, f"{worktree.git_dir}/reftable", f"{worktree.jj_dir}/op_heads/heads")
    return " ".join(signature(status_of(folder)) for folder in folders)


def was_git_used(worktree: Worktree) -> bool:
    """Whether git or jj has done anything here since the last look for commits."""
    return load(last_look_file(worktree)).get("stamp") != git_use_stamp(worktree)


def _entries(worktree: Worktree, count: int) -> list[str]:
    """Newest first, each with its commit, time and message."""
    listing = ("log", "-g", f"-{count}", "--no-show-signature", "--date=unix", "--format=%H%x09%gd%x09%gs")
    return os.fsdecode(git(worktree.root, *listing, "HEAD", "--", accept=(0, 128))).split("\n")[:-1]
