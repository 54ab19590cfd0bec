from ingest.capture.hook import steps
from ingest.capture.hook.steps import Step, ToolCall, number_after, part, text
from ingest.capture.quick_json import Json

KINDS = {
    "SessionStart": steps.START,
    "UserPromptSubmit": steps.PROMPT,
    "PreToolUse": steps.BEFORE_TOOL,
    "PostToolUse": steps.AFTER_TOOL,
    "Stop": steps.STOP,
    "SessionEnd": steps.END,
}
_FILE_HEADERS = ("*** Add File", "*** Update File", "*** Delete File", "*** Move to")


def read(kind: int, payload: Json) -> Step:
    step = Step(kind, "codex", payload, text(payload, "session_id"))
    step.prompt_id = text(payload, "turn_id")
    step.transcript = text(payload, "transcript_path")
    step.text = text(payload, "prompt", "last_assistant_message", "reason")
    step.call = _call(payload)
    return step


def _call(payload: Json) -> ToolCall | None:
    call = ToolCall(text(payload, "tool_name") or "", text(payload, "tool_use_id"))
    request = part(payload, "tool_input")
    if call.name == "apply_patch":
        for line in (text(request, "command") or "").split("\n"):
            header, _, path = line.rstrip().partition(": ")
            if header == "*** Move to" and call.paths:
                call.moved_from[path] = call.paths[-1]
            if header in _FILE_HEADERS:
                call.paths.append(path)
        return call
    if call.name != "Bash":
        return None
    call.command, call.folder = text(request, "command"), text(request, "workdir")
    call.output = text(payload, "tool_response") or text(part(payload, "tool_response"), "output") or ""
    heading = call.output.partition("Output:")[0][:300].replace("Exit code:", "Process exited with code")
    call.exit_code = number_after("Process exited with code", heading)
    return call
