"""`import`, `link` and `unlink`: bringing in past work, and saying which repository it belongs to."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from api.cli.terminal import JsonFlag, plain, print_json, progress_bar
from api.client.connection import connect, connect_in
from ingest.capture.clones.clone import Clone
from ingest.capture.clones.entire import is_entire_ref
from ingest.capture.clones.linking import LINKS
from ingest.capture.preferences import destination_of
from ingest.capture.transcripts.discovery import usual_paths
from ingest.capture.transcripts.importing import import_transcripts
from ingest.capture.transcripts.rules import ImportRules
from ingest.capture.transcripts.sending import Report
from ingest.capture.worktree import find_worktree
from ingest.content.paths import is_absolute, normal_path
from projections.queries.replies import Link
from projections.queries.wording import counted
from sql.errors import BackstoryError

_LISTED_FOLDERS = 3
_LONGEST_AUTHOR = 256


def run(
    *paths: Annotated[Path, Parameter(name="PATH")], author: str | None = None, json: JsonFlag = False
) -> None:
    """Load the history in the agents' transcripts. Running it again adds only what is new.

    Example: `backstory import ~/.claude/projects`

    Args:
        paths: Transcript files (.jsonl or .jsonl.zst) or folders. By default, the agents' usual folders.
            A clone also gives the transcripts in its Entire checkpoints.
        author: Whose work it is, if not yours or that of a checkpoint's own author.
    """
    sources = list(paths) or [path for path in usual_paths() if path.exists()]
    if author is not None and not 0 < len(author := author.strip()) <= _LONGEST_AUTHOR:
        raise BackstoryError(f"--author takes a name of 1 to {_LONGEST_AUTHOR} characters.")
    destination = destination_of(str(paths[0]) if len(paths) == 1 and Clone.at(paths[0]) else os.getcwd())
    is_team = destination.is_remote or destination.space is not None
    rules = ImportRules(destination if is_team and not paths else None, is_shared=destination.is_shared)
    with connect(destination) as client, progress_bar("Importing", of_bytes=True) as on_progress:
        report = import_transcripts(sources, client, rules.select, on_progress, author, os.getcwd())
    if paths and not (report.transcripts or any(map(Clone.at, paths))):
        raise BackstoryError(_nothing_found(sources, report))
    if json:
        print_json(report)
    else:
        print(plain(_summary(report, list(paths) or usual_paths())))


def link(folder: str, /, *, json: JsonFlag = False) -> None:
    """Say that a recorded folder is a copy of this repository, where no evidence shows it.

    Example: `backstory link /Users/ada/src/shop`

    Args:
        folder: Its top folder, as it was recorded. It need not exist on this machine.
    """
    _say(folder, json, linked=True)


def unlink(folder: str, /, *, json: JsonFlag = False) -> None:
    """Say that a recorded folder is not a copy of this repository, whatever the evidence.

    Example: `backstory unlink /Users/ada/src/shop-template`

    Args:
        folder: Its top folder, as it was recorded.
    """
    _say(folder, json, linked=False)


def _say(folder: str, json: bool, *, linked: bool) -> None:
    if not (worktree := find_worktree(os.getcwd())):
        raise BackstoryError("This folder is in no git repository; run the command in a clone.")
    if not folder:
        raise BackstoryError("The folder's name is empty; give the path at which the work was recorded.")
    folder = normal_path(folder if is_absolute(normal_path(folder)) else os.path.abspath(folder))
    if not linked and folder in (worktree.root, worktree.real_root):
        raise BackstoryError(f"{folder} is this very clone; name another recorded folder.")
    with connect_in() as client:
        request = {"folder": folder, "place": Clone(worktree).place(), "linked": linked}
        reply = client.post_as(Link, LINKS, request)
    if json:
        print_json(reply)
    else:
        work = f"{counted(reply.sessions, 'session')}, {counted(reply.files, 'file')}"
        print(plain(f"{folder} ({work}) is {'now' if linked else 'not'} a copy of this repository."))


def _nothing_found(sources: list[Path], report: Report) -> str:
    if report.passed_over:
        return report.passed_over[0]
    if len(sources) == 1 and Clone.at(sources[0]):
        return (
            f"Found no transcript in the clone {sources[0]}; if it uses Entire, fetch its "
            "entire/checkpoints/v1 branch and its refs/entire/* first."
        )
    advice = "name a .jsonl transcript, or a folder that holds some"
    if (worktree := find_worktree(os.getcwd())) and any(map(is_entire_ref, Clone(worktree).refs())):
        advice = f"for this clone's Entire checkpoints, run `backstory import {shlex.quote(worktree.root)}`"
    return f"Found no agent's session in {', '.join(map(str, sources))}; {advice}."


def _summary(report: Report, sources: list[Path]) -> str:
    lines = [
        f"Imported {counted(report.sessions, 'session')}, {counted(report.prompts, 'prompt')} and "
        f"{counted(report.edits, 'edit')} ({counted(report.new_events, 'new event')})."
        if report.sessions
        else f"Nothing new in {counted(report.transcripts, 'transcript')}."
        if report.transcripts
        else _nothing_found(sources, report)
    ]
    if folders := report.linked_folders:
        listed = ", ".join(folders[:_LISTED_FOLDERS]) + ", …" * (len(folders) > _LISTED_FOLDERS)
        lines.append(f"Linked {counted(len(folders), 'folder')} to the repository: {listed}")
    if report.completed_edits or report.commits:
        edits, commits = counted(report.completed_edits, "edit"), counted(report.commits, "commit")
        lines.append(f"From git: the whole content of {edits}, and {commits}.")
    if report.corrected_events:
        lines.append(f"Corrected {counted(report.corrected_events, 'event')} of an earlier import.")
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
    return "\n".join(dict.fromkeys(lines + report.passed_over))
