"""Decides which of the files that changed while a command ran are its work, and records them.

It also notes whether all of the command's work was seen, and limits what a repeated command may store.
"""

import os
import stat
import time

from ingest.capture.hook.activity import BACKGROUND, EDITING, RUNNING, Activity, OtherCall
from ingest.capture.hook.changes import Change, record_change
from ingest.capture.hook.events import Input
from ingest.capture.hook.session import Session
from ingest.capture.hook.shell.history import History
from ingest.capture.hook.shell.snapshot import differences
from ingest.capture.hook.shell.unrecorded import Surroundings
from ingest.capture.hook.steps import ToolCall
from ingest.capture.hook.versions import Version
from ingest.capture.ignoring import kept_private
from ingest.capture.preferences import is_paused
from ingest.capture.private_files import digest, load, save, spool_path
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree, worktree_at
from ingest.content.paths import folders_above
from ingest.shell.evidence import Witness
from ingest.shell.reach import ANY, COPY, UNPACKED, Reach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ingest.events.files import Evidence

_WORKING_SECONDS = 14  # the hook is stopped after 20
_REPORTING_DELAY = 5  # seconds that may pass between a command's end and this hook
_CLOCK_TICK = 20_000_000  # nanoseconds by which the times of files may differ from one disk to the next
_AUTHORLESS = (None, "none")

FILE_BYTES = 4 * 1024 * 1024
COMMAND_BYTES = 8 * 1024 * 1024
_LIGHT_BYTES = 8 * 1024  # a change this small costs no more than the record of the command itself
_AUTHORLESS_BYTES = 256 * 1024
_EVENT_BYTES = 600
_MOST_AUTHORLESS, _MOST_WHEN_SPENT = 1000, 100
_SPENT = "rewrites large files on every run, and their content is no longer recorded"


