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
        """It may also have `ANSWERS`: what to print for each kind of step, and under None for the others."""

        KINDS: dict[str, int]  # the kind of step that each of the agent's events is

        def read(self, kind: int, payload: Json) -> Step: ...


AGENTS = ("claude-code", "codex", "gemini", "cursor")


def hook_of(agent: str) -> "Hook":
    return _module(agent, "hook")


def setup_of(agent: str) -> "Setup":
    setup: Setup = _module(agent, "settings").SETUP
    return setup


def readers() -> "list[type[Adapter]]":
    from importlib.util import find_spec

    readable = [agent for agent in AGENTS if find_spec(_name(agent, "transcript"))]
    return [_module(agent, "transcript").Reader for agent in readable]


def _module(agent: str, part: str) -> "ModuleType":
    __import__(_name(agent, part))
    return sys.modules[_name(agent, part)]


def _name(agent: str, part: str) -> str:
    return f"{__name__}.{agent.replace('-', '_')}.{part}"


def adapter(agent: str) -> "ModuleType":
    """The agent's hook, with `SETUP.answer` to give what it prints."""
    hook = _module(agent, "hook")
    answers = getattr(hook, "ANSWERS", {})
    vars(hook)["SETUP"] = type(
        "Setup", (), {"answer": lambda kind: answers.get(kind, answers.get(None, b""))}
    )
    return hook
