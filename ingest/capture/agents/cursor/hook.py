"""What Cursor tells its hooks, by its documentation."""

from ingest.capture.hook import steps
from ingest.capture.hook.steps import (
    Step,
    ToolCall,
    file_edit,
    part,
    seconds,
    text,
    unfamiliar_tool,
)
from ingest.capture.quick_json import Json, decode_object

INSTALLED = {
    "sessionStart": steps.START,
    "beforeSubmitPrompt": steps.PROMPT,
    "preToolUse": steps.BEFORE_TOOL,
    "postToolUse": steps.AFTER_TOOL,
    "postToolUseFailure": steps.AFTER_TOOL,
    "afterFileEdit": steps.AFTER_TOOL,
    "afterAgentResponse": steps.REPLY,
    "stop": steps.STOP,
    "sessionEnd": steps.END,
}
# These repeat the tool events without an id, so they serve only those who set them up by hand.
KINDS = {**INSTALLED, "beforeShellExecution": steps.BEFORE_TOOL, "afterShellExecution": steps.AFTER_TOOL}

# Cursor blocks on invalid JSON. An empty object leaves every permission to the user.
ANSWERS = {steps.PROMPT: b'{"continue":true}', None: b"{}"}


def is_own(payload: Json) -> bool:
    return "cursor_version" in payload


def read(kind: int, payload: Json) -> Step:
    step = Step(kind, "cursor", payload, text(payload, "conversation_id", "session_id"))
    step.cwd = step.cwd or next(iter(payload.get("workspace_roots") or ()), None)
    step.prompt_id = text(payload, "generation_id")
    step.text = text(payload, "prompt", "text", "reason")
    step.call = _call(payload["hook_event_name"], payload)
    return step


def _call(event: str, payload: Json) -> ToolCall | None:
    name = (
        "Write" if event == "afterFileEdit" else "Shell" if "Shell" in event else text(payload, "tool_name")
    )
    call = ToolCall(name or "", text(payload, "tool_use_id"))
    request = part(payload, "tool_input") or payload
    call.failed = event == "postToolUseFailure"
    if name in ("Write", "Delete"):
        call.pairing = None  # afterFileEdit has no id
        return file_edit(call, request)
    if call.name.startswith("MCP:"):
        call.output = text(payload, "tool_output", "error_message") or ""
        return unfamiliar_tool(call, request)
    if name != "Shell":
        return None
    call.command, call.folder = text(request, "command"), text(request, "working_directory", "cwd")
    call.duration = seconds(payload, "duration")
    call.output = text(payload, "tool_output", "output", "error_message") or ""
    try:
        result = decode_object(call.output.encode(errors="replace")) if "tool_output" in payload else {}
    except ValueError:
        return call
    if isinstance(result.get("exitCode"), int):
        call.exit_code, call.output = result["exitCode"], text(result, "stdout", "output") or ""
    return call
