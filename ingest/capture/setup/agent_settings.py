"""Adding Backstory's hooks and MCP server to an agent's settings, and taking them out again."""

import json
import re
import shutil
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from ingest.capture.agents import setup_of
from ingest.capture.preferences import IF_INSTALLED
from ingest.capture.quick_json import Json
from ingest.capture.setup import commented_json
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
from ingest.capture.worktree import Worktree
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


class Launch(NamedTuple):
    """Where an agent would be started."""

    folder: str
    worktree: Worktree | None


def worktree_root(launch: Launch) -> list[str]:
    return [launch.worktree.root] if launch.worktree else []


def main_root(launch: Launch) -> list[str]:
    """The root of the repository's first worktree, in which `.git` is a folder."""
    common_dir = Path(launch.worktree.common_dir if launch.worktree else "")
    return [str(common_dir.parent)] if common_dir.name == ".git" else worktree_root(launch)


class Setup(NamedTuple):
    """How an agent is set up. In `hooks` and `servers`, a repository's file comes before the user's."""

    start: Start
    home: str  # the agent's own folder
    events: dict[str, str | None]  # with the tools to match
    prompt_event: str
    hooks: tuple[str, str]
    servers: tuple[str, str]
    timeouts: Mapping[str, int] = {}  # by event, where it is not TIMEOUT_SECONDS
    denies_on_error: bool = False  # a hook that fails, as when Backstory is gone, would stop every tool
    nested: bool = True  # handlers are grouped under their matcher
    server: Mapping[str, object] = {}  # more fields of the MCP server's entry
    plugin: Path | None = None  # the template of a file that is all Backstory's, in place of settings
    advice: str | None = None
    looks_in: Callable[[Launch], list[str]] = worktree_root  # the folders whose settings the agent reads
    needs_standby: bool = False  # it misses a repository's hooks in a subfolder or a new worktree
    # Why the agent would not run the hooks in a file, and what to do about it.
    obstacle: Callable[[Launch, Path], str | None] = lambda launch, hooks_file: None

    def is_present(self) -> bool:
        return bool(shutil.which(self.start.program)) or Path(self.home).expanduser().is_dir()

    def is_users_file(self, path: Path) -> bool:
        return path == Path(self.hooks[1]).expanduser()


