import os

from ingest.capture.agents.codex.hook import KINDS
from ingest.capture.setup.agent_settings import Setup, Start

_FOLDER = os.environ.get("CODEX_HOME") or "~/.codex"
_VARIABLES = ["XDG_DATA_HOME", *(f"BACKSTORY_{name}" for name in ("HOME", "URL", "TOKEN", "PORT", "USER"))]

SETUP = Setup(
    start=Start("codex"),
    events={event: "^(Bash|apply_patch|mcp__.*)$" if "Tool" in event else None for event in KINDS},
    prompt_event="UserPromptSubmit",
    hooks=(".codex/hooks.json", f"{_FOLDER}/hooks.json"),
    servers=(".codex/config.toml", f"{_FOLDER}/config.toml"),
    timeouts={"SessionEnd": 3},  # Codex allows no more, and warns at every start
    server={"env_vars": [*_VARIABLES, "BACKSTORY_DATABASE_URL"]},  # a server gets no others
    advice="Codex skips new hooks until you trust them: type /hooks in Codex once.",
)
