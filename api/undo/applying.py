"""Writing a plan so that, wherever it stops, the files can be put back."""

from collections.abc import Mapping

from api.undo.journal import Entry, Journal
from api.undo.plan import Plan, Write
from api.undo.planning import make_plan
from api.undo.recording import record
from api.undo.tree import Tree
from ingest.content.paths import folders_above
from projections.queries.undo.work import FileWork, Step
from sql.errors import BackstoryError


def apply(tree: Tree, journal: Journal, entry: Entry, folders: Mapping[str, int]) -> None:
    """`folders` are those to keep, or to make again, with their modes."""
    journal.begin(entry)
    done: list[Write] = []
    try:
        _write(tree, entry.id, entry.writes, folders, done)
    except (BackstoryError, KeyboardInterrupt) as error:
        if isinstance(error, BackstoryError):  # an interrupt may fall between a write and its note
            entry.writes = done
        roll_back(tree, journal, entry, reversal(tree, entry))
        raise BackstoryError(f"{str(error) or 'Interrupted'}. Every file is as it was; try again.") from None
    journal.advance(entry.id, "writing", "written")
    _conclude(tree, journal, entry)


def conclude_written(tree: Tree, journal: Journal) -> None:
    """Finishes what a crash cut short after the last file was in place."""
    for entry_id in journal.ids("written"):
        _conclude(tree, journal, journal.load(entry_id, "written"))


def reversal(tree: Tree, entry: Entry) -> Plan:
    """An entry is taken back as a session is, so work done after it stays."""
    writes = {write.path: write for write in entry.writes}
    sources = {write.moved_from for write in entry.writes}
    files = []
    for write in entry.writes:
        origin = writes.get(write.moved_from or "", write)
        if write.path not in sources:
            step = Step(
                old_path=origin.path, path=write.path, before=origin.old, after=write.new, at=entry.at
            )
            files.append(FileWork(steps=[step]))
    return make_plan(tree, files)


def roll_back(tree: Tree, journal: Journal, entry: Entry, plan: Plan, markers: bool = False) -> None:
    """Puts back the files of an entry that was cut short. Nothing of it was recorded, so this is not."""
    if plan.conflicts and not markers:
        raise BackstoryError(
            f"{plan.conflicts[0].path} has changed since an undo or redo was cut short; "
            "`backstory redo` shows where."
        )
    for write in entry.writes:
        tree.remove_beside(write.path, _draft_name(entry.id))
    _write(tree, entry.id, plan.writes, entry.folders, [])
    for write in entry.writes:
        tree.remove_empty_folders(write.path, entry.folders)
    journal.advance(entry.id, "writing", None if plan.is_whole else "kept")


def _write(
    tree: Tree, entry_id: str, writes: list[Write], folders: Mapping[str, int], done: list[Write]
) -> None:
    arrivals = {write.path for write in writes if write.new}
    needed = {folder for path in arrivals for folder in folders_above(path)}

    def turn(write: Write) -> int:
        """Removals come last, so that a moved file is always somewhere, unless they make room."""
        return 1 if write.new else 0 if write.path in needed or arrivals & {*folders_above(write.path)} else 2

    for write in sorted(writes, key=turn):
        try:
            tree.write(write.path, write.old, write.new, _draft_name(entry_id), folders)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise BackstoryError(f"{write.path} cannot be written ({cause})") from None
        done.append(write)
    for write in writes:
        if not write.new:
            tree.remove_empty_folders(write.path, folders)


def _conclude(tree: Tree, journal: Journal, entry: Entry) -> None:
    record(tree, entry)
    if entry.redoes in journal.ids("undone"):
        journal.advance(entry.redoes, "undone", None if entry.is_whole else "kept")
    journal.advance(entry.id, "written", None if entry.redoes else "undone")


def _draft_name(entry_id: str) -> str:
    return f".backstory-{entry_id}"
