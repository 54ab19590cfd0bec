"""Codex's shell commands, whose output can arrive in pieces over several calls."""

import re
import shlex
from contextlib import suppress

from msgspec import Struct

from ingest.capture.agents.codex.hook import HEADINGS, patch_in
from ingest.capture.agents.codex.records import CHUNK, STRING, Arguments, Chunk
from ingest.capture.ignoring import WITHHELD, head_and_tail, kept_output
from ingest.capture.transcripts.adapter import LINE_ERRORS
from ingest.capture.transcripts.files import Files
from ingest.capture.transcripts.recorder import Recorder
from ingest.events.conversation import Command, Todo

_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`)"""
_FIELDS = rf"""\{{(?:{_STRING}|[^"'`{{}}])*\}}"""
_SCRIPT_CALL = re.compile(rf"tools\.(exec_command|write_stdin)\(\s*({_FIELDS})")
_FIELD = re.compile(rf"""["']?(\w+)["']?\s*:\s*({_STRING}|\d+)""")
_PLAN_STEP = re.compile(rf"""(?=\{{\s*["']?(?:step|status)["']?\s*:){_FIELDS}""")
_STATUS = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (-?\d{1,9})|Process running with session ID (\d+))$",
    re.MULTILINE,
)
_RUNNING_SCRIPT = re.compile(r"Script running with cell ID (\S+)")
_MAX_GATHERED_CHARS = 256 * 1024


class _Run(Struct):
    call_id: str
    command: str
    folder: str | None = None
    output: str = ""
    is_scripted: bool = False  # found in JavaScript, so the id is made up and the hook has another
    is_running: bool = False


class Commands:
    def __init__(self, recorder: Recorder, files: Files) -> None:
        self._recorder, self._files = recorder, files
        self._unfinished: dict[str, _Run] = {}
        self._awaiting: dict[str, list[_Run]] = {}  # the runs that each call's output will be about
        self._processes: dict[str, _Run] = {}
        self._scripts: dict[str, list[_Run]] = {}
        self._left_running: list[str] = []
        self.reports_every_end = False  # newer rollouts have a record for each command that ends

    def called(self, call_id: str, arguments: Arguments) -> None:
        if command := arguments.cmd or command_text(arguments.command):
            self._awaiting[call_id] = [self._start(_Run(call_id, command, arguments.workdir))]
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
        for index, (tool, literal) in enumerate(calls):
            given = _fields_of(literal)
            if tool == "write_stdin":
                runs += filter(None, [self._processes.get(given.get("session_id", ""))])
            elif (command := given.get("cmd")) and not patch_in(command):
                runs.append(
                    self._start(_Run(f"{call_id}:{index}", command, given.get("workdir"), is_scripted=True))
                )
            else:
                self._files.forget_contents()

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
            run.is_running = chunk.session_id is not None or bool(script)
            if chunk.session_id is not None:
                self._processes[str(chunk.session_id)] = run
            elif not script and not (run.is_scripted and self.reports_every_end):
                self._finish(run, chunk.exit_code)

    def ended(
        self, call_id: str, command: str, folder: str | None, output: str, exit_code: int | None
    ) -> None:
        guesses = (run for run in self._unfinished.values() if run.is_scripted and run.command == command)
        if call_id not in self._unfinished and (guess := next(guesses, None)):
            del self._unfinished[guess.call_id]
        elif call_id not in self._unfinished and command in self._left_running:
            self._left_running.remove(command)
            return
        run = self._unfinished.get(call_id) or self._start(_Run(call_id, command))
        run.output, run.folder = output, folder or run.folder
        self._finish(run, exit_code)

    def turn_ended(self) -> None:
        for run in list(self._unfinished.values()):
            if run.is_running or not (run.is_scripted and self.reports_every_end):
                self._left_running += [run.command] * run.is_scripted
                self._finish(run, None, background=True)
        for waiting in (self._unfinished, self._awaiting, self._processes, self._scripts):
            waiting.clear()

    def _start(self, run: _Run) -> _Run:
        self._files.ran(run.command)
        self._unfinished[run.call_id] = run
        return run

    def _finish(self, run: _Run, exit_code: int | None, *, background: bool = False) -> None:
        if self._unfinished.pop(run.call_id, None):
            event = Command(
                command=run.command, output=run.output, exit_code=exit_code, background=background
            )
            is_elsewhere = run.folder != (self._recorder.place and self._recorder.place.cwd)
            event.folder, event.has_unshared_id = (is_elsewhere and run.folder) or None, run.is_scripted
            if run.is_scripted:
                self._files.ran(run.command)
            else:
                self._files.finished(run.call_id, event)
            self._recorder.command(run.call_id, event)
        run.output = ""


def plan_in(script: str) -> list[Todo]:
    """The steps that JavaScript gives to `update_plan`, where they are written out."""
    steps = map(_fields_of, _PLAN_STEP.findall(script) if "tools.update_plan(" in script else ())
    return [Todo(step["step"], step.get("status") == "completed") for step in steps if "step" in step]


def _fields_of(literal: str) -> dict[str, str]:
    return {
        name: value if value.isdecimal() else _string_value(value) for name, value in _FIELD.findall(literal)
    }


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
    if text.startswith(HEADINGS):
        head, _, output = text.partition("\nOutput:\n")
        if status := _STATUS.search(head):
            return Chunk(output, int(status[1]) if status[1] else None, status[2])
    return Chunk(text)


def _string_value(literal: str) -> str:
    try:
        return STRING.decode(literal)
    except LINE_ERRORS:  # an escape that JavaScript has and JSON lacks
        return literal[1:-1]
