"""What Codex tells its hooks."""

import os

from ingest.capture.hook import steps
from ingest.capture.hook.steps import (
    Step,
    ToolCall,
    number_after,
    part,
    parts,
    patch_edit,
    text,
    unfamiliar_tool,
)
from ingest.capture.quick_json import Json

KINDS = {
    "SessionStart": steps.START,
    "UserPromptSubmit": steps.PROMPT,
    "PreToolUse": steps.BEFORE_TOOL,
    "PostToolUse": steps.AFTER_TOOL,
    "Stop": steps.STOP,
    "SessionEnd": steps.END,
}
HEADINGS = ("Command: ", "Chunk ID: ", "Exit code: ", "Wall time: ", "Process exited")  # above an output


def is_own(payload: Json) -> bool:
    return "/rollout-" in (text(payload, "transcript_path") or "")


def read(kind: int, payload: Json) -> Step:
    step = Step(kind, "codex", payload, text(payload, "session_id"))
    step.prompt_id = None if step.agent_id else text(payload, "turn_id")  # a subagent has turns of its own
    step.transcript = text(payload, "transcript_path")
    step.text = text(payload, "prompt", "last_assistant_message", "reason")
    step.call = _call(payload)
    return step


def patch_in(command: str) -> tuple[str, str] | None:
    """The patch and its folder, if the command only applies one. Codex then runs no shell."""
    if "*** Begin Patch" not in command:
        return None
    from ingest.shell.syntax import parse

    *moves, last = parse(command) or parse(":")
    is_alone = all(len(move.words) == 2 and move.words[0] == "cd" for move in moves)
    if not is_alone or last.words[:1] not in (["apply_patch"], ["applypatch"]):
        return None
    return last.here or last.words[-1], os.path.join("", *(move.words[1] for move in moves))


def _call(payload: Json) -> ToolCall | None:
    # A patch that was sent as a command is reported as both, and the transcript has the command's id.
    call = ToolCall(text(payload, "tool_name") or "", text(payload, "tool_use_id"))
    request, response = part(payload, "tool_input"), part(payload, "tool_response")
    command, folder = text(request, "command") or "", text(request, "workdir")
    if call.name == "apply_patch":
        call.id = call.pairing = text(payload, "parent_tool_use_id") or call.id
        return patch_edit(call, command)
    if call.name.startswith("mcp__"):
        call.output = "\n".join(text(block, "text") or "" for block in parts(response, "content"))
        return unfamiliar_tool(call, request)
    if call.name != "Bash":
        return None
    if patch := patch_in(command):
        call.name = "apply_patch"
        return patch_edit(call, patch[0], os.path.join(folder or "", patch[1]))
    call.command, call.folder = command, folder
    call.output = text(payload, "tool_response") or text(response, "output") or ""
    heading, has_heading, output = call.output.partition("\nOutput:\n")
    if has_heading and heading.startswith(HEADINGS):
        status = heading[:300].replace("Exit code:", "Process exited with code")
        call.exit_code, call.output = number_after("Process exited with code", status), output
    return call
