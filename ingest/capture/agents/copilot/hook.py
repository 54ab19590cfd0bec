"""What Copilot CLI tells its hooks. Its transcripts describe tool calls in the same way.

Its payloads are in camelCase, or in Claude Code's form when it runs the hooks in Claude Code's settings.
"""

import os
import time

from ingest.capture.agents.claude_code.hook import KINDS as CLAUDE_KINDS
from ingest.capture.hook import steps
from ingest.capture.hook.steps import (
    Step,
    ToolCall,
    file_edit,
    part,
    patch_edit,
    saved_output,
    text,
    unfamiliar_tool,
)
from ingest.capture.private_files import digest
from ingest.capture.quick_json import Json, decode_object

INSTALLED = {
    "sessionStart": steps.START,
    "userPromptSubmitted": steps.PROMPT,
    "preToolUse": steps.BEFORE_TOOL,
    "postToolUse": steps.AFTER_TOOL,
    "postToolUseFailure": steps.AFTER_TOOL,
    "agentStop": steps.STOP,
    "sessionEnd": steps.END,
}
KINDS = {**INSTALLED, **CLAUDE_KINDS}
# Its own form names no event, so the first of these fields that a payload has tells which it is.
_EVENT_BY_FIELD = {
    "toolResult": "postToolUse",
    "toolName": "preToolUse",
    "prompt": "userPromptSubmitted",
    "source": "sessionStart",
    "stopReason": "agentStop",
    "reason": "sessionEnd",
}
_OWN_NAMES = {"Write": "create", "Edit": "edit", "Bash": "bash"}
_SAVED = "Output too large to read at once"


def home_folder() -> str:
    return os.path.expanduser(os.environ.get("COPILOT_HOME") or "~/.copilot")


def is_own(payload: Json) -> bool:
    transcript = text(payload, "transcript_path") or "events.jsonl"
    return "timestamp" in payload and transcript.endswith("events.jsonl")


def event_of(payload: Json) -> str:
    if named := text(payload, "hook_event_name"):
        return named
    if "toolName" in payload and "error" in payload:
        return "postToolUseFailure"
    return next((event for field, event in _EVENT_BY_FIELD.items() if field in payload), "")


def read(kind: int, payload: Json) -> Step:
    session_id = text(payload, "parentAgentId", "parent_agent_id", "sessionId", "session_id")
    step = Step(kind, "copilot", payload, session_id)
    step.agent_id = text(payload, "agentId", "agent_id")
    step.numbers_calls, step.moment = True, _moment(payload.get("timestamp"))
    usual = f"{home_folder()}/session-state/{session_id}/events.jsonl"
    step.transcript = text(payload, "transcriptPath", "transcript_path") or usual
    step.text = text(payload, "prompt", "reason")
    if name := text(payload, "toolName", "tool_name"):
        result = part(payload, "toolResult", "tool_result")
        said = text(result, "textResultForLlm", "text_result_for_llm") or text(payload, "error") or ""
        arguments = payload.get("toolArgs", payload.get("tool_input"))
        step.call = call = tool_call(_OWN_NAMES.get(name, name), arguments, said)
        call.failed = "error" in payload or text(result, "resultType", "result_type") not in (None, "success")
        call.pairing = digest(step.agent_id or "", call.command or call.fingerprint(""))
    return step


def tool_call(name: str, arguments: object, said: str) -> ToolCall:
    call, request = ToolCall(name, None), _request(arguments)
    call.output = said
    if (patch := text(request, "input", "patch") or "").lstrip().startswith("*** Begin Patch"):
        call.name = "apply_patch"
        patch_edit(call, patch)
    elif name in ("create", "edit") or (name == "str_replace_editor" and request.get("command") != "view"):
        call.created = "create" in (name, request.get("command"))  # it refuses to write over a file
        file_edit(call, request)
    elif name in ("bash", "powershell"):
        call.command = text(request, "command")
        _read_output(call)
    elif "-" in name:  # after its server's name
        unfamiliar_tool(call, request)
    return call


def _request(arguments: object) -> Json:
    """The arguments are an object, or that as JSON text, or a patch."""
    if not isinstance(arguments, str):
        return arguments if isinstance(arguments, dict) else {}
    try:
        return decode_object(arguments.encode(errors="replace"))
    except ValueError:
        return {"input": arguments}


def _read_output(call: ToolCall) -> None:
    """A last line in angle brackets gives the exit code, or says that the command still runs."""
    output, _, status = call.output.rpartition("\n")
    if not (status.startswith("<") and status.endswith(">")):
        return
    code = status[:-1].partition("with exit code ")[2]
    call.exit_code = int(code) if code.isdecimal() and len(code) < 10 else None
    call.output, call.background = output, call.exit_code is None
    saved_as = output.partition("\n")[0].partition("Saved to: ")[2]
    if output.startswith(_SAVED) and "-copilot-tool-output-" in os.path.basename(saved_as):
        call.output = saved_output(saved_as) or output


def _moment(timestamp: object) -> str | None:
    """As the other form of payload writes it."""
    if isinstance(timestamp, int) and 0 < timestamp < 1e13:
        return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(timestamp // 1000))}.{timestamp % 1000:03}Z"
    return timestamp if isinstance(timestamp, str) else None
