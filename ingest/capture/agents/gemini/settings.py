from ingest.capture.agents.gemini.hook import KINDS
from ingest.capture.setup.agent_settings import TIMEOUT_SECONDS, Setup

_FILES = (".gemini/settings.json", "~/.gemini/settings.json")

SETUP = Setup(
    events={
        event: "^(replace|write_file|run_shell_command)$" if "Tool" in event else None for event in KINDS
    },
    prompt_event="BeforeAgent",
    hooks=_FILES,
    servers=_FILES,
    timeout=TIMEOUT_SECONDS * 1000,
)
