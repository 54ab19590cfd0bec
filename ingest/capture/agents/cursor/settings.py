from ingest.capture.agents.cursor.hook import INSTALLED
from ingest.capture.setup.agent_settings import Setup

SETUP = Setup(
    events={event: "Shell|Write|Delete" if "Tool" in event else None for event in INSTALLED},
    prompt_event="beforeSubmitPrompt",
    hooks=(".cursor/hooks.json", "~/.cursor/hooks.json"),
    servers=(".cursor/mcp.json", "~/.cursor/mcp.json"),
    nested=False,
)
