"""A plan as people and programs read it."""

import stat
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from api.undo.merging import is_binary
from api.undo.planning import Conflict, Plan, Write
from ingest.content.patches import lines_changed, make_patch, unified_diff
from projections.queries.undo.work import FileState, Subject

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
