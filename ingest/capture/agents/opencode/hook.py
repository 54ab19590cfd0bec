"""What `plugin.js` passes on from OpenCode. Its database describes prompts and tool calls in the same way."""

import os

from ingest.capture.hook import steps
from ingest.capture.hook.steps import (
    Step,
    ToolCall,
    file_edit,
    part,
    parts,
    patch_edit,
    saved_output,
    text,
    unfamiliar_tool,
)
from ingest.capture.private_files import names_in
from ingest.capture.quick_json import Json

KINDS = {
    "init": steps.START,
    "chat.message": steps.PROMPT,
    "tool.execute.before": steps.BEFORE_TOOL,
    "tool.execute.after": steps.AFTER_TOOL,
    "session.idle": steps.STOP,
    "dispose": steps.END,
}


def data_folder() -> str:
    return os.path.expanduser(f"{os.environ.get('XDG_DATA_HOME') or '~/.local/share'}/opencode")


def databases() -> list[str]:
    """The one that was written last comes last. Each release channel has its own."""
    folder = data_folder()
    names = [name for name in names_in(folder) if name.startswith("opencode") and name.endswith(".db")]
    paths = [os.path.join(folder, name) for name in filter(None, [*names, os.environ.get("OPENCODE_DB")])]
    return sorted(filter(os.path.isfile, set(paths)), key=_written_at)


def _written_at(database: str) -> float:
    return max(map(os.path.getmtime, filter(os.path.exists, (database, f"{database}-wal"))))


def read(kind: int, payload: Json) -> Step:
    step = Step(kind, "opencode", payload, text(payload, "session_id"))
    step.prompt_id = None if step.agent_id else text(payload, "prompt_id")
    step.text = request_of(parts(payload, "parts")) or None
    if kind in (steps.STOP, steps.END) and (found := databases()):
        step.transcript = f"{found[-1]}#{step.session_id}"
    if name := text(payload, "tool"):
        call_id = own_call_id(step.agent_id or step.session_id or "", text(payload, "call_id") or "")
        step.call = tool_call(name, call_id, part(payload, "args"), part(payload, "result"))
    return step


def own_call_id(thread_id: str, call_id: str) -> str:
    """Some providers number their calls from 0 in every session."""
    return f"{thread_id}-{call_id.replace(':', '-')}"


def request_of(message_parts: list[Json]) -> str:
    """OpenCode marks the parts that it adds itself, such as a mentioned file or the editor's selection."""
    typed = [each for each in message_parts if not (each.get("synthetic") or each.get("ignored"))]
    texts = [text(each, "text") or "" for each in typed if each.get("type") == "text"]
    tasks = [text(each, "prompt") or "" for each in typed if each.get("type") == "subtask"]
    return "\n\n".join(map(_unquoted, texts + tasks))


def _unquoted(request: str) -> str:
    """`opencode run` puts quotes around an argument that has a space."""
    inside = request[1:-1]
    is_quoted = request == f'"{inside}"' and " " in inside and '"' not in inside.replace('\\"', "")
    return inside.replace('\\"', '"') if is_quoted else request


def tool_call(name: str, call_id: str, request: Json, result: Json) -> ToolCall:
    call, metadata = ToolCall(name, call_id), part(result, "metadata")
    texts = (text(block, "text") or "" for block in parts(result, "content"))
    call.output = text(result, "output", "error") or "\n".join(texts)
    if name in ("write", "edit", "multiedit"):
        call.created = metadata.get("exists") is False
        file_edit(call, request)
    elif name in ("apply_patch", "patch"):
        patch_edit(call, text(request, "patchText") or "")
    elif name == "bash":
        call.command, call.folder = text(request, "command"), text(request, "workdir")
        call.exit_code = metadata["exit"] if isinstance(metadata.get("exit"), int) else None
        if saved_as := text(metadata, "outputPath"):
            call.output = (
                saved_output(f"{data_folder()}/tool-output/{os.path.basename(saved_as)}") or call.output
            )
        call.output = "" if call.output == "(no output)" else call.output
    elif "_" in name:  # after its server's name
        unfamiliar_tool(call, request)
    return call
