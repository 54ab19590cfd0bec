from ingest.capture.hook import steps
from ingest.capture.hook.steps import Step, ToolCall, file_edit, number_after, part, text
from ingest.capture.quick_json import Json

KINDS = {
    "SessionStart": steps.START,
    "BeforeAgent": steps.PROMPT,
    "BeforeTool": steps.BEFORE_TOOL,
    "AfterTool": steps.AFTER_TOOL,
    "AfterAgent": steps.STOP,
    "SessionEnd": steps.END,
}


def read(kind: int, payload: Json) -> Step:
    step = Step(kind, "gemini", payload, text(payload, "session_id"))
    step.text = text(payload, "prompt_response") if kind == steps.STOP else text(payload, "prompt", "reason")
    step.call = _call(payload)
    return step


def _call(payload: Json) -> ToolCall | None:
    call = ToolCall(text(payload, "tool_name") or "", None)
    request, response = part(payload, "tool_input"), part(payload, "tool_response")
    call.failed = bool(response.get("error"))
    if call.name in ("replace", "write_file"):
        display = part(response, "returnDisplay")
        call.original = text(display, "originalContent")
        call.created = bool(display.get("isNewFile")) or display.get("originalContent", "") is None
        return file_edit(call, request)
    if call.name != "run_shell_command":
        return None
    call.command, call.folder = text(request, "command"), text(request, "dir_path")
    call.background = bool(request.get("is_background"))
    call.output = text(response, "llmContent", "returnDisplay") or ""
    call.exit_code = number_after("Exit Code:", call.output[-300:])
    return call
