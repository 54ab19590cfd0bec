"""One package for each agent. To add an agent, add its folder here and its name to `AGENTS`.

- `hook.py` reads the payloads that the agent gives to `backstory-hook`. See `Hook`.
- `settings.py` has its `SETUP`: where its hooks and MCP servers are configured, and how it is started.
- `transcript.py`, if its transcripts can be imported, has its `Reader`. See `transcripts.adapter.Adapter`.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Protocol

    from ingest.capture.hook.steps import Step
    from ingest.capture.quick_json import Json
    from ingest.capture.setup.agent_settings import Setup
    from ingest.capture.transcripts.adapter import Adapter

    class Hook(Protocol):
        """A `hook.py` may also have:

        - `ANSWERS`: what to print for each kind of step, and under None for the others
        - `event_of(payload)`, if its payloads do not name their event
        - `is_own(payload)`, if the agent runs another's hooks
        - `may_be_anothers(payload)`, if other agents run its hooks
        """

        KINDS: dict[str, int]  # the kind of step that each of the agent's events is

        def read(self, kind: int, payload: Json) -> Step: ...


AGENTS = ("claude-code", "codex", "gemini", "cursor", "opencode", "copilot")


def hook_of(agent: str) -> "Hook":
    return _module(agent, "hook")


def hook_for(payload: "Json", named: str) -> "Hook":
    """Agents run each other's hooks, so the payload may be another's than the `named` agent's."""
    hook = hook_of(named)
    others = map(
        hook_of, AGENTS if hasattr(hook, "may_be_anothers") and hook.may_be_anothers(payload) else ()
    )
    return next((other for other in others if hasattr(other, "is_own") and other.is_own(payload)), hook)


def setup_of(agent: str) -> "Setup":
    setup: Setup = _module(agent, "settings").SETUP
    return setup


def reader_of(agent: str) -> "type[Adapter] | None":
    from importlib.util import find_spec

    return _module(agent, "transcript").Reader if find_spec(_name(agent, "transcript")) else None


def readers() -> "list[type[Adapter]]":
    return list(filter(None, map(reader_of, AGENTS)))


def _module(agent: str, part: str) -> "ModuleType":
    __import__(_name(agent, part))
    return sys.modules[_name(agent, part)]


def _name(agent: str, part: str) -> str:
    return f"{__name__}.{agent.replace('-', '_')}.{part}"
