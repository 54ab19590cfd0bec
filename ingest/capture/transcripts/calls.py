"""Recording the tool calls in a transcript, once they are read into the form that the hook uses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from ingest.capture.hook.steps import ToolCall
from ingest.capture.transcripts.files import Change, Files, replaced
from ingest.capture.transcripts.recorder import Recorder
from ingest.content.diffs import apply_hunks, diff_without_positions, format_hunks, parse_hunks
from ingest.content.paths import is_absolute, normal_path, path_matches
from ingest.events.conversation import Command

_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?", re.MULTILINE)
_READING = frozenset(
    {
        "Read",
        "Grep",
        "Glob",
        "LS",
        "WebFetch",
        "WebSearch",
        "ToolSearch",
        "TaskList",
        "TaskGet",
        "read",
        "view",
    }
    | {
        "grep",
        "glob",
        "list",
        "read_file",
        "read_many_files",
        "list_directory",
        "grep_search",
        "report_intent",
    }
)


class FileChange(Struct):
    """What `apply_patch` does to one file."""

    type: str
    content: str | None = None
    unified_diff: str = ""
    move_path: str | None = None


class Calls:
    """With `thread_id`, the agent tells its hooks no ids, and edits get the ones that the hook makes up."""

    def __init__(self, recorder: Recorder, thread_id: str | None = None) -> None:
        self._recorder, self._thread_id = recorder, thread_id
        self._repeats: Counter[str] = Counter()
        self.files = Files(recorder)

    def record(self, call_id: str, call: ToolCall, diff: str = "") -> None:
        """`diff` is the agent's own account of an edit."""
        if call.command and (call.exit_code is not None or not call.failed):
            event = Command(command=call.command, output=call.output, exit_code=call.exit_code)
            event.background, event.folder = call.background, call.folder or None
            event.has_unshared_id = self._thread_id is not None
            if call.is_unfamiliar:  # it may have run on another machine
                self.files.forget_contents()
            else:
                self.files.finished(self._edit_id(call_id, call), event)
            self._recorder.command(call_id, event)
        elif call.failed and (call.command or call.paths):
            self.files.forget_contents()
            subject = call.command or ", ".join(_absolute(path, self._cwd) for path in call.paths)
            self._recorder.failure(call_id, call.name, subject, call.output)
        elif call.patch:
            self.patched(self._edit_id(call_id, call), dict(self._sections(call)), call.output, call)
        elif self._is_file_edit(call):
            self.files.record(self._edit_id(call_id, call), call.name, self._change(call, diff))
        elif call.name not in _READING:
            self.files.forget_contents()

    def patched(
        self, call_id: str, changes: dict[str, FileChange], summary: str, call: ToolCall | None
    ) -> None:
        """A patch may update one file in several sections, and `changes` then has only the last of them."""
        updates: dict[str, list[str]] = defaultdict(list)
        for path, section in self._sections(call) if call else ():
            updates[path] += [section.unified_diff] if section.type == "update" else []
        for path, reported in changes.items():
            if reported.type == "update" and len(updates[path]) > 1:
                reported.unified_diff = "@@\n".join(updates[path])
            change = _change_of(path, reported, summary, self.files.carried(path))
            self.files.record(call_id, "apply_patch", change)

    def _sections(self, call: ToolCall) -> Iterator[tuple[str, FileChange]]:
        return _requested_changes(call.patch or "", _absolute(call.folder or ".", self._cwd))

    @property
    def _cwd(self) -> str | None:
        return self._recorder.place.cwd if self._recorder.place else None

    def _is_file_edit(self, call: ToolCall) -> bool:
        """An MCP tool's path may be on another machine, unless it lies in the session's folder."""
        if len(call.paths) != 1 or (call.content is None and not call.replacements):
            return False
        return not call.is_unfamiliar or call.paths[0].startswith(f"{self._cwd}/")

    def _edit_id(self, call_id: str, call: ToolCall) -> str:
        if self._thread_id is None:
            return call_id
        fingerprint = call.fingerprint(self._thread_id)
        self._repeats[fingerprint] += 1
        return f"{fingerprint}-{self._repeats[fingerprint]}"

    def _change(self, call: ToolCall, diff: str) -> Change:
        path = _absolute(call.paths[0], self._cwd)
        if call.created:
            after = _replaced("", call) if call.content is None else call.content
            return Change(path=path, change_type="added", before="", after=after)
        before = self.files.carried(path) if call.original is None else call.original
        after = _replaced(before, call) if call.content is None else call.content
        # OpenCode takes the common indentation out of its diffs, and its edits match loosely.
        new_lines = [line for _, new, _ in call.replacements for line in new.splitlines()]
        if not (diff and all(line in diff for line in new_lines[:100])):
            diff = "".join(diff_without_positions(old, new) for old, new, _ in call.replacements)
        shown = format_hunks(hunks) if (hunks := parse_hunks(diff)) and hunks[0].is_placed else diff
        return Change(path=path, before=None if after is None else before, after=after, diff=shown or None)


def _replaced(text: str | None, call: ToolCall) -> str | None:
    for old, new, everywhere in call.replacements:
        text = replaced(text, old, new, everywhere=everywhere)
    return text


def _change_of(path: str, reported: FileChange, summary: str, carried: str | None) -> Change:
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


def _requested_changes(patch: str, cwd: str | None) -> Iterator[tuple[str, FileChange]]:
    """The changes that a patch asks for, which is all that some transcripts keep."""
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