class Effects:
    """Records the changes that one command made.

    `seen` is what `before_command` saved: the call's `id`, when it `started`, its monotonic `tick`, and what
    was `watched`.
    """

    def __init__(self, session: Session, call: ToolCall, key: str, seen: Json) -> None:
        self._session, self._call, self._key, self._seen = session, call, key, seen
        self._deadline = time.monotonic() + _WORKING_SECONDS
        self._reach = Reach.of(seen["watched"]["reach"])
        self._witness = Witness(self._reach, call.output)
        self._surroundings = Surroundings(seen["watched"])
        self._goes_on = call.background or self._reach.leaves_a_process
        self._histories: dict[Worktree, History] = {}
        self._past_limit: list[str] = []
        self._rivals: dict[Change, list[OtherCall]] = {}
        self._started = min((own["started"] for own in seen["watched"]["worktrees"].values()), default=0)
        self._unwatched: list[str] = list(seen["watched"]["skipped"])

    def record(self) -> None:
        found = [change for root in self._seen["watched"]["worktrees"] for change in self._changes_in(root)]
        moves = _pair_moves(found)
        for change in found:
            change.edit.evidence = change.edit.evidence or self._evidence(change)
        for ends in moves:
            tied = [end.edit.evidence for end in ends if end.edit.evidence not in _AUTHORLESS]
            for end in ends if tied else ():
                end.edit.evidence = tied[-1]
        changes = [change for change in found if self._is_to_be_recorded(change)]
        own = [change for change in changes if change.edit.evidence not in _AUTHORLESS]
        if own:
            self._describe_call(own, found)
        self._send(sorted(changes, key=lambda change: change.edit.evidence in _AUTHORLESS))

    def _changes_in(self, root: str) -> list[Change]:
        watched, worktree = self._seen["watched"]["worktrees"][root], worktree_at(root)
        if not worktree or is_paused(root, worktree):
            self._unwatched.append(root)
            return []
        activity = Activity(worktree, self._session.id)
        open_calls = activity.open_calls()
        history = self._histories[worktree] = History(worktree, watched["history"], self._reach.git_calls)
        changes, left = (
            differences(worktree, watched["snapshot"], history) if "snapshot" in watched else ([], [])
        )
        self._past_limit += left
        open_calls += activity.open_calls()  # one may have begun or ended while the files were read
        others = [_Rival(call) for call in open_calls if call.key != self._key]
        for change in changes:
            self._rivals[change] = [rival.call for rival in others if rival.claims(change)]
            if change.kind == "added" and self._surroundings.was_hidden(change.path):
                change.set_before(Version(change.after.mode))
        return changes

    def _evidence(self, change: Change) -> "Evidence":
        # The user may have saved files while the agent waited for permission to run the command.
        waited = time.monotonic() - self._seen["tick"] - (self._call.duration or 1e9) - _REPORTING_DELAY
        if waited > 0 and change.after.mode and change.after.changed_at < self._started + waited * 1e9:
            return "none" if not change.edit.moved_from else "command"
        content = change.after.content if stat.S_ISREG(change.after.mode) else None
        is_copy = self._witness.may_write(change.path, change.kind) == {COPY}
        if is_copy and content is not None and self._surroundings.lacks_original_of(content):
            return "mixed"
        removed = b"".join(hunk[1] for hunk in change.hunks)
        added = b"".join(hunk[2] for hunk in change.hunks)
        return self._witness.evidence(
            change.path,
            change.kind,
            removed,
            added,
            start=change.after.content or change.before.content or b"",
            predates_command=self._predates_command(change),
        )

    def _is_to_be_recorded(self, change: Change) -> bool:
        """False if another call accounts for the change. One that two calls may have made is marked."""
        is_tied = change.edit.evidence not in _AUTHORLESS
        is_untouched = change.after.mode and change.after.changed_at < self._started - _CLOCK_TICK
        if is_untouched and not change.before.is_known and not change.edit.moved_from:
            return False  # it only came into git's view
        now = time.monotonic()
        meanwhile = [
            entry for entry in change.ledger.here() if self._seen["tick"] < entry.get("tick", 0) <= now
        ]
        last = next((entry for entry in meanwhile if entry["stamp"] == change.after.stamp), None)
        if not is_tied:
            return not last and not any(rival.kind != BACKGROUND for rival in self._rivals[change])
        is_covered = last and last["tied"] and last["found"] == change.before_hash
        is_twin = last and last["session"] == self._session.id and self._explains_every_word(change)
        if last and is_covered and (is_twin or not last["inferred"]):
            return False
        if last and not last["session"]:  # the command was `backstory undo`
            return False
        change.edit.overlapped = any(entry["tied"] for entry in meanwhile) or any(
            self._may_have_written(rival, change) for rival in self._rivals[change]
        )
        return True

    def _may_have_written(self, rival: OtherCall, change: Change) -> bool:
        """Whether another call that was under way may have changed this file too."""
        if rival.kind == BACKGROUND:
            return not self._explains_every_word(change)
        if rival.kind == EDITING or not rival.is_own:
            return True
        # The session's own call may have been denied. If it does end, it will find this change and say so.
        return rival.started <= min(self._started, change.before.changed_at)

    def _predates_command(self, change: Change) -> bool:
        """Whether the file's content is older than the command, as after a move or in an archive."""
        slack = _CLOCK_TICK if change.after.changed_at % 10**9 else 2 * 10**9  # some disks keep whole seconds
        return bool(change.after.stamp) and change.after.written_at < self._started - slack

    def _describe_call(self, own: list[Change], found: list[Change]) -> None:
        """Notes on the command's edits how many they are, what went unseen, and what the command read."""
        past_limit = [path for path in self._past_limit if self._witness.may_write_anyhow(path)]
        for change in own:
            change.edit.call_size = len(own) + len(past_limit)
        gone = self._surroundings.vanished({change.path for change in found} | {*self._past_limit})
        own[0].edit.unseen = self._unseen_part(own, found, gone)
        if any(map(self._may_hold_an_input, own)):
            changed = {change.path for change in own}  # undo brings these back together with the rest
            changed |= {
                folder for change in own if change.is_source_of_move for folder in folders_above(change.path)
            }
            inputs = self._surroundings.inputs | ({gone: None} if gone and not kept_private([gone]) else {})
            own[0].edit.inputs = tuple(Input(*given) for given in inputs.items() if given[0] not in changed)

    def _may_hold_an_input(self, change: Change) -> bool:
        is_new_text = change.kind != "deleted" and not change.edit.moved_from
        return is_new_text and not self._explains_every_word(change)

    def _explains_every_word(self, change: Change) -> bool:
        """Whether the command was seen to be able to make every new word of the file by itself."""
        texts = self._witness.may_write(change.path, change.kind)
        return change.edit.evidence == "command" and texts.isdisjoint((ANY, COPY, UNPACKED))

    def _unseen_part(self, own: list[Change], found: list[Change], gone: str | None) -> str | None:
        """What the record lacks of the command's work, in words that complete "The command …"."""
        if gone:
            name = "a file" if kept_private([gone]) else gone.removeprefix(f"{self._session.cwd}/")
            return f"moved or removed {name[:200]}, which is not in the record"
        arrivals = [change for change in own if change.kind == "added" and not change.edit.moved_from]
        if not self._reach.installs:
            strays = [
                change
                for change in found
                if change.kind == "deleted"
                and change.edit.evidence == "none"
                and not change.is_source_of_move
            ]
            if arrivals and strays and self._reach.is_opaque:
                return "made files while others vanished, and may have made them from those"
            if any(map(self._predates_command, arrivals)) and not self._surroundings.inputs:
                return "brought in older files from a place that is not in the record"
        if unwatched := next(filter(self._witness.may_write_within, self._unwatched), None):
            return f"may have changed files in {unwatched[:200]}, which could not be watched"
        return "went on in the background" if self._goes_on else None

    def _send(self, changes: list[Change]) -> None:
        session, histories = self._session, self._histories
        # An edit comes before the commit that holds it.
        at = self._seen["started"] if any(history.has_committed for history in histories.values()) else None
        limits = {
            worktree: StorageLimit(session, worktree, self._call.command or "", history.head)
            for worktree, history in histories.items()
        }
        kept = [change for change in changes if change.worktree and limits[change.worktree].admits(change)]
        for change in sorted(kept, key=lambda change: not change.is_source_of_move):
            if time.monotonic() < self._deadline:  # past it, `call_size` shows that edits are missing
                change.edit.inferred = True
                record_change(session, change, self._seen["id"], self._call.name, at)
        for worktree, history in histories.items():
            limits[worktree].save()
            activity = Activity(worktree, session.id)
            activity.withdraw(RUNNING, self._key)
            if self._goes_on:
                activity.announce(BACKGROUND, self._key, {"reach": vars(self._reach)})
            for move in history.commits:
                from ingest.capture.hook.commits import record_commit

                record_commit(session.outbox, worktree, move.new, move.amended)


