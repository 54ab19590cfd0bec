from ingest.capture.agents.copilot.hook import INSTALLED, home_folder
from ingest.capture.setup.agent_settings import Setup, Start

SETUP = Setup(
    start=Start("copilot", prompt_flag="--interactive"),
    events=dict.fromkeys(INSTALLED),
    prompt_event="userPromptSubmitted",
    hooks=(".github/hooks/backstory.json", f"{home_folder()}/hooks/backstory.json"),
    servers=(".github/mcp.json", f"{home_folder()}/mcp-config.json"),
    nested=False,
)
