"""Undo and redo from start to end: ask the server for the work, plan, write, and report what was done."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from api.client.connection import connect_in
from api.client.working_file import shell_spelling
from api.undo import applying
from api.undo.applying import Entry, Journal
from api.undo.merging import is_binary
from api.undo.planning import Conflict, Plan, Write, make_plan
from api.undo.tree import Tree
from ingest.capture.client import Client
from ingest.capture.quick_json import Json
from ingest.capture.worktree import find_worktree, place_fields
from ingest.content.patches import lines_changed, make_patch, unified_diff
from ingest.content.paths import is_utf8
from projections.queries.undo.work import FileState, FileWork, Subject, Work
from sql.errors import BackstoryError
from sql.system import spelled_on_disk

Action = Literal["modify", "restore", "delete", "move"]


class FileReport(Struct, kw_only=True):
    file_path: str
    action: Action
    moved_from: str | None
    old_mode: str | None
    new_mode: str | None
    lines_added: int = 0
    lines_removed: int = 0
    diff: str | None = None  # null for a binary file


class ConflictReport(Struct, kw_only=True):
    file_path: str
    reason: str
    line: int | None = None
    now: str | None = None
    after_change: str | None = None
    before_change: str | None = None


class LeftAloneReport(Struct):
    file_path: str
    reason: str
    is_work: bool  # whether the undo falls short without it


class Report(Subject, kw_only=True):
    command: Literal["undo", "redo"]
    applied: bool = False
    refused: bool = False  # some of the work cannot be taken back, and the rest was not asked for
    files: list[FileReport]
    conflicts: list[ConflictReport]
    left_alone: list[LeftAloneReport]
    already_undone: int = 0
    recovered: bool = False  # it first put back the files of an undo or redo that was cut short
    left_to_redo: int = 0
    kept_in: str | None = None  # the zip file that holds what a redo could not restore


def report_of(command: Literal["undo", "redo"], subject: Subject, plan: Plan, markers: bool) -> Report:
    return Report(
        **asdict(subject),
        command=command,
        files=_file_reports(plan, markers),
        conflicts=[_conflict_report(conflict) for conflict in plan.conflicts],
        left_alone=[LeftAloneReport(file.path, file.reason, file.is_work) for file in plan.left_alone],
    )


def _file_reports(plan: Plan, markers: bool) -> list[FileReport]:
    """Without `markers`, a file that has a conflict is not going to be written, and is left out."""
    writes = {write.path: write for write in plan.writes}
    sources = {write.moved_from for write in plan.writes}
    blocked = set() if markers else {conflict.path for conflict in plan.conflicts}
    return [
        _file_report(write, writes.get(write.moved_from or "", write).old)
        for path, write in sorted(writes.items())
        if path not in sources and blocked.isdisjoint((path, write.moved_from))
    ]


def _conflict_report(conflict: Conflict) -> ConflictReport:
    report = ConflictReport(file_path=conflict.path, reason=conflict.reason)
    if clash := conflict.clash:
        report.line = clash.line + 1
        sides = (b"".join(side).decode(errors="replace") for side in (clash.ours, clash.base, clash.theirs))
        report.now, report.after_change, report.before_change = sides
    return report


def _file_report(write: Write, old: FileState | None) -> FileReport:
    new = write.new
    old_mode, new_mode = (stat.filemode(state.mode or 0) if state else None for state in (old, new))
    report = FileReport(
        file_path=write.path,
        action="move" if write.moved_from else "restore" if not old else "modify" if new else "delete",
        moved_from=write.moved_from,
        old_mode=old_mode,
        new_mode=new_mode,
    )
    contents = [state.content if state else b"" for state in (old, new)]
    if not any(map(is_binary, contents)):
        patch = make_patch(*contents)
        report.lines_added, report.lines_removed = lines_changed(patch)
        report.diff = unified_diff(patch).decode(errors="replace")
    return report


class _Reply(msgspec.Struct):
    work: Work


def undo(
    session: str | None, prompt: int | None, files: list[str], *, apply: bool, markers: bool, partial: bool
) -> Report:
    with _opened() as (tree, journal):
        cut_short = _cut_short(journal)
        if cut_short and not apply:
            raise BackstoryError("An undo or redo was cut short here; `backstory redo` puts the files back.")
        for entry in cut_short:
            applying.roll_back(tree, journal, entry, applying.reversal(tree, entry))
        work, plan = _planned_work(tree, session, prompt, files)
        report = report_of("undo", work.subject, plan, markers)
        report.already_undone, report.recovered = work.already_undone, bool(cut_short)
        report.refused = not partial and any(file.is_work for file in plan.left_alone)
        report.applied = (
            apply and bool(plan.writes) and (markers or not plan.conflicts) and not report.refused
        )
        if report.applied:
            folders = tree.folder_modes([write.path for write in plan.writes])
            entry = Entry(
                id=journal.next_id(work.subject.session_id),
                subject=work.subject,
                writes=plan.writes,
                change_ids=plan.change_ids,
                folders=folders,
            )
            applying.apply(tree, journal, entry, folders={})
    return report


def redo(*, apply: bool, markers: bool) -> Report:
    with _opened() as (tree, journal):
        cut_short = next(iter(_cut_short(journal)), None)
        if (
            cut_short
            and cut_short.redoes
            and apply
            and not (plan := applying.reversal(tree, cut_short)).conflicts
        ):
            applying.roll_back(tree, journal, cut_short, plan)
            cut_short = None
        undone = cut_short or _last_undo(tree, journal)
        plan = applying.reversal(tree, undone)
        report = report_of("redo", undone.subject, plan, markers)
        report.applied = apply and (markers or not plan.conflicts)
        if report.applied and cut_short:
            applying.roll_back(tree, journal, cut_short, plan, markers)
        elif report.applied:
            applying.apply(tree, journal, _redo_entry(tree, journal, undone, plan), undone.folders)
        report.left_to_redo = len(journal.ids("undone"))
        if report.applied and not plan.is_whole:
            report.kept_in = journal.path(undone.id, "kept")
    return report


@contextmanager
def _opened() -> Iterator[tuple[Tree, Journal]]:
    try:
        tree = Tree(os.getcwd())
        journal = Journal(tree.root, tree.earlier_roots)
        with journal.locked():
            applying.conclude_written(tree, journal)
            yield tree, journal
    except OSError as error:
        raise BackstoryError(f"{error.filename or 'A file'} cannot be used: {error.strerror}.") from None


def _cut_short(journal: Journal) -> list[Entry]:
    return [journal.load(entry_id, "writing") for entry_id in journal.ids("writing")]


def _last_undo(tree: Tree, journal: Journal) -> Entry:
    ids, erased = journal.ids("undone"), journal.ids("erased")
    if erased[-1:] > ids[-1:]:
        journal.advance(erased[-1], "erased", None)
        raise BackstoryError("`backstory forget` erased what the last undo saved, so it cannot be redone.")
    if not ids:
        raise BackstoryError(f"There is no undo to redo in {tree.root}.")
    return journal.load(ids[-1], "undone")


def _redo_entry(tree: Tree, journal: Journal, undone: Entry, plan: Plan) -> Entry:
    return Entry(
        id=journal.next_id(undone.subject.session_id),
        subject=undone.subject,
        writes=plan.writes,
        change_ids=undone.change_ids,
        folders=tree.folder_modes([write.path for write in plan.writes]),
        redoes=undone.id,
        is_whole=plan.is_whole,
    )


def _planned_work(tree: Tree, session: str | None, prompt: int | None, files: list[str]) -> tuple[Work, Plan]:
    question = _question(tree, session, prompt, files)
    passed_over: list[str] = []
    with connect_in() as client:
        while True:
            work = _whole_work(client, question | {"passed_over": passed_over})
            plan = make_plan(tree, _without_privileges(work.files), work.left_alone, work.inputs)
            if session or prompt or plan.writes or plan.conflicts or not work.already_undone:
                return work, plan
            # An earlier undo took all that can be taken of the last prompt, so the one before it is meant.
            passed_over += (change_id for file in work.files for change_id in file.change_ids)
            passed_over += (change_id for file in work.left_alone for change_id in file.change_ids)


def _whole_work(client: Client, question: Json) -> Work:
    """Large work comes in several replies."""
    work = page = client.post_as(_Reply, "/api/v1/undo/plan", question).work
    while page.next_skip:
        page = client.post_as(_Reply, "/api/v1/undo/plan", question | {"skip": page.next_skip}).work
        if (page.subject, page.edit_count) != (work.subject, work.edit_count):
            raise BackstoryError(
                "More of this work is still being recorded; try again when the agent has stopped."
            )
        listed = {(file.path, file.reason) for file in work.left_alone}
        work.left_alone += [file for file in page.left_alone if (file.path, file.reason) not in listed]
        work.files += page.files
    return work


def _question(tree: Tree, session: str | None, prompt: int | None, files: list[str]) -> Json:
    if session is not None and not session.strip():  # an unset shell variable must not mean "the last prompt"
        raise BackstoryError("The session's id is empty; give one that `backstory sessions` lists.")
    if prompt is not None and not 1 <= prompt < 2**31:
        raise BackstoryError(f"There is no prompt {prompt}; a session's prompts are counted from 1.")
    paths = [_relative(tree, file) for file in files]
    if not all(map(is_utf8, (tree.root, session or "", *paths))):
        raise BackstoryError("Nothing is recorded under a name that is not UTF-8.")
    return {
        "roots": [*_spellings(tree), *filter(is_utf8, tree.earlier_roots)],
        "place": place_fields(tree.root, tree.worktree),
        "session_id": session and session.strip(),
        "prompt": prompt,
        "paths": [] if "." in paths else paths,
    }


def _without_privileges(files: list[FileWork]) -> list[FileWork]:
    """A server may not hand out set-user-id programs."""

    def plain(state: FileState | None) -> FileState | None:
        return state and replace(state, mode=state.mode and state.mode & ~(stat.S_ISUID | stat.S_ISGID))

    for step in (step for file in files for step in file.steps):
        step.before, step.after = plain(step.before), plain(step.after)
    return files


def _relative(tree: Tree, file: str) -> str:
    if not file:
        raise BackstoryError("--file is empty; give it a path.")
    folder, name = os.path.split(spelled_on_disk(os.path.abspath(file)))  # the file may be a symlink
    path = os.path.relpath(os.path.join(os.path.realpath(folder), name), tree.root)
    if path != "." and not tree.may_hold(path):
        raise BackstoryError(f"{file} is not a working file of {tree.root}; run undo in its own worktree.")
    return path


def _spellings(tree: Tree) -> list[str]:
    spelled = shell_spelling(tree.folder)
    if spelled == tree.folder or not is_utf8(spelled):
        return [tree.root]
    worktree = find_worktree(spelled)
    return list(dict.fromkeys([tree.root, worktree.root if worktree else spelled]))
