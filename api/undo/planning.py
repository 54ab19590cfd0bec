"""Takes steps back, newest first, on a copy of the files in memory."""

import os
import stat
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from msgspec import Struct

from api.undo.merging import Clash, UnmergeableError, is_unchanged, restored, without_fragment, without_step
from api.undo.tree import Renames, Tree, UnreadableError
from ingest.capture.hook.shell.unrecorded import content_fingerprint, fingerprint_of
from ingest.capture.hook.versions import read_version
from ingest.capture.private_files import status_of
from ingest.content.patches import follow_line, make_patch
from ingest.content.paths import folders_above
from ingest.events.files import Input
from projections.queries.undo.work import FileState, FileWork, LeftAlone, Step

_DELETED = "it has been deleted since"
_HARD_LINK = "it has another name, a hard link, under which the work would stay"


class Write(Struct):
    """None is an absent file. A move is a removal, and a new file that names it."""

    path: str
    old: FileState | None
    new: FileState | None
    moved_from: str | None = None


class Conflict(Struct):
    """With a `clash`, whose line counts in the file on disk, it can be written as markers."""

    path: str
    reason: str
    clash: Clash | None = None


class Plan(Struct, kw_only=True):
    writes: list[Write] = []
    conflicts: list[Conflict] = []
    left_alone: list[LeftAlone] = []
    change_ids: list[str] = []  # the edits that the writes take back

    @property
    def is_whole(self) -> bool:
        return not self.conflicts and not any(file.is_work for file in self.left_alone)


class _LeaveAloneError(Exception):
    pass


def make_plan(
    tree: Tree,
    files: list[FileWork],
    left_alone: Sequence[LeftAlone] = (),
    inputs: Mapping[str, list[Input]] | None = None,
) -> Plan:
    """Works out the writes that take the files back.

    `left_alone` are the files that the server would not give, and `inputs` what each command read.
    """
    plan = Plan(left_alone=[file for file in left_alone if not (file.is_new and tree.lacks(file.path))])
    broken = {command: file.path for file in plan.left_alone if file.is_work for command in file.commands}
    steps = [step for file in files for step in file.steps]
    if not steps:
        return plan
    known = {path for step in steps for path in (step.path, step.old_path)}
    disk = _Disk(tree, Renames(tree, min(step.at for step in steps), known))
    drafts: list[_Draft] = []
    for file in files:
        draft = _Draft(disk, file)
        try:
            draft.take_back()
            drafts.append(draft)
        except _LeaveAloneError as reason:
            plan.left_alone.append(LeftAlone(draft.path, str(reason)))
            broken |= dict.fromkeys(() if reason.args == (_DELETED,) else file.commands, draft.path)
        except (UnmergeableError, UnreadableError) as reason:
            plan.conflicts.append(Conflict(draft.path, str(reason)))
            broken |= dict.fromkeys(file.commands, draft.path)
    # Dropping one draft can stand in the way of another, break up its command, or keep its input away.
    while dropped := _dropped(plan, disk, drafts, broken, inputs or {}):
        broken |= {
            command: draft.path
            for draft in dropped
            for command in draft.file.commands
            if command not in broken
        }
        drafts = [draft for draft in drafts if draft not in dropped]
    for draft in drafts:
        plan.writes += draft.writes()
        plan.conflicts += draft.conflicts
        plan.change_ids += draft.file.change_ids
    plan.left_alone += (
        LeftAlone(path, _HARD_LINK)
        for path in tree.with_other_names([write.path for write in plan.writes if write.old and write.new])
    )
    return plan


class _Disk:
    """Each file is read once, so that a plan rests on one state of it."""

    def __init__(self, tree: Tree, renames: Renames) -> None:
        self.tree, self.renames, self.read = tree, renames, cache(tree.read)


