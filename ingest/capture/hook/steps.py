"""What an agent told the hook, in one form for all agents, and the ways of saying it that agents share."""

import os

from ingest.capture.private_files import digest
from ingest.capture.quick_json import Json, encode

START, PROMPT, BEFORE_TOOL, AFTER_TOOL, REPLY, STOP, END = range(7)

_PATCH_HEADERS = ("*** Add File", "*** Update File", "*** Delete File", "*** Move to")
_PATH_FIELD_ENDINGS = ("path", "paths", "file", "files", "filename", "pathinproject", "source", "destination")
_READING_VERBS = {
    "read",
    "get",
    "list",
    "search",
    "find",
    "view",
    "grep",
    "glob",
    "recall",
    "blame",
    "explain",
}
_WRITING_VERBS = {"write", "create", "edit", "replace", "insert", "update", "delete", "move", "rename"}
_MOST_NAMED_PATHS = 20
_SAVED_OUTPUT_BYTES = 4 * 1024 * 1024


class ToolCall:
    """A shell command if it has `command`, else an edit of `paths`."""

    command: str | None = None
    folder: str | None = None  # where the command runs, if not in the session's folder
    output = ""
    exit_code: int | None = None
    duration: float | None = None
    background = False
    failed = False

    # What the agent says of an edit. It stands in when the file was not seen beforehand.
    original: str | None = None
    content: str | None = None  # the whole file afterwards
    patch: str | None = None  # in the format of `apply_patch`
    created = False
    is_unfamiliar = False  # such as an MCP server's, which may have left its files alone

    def __init__(self, name: str, call_id: str | None) -> None:
        self.name, self.id = name, call_id
        self.pairing = call_id  # what the reports before and after the call have in common
        self.paths: list[str] = []
        self.moved_from: dict[str, str] = {}
        self.replacements: list[tuple[str, str, bool]] = []  # old, new, and whether everywhere

    def fingerprint(self, thread_id: str) -> str:
        """With a count of its repeats, this is a call's id where the agent tells its hooks none."""
        change = self.content if self.content is not None else self.patch or self.replacements
        return digest(thread_id, encode([self.command, self.paths, change]).decode())


class Step:
    """One report from an agent: a start, a prompt, the moment before or after a tool, a reply or an end."""

    numbers_calls = False  # see `ToolCall.fingerprint`

    def __init__(self, kind: int, ai_tool: str, payload: Json, session_id: str | None) -> None:
        self.kind, self.ai_tool, self.session_id = kind, ai_tool, session_id
        self.cwd = text(payload, "cwd")
        self.model = text(payload, "model")
        self.agent_id = text(payload, "agent_id")
        self.prompt_id: str | None = None
        self.moment: str | None = None  # the agent's own time, the same for every hook that it runs
        self.transcript: str | None = None  # one that the importer can read
        self.text: str | None = None  # a prompt, a reply, or why the session ended
        self.call: ToolCall | None = None


def text(record: Json, *names: str) -> str | None:
    """The first of these fields that holds any text."""
    return next((value for name in names if isinstance(value := record.get(name), str) and value), None)


def whole_text(record: Json, *names: str) -> str | None:
    """As `text`, for a file's content, which may be empty."""
    return next((value for name in names if isinstance(value := record.get(name), str)), None)


def part(record: Json, *names: str) -> Json:
    return next((value for name in names if isinstance(value := record.get(name), dict)), {})


def parts(record: Json, name: str) -> list[Json]:
    value = record.get(name)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def seconds(record: Json, name: str) -> float | None:
    milliseconds = record.get(name)
    return milliseconds / 1000 if isinstance(milliseconds, int | float) and 0 <= milliseconds < 1e10 else None


def number_after(label: str, output: str) -> int | None:
    """The number on the first line that is just the label and a number."""
    values = (line.removeprefix(label).strip() for line in output.splitlines() if line.startswith(label))
    return next((int(value) for value in values if value.isdecimal() and len(value) < 10), None)


def saved_output(path: str) -> str | None:
    """Both ends of a long output that the agent kept in a file, if the file is still there."""
    if os.path.islink(path) or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        head = file.read(_SAVED_OUTPUT_BYTES)
        file.seek(max(len(head), os.path.getsize(path) - _SAVED_OUTPUT_BYTES))
        return (head + file.read(_SAVED_OUTPUT_BYTES)).decode(errors="replace")


def file_edit(call: ToolCall, request: Json) -> ToolCall:
    """Read a request to edit one file, in the field names of any agent."""
    call.paths = [path] if (path := text(request, "file_path", "filePath", "notebook_path", "path")) else []
    call.content = whole_text(request, "content", "file_text")
    for edit in parts(request, "edits") or [request]:
        if (old := whole_text(edit, "old_string", "oldString", "old_str", "oldText")) is not None:
            new = text(edit, "new_string", "newString", "new_str", "newText") or ""
            everywhere = bool(edit.get("replace_all") or edit.get("replaceAll") or edit.get("allow_multiple"))
            call.replacements.append((old, new, everywhere))
    return call


def patch_edit(call: ToolCall, patch: str, folder: str = "") -> ToolCall:
    """Read a patch for `apply_patch`, which Codex has and which others give to OpenAI's models."""
    call.patch, call.folder = patch, folder
    for line in patch.split("\n"):
        header, _, name = line.rstrip().partition(": ")
        if header in _PATCH_HEADERS:
            path = os.path.join(folder, name)
            if header == "*** Move to" and call.paths:
                call.moved_from[path] = call.paths[-1]
            call.paths.append(path)
    return call


def unfamiliar_tool(call: ToolCall, request: Json) -> ToolCall:
    """Read a call to an MCP server's tool, by the files or the command that its arguments name."""
    spaced = "".join(f" {c}" if c.isupper() else c if c.isalnum() else " " for c in call.name)
    verbs = set(spaced.lower().split())
    call.is_unfamiliar = True
    if (verbs & _READING_VERBS and not verbs & _WRITING_VERBS) or request.get("dryRun"):
        return call
    command = text(request, "command", "cmd")
    if command and verbs & {"run", "exec", "execute", "shell", "bash", "terminal", "process"}:
        call.command, call.folder = command, text(request, "cwd", "workdir", "directory")
        return call
    file_edit(call, request)
    if "append" in (*verbs, request.get("mode")) or not verbs & {"write", "create"}:
        call.content = None
    call.paths = [path for path in dict.fromkeys(_paths_in(request)) if not os.path.isdir(path)]
    del call.paths[_MOST_NAMED_PATHS:]
    return call


def _paths_in(value: object, field: str = "") -> list[str]:
    if isinstance(value, dict):
        return [path for name, item in value.items() for path in _paths_in(item, name.lower())]
    if isinstance(value, list):
        return [path for item in value for path in _paths_in(item, field)]
    if not isinstance(value, str) or not field.endswith(_PATH_FIELD_ENDINGS):
        return []
    is_name = value.isprintable() and 0 < len(value) < 1024 and max(map(len, value.split("/"))) < 256
    return [value.removeprefix("file://")] if is_name else []
