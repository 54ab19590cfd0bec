"""One adapter per agent. Each reads its payloads, and gives the `Setup` that `backstory install` follows."""

import sys

from ingest.capture.quick_json import Json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from ingest.capture.hook.steps import Step

    class Adapter(Protocol):
        KINDS: dict[str, int]  # the kind of step that each of the agent's events is
        SETUP: "Setup"

        def read(self, kind: int, payload: Json) -> Step: ...


AGENTS = ("claude-code", "codex", "gemini", "cursor")
TIMEOUT_SECONDS = 30


class Setup:
    """Where an agent keeps its hooks and MCP servers: in a repository, and for the whole user."""

    def __init__(
        self,
        *,
        events: dict[str, str | None],  # with the tools to match
        prompt_event: str,
        hooks: tuple[str, str],
        servers: tuple[str, str],
        timeout: int = TIMEOUT_SECONDS,
        nested: bool = True,  # handlers are grouped under their matcher
        advice: str | None = None,
        answers: dict[int | None, bytes] | None = None,  # what to print for a kind of step, and otherwise
    ) -> None:
        self.events, self.prompt_event, self.hooks, self.servers = events, prompt_event, hooks, servers
        self.timeout, self.nested, self.advice = timeout, nested, advice
        self._answers = answers or {}

    def answer(self, kind: int | None) -> bytes:
        return self._answers.get(kind, self._answers.get(None, b""))


def adapter(agent: str) -> "Adapter":
    name = f"{__name__}.{agent.replace('-', '_')}.hook"
    __import__(name)
    return sys.modules[name]
