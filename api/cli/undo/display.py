from collections.abc import Iterator

from api.cli.terminal import BOLD, CYAN, DIM, GREEN, RED, YELLOW, one_line, plain, styled
from api.cli.undo.report import ConflictReport, FileReport, Report
from projections.wording import counted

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
