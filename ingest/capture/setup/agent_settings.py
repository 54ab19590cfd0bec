"""Adding Backstory's hooks and MCP server to an agent's settings, and taking them out again."""

import json
import tomllib
from pathlib import Path

from ingest.capture.agents import adapter
from ingest.capture.quick_json import Json
from ingest.capture.setup.blocks import block, without_block
from ingest.capture.setup.programs import hook_command, program
from ingest.capture.setup.scope import Scope, ended, original_text, read_text
from ingest.capture.setup.settings_json import SERVER, check_shape, essence, formatted, our_commands, stripped
from sql.errors import BackstoryError


class AgentSettings:
    def __init__(self, agent: str, scope: Scope) -> None:
        self.agent, self.setup, self._scope = agent, adapter(agent).SETUP, scope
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
        return our_commands(self._hook_settings())

    def has_hooks_disabled(self) -> bool:
        return bool(self._hook_settings().get("disableAllHooks"))

    def _hook_settings(self) -> Json:
        return self._parsed(self.hooks_file, read_text(self.hooks_file) or "")

    def _with_backstory(self, path: Path, text: str) -> str:
        shared = self._scope.is_shared(path)
        command = "backstory" if shared else program("backstory")
        if path.suffix == ".toml":
            text = without_block(text)
            if SERVER in self._parsed(path, text).get("mcp_servers", {}):
                return text
            table = (
                f'[mcp_servers.{SERVER}]\ncommand = {json.dumps(command, ensure_ascii=False)}\nargs = ["mcp"]'
            )
            self._parsed(path, ended(text) + block(table))
            return ended(text) + block(table)
        before = self._parsed(path, text)
        settings = stripped(before)
        if path == self.hooks_file:
            self._add_hooks(settings, hook_command(self.agent, shared))
        if path == self.servers_file:
            settings.setdefault("mcpServers", {}).setdefault(SERVER, {"command": command, "args": ["mcp"]})
        return text if settings == before else formatted(settings, like=text)

    def _add_hooks(self, settings: Json, command: str) -> None:
        if not self.setup.nested:
            settings.setdefault("version", 1)
        for event, tools in self.setup.events.items():
            matcher = {"matcher": tools} if tools else {}
            handler = {"command": command, "timeout": self.setup.timeout}
            group = {"hooks": [{"type": "command", **handler}]} if self.setup.nested else handler
            settings.setdefault("hooks", {}).setdefault(event, []).append(matcher | group)

    def _without_backstory(self, path: Path, text: str) -> str | None:
        """The very text that was there before, if nothing else has changed since."""
        original = original_text(path)
        if path.suffix == ".toml":
            remainder = without_block(text)
            return original if remainder == ended(without_block(original or "")) != original else remainder
        current = self._parsed(path, text)
        settings, earlier = stripped(current), self._parsed(path, original or "")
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
