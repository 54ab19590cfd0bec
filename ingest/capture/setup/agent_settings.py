"""Adding Backstory's hooks and MCP server to an agent's settings, and taking them out again."""

import json
import re
import tomllib
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from ingest.capture.agents import setup_of
from ingest.capture.quick_json import Json
from ingest.capture.setup.scope import (
    HOOK,
    Scope,
    block,
    ended,
    hook_command,
    original_text,
    program,
    read_text,
    without_block,
)
from sql.errors import BackstoryError

SERVER = "backstory"
TIMEOUT_SECONDS = 30
_PLUGIN_HOOK = re.compile(r'^const HOOK = (".*")', re.MULTILINE)


class Start(NamedTuple):
    """How to start an agent on a prompt."""

    program: str
    session_flag: str | None = None
    prompt_flag: str | None = None
    takes_recorded_model: bool = True


class Setup(NamedTuple):
    """Where an agent keeps hooks and MCP servers. A pair is a repository's file, then the user's."""

    start: Start
    events: dict[str, str | None]  # with the tools to match
    prompt_event: str
    hooks: tuple[str, str]
    servers: tuple[str, str]
    timeouts: Mapping[str, int] = {}  # by event, where it is not TIMEOUT_SECONDS
    nested: bool = True  # handlers are grouped under their matcher
    server: Mapping[str, object] = {}  # more fields of the MCP server's entry
    plugin: Path | None = None  # the template of a file that is all Backstory's, in place of settings
    advice: str | None = None


class AgentSettings:
    def __init__(self, agent: str, scope: Scope) -> None:
        self.agent, self.setup, self._scope = agent, setup_of(agent), scope
        self.hooks_file, self.servers_file = scope.path(self.setup.hooks), scope.path(self.setup.servers)
        self.files = list(dict.fromkeys((self.hooks_file, self.servers_file)))

    def installed_texts(self) -> dict[Path, str]:
        """What each file should hold. Nothing is written, so a bad file stops an install at once."""
        return {path: self._with_backstory(path, read_text(path) or "") for path in self.files}

    def uninstall(self) -> list[Path]:
        changed = []
        for path in self.files:
            text = read_text(path) or ""
            if SERVER in text and (remainder := self._without_backstory(path, text)) != text:
                self._scope.restore(path, remainder)
                changed.append(path)
        return changed

    def commands(self) -> dict[str, str]:
        if self.setup.plugin:
            found = _PLUGIN_HOOK.search(read_text(self.hooks_file) or "")
            return dict.fromkeys(self.setup.events, json.loads(found[1])) if found else {}
        return our_commands(self._hook_settings())

    def has_hooks_disabled(self) -> bool:
        return not self.setup.plugin and bool(self._hook_settings().get("disableAllHooks"))

    def _hook_settings(self) -> Json:
        return self._parsed(self.hooks_file, read_text(self.hooks_file) or "")

    def _with_backstory(self, path: Path, text: str) -> str:
        shared = self._scope.is_shared(path)
        command = "backstory" if shared else program("backstory")
        server = {"command": command, "args": ["mcp"], **self.setup.server}
        if self.setup.plugin:
            hook = json.dumps(hook_command(self.agent, shared))
            return Template(self.setup.plugin.read_text()).substitute(hook=hook, server=json.dumps(command))
        if path.suffix == ".toml":
            text = without_block(text)
            if SERVER in self._parsed(path, text).get("mcp_servers", {}):
                return text
            fields = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in server.items())
            table = "\n".join([f"[mcp_servers.{SERVER}]", *fields])
            self._parsed(path, ended(text) + block(table))
            return ended(text) + block(table)
        before = self._parsed(path, text)
        settings = stripped(before, self.setup)
        if path == self.hooks_file:
            self._add_hooks(settings, hook_command(self.agent, shared))
        if path == self.servers_file:
            settings.setdefault("mcpServers", {}).setdefault(SERVER, server)
        return text if settings == before else formatted(settings, like=text)

    def _add_hooks(self, settings: Json, command: str) -> None:
        if not self.setup.nested:
            settings.setdefault("version", 1)
        for event, tools in self.setup.events.items():
            matcher = {"matcher": tools} if tools else {}
            handler = {"command": command, "timeout": self.setup.timeouts.get(event, TIMEOUT_SECONDS)}
            group = {"hooks": [{"type": "command", **handler}]} if self.setup.nested else handler
            settings.setdefault("hooks", {}).setdefault(event, []).append(matcher | group)

    def _without_backstory(self, path: Path, text: str) -> str | None:
        """The very text that was there before, if nothing else has changed since."""
        if self.setup.plugin:
            return None
        original = original_text(path)
        if path.suffix == ".toml":
            remainder = without_block(text)
            return original if remainder == ended(without_block(original or "")) != original else remainder
        current = self._parsed(path, text)
        settings, earlier = stripped(current, self.setup), self._parsed(path, original or "")
        if settings == current:
            return text
        if essence(settings) == essence(earlier):
            return original
        return formatted(settings, like=text) if essence(settings) else None

    def _parsed(self, path: Path, text: str) -> Json:
        try:
            text = text.removeprefix("\ufeff")
            settings = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text.strip() or "{}")
            check_shape(settings, self.setup.events)
        except ValueError as error:
            raise BackstoryError(
                f"{path} cannot be read as {path.suffix[1:].upper()} settings ({error}); "
                f"repair it, or leave {self.agent} out by naming the others with --agent."
            ) from None
        return dict(settings)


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


def stripped(settings: Json, setup: Setup) -> Json:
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
    server = servers[SERVER] if isinstance(servers.get(SERVER), dict) else {}
    if {name for name in server if server[name] != setup.server.get(name)} == {"command", "args"}:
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
