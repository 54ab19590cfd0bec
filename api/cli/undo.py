"""The commands `undo` and `redo`, and how they print a plan."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from operator import eq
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
from api.undo import engine
from api.undo.engine import ConflictReport, FileReport, LeftAloneReport, Report
from projections.queries.wording import counted, follow_up
from sql.errors import BackstoryError

_DIFF_COLOURS = {"+": GREEN, "-": RED, "@": CYAN, "\\": DIM}
_EXCERPT_LINES = 8  # of a whole file that comes or goes, and of each side of a conflict
_MOST_NAMED = 20
_UUID_CHARS, _SHORT_ID_CHARS = 36, 13  # the first eight digits of a UUIDv7 last for a minute


def print_report(report: Report) -> None:
    blocks = [
        _refusal(report),
        _heading(report),
        *map(_file, report.files),
        *map(_conflict, report.conflicts),
        _left_alone([file for file in report.left_alone if not (file.is_work and report.command == "undo")]),
    ]
    print("\n\n".join(filter(None, map("\n".join, blocks))), end="\n\n", flush=True)


def short_id(report: Report) -> str:
    session = report.session_id
    return one_line(session[:_SHORT_ID_CHARS] if len(session) == _UUID_CHARS else session, 256)


def _refusal(report: Report) -> Iterator[str]:
    if report.command == "undo" and (stuck := [file for file in report.left_alone if file.is_work]):
        files = "At least " * any(map(_is_pattern, stuck)) + counted(len(stuck), "file")
        yield styled(f"{files} of this work cannot be taken back.", f"{BOLD};{YELLOW}")
        yield from _left_alone(stuck)


def _is_pattern(file: LeftAloneReport) -> bool:
    """An imported command may name its files only by a wildcard."""
    return "*" in file.file_path


def _left_alone(files: list[LeftAloneReport]) -> Iterator[str]:
    """Of many files with one reason, only the first are named."""
    counts: Counter[str] = Counter()
    for file in files:
        counts[file.reason] += 1
        if counts[file.reason] <= _MOST_NAMED:
            name = "any file matching " * _is_pattern(file) + _path(file.file_path)
            yield f"{styled('left alone', YELLOW)}  {name}: {one_line(file.reason, 500)}"
    if more := sum(max(count - _MOST_NAMED, 0) for count in counts.values()):
        yield f"… and {counted(more, 'more file')}; --json lists them all."


def _heading(report: Report) -> Iterator[str]:
    subject = f"session {short_id(report)}"
    if report.prompt_number:
        subject = f"prompt {report.prompt_number} of {report.prompt_count} in {subject}"
    elif report.prompt:
        subject = f"a prompt in {subject}"
    agent = f" ({one_line(report.ai_tool)})" if report.ai_tool else ""
    yield styled(f"{report.command.capitalize()} {subject}", BOLD) + agent
    if words := report.request or report.prompt or report.title:
        yield f"> {one_line(words)}"
    if report.request and (then := follow_up(report.request, report.prompt)):
        yield f"  then: {one_line(then)}"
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
    after, now = _from_first_difference(_lines(conflict.after_change), _lines(conflict.now))
    sides = {"before": _lines(conflict.before_change), "after": after, "now": now}
    for label, lines in sides.items() if conflict.line else ():
        for index, line in enumerate(_excerpt(lines) or [styled("(nothing)", DIM)]):
            yield styled(("" if index else label).rjust(8) + " │ ", DIM) + line


def _from_first_difference(after: list[str], now: list[str]) -> tuple[list[str], list[str]]:
    """Leaves out a shared start that would fill the excerpts, but for its last two lines."""
    shared = len(list(takewhile(bool, map(eq, after, now))))
    if shared < _EXCERPT_LINES:
        return after, now
    gap = f"… {counted(shared - 2, 'unchanged line')}"
    return [gap, *after[shared - 2 :]], [gap, *now[shared - 2 :]]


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


def redo_outcome(report: Report) -> str:
    files = counted(len(report.files), "file")
    if not report.applied:
        return f"This would change {files}. Leave out --preview to do it."
    more = (
        f" {counted(report.left_to_redo, 'earlier undo')} can be redone too." if report.left_to_redo else ""
    )
    kept = f" The files from before the undo are in {report.kept_in}." if report.kept_in else ""
    return f"Changed {files}.{more}{kept}"


def conflict_outcome(report: Report) -> str:
    conflicts = counted(len(report.conflicts), "conflict")
    if report.applied:
        return f"{conflicts} to settle by hand; markers show those that are in text."
    flags = f"{'--partial ' * report.refused}--apply --markers" if report.command == "undo" else "--markers"
    by_file = ", and --file picks files" if report.command == "undo" else ""
    return f"{conflicts}, so nothing was written; {flags} writes the rest and marks conflicts{by_file}."


def undo(
    session: str | None = None,
    /,
    *,
    prompt: int | None = None,
    file: Annotated[list[str] | None, Parameter(negative="", consume_multiple=False)] = None,
    partial: Switch = False,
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
        partial: When some of the work cannot be taken back, do the rest instead of nothing.
        apply: Write the files. Without it, only show what would change.
        markers: On a conflict, write conflict markers instead of nothing.
    """
    report = engine.undo(session, prompt, file or [], apply=apply, markers=markers, partial=partial)
    if report.recovered:
        print("Put back the files of an undo or redo that was cut short.", file=sys.stderr)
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
    report = engine.redo(apply=apply, markers=markers)
    _finish(report, json, redo_outcome(report))


def _finish(report: Report, as_json: bool, outcome: str) -> None:
    if as_json:
        print_json(report)
    else:
        print_report(report)
        if report.applied or not (report.conflicts or report.refused):
            print(outcome, flush=True)
    if report.conflicts:
        raise BackstoryError(conflict_outcome(report))
    if report.refused:
        rest = (
            f"; --partial takes back the other {counted(len(report.files), 'file')}" if report.files else ""
        )
        raise BackstoryError(f"Some of this work cannot be taken back, so nothing was written{rest}.")
