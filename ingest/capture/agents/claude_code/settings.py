import os

from ingest.capture.agents.claude_code.hook import KINDS, TOOLS
from ingest.capture.setup.agent_settings import Setup

_MOVED = os.environ.get("CLAUDE_CONFIG_DIR")

SETUP = Setup(
    events={event: TOOLS if "Tool" in event else None for event in KINDS},
    prompt_event="UserPromptSubmit",
    hooks=(".claude/settings.local.json", f"{_MOVED or '~/.claude'}/settings.json"),
    servers=(".mcp.json", f"{_MOVED or '~'}/.claude.json"),
)
