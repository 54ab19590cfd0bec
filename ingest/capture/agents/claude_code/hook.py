"""What Claude Code tells its hooks."""

import os

from ingest.capture.hook import steps
from ingest.capture.hook.steps import (
    Step,
    ToolCall,
    file_edit,
    number_after,
    part,
    parts,
    saved_output,
    seconds,
    text,
    unfamiliar_tool,
    whole_text,
)
from ingest.capture.quick_json import Json

EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
SHELL_TOOLS = ("Bash", "PowerShell", "Monitor")
KINDS = {
    "SessionStart": steps.START,
    "UserPromptSubmit": steps.PROMPT,
    "PreToolUse": steps.BEFORE_TOOL,
    "PostToolUse": steps.AFTER_TOOL,
    "PostToolUseFailure": steps.AFTER_TOOL,
    "Stop": steps.STOP,
    "SessionEnd": steps.END,
}


def may_be_anothers(payload: Json) -> bool:
    """Other agents run the hooks in Claude Code's settings too, or copy them into their own."""
    is_rollout = "/rollout-" in (text(payload, "transcript_path") or "")
    return is_rollout or "cursor_version" in payload or "timestamp" in payload


def read(kind: int, payload: Json) -> Step:
    step = Step(kind, "claude-code", payload, text(payload, "session_id"))
    step.prompt_id = text(payload, "prompt_id")
    step.transcript = text(payload, "transcript_path")
    step.text = text(payload, "prompt", "last_assistant_message", "reason")
    step.call = _call(payload, step.transcript)
    return step


def whole_output(transcript: str, saved_as: str) -> str | None:
    """A long output is saved beside the transcript. No other folder is read, whatever a record says."""
    session_folder = transcript.partition("/subagents/")[0].removesuffix(".zst").removesuffix(".jsonl")
    return saved_output(f"{session_folder}/tool-results/{os.path.basename(saved_as)}")


def _call(payload: Json, transcript: str | None) -> ToolCall | None:
    call = ToolCall(text(payload, "tool_name") or "", text(payload, "tool_use_id"))
    request, response = part(payload, "tool_input"), part(payload, "tool_response")
    call.failed = payload["hook_event_name"] == "PostToolUseFailure" or bool(response.get("staged"))
    if call.name in EDIT_TOOLS:
        call.original = whole_text(response, "originalFile", "originalFileContents", "original_file")
        call.created = response.get("type") == "create"
        return file_edit(call, request)
    call.duration = seconds(payload, "duration_ms")
    if call.name.startswith("mcp__"):
        texts = (text(block, "text") or "" for block in parts(payload, "tool_response"))
        call.output = text(payload, "tool_response", "error") or "\n".join(texts)
        return unfamiliar_tool(call, request)
    if call.name not in SHELL_TOOLS:
        return None
    call.command = text(request, "command")
    call.background = call.name == "Monitor" or bool(
        request.get("run_in_background") or response.get("backgroundTaskId")
    )
    if call.failed:
        call.output = text(payload, "error") or ""
        call.exit_code = number_after("Exit code", call.output[:30])
        if call.exit_code is not None:
            call.output = call.output.partition("\n")[2]
    else:
        saved_as = text(response, "persistedOutputPath")
        output = transcript and saved_as and whole_output(transcript, saved_as)
        call.output = output or "\n".join(filter(None, (text(response, "stdout"), text(response, "stderr"))))
        call.exit_code = None if call.background or response.get("interrupted") else 0
    return call
