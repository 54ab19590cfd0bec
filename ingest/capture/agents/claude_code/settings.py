import os

from ingest.capture.agents.claude_code.hook import EDIT_TOOLS, KINDS, SHELL_TOOLS
from ingest.capture.setup.agent_settings import Setup, Start

_MOVED = os.environ.get("CLAUDE_CONFIG_DIR")
_TOOLS = f"^({'|'.join(EDIT_TOOLS + SHELL_TOOLS)}|mcp__.*)$"

SETUP = Setup(
    start=Start("claude", session_flag="--session-id"),
    events={event: _TOOLS if "Tool" in event else None for event in KINDS},
    prompt_event="UserPromptSubmit",
    hooks=(".claude/settings.local.json", f"{_MOVED or '~/.claude'}/settings.json"),
    servers=(".mcp.json", f"{_MOVED or '~'}/.claude.json"),
)
