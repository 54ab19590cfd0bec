"""Telling a command's own changes from what git brought in while it ran. In doubt, a change is git's."""

from ingest.capture.git import fields, git
from ingest.capture.hook.reflog import Move, head_position, moves_since, net_moves
from ingest.capture.hook.shell.index import current_index, indexed_versions
from ingest.capture.hook.versions import Version
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree

_BRINGERS = frozenset(
    {"am", "bisect", "checkout", "checkout-index", "cherry-pick", "merge", "pull", "read-tree", "rebase"}
    | {"reset", "restore", "revert", "sparse-checkout", "stash", "submodule", "switch"}
)
# Any other use of jj may put another commit's files in place, and jj leaves git no log of that.
_JJ_KEEPS_FILES = frozenset(
    {
        "bookmark",
        "ci",
        "commit",
        "desc",
        "describe",
        "diff",
        "file",
        "git",
        "log",
        "op",
        "show",
        "st",
        "status",
    }
)
_FORCING = frozenset({"--hard", "-f", "--force", "--discard-changes"})
_WITHOUT_A_COMMIT = frozenset({"--squash", "--no-commit", "-n", "--"})
_CONFLICTED = frozenset({"DD", "AU", "UD", "UA", "DU", "AA", "UU"})
_MOST_STASHES = 10


def history_before(worktree: Worktree) -> Json:
    return {"position": head_position(worktree), "stashes": _stashes(worktree)}


def may_discard(calls: list[list[str]]) -> bool:
    """Whether one of these uses of git or jj can throw away uncommitted work."""
    return any(
        call[0] in ("checkout", "restore", "checkout-index")
        or (call[0] in ("reset", "switch") and not _FORCING.isdisjoint(call))
        or call[:2] in (["stash", "drop"], ["stash", "clear"], ["jj", "restore"])
        for call in calls
    )


class History:
    """What git did in one worktree while a command ran. `calls` are the uses of git in its text."""

    def __init__(self, worktree: Worktree, before: Json, calls: list[list[str]]) -> None:
        self._worktree, self._may_discard = worktree, may_discard(calls)
        moves, now = moves_since(worktree, before["position"])
        self.head: str = now["head"]
        jj_calls = [call[1:] for call in calls if call[0] == "jj"]
        self._jj_moved = any(call != ["new"] and _JJ_KEEPS_FILES.isdisjoint(call[:1]) for call in jj_calls)
        self._moves = [] if jj_calls and not self._jj_moved else moves
        self.commits = [move for move in self._moves if move.is_commit]
        self.has_committed = bool(self.commits or (moves and not self._moves))
        self._calls = [call for call in calls if call[0] in _BRINGERS]
        self._stashes = set(before["stashes"]) ^ set(_stashes(worktree))
        if any(call[:2] == ["stash", "apply"] for call in self._calls):
            self._stashes.update(before["stashes"][:_MOST_STASHES])

    def discarded(self, changed: set[str], before: dict[str, str], after: dict[str, str]) -> set[str]:
        """The files whose uncommitted work git threw away. `before` and `after` hold git's status codes."""
        if not self._may_discard:
            return set()
        lost = {name for name in changed & before.keys() if after.get(name, "  ")[1] == " "}
        untracked = {name for name in lost if before[name] == "??"} if self.has_committed else set()
        return lost - untracked - self._stashed() - self._touched(self.commits)

    def own_work(
        self, changed: set[str], before: dict[str, str], after: dict[str, str]
    ) -> tuple[set[str], dict[str, Version]]:
        """Of the `changed` files, those that the command itself changed.

        Where git changed a file first and the command then did, this also gives git's version of it.
        """
        if self._jj_moved:
            return set(), {}
        if not changed or (len(self.commits) == len(self._moves) and not self._calls and not self._stashes):
            return changed, {}
        if any(call[0] == "restore" and any(map(_names_a_source, call)) for call in self._calls):
            return set(), {}
        changed = changed - self._stashed()
        written = {name for name, code in after.items() if code[1] != " " and code not in _CONFLICTED}
        candidates = written | {name for name, code in before.items() if code == "??"}
        if not self._brings_unseen() and _CONFLICTED.isdisjoint(after.values()):
            candidates |= after.keys() | self._touched(self.commits)
        brought = self._touched(net_moves(self._moves))
        own = changed & candidates - brought
        # After a plain reset, the files do not match the index that git leaves.
        was_reset = any(
            (not move.message or move.message.startswith("reset")) and move.old != move.new
            for move in self._moves
        )
        edited_next = [] if self.commits or was_reset else sorted(changed & written & brought - before.keys())
        bases = indexed_versions(self._worktree, current_index(self._worktree), edited_next)
        return own | set(bases), bases

    def _brings_unseen(self) -> bool:
        """Whether git may have changed files without moving HEAD, so that a commit of them proves nothing."""
        switched = any(move.message.startswith("checkout") for move in self._moves)
        return any(
            call[0] in ("restore", "read-tree", "checkout-index")
            or not _WITHOUT_A_COMMIT.isdisjoint(call)
            or (call[0] == "checkout" and not switched)
            for call in self._calls
        ) or any(move.message.startswith("commit (merge)") for move in self.commits)

    def _touched(self, moves: list[Move]) -> set[str]:
        names = set()
        for move in moves:
            if not move.old:
                names.update(self._names("ls-tree", "-r", move.new))
            elif move.old != move.new:
                names.update(self._names("diff-tree", "-r", "--no-renames", move.old, move.new))
        return names

    def _stashed(self) -> set[str]:
        listing = ("stash", "show", "--include-untracked", "--no-renames")
        return {
            name
            for stash in list(self._stashes)[: 2 * _MOST_STASHES]
            for name in self._names(*listing, stash)
        }

    def _names(self, *command: str) -> list[str]:
        return fields(git(self._worktree.root, *command, "--name-only", "-z"))


def _names_a_source(word: str) -> bool:
    return word.startswith(("--source", "-s"))


def _stashes(worktree: Worktree) -> list[str]:
    """Newest first."""
    return git(worktree.root, "rev-list", "-g", "refs/stash", "--", accept=(0, 128)).decode().split()
