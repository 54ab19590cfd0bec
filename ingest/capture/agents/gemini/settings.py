import os

from ingest.capture.agents.gemini.hook import KINDS
from ingest.capture.setup.agent_settings import TIMEOUT_SECONDS, Setup, Start

FOLDER = f"{os.environ.get('GEMINI_CLI_HOME') or '~'}/.gemini"
_FILES = (".gemini/settings.json", f"{FOLDER}/settings.json")
_TOOLS = "^(replace|write_file|run_shell_command|mcp_.*)$"

SETUP = Setup(
    start=Start("gemini", prompt_flag="--prompt-interactive"),
    events={event: _TOOLS if "Tool" in event else None for event in KINDS},
    prompt_event="BeforeAgent",
    hooks=_FILES,
    servers=_FILES,
    timeouts=dict.fromkeys(KINDS, TIMEOUT_SECONDS * 1000),
)
