import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from api.cli.terminal import JsonFlag, plain, print_json
from api.client.connection import connect
from ingest.capture.destination import destination_of
from ingest.capture.import_rules import ImportRules
from ingest.capture.transcripts.discovery import usual_folders
from ingest.capture.transcripts.importing import import_transcripts
from ingest.capture.transcripts.sending import Report
from projections.queries.wording import counted
from sql.errors import BackstoryError

_LONGEST_AUTHOR = 256


def run(
    *paths: Annotated[Path, Parameter(name="PATH")], author: str | None = None, json: JsonFlag = False
) -> None:
    """Load the history in Claude Code and Codex transcripts. Running it again adds only what is new.

    Example: backstory import ~/.claude/projects

    Parameters
    ----------
    paths
        Transcript files (.jsonl or .jsonl.zst) or folders. By default, the agents' usual folders.
        A clone also gives the transcripts in its Entire checkpoints.
    author
        Whose work it is, if not yours or that of a checkpoint's own author.
    """
    sources = list(paths) or [folder for folder in usual_folders() if folder.is_dir()]
    if author is not None and not 0 < len(author := author.strip()) <= _LONGEST_AUTHOR:
        raise BackstoryError(f"--author takes a name of 1 to {_LONGEST_AUTHOR} characters.")
    destination = destination_of(os.getcwd())
    is_team = destination.is_remote or destination.space is not None
    rules = ImportRules(only_for=destination if is_team and not paths else None)
    with connect(destination) as client, _progress_bar() as on_progress:
        report = import_transcripts(sources, client, rules.select, on_progress, author)
    if paths and not report.transcripts:
        raise BackstoryError(_nothing_found(sources, report))
    if json:
        print_json(report)
    else:
        print(plain(_summary(report) if report.transcripts else _nothing_found(usual_folders(), report)))


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], object]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console  # slow to load
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    columns = ("Importing", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


def _nothing_found(sources: list[Path], report: Report) -> str:
    if report.passed_over:
        return report.passed_over[0]
    return (
        f"Found no Claude Code or Codex session in {', '.join(map(str, sources))}; "
        "name a .jsonl transcript, or a folder that holds some."
    )


def _summary(report: Report) -> str:
    lines = [
        f"Imported {counted(report.sessions, 'session')}, {counted(report.prompts, 'prompt')} and "
        f"{counted(report.edits, 'edit')} ({counted(report.new_events, 'new event')})."
        if report.new_events
        else f"Nothing new in {counted(report.transcripts, 'transcript')}."
    ]
    if report.left_out_events:
        left_out = counted(report.left_out_events, "event")
        lines.append(f"Left out {left_out}: paused, in ignored files, or not enrolled with this server.")
    if report.skip_reasons:
        skipped = (
            (report.skipped_lines, "line"),
            (report.skipped_events, "event"),
            (report.skipped_checkpoints, "checkpoint"),
        )
        lines.append(f"Skipped {' and '.join(counted(number, noun) for number, noun in skipped if number)}:")
        lines += (f"{number:7,}  {reason}" for reason, number in report.skip_reasons.most_common())
    return "\n".join(lines + report.passed_over)
