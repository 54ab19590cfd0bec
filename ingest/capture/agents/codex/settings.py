import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ingest.capture.agents.codex.hook import KINDS
from ingest.capture.setup.agent_settings import (
    Launch,
    Setup,
    Start,
    main_root,
    plain_json_obstacle,
    read_settings,
    worktree_root,
)
from ingest.capture.setup.scope import HOOK

_FOLDER = os.environ.get("CODEX_HOME") or "~/.codex"
_VARIABLES = ["XDG_DATA_HOME", *(f"BACKSTORY_{name}" for name in ("HOME", "URL", "TOKEN", "PORT", "USER"))]


def _looks_in(launch: Launch) -> list[str]:
    """Any worktree that has a `.codex` folder takes its hooks from the main one."""
    return main_root(launch) if any(Path(root, ".codex").is_dir() for root in worktree_root(launch)) else []


def _obstacle(launch: Launch, hooks_file: Path) -> str | None:
    config = read_settings(f"{_FOLDER}/config.toml")
    if False in (config.get("features", {}).get(name) for name in ("hooks", "codex_hooks")):
        return f"hooks are switched off under [features] in {_FOLDER}/config.toml; switch them on"
    projects = {os.path.realpath(folder): entry for folder, entry in config.get("projects", {}).items()}
    roots = map(os.path.realpath, worktree_root(launch) + main_root(launch))
    level = next((projects[root].get("trust_level") for root in roots if root in projects), None)
    if level != "trusted" and not SETUP.is_users_file(hooks_file):
        return "it does not trust this project; start it here and trust the folder, then type /hooks"
    states = config.get("hooks", {}).get("state", {})
    for key, wanted in _hashes(hooks_file):
        state = states.get(f"{hooks_file}:{key}") or states.get(f"{hooks_file.resolve()}:{key}", {})
        if state.get("trusted_hash") != wanted or state.get("enabled") is False:
            return f"it skips the hooks in {hooks_file} until you trust them; type /hooks in Codex"
    return plain_json_obstacle(hooks_file)


def _hashes(hooks_file: Path) -> Iterator[tuple[str, str]]:
    """The key under which Codex notes its trust in each of our hooks, and the hash that it notes."""
    for event, groups in read_settings(hooks_file).get("hooks", {}).items():
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
        for group_index, group in enumerate(groups):
            for index, handler in enumerate(group.get("hooks", [])):
                if HOOK in handler.get("command", ""):
                    timeout = min(handler.get("timeout", 600), SETUP.timeouts.get(event, sys.maxsize))
                    hooks = [{"async": False, **handler, "timeout": timeout}]
                    identity = {**group, "event_name": name, "hooks": hooks}
                    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
                    yield (
                        f"{name}:{group_index}:{index}",
                        f"sha256:{hashlib.sha256(text.encode()).hexdigest()}",
                    )


SETUP = Setup(
    home=_FOLDER,
    looks_in=_looks_in,
    needs_standby=True,
    obstacle=_obstacle,
    start=Start("codex"),
    events={event: "^(Bash|apply_patch|mcp__.*)$" if "Tool" in event else None for event in KINDS},
    prompt_event="UserPromptSubmit",
    hooks=(".codex/hooks.json", f"{_FOLDER}/hooks.json"),
    servers=(".codex/config.toml", f"{_FOLDER}/config.toml"),
    timeouts={"SessionEnd": 3},  # Codex allows no more, and warns at every start
    server={"env_vars": [*_VARIABLES, "BACKSTORY_DATABASE_URL"]},  # a server gets no others
    advice="Codex skips new hooks until you trust them: type /hooks in Codex once.",
)
