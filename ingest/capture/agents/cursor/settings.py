from ingest.capture.agents.cursor.hook import INSTALLED
from ingest.capture.setup.agent_settings import Setup, Start

SETUP = Setup(
    home="~/.cursor",
    start=Start("cursor-agent"),
    events={event: "Shell|Write|Delete|MCP:.*" if "Tool" in event else None for event in INSTALLED},
    prompt_event="beforeSubmitPrompt",
    hooks=(".cursor/hooks.json", "~/.cursor/hooks.json"),
    servers=(".cursor/mcp.json", "~/.cursor/mcp.json"),
    nested=False,
    server={"env": {"BACKSTORY_FOLDER": "${workspaceFolder}"}},  # a user's server starts in their home
)
