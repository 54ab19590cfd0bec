"""The shape that agents' settings share, and Backstory's entries in it."""

import json
import re
from copy import deepcopy
from typing import Any

from ingest.capture.quick_json import Json
from ingest.capture.setup.programs import HOOK

SERVER = "backstory"


def check_shape(settings: Any, events: Json) -> None:
    if not isinstance(settings, dict):
        raise ValueError("it is not an object")
    for name in ("hooks", "mcpServers", "mcp_servers"):
        if not isinstance(settings.get(name, {}), dict):
            raise ValueError(f"{name} is not an object")
    for event in events:
        if not isinstance(settings.get("hooks", {}).get(event, []), list):
            raise ValueError(f"hooks.{event} is not a list")


def our_commands(settings: Json) -> dict[str, str]:
    """Backstory's command for each event that has one."""
    return {
        event: handler["command"]
        for event, groups in settings.get("hooks", {}).items()
        for group in _listed(groups)
        for handler in _handlers(group)
        if _is_ours(handler)
    }


def stripped(settings: Json) -> Json:
    """A copy without Backstory's entries, or the containers that held only them."""
    settings = deepcopy(settings)
    hooks, servers = settings.get("hooks", {}), settings.get("mcpServers", {})
    for event, groups in list(hooks.items()):
        for group in [group for group in _listed(groups) if any(map(_is_ours, _handlers(group)))]:
            if others := [handler for handler in _handlers(group) if not _is_ours(handler)]:
                group["hooks"] = others
            else:
                groups.remove(group)
            if not groups:
                del hooks[event]
            if not hooks:
                del settings["hooks"]
    if isinstance(server := servers.get(SERVER), dict) and server.keys() == {"command", "args"}:
        del servers[SERVER]  # one with more fields is the user's own
        if not servers:
            del settings["mcpServers"]
    return settings


def essence(settings: Json) -> Json:
    """Without what means nothing alone."""
    hooks = {event: groups for event, groups in settings.get("hooks", {}).items() if groups != []}
    return {
        name: value
        for name, value in (settings | {"hooks": hooks}).items()
        if value != {} and name != "version"
    }


def _listed(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _handlers(group: Json) -> list[Json]:
    return _listed(group.get("hooks", [group]))


def _is_ours(handler: Json) -> bool:
    return bool(re.search(rf"(?<![\w-]){HOOK}['\"]? ", str(handler.get("command"))))


def formatted(settings: Json, like: str) -> str:
    indent = re.search(r"^[ \t]+", like, re.MULTILINE)
    text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    text = text.encode(errors="backslashreplace").decode()  # half a surrogate pair stays an escape
    return text.replace("\n", "\r\n") if "\r\n" in like else text