class _Rival:
    """Another call that is under way in the same worktree."""

    def __init__(self, call: OtherCall) -> None:
        self.call = call
        self._witness = Witness(Reach.of(call.claim["reach"]), "") if "reach" in call.claim else None

    def claims(self, change: Change) -> bool:
        if self._witness:
            return bool(self._witness.may_write(change.path, change.kind))
        return bool(self.call.claim["path"] == change.path)


def _pair_moves(changes: list[Change]) -> list[tuple[Change, Change]]:
    """Finds the added files that are deleted ones under a new name, and sets their `moved_from`."""
    gone: dict[object, dict[str, list[Change]]] = {}
    for change in changes:
        for trait in _traits(change.before) if change.kind == "deleted" else ():
            gone.setdefault(trait, {}).setdefault(os.path.basename(change.path), []).append(change)
    moves = []
    for change in changes:
        traits = _traits(change.after) if change.kind == "added" else ()
        if origins := next(filter(None, map(gone.get, traits)), None):
            namesakes = origins.get(os.path.basename(change.path)) or next(iter(origins.values()))
            origin = namesakes.pop(0) if len(namesakes) > 1 else namesakes[0]
            change.edit.moved_from, origin.is_source_of_move = origin.path, True
            moves.append((origin, change))
    return moves


def _traits(version: Version) -> list[object]:
    """What a move keeps: the inode with its size and time of writing, and the content."""
    return [trait for trait in (version.stamp.rpartition("-")[0], version.content) if trait not in ("", None)]


class StorageLimit:
    """Limits what is stored of one file, and of one command, between two commits.

    The change that crosses a limit is still stored whole, so a command's first run always is.
    """

    def __init__(self, session: Session, worktree: Worktree, command: str, head: str) -> None:
        self._session, self._head = session, head
        self._file = spool_path("worktrees", digest(worktree.real_root), "ration")
        self._spent: dict[str, tuple[int, str]] = load(self._file)  # bytes, and the commit since which
        self._command = digest(command)
        spent, since = self._spent.get(self._command, (0, head))
        self._earlier = spent if since == head else 0
        self._cost = self._count = 0

    def admits(self, change: Change) -> bool:
        """Whether to record the change. Its content is taken out if there is no room for it."""
        is_authorless, is_spent = change.edit.evidence == "none", self._earlier >= COMMAND_BYTES
        self._count += 1
        if self._count > (
            _MOST_WHEN_SPENT if is_spent else _MOST_AUTHORLESS if is_authorless else self._count
        ):
            return False
        if (cost := change.stored_bytes(self._session.id)) > _LIGHT_BYTES:
            spent, since = self._spent.get(change.path, (0, self._head))
            # A file that was clean, and is under another commit, has been committed since.
            spent = 0 if since != self._head and change.was_clean else spent
            is_bulky = is_authorless and (cost > _AUTHORLESS_BYTES or b"\0" in (change.after.content or b""))
            if is_spent or is_bulky or spent >= FILE_BYTES:
                change.drop_content()
                change.edit.unseen = change.edit.unseen or (None if is_authorless else _SPENT)
                cost = 0
            else:
                self._spent[change.path] = spent + cost, self._head
        self._cost += cost + _EVENT_BYTES
        return True

    def save(self) -> None:
        if self._cost > _LIGHT_BYTES:
            self._spent[self._command] = self._earlier + self._cost, self._head
            save(self._file, self._spent)
