import os

from ingest.capture.agents.codex.hook import KINDS
from ingest.capture.setup.agent_settings import Setup

_FOLDER = os.environ.get("CODEX_HOME") or "~/.codex"

SETUP = Setup(
    events={event: "Bash|apply_patch" if "Tool" in event else None for event in KINDS},
    prompt_event="UserPromptSubmit",
    hooks=(".codex/hooks.json", f"{_FOLDER}/hooks.json"),
    servers=(".codex/config.toml", f"{_FOLDER}/config.toml"),
    advice="Codex skips new hooks until you trust them: type /hooks in Codex once.",
)
