"""Codex's shell commands, whose output can arrive in pieces over several calls, and its patches."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from ingest.capture.agents.codex.records import CHUNK, STRING, Arguments, Chunk, FileChange
from ingest.capture.command_output import WITHHELD, head_and_tail, kept_output
from ingest.capture.transcripts.files import Change, Files
from ingest.capture.transcripts.lines import LINE_ERRORS
from ingest.capture.transcripts.recorder import Recorder
from ingest.content.diffs import apply_hunks, parse_hunks
from ingest.content.paths import is_absolute, normal_path, path_matches

_SCRIPT_CALL = re.compile(
    r"""tools\.(?:exec_command\(\s*\{\s*"?cmd"?\s*:\s*("(?:[^"\\]|\\.)*")"""
    r"""|write_stdin\(\s*\{\s*"?session_id"?\s*:\s*(\d+))"""
)
_HEADED = ("Command: ", "Chunk ID: ", "Exit code: ", "Wall time: ")
_STATUS = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (-?\d{1,9})|Process running with session ID (\d+))$",
    re.MULTILINE,
)
_RUNNING_SCRIPT = re.compile(r"Script running with cell ID (\S+)")
_MAX_GATHERED_CHARS = 256 * 1024
_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?", re.MULTILINE)


class _Run(Struct):
    call_id: str
    command: str
    output: str = ""


class Commands:
    def __init__(self, recorder: Recorder, files: Files) -> None:
        self._recorder, self._files = recorder, files
        self._unfinished: dict[str, _Run] = {}
        self._awaiting: dict[str, list[_Run]] = {}  # the runs that each call's output will be about
        self._processes: dict[str, _Run] = {}
        self._scripts: dict[str, list[_Run]] = {}

    def called(self, call_id: str, arguments: Arguments) -> None:
        if command := arguments.cmd or command_text(arguments.command):
            self._awaiting[call_id] = [self._start(call_id, command)]
        elif run := self._processes.get(str(arguments.session_id)):
            self._awaiting[call_id] = [run]
        elif runs := self._scripts.pop(str(arguments.cell_id), None):
            self._awaiting[call_id] = runs

    def scripted(self, call_id: str, script: str) -> None:
        """Find the commands in JavaScript, where they are written out as plain strings."""
        runs = self._awaiting[call_id] = []
        calls = _SCRIPT_CALL.findall(script)
        if len(calls) + script.count("tools.apply_patch(") != script.count("tools."):
            self._files.forget_contents()
        for index, (literal, process) in enumerate(calls):
            if literal:
                runs.append(self._start(f"{call_id}:{index}", _string_value(literal)))
            elif process in self._processes:
                runs.append(self._processes[process])

    def answered(self, call_id: str, texts: list[str]) -> None:
        if not (runs := self._awaiting.pop(call_id, None)):
            return
        script = None
        if texts and texts[0].startswith("Script "):
            script, texts = _RUNNING_SCRIPT.match(texts[0]), texts[1:]
        if script:
            self._scripts[script[1]] = runs
        chunks = [parse_chunk(text) for text in texts]
        if len(chunks) != len(runs):  # whose output is whose is unknown, so the last command gets it all
            chunks = [Chunk("")] * (len(runs) - 1) + [Chunk("\n".join(chunk.output for chunk in chunks))]
        secret = len(runs) > 1 and any(kept_output(run.command, "?") == WITHHELD for run in runs)
        for run, chunk in zip(runs, chunks, strict=True):
            run.output = WITHHELD if secret else run.output + chunk.output
            if len(run.output) > _MAX_GATHERED_CHARS:
                run.output = head_and_tail(run.output)
            if chunk.session_id is not None:
                self._processes[str(chunk.session_id)] = run
            elif not script:
                self._finish(run, chunk.exit_code)

    def ended(self, call_id: str, command: str, output: str, exit_code: int | None) -> None:
        run = self._unfinished.get(call_id) or self._start(call_id, command)
        run.output = output
        self._finish(run, exit_code)

    def turn_ended(self) -> None:
        for run in list(self._unfinished.values()):
            self._finish(run, None, background=True)
        for waiting in (self._awaiting, self._processes, self._scripts):
            waiting.clear()

    def _start(self, call_id: str, command: str) -> _Run:
        self._files.ran(command)
        run = self._unfinished[call_id] = _Run(call_id, command)
        return run

    def _finish(self, run: _Run, exit_code: int | None, *, background: bool = False) -> None:
        if self._unfinished.pop(run.call_id, None):
            self._files.ran(run.command)
            self._recorder.command(run.call_id, run.command, run.output, exit_code, background=background)
        run.output = ""


def command_text(command: list[str] | str | None) -> str:
    if not isinstance(command, list):
        return command or ""
    return command[2] if len(command) == 3 and command[1] in ("-c", "-lc") else shlex.join(command)


def parse_chunk(text: str) -> Chunk:
    """A tool's output, which is JSON, or text under a few lines of status, or bare text."""
    if text.startswith("{"):
        with suppress(*LINE_ERRORS):
            chunk = CHUNK.decode(text)
            return Chunk(chunk.output, chunk.metadata.exit_code) if chunk.metadata else chunk
    if text.startswith(_HEADED):
        head, _, output = text.partition("\nOutput:\n")
        if status := _STATUS.search(head):
            return Chunk(output, int(status[1]) if status[1] else None, status[2])
    return Chunk(text)


def _string_value(literal: str) -> str:
    try:
        return STRING.decode(literal)
    except LINE_ERRORS:  # an escape that JavaScript has and JSON lacks
        return literal[1:-1]


def change_of(path: str, reported: FileChange, summary: str, carried: str | None) -> Change:
    """`summary` is the tool's own output, with a line such as "D path" for each file."""
    if reported.type == "delete":
        return Change(path=path, change_type="deleted", before=reported.content, after="")
    if reported.type == "add":
        # A patch that deletes a file and adds it again is reported as a mere addition.
        deleted = (normal_path(line[2:]) for line in summary.splitlines() if line.startswith("D "))
        if carried is not None or any(path_matches(normal_path(path), name) for name in deleted):
            return Change(path=path, before=carried, after=reported.content)
        return Change(path=path, change_type="added", before="", after=reported.content)
    diff = reported.unified_diff
    if reported.move_path:
        # Not an addition: taking that back would delete the only copy of the file.
        return Change(path=reported.move_path, moved_from=path, diff=diff)
    hunks = parse_hunks(diff)
    after = apply_hunks(carried, hunks) if carried is not None and (hunks or not diff) else None
    return Change(path=path, before=None if after is None else carried, after=after, diff=diff)


def requested_changes(patch: str, cwd: str | None) -> Iterator[tuple[str, FileChange]]:
    """The changes that a patch asks for, which is all that older versions of Codex keep."""
    parts = _SECTION.split(patch)[1:]
    for verb, path, destination, body in zip(*[iter(parts)] * 4, strict=True):
        lines = [f"{line}\n" for line in body.split("\n") if line.startswith((" ", "+", "-"))]
        change = FileChange(verb.lower(), move_path=destination and _absolute(destination, cwd))
        if verb == "Add":
            change.content = "".join(line[1:] for line in lines)
        else:
            change.unified_diff = "".join(lines)
        yield _absolute(path, cwd), change


def _absolute(path: str, cwd: str | None) -> str:
    path = path.strip()
    return path if not cwd or is_absolute(normal_path(path)) else normal_path(f"{cwd}/{path}")
