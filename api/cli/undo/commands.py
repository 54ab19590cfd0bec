import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from cyclopts import Parameter

from api.cli.terminal import JsonFlag, Switch, print_json
from api.cli.undo import applying
from api.cli.undo.display import print_report
from api.cli.undo.journal import Entry, Journal
from api.cli.undo.outcomes import conflict_outcome, redo_outcome, undo_outcome
from api.cli.undo.plan import Plan
from api.cli.undo.report import Report, report_of
from api.cli.undo.request import planned_work
from api.cli.undo.tree import Tree
from sql.errors import BackstoryError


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