class _Draft:
    """Works out, in memory, what one file holds once its steps are taken back."""

    def __init__(self, disk: _Disk, file: FileWork) -> None:
        self._disk, self.file = disk, file
        self.path = file.steps[-1].path
        self.states: dict[str, FileState | None] = {}
        self.conflicts: list[Conflict] = []
        self._renamed: dict[str, str] = {}  # by someone else, since
        self._on_disk: dict[str, str] = {}  # the present name of a file that the draft has moved

    def take_back(self) -> None:
        for step in reversed(self.file.steps):
            if not all(map(self._disk.tree.may_hold, (step.path, step.old_path))):
                raise _LeaveAloneError("it is outside the working tree, or inside .git")
            if step.fragment:
                self._revert_fragment(step)
            elif step.after:
                self._revert(step, step.after)
            elif step.before:
                self._restore(step.old_path, step.before)

    def writes(self) -> list[Write]:
        writes = {path: Write(path, self._disk.read(path), new) for path, new in self.states.items()}
        for path, source in self._on_disk.items():
            if writes[path].new and not writes[path].old and not writes[source].new:
                writes[path].moved_from = source
        return [write for write in writes.values() if write.old != write.new]

    def _state(self, path: str) -> FileState | None:
        return self.states[path] if path in self.states else self._disk.read(path)

    def _restore(self, path: str, before: FileState) -> None:
        current = self._state(path)
        if current and not is_unchanged(current, before):
            self.path = path
            raise UnmergeableError("it was deleted, and another file has its name now")
        self.states[path] = current or restored(before)

    def _revert(self, step: Step, after: FileState) -> None:
        path = self._present_name(step, after)
        current = self._state(path) if path else None
        if not path or not current:
            if step.before and self.file.steps[0].before:
                raise _LeaveAloneError(_DELETED)
            return
        self.path = self._on_disk.get(path, path)
        if step.before is None:
            if path != step.path:
                raise _LeaveAloneError(f"it was new as {step.path}, and has been renamed since")
            if not is_unchanged(current, after):
                raise UnmergeableError("it was new, and has changed since; deleting it would lose that")
            self.states[path] = None
            return
        self.states[path], clashes = without_step(current, step.before, after)
        self.conflicts += (
            Conflict(self.path, "these lines have changed since", self._numbered_as_on_disk(clash, current))
            for clash in clashes
        )
        if path != step.path:
            self._renamed[step.old_path] = path
        elif path != step.old_path:
            self._move(path, step.old_path)

    def _revert_fragment(self, step: Step) -> None:
        path = self._renamed.get(step.path, step.path)
        if not (current := self._state(path)):
            raise _LeaveAloneError(_DELETED)
        if (content := without_fragment(current.content, step.fragment)) is None:
            raise _LeaveAloneError(
                "only a fragment of its edit is recorded, which does not fit exactly one place"
            )
        self.states[path] = FileState(content, current.mode)

    def _present_name(self, step: Step, after: FileState) -> str | None:
        recorded = self.file.later_names.get(step.path)
        for name in (self._renamed.get(step.path), step.path, recorded):
            if name and self._disk.tree.may_hold(name) and self._state(name):
                return name
        moved_back = self._state(step.old_path)
        if moved_back and step.old_path not in self.states:
            return step.old_path
        found = self._disk.renames.likeliest(step.path, after.content)
        if len(found) > 1 and step.before:
            raise _LeaveAloneError(f"it is gone, and could now be any of {', '.join(found[:5])}")
        return found[0] if len(found) == 1 else None

    def _move(self, path: str, target: str) -> None:
        there = self._state(target)
        # Where case is ignored, the two names are one file.
        if there and (there != self.states[path] or path.casefold() == target.casefold()):
            raise UnmergeableError(f"it was moved from {target}, and another file has that name now")
        self.states[target], self.states[path] = self.states[path], None
        self._on_disk[target] = self._on_disk.pop(path, path)

    def _numbered_as_on_disk(self, clash: Clash, current: FileState) -> Clash:
        """Renumbers the clash as an editor shows the file, since `current` already lacks the newer steps."""
        on_disk = self._disk.read(self.path) or current
        return clash._replace(line=follow_line(make_patch(current.content, on_disk.content), clash.line)[0])