class AgentSettings:
    """An agent's settings in one scope.

    A standby hook stands in the user's settings. It acts only in repositories where Backstory is installed,
    and only when the agent was started away from the repository's own hooks.
    """

    def __init__(self, agent: str, scope: Scope, *, standby: bool = False) -> None:
        self.agent, self.setup, self._scope, self._standby = agent, setup_of(agent), scope, standby
        self.hooks_file, self.servers_file = scope.path(self.setup.hooks), scope.path(self.setup.servers)
        self.files = (
            [self.hooks_file] if standby else list(dict.fromkeys((self.hooks_file, self.servers_file)))
        )

    def installed_texts(self) -> dict[Path, str]:
        """What each file should hold. Nothing is written, so a bad file stops an install at once."""
        return {path: self._with_backstory(path, read_text(path) or "") for path in self.files}

    def write(self, texts: dict[Path, str]) -> None:
        for path, text in texts.items():
            if text != read_text(path):
                self._scope.write(path, text, 0o644 if self._scope.worktree else 0o600)

    def uninstall(self) -> list[Path]:
        changed = []
        for path in self.files:
            text = read_text(path) or ""
            if SERVER in text and (remainder := self._without_backstory(path, text)) != text:
                self._scope.restore(path, remainder)
                changed.append(path)
        return changed

    def commands(self) -> dict[str, str]:
        return self.commands_in(self.hooks_file)

    def commands_in(self, path: Path) -> dict[str, str]:
        """Backstory's command for each event that has one."""
        if HOOK not in (text := read_text(path) or ""):
            return {}
        if self.setup.plugin:
            with suppress(ValueError):  # the line was changed by hand
                if found := _PLUGIN_HOOK.search(text):
                    return dict.fromkeys(self.setup.events, json.loads(found[1]))
            return {}
        return _our_commands(self._parsed(path, text))

    def has_standby(self) -> bool:
        return any(IF_INSTALLED in command for command in self.commands().values())

    def _hook_command(self, shared: bool) -> str:
        if not self._standby:
            return hook_command(self.agent, shared)
        call = hook_command(f"{self.agent} {IF_INSTALLED}", shared)
        return f"if grep -qs {HOOK} {self.setup.hooks[0]}; then cat >/dev/null; else {call}; fi"

    def _with_backstory(self, path: Path, text: str) -> str:
        shared = self._scope.is_shared(path)
        command = "backstory" if shared else program("backstory")
        server = {"command": command, "args": ["mcp"], **self.setup.server}
        if self.setup.plugin:
            values = {"hook": self._hook_command(shared), "server": None if self._standby else command}
            return Template(self.setup.plugin.read_text()).substitute(
                {name: json.dumps(value) for name, value in values.items()}
            )
        if path.suffix == ".toml":
            text = without_block(text)
            if SERVER in self._parsed(path, text).get("mcp_servers", {}):
                return text
            fields = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in server.items())
            table = "\n".join([f"[mcp_servers.{SERVER}]", *fields])
            self._parsed(path, ended(text) + block(table))
            return ended(text) + block(table)
        settings = self._stripped(self._parsed(path, text))
        if path == self.hooks_file:
            self._add_hooks(settings, self._hook_command(shared) + " || true" * self.setup.denies_on_error)
        if path == self.servers_file and not self._standby:
            settings.setdefault("mcpServers", {}).setdefault(SERVER, server)
        return commented_json.rewritten(text.removeprefix("\ufeff"), settings)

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
        settings, earlier = self._stripped(current), self._parsed(path, original or "")
        if settings == current:
            return text
        remainder, notes = commented_json.rewritten(text, settings), commented_json.comments
        if _meaningful(settings) == _meaningful(earlier) and notes(remainder) == notes(original or ""):
            return original
        return remainder if _meaningful(settings) or notes(remainder) else None

    def _stripped(self, settings: Json) -> Json:
        """A copy without what this scope installs. A standby hook comes with no MCP server."""
        settings = deepcopy(settings)
        _remove_hooks(settings)
        if not self._standby:
            _remove_server(settings, self.setup)
        return settings

    def _parsed(self, path: Path, text: str) -> Json:
        try:
            settings = _decoded(path, text)
            _check_shape(settings, self.setup.events)
        except ValueError as error:
            raise BackstoryError(
                f"{path} cannot be read as {path.suffix[1:].upper()} settings ({error}); "
                f"repair it, or leave {self.agent} out by naming the others with --agent."
            ) from None
        return dict(settings)


def _decoded(path: Path, text: str) -> Any:
    return (
        tomllib.loads(text.removeprefix("\ufeff")) if path.suffix == ".toml" else commented_json.parse(text)
    )


def read_settings(path: str | Path) -> Json:
    """One of an agent's own files. It is empty if it is missing or damaged."""
    path = Path(path).expanduser()
    try:
        settings = _decoded(path, read_text(path) or "")
    except ValueError:
        return {}
    return settings if isinstance(settings, dict) else {}


def plain_json_obstacle(path: Path) -> str | None:
    """Why hooks would not run, for an agent that allows no comments and has the setting `disableAllHooks`."""
    if commented_json.comments(read_text(path) or ""):
        return f"it ignores {path} because of the comments in it; take them out"
    return f"{path} sets disableAllHooks; remove that" if read_settings(path).get("disableAllHooks") else None


def _check_shape(settings: Any, events: Json) -> None:
    if not isinstance(settings, dict):
        raise ValueError("it is not an object")
    for name in ("hooks", "mcpServers", "mcp_servers"):
        if not isinstance(settings.get(name, {}), dict):
            raise ValueError(f"{name} is not an object")
    for event in events:
        if not isinstance(settings.get("hooks", {}).get(event, []), list):
            raise ValueError(f"hooks.{event} is not a list")


def _our_commands(settings: Json) -> dict[str, str]:
    return {
        event: handler["command"]
        for event, groups in settings.get("hooks", {}).items()
        for group in _listed(groups)
        for handler in _handlers(group)
        if _is_ours(handler)
    }


def _remove_hooks(settings: Json) -> None:
    """Takes out Backstory's handlers, and the containers that held only them."""
    hooks = settings.get("hooks", {})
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


def _remove_server(settings: Json, setup: Setup) -> None:
    servers = settings.get("mcpServers", {})
    server = servers[SERVER] if isinstance(servers.get(SERVER), dict) else {}
    if {name for name in server if server[name] != setup.server.get(name)} == {"command", "args"}:
        del servers[SERVER]  # one with more fields is the user's own
        if not servers:
            del settings["mcpServers"]


def _meaningful(settings: Json) -> Json:
    """The settings without empty containers and the format's version, which set nothing."""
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
