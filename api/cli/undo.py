"""The commands `undo` and `redo`, and how they print a plan."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from cyclopts import Parameter

from api.cli.terminal import (
    BOLD,
    CYAN,
    DIM,
    GREEN,
    RED,
    YELLOW,
    JsonFlag,
    Switch,
    one_line,
    plain,
    print_json,
    styled,
)
from api.undo import applying
from api.undo.journal import Entry, Journal
from api.undo.plan import Plan
from api.undo.report import ConflictReport, FileReport, Report, report_of
from api.undo.request import planned_work
from api.undo.tree import Tree
from projections.queries.wording import counted
from sql.errors import BackstoryError

_DIFF_COLOURS = {"+": GREEN, "-": RED, "@": CYAN, "\\": DIM}
_EXCERPT_LINES = 8  # of a whole file that comes or goes, and of each side of a conflict
_UUID_CHARS, _SHORT_ID_CHARS = 36, 13  # the first eight digits of a UUIDv7 last for a minute


def print_report(report: Report) -> None:
    blocks = [
        _heading(report),
        *map(_file, report.files),
        *map(_conflict, report.conflicts),
        (
            f"{styled('left alone', YELLOW)}  {_path(file.file_path)}: {one_line(file.reason, 500)}"
            for file in report.left_alone
        ),
    ]
    print("\n\n".join(filter(None, map("\n".join, blocks))), end="\n\n", flush=True)


def short_id(report: Report) -> str:
    session = report.session_id
    return one_line(session[:_SHORT_ID_CHARS] if len(session) == _UUID_CHARS else session, 256)


def _heading(report: Report) -> Iterator[str]:
    subject = f"session {short_id(report)}"
    if report.prompt_number:
        subject = f"prompt {report.prompt_number} of {report.prompt_count} in {subject}"
    elif report.prompt:
        subject = f"a prompt in {subject}"
    agent = f" ({one_line(report.ai_tool)})" if report.ai_tool else ""
    yield styled(f"{report.command.capitalize()} {subject}", BOLD) + agent
    if words := report.prompt or report.title:
        yield f"> {one_line(words)}"
    if report.is_partly_hidden:
        yield styled("The free tier hides this session's start, so its earliest work stays.", YELLOW)


def _file(file: FileReport) -> Iterator[str]:
    name = _path(file.file_path)
    if file.moved_from:
        name = f"{_path(file.moved_from)} → {name}"
    facts = [
        file.lines_added and styled(f"+{file.lines_added}", GREEN),
        file.lines_removed and styled(f"-{file.lines_removed}", RED),
        file.diff is None and "binary",
        file.old_mode and file.new_mode not in (None, file.old_mode) and f"{file.old_mode} → {file.new_mode}",
    ]
    yield f"{styled(f'{file.action}  {name}', BOLD)}  {' '.join(map(str, filter(None, facts)))}".rstrip()
    lines = _lines(file.diff)
    for line in lines if file.action in ("modify", "move") else _excerpt(lines[1:]):
        yield styled(line, _DIFF_COLOURS.get(line[0]))


def _conflict(conflict: ConflictReport) -> Iterator[str]:
    place = _path(conflict.file_path) + (f":{conflict.line}" if conflict.line else "")
    yield f"{styled(f'conflict  {place}', f'{BOLD};{RED}')}: {one_line(conflict.reason, 500)}"
    sides = {"before": conflict.before_change, "after": conflict.after_change, "now": conflict.now}
    for label, text in sides.items() if conflict.line else ():
        for index, line in enumerate(_excerpt(_lines(text)) or [styled("(nothing)", DIM)]):
            yield styled(("" if index else label).rjust(8) + " │ ", DIM) + line


def _lines(text: str | None) -> list[str]:
    return plain(text or "").split("\n")[:-1]


def _excerpt(lines: list[str]) -> list[str]:
    if len(lines) <= _EXCERPT_LINES + 1:
        return lines
    return [*lines[:_EXCERPT_LINES], f"… and {counted(len(lines) - _EXCERPT_LINES, 'more line')}"]


def _path(path: str) -> str:
    return plain(path).replace("\n", "\\n")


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


def undo(
    session: str | None = None,
    /,
    *,
    prompt: int | None = None,
    file: Annotated[list[str] | None, Parameter(negative="", consume_multiple=False)] = None,
    apply: Switch = False,
    markers: Switch = False,
    json: JsonFlag = False,
) -> None:
    """Take back a session's work, or one prompt's, and keep everything that was done since.

    Example: `backstory undo 3f9c2a1b --prompt 2 --apply`

    Args:
        session: A session's id, or its start. By default, the last prompt that changed this worktree.
        prompt: Only this prompt of the session, counted from 1.
        file: Only this file or folder. It can be repeated.
        apply: Write the files. Without it, only show what would change.
        markers: On a conflict, write conflict markers instead of nothing.
    """
    with _opened() as (tree, journal):
        for entry in _cut_short(journal):
            if not apply:
                raise BackstoryError(
                    "An undo or redo was cut short here; `backstory redo` puts the files back."
                )
            applying.roll_back(tree, journal, entry, applying.reversal(tree, entry))
            print("Put back the files of an undo or redo that was cut short.", file=sys.stderr)
        work, plan = planned_work(tree, session, prompt, file or [])
        report = report_of("undo", work.subject, plan, markers)
        report.already_undone = work.already_undone
        report.applied = apply and bool(plan.writes) and (markers or not plan.conflicts)
        if report.applied:
            folders = tree.folder_modes([write.path for write in plan.writes])
            entry = Entry(
                subject=work.subject, writes=plan.writes, change_ids=plan.change_ids, folders=folders
            )
            applying.apply(tree, journal, entry, folders={})
    _finish(report, json, undo_outcome(report))


def redo(
    *,
    apply: Annotated[bool, Parameter(negative="--preview")] = True,
    markers: Switch = False,
    json: JsonFlag = False,
) -> None:
    """Put back what the last undo in this worktree took, and keep everything that was done since.

    Example: `backstory redo`

    Args:
        apply: Write the files, or with --preview only show what would change.
        markers: On a conflict, write conflict markers instead of nothing.
    """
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
            applying.apply(tree, journal, _redo_entry(tree, undone, plan), undone.folders)
        outcome = redo_outcome(report, len(journal.ids("undone")))
        if report.applied and not plan.is_whole:
            outcome += f" The files from before the undo are in {journal.path(undone.id, 'kept')}."
    _finish(report, json, outcome)


@contextmanager
def _opened() -> Iterator[tuple[Tree, Journal]]:
    try:
        tree = Tree(os.getcwd())
        journal = Journal(tree.root)
        with journal.locked():
            applying.conclude_written(tree, journal)
            yield tree, journal
    except OSError as error:
        raise BackstoryError(f"{error.filename or 'A file'} cannot be used: {error.strerror}.") from None


def _cut_short(journal: Journal) -> list[Entry]:
    return [journal.load(entry_id, "writing") for entry_id in journal.ids("writing")]


def _last_undo(tree: Tree, journal: Journal) -> Entry:
    if not (ids := journal.ids("undone")):
        raise BackstoryError(f"There is no undo to redo in {tree.root}.")
    return journal.load(ids[-1], "undone")


def _redo_entry(tree: Tree, undone: Entry, plan: Plan) -> Entry:
    return Entry(
        subject=undone.subject,
        writes=plan.writes,
        change_ids=undone.change_ids,
        folders=tree.folder_modes([write.path for write in plan.writes]),
        redoes=undone.id,
        is_whole=plan.is_whole,
    )


def _finish(report: Report, as_json: bool, outcome: str) -> None:
    if as_json:
        print_json(report)
    else:
        print_report(report)
        if report.applied or not report.conflicts:
            print(outcome, flush=True)
    if report.conflicts:
        raise BackstoryError(conflict_outcome(report))
