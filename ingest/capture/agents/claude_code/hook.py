from ingest.capture.hook import steps
from ingest.capture.hook.steps import Step, ToolCall, file_edit, number_after, part, seconds, text
from ingest.capture.quick_json import Json

_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
TOOLS = "|".join((*_EDIT_TOOLS, "Bash"))
KINDS = {
    "SessionStart": steps.START,
    "UserPromptSubmit": steps.PROMPT,
    "PreToolUse": steps.BEFORE_TOOL,
    "PostToolUse": steps.AFTER_TOOL,
    "PostToolUseFailure": steps.AFTER_TOOL,
    "Stop": steps.STOP,
    "SessionEnd": steps.END,
}


def read(kind: int, payload: Json) -> Step:
    step = Step(kind, "claude-code", payload, text(payload, "session_id"))
    step.prompt_id = text(payload, "prompt_id")
    step.transcript = text(payload, "transcript_path")
    step.text = text(payload, "prompt", "last_assistant_message", "reason")
    if kind == steps.PROMPT:  # Claude Code also submits its own notices
        from ingest.capture.prompts import typed_text

        step.text = typed_text([step.text or ""])
    step.call = _call(payload)
    return step


def _call(payload: Json) -> ToolCall | None:
    call = ToolCall(text(payload, "tool_name") or "", text(payload, "tool_use_id"))
    request, response = part(payload, "tool_input"), part(payload, "tool_response")
    call.failed = payload["hook_event_name"] == "PostToolUseFailure" or bool(response.get("staged"))
    if call.name in _EDIT_TOOLS:
        originals = (response.get(name) for name in ("originalFile", "originalFileContents", "original_file"))
        call.original = next((original for original in originals if isinstance(original, str)), None)
        call.created = response.get("type") == "create"
        return file_edit(call, request)
    if call.name != "Bash":
        return None
    call.command = text(request, "command")
    call.duration = seconds(payload, "duration_ms")
    call.background = bool(request.get("run_in_background") or response.get("backgroundTaskId"))
    if call.failed:
        call.output = text(payload, "error") or ""
        call.exit_code = number_after("Exit code", call.output[:30])
    else:
        call.output = "\n".join(filter(None, (text(response, "stdout"), text(response, "stderr"))))
        call.exit_code = None if call.background or response.get("interrupted") else 0
    return call