def _dropped(
    plan: Plan, disk: _Disk, drafts: list[_Draft], broken: dict[str, str], inputs: Mapping[str, list[Input]]
) -> set[_Draft]:
    """Finds the drafts that cannot be written, and notes why in the plan.

    `broken` has, for each command that cannot be taken back whole, the file that stops it.
    """
    if blocked := _blocked(disk, drafts):
        plan.conflicts += blocked.values()
        return set(blocked)
    reasons = {
        draft: f"the command that changed it also changed {broken[command]}, which cannot be taken back"
        for draft in drafts
        for command in draft.file.commands
        if command in broken
    }
    # Where there is a conflict, that is what stops the undo, and --markers may go on without these files.
    is_work = not plan.conflicts
    if not reasons:
        lost, is_work = lost_inputs(disk.tree, [draft.file for draft in drafts], inputs), True
        reasons = {
            draft: f"it may hold the only copy of {lost[command]}, which is gone or has changed since"
            for draft in drafts
            for command in draft.file.commands
            if command in lost and any(step.after and step.old_path == step.path for step in draft.file.steps)
        }
    plan.left_alone += (
        LeftAlone(draft.path, why, is_work) for draft, why in reasons.items() if draft.writes()
    )
    return set(reasons)


def _blocked(disk: _Disk, drafts: list[_Draft]) -> dict[_Draft, Conflict]:
    planned = {path: state for draft in drafts for path, state in draft.states.items()}
    claims = Counter(path for draft in drafts for path in draft.states)
    blocked = {}
    for draft in drafts:
        for write in draft.writes():
            if claims[write.path] > 1:
                blocked[draft] = Conflict(write.path, "it could be either of two files that are gone")
            elif write.new and not write.old and (obstacle := _obstacle(disk.tree, write.path, planned)):
                blocked[draft] = Conflict(write.path, f"{obstacle} is in the way")
    return blocked


def _obstacle(tree: Tree, path: str, planned: dict[str, FileState | None]) -> str | None:
    """What will be where a new file needs a folder, or in a folder that has its name."""
    for parent in folders_above(path):
        if parent in planned:
            return parent if planned[parent] else None
        status = status_of(tree.absolute(parent))
        if status and not stat.S_ISDIR(status.st_mode):
            return parent
    for folder, folders, files in os.walk(tree.absolute(path)):
        links = [name for name in folders if os.path.islink(f"{folder}/{name}")]
        for inner in (os.path.relpath(f"{folder}/{name}", tree.root) for name in files + links):
            if planned.get(inner, True):
                return inner
    return None


def lost_inputs(tree: Tree, files: list[FileWork], inputs: Mapping[str, list[Input]]) -> dict[str, str]:
    """For each command, a file that it read and that is now lost, if there is one.

    What the command made of that file may then be its only copy. An input is not lost if it is on disk, or
    among the versions that the undo goes through.
    """
    versions: dict[str, list[bytes]] = defaultdict(list)
    restored: dict[str, int] = defaultdict(int)  # files in each folder
    for step in (step for file in files for step in file.steps):
        for path, state in ((step.old_path, step.before), (step.path, step.after)):
            versions[path] += [state.content] if state else []
        for folder in folders_above(step.old_path) if not step.after or step.path != step.old_path else ():
            restored[folder] += 1

    made: dict[str, list[Step]] = defaultdict(list)
    for file in files:
        for command in file.commands:
            made[command] += file.steps

    def is_kept(given: Input, command: str) -> bool:
        path = os.path.join(tree.root, given.path)
        if not given.fingerprint:
            return os.path.lexists(path) or given.path in versions or given.path in restored
        now = fingerprint_of(path) if os.path.exists(path) else ""
        if given.fingerprint.endswith(" files"):
            return _count(now) + restored[given.path] >= _count(given.fingerprint)
        if given.fingerprint in (now, *map(content_fingerprint, versions.get(given.path, ()))):
            return True
        # An input that has only grown still holds every line of its copy.
        texts = (step.after.content for step in made[command] if step.after)
        copy = next((text for text in texts if content_fingerprint(text) == given.fingerprint), None)
        return copy is not None and {*copy.splitlines()}.issubset(_lines_at(path))

    missing = {
        command: [one for one in inputs.get(command, ()) if not is_kept(one, command)] for command in made
    }
    return {command: lost[0].path for command, lost in missing.items() if lost}


def _lines_at(path: str) -> list[bytes]:
    return (read_version(path).content or b"").splitlines()


def _count(fingerprint: str) -> int:
    number, _, unit = fingerprint.partition(" ")
    return int(number) if unit == "files" and number.isdecimal() else 0
