"""The last line that a command prints."""

from api.cli.undo.display import short_id
from api.cli.undo.report import Report
from projections.wording import counted


def undo_outcome(report: Report) -> str:
    files = counted(len(report.files), "file")
    if report.applied:
        return f"Changed {files}. `backstory redo` puts the work back."
    if report.files:
        return f"This would change {files}. Add --apply to do it."
    others = f" `backstory undo {short_id(report)} --prompt N` chooses another prompt."
    others = others if report.prompt and report.prompt_count > 1 else ""
    if report.left_alone:
        return "There is nothing else to take back in this work." + others
    if report.already_undone:
        return "This is already undone. `backstory redo` reverses the last undo."
    return "The files hold none of this work." + others


def redo_outcome(report: Report, waiting: int) -> str:
    files = counted(len(report.files), "file")
    if not report.applied:
        return f"This would change {files}. Leave out --preview to do it."
    return f"Changed {files}." + (
        f" {counted(waiting, 'earlier undo')} can be redone too." if waiting else ""
    )


def conflict_outcome(report: Report) -> str:
    conflicts = counted(len(report.conflicts), "conflict")
    if report.applied:
        return f"{conflicts} to settle by hand; markers show those that are in text."
    flags = "--apply --markers" if report.command == "undo" else "--markers"
    by_file = ", and --file picks files" if report.command == "undo" else ""
    return f"{conflicts}, so nothing was written; {flags} writes the rest and marks conflicts{by_file}."
