import os
from pathlib import Path

from ingest.capture.agents.claude_code.hook import EDIT_TOOLS, KINDS, SHELL_TOOLS
from ingest.capture.setup.agent_settings import (
    Launch,
    Setup,
    Start,
    main_root,
    plain_json_obstacle,
    read_settings,
    worktree_root,
)

_MOVED = os.environ.get("CLAUDE_CONFIG_DIR")
_TOOLS = f"^({'|'.join(EDIT_TOOLS + SHELL_TOOLS)}|mcp__.*)$"
_FOLDER = _MOVED or "~/.claude"


def _looks_in(launch: Launch) -> list[str]:
    return [launch.folder, *worktree_root(launch), *main_root(launch)]


def _obstacle(launch: Launch, hooks_file: Path) -> str | None:
    """The most local file that sets `disableAllHooks` decides for all of them."""
    names = (".claude/settings.local.json", ".claude/settings.json")
    files = [Path(folder, name) for name in names for folder in _looks_in(launch)]
    for file in [*files, Path(_FOLDER, "settings.json").expanduser()]:
        if (is_disabled := read_settings(file).get("disableAllHooks")) is not None:
            return plain_json_obstacle(file if is_disabled else hooks_file)
    return plain_json_obstacle(hooks_file)


SETUP = Setup(
    home=_FOLDER,
    looks_in=_looks_in,
    obstacle=_obstacle,
    start=Start("claude", session_flag="--session-id"),
    events={event: _TOOLS if "Tool" in event else None for event in KINDS},
    prompt_event="UserPromptSubmit",
    hooks=(".claude/settings.local.json", f"{_FOLDER}/settings.json"),
    servers=(".mcp.json", f"{_MOVED or '~'}/.claude.json"),
)
