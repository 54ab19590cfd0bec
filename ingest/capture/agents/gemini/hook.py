"""What Gemini CLI tells its hooks. Its transcripts describe tool calls in the same way."""

import os

from ingest.capture.hook import steps
from ingest.capture.hook.steps import (
    Step,
    ToolCall,
    file_edit,
    number_after,
    part,
    text,
    unfamiliar_tool,
    whole_text,
)
from ingest.capture.private_files import digest
from ingest.capture.quick_json import Json, encode

KINDS = {
    "SessionStart": steps.START,
    "BeforeAgent": steps.PROMPT,
    "BeforeTool": steps.BEFORE_TOOL,
    "AfterTool": steps.AFTER_TOOL,
    "AfterAgent": steps.STOP,
    "SessionEnd": steps.END,
}


def is_own(payload: Json) -> bool:
    is_own_event = (text(payload, "hook_event_name") or "").endswith(("Agent", "Tool"))
    return is_own_event or "/chats/session-" in (text(payload, "transcript_path") or "")


def read(kind: int, payload: Json) -> Step:
    step = Step(kind, "gemini", payload, text(payload, "session_id"))
    step.numbers_calls, step.moment = True, text(payload, "timestamp")
    step.transcript = text(payload, "transcript_path")
    if kind != steps.STOP:
        step.text = text(payload, "prompt", "reason")
    elif not os.path.isfile(step.transcript or ""):  # this joins a turn's replies, which that keeps apart
        step.text = text(payload, "prompt_response")
    if name := text(payload, "tool_name"):
        request, response = part(payload, "tool_input"), part(payload, "tool_response")
        said = text(response, "llmContent", "returnDisplay") or ""
        step.call = tool_call(name, request, said, part(response, "returnDisplay"))
        step.call.failed = bool(response.get("error"))
        # By the request, because Gemini may correct an edit's path afterwards.
        step.call.pairing = digest(name, step.call.command or encode(request).decode())
    return step


def tool_call(name: str, request: Json, said: str, display: Json) -> ToolCall:
    """`said` is what the model was told, and `display` what the user was shown."""
    call = ToolCall(name, None)
    if said.startswith("Output too large. Showing first"):
        said = said.partition("\n")[2]
    call.output = said.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    if name in ("replace", "write_file"):
        file_edit(call, request)
        if path := text(display, "filePath"):  # Gemini corrects a path that it can find under another
            call.paths = [path]
        call.original = whole_text(display, "originalContent")
        call.content = whole_text(display, "newContent") if "newContent" in display else call.content
        call.created = bool(display.get("isNewFile")) or display.get("originalContent", "") is None
    elif name == "run_shell_command":
        call.command, call.folder = text(request, "command"), text(request, "dir_path", "directory")
        call.background = bool(request.get("is_background")) or call.output.startswith(
            "Command moved to back"
        )
        _read_output(call)
    elif name.startswith("mcp_"):
        unfamiliar_tool(call, request)
    return call


def _read_output(call: ToolCall) -> None:
    """It stands between a heading and lines of status. A command that succeeded is given no exit code."""
    heading, has_heading, rest = f"\n{call.output}".partition("\nOutput: ")
    if not has_heading or (heading and not heading.startswith("\nCommand: ")):
        return
    lines, status = rest.split("\n"), ""
    for label in ("Process Group PGID: ", "Background PIDs: ", "Signal: ", "Exit Code: ", "Error: (none)"):
        if len(lines) > 1 and lines[-1].startswith(label):
            status += f"{lines.pop()}\n"
    call.output = "" if lines == ["(empty)"] else "\n".join(lines)
    call.exit_code = number_after("Exit Code:", status)
    if "Exit Code:" not in status and "Signal:" not in status and not call.background:
        call.exit_code = 0
