"""Proving that capture works: a mark goes through each installed hook, and is read back from the server."""

import json
import os
import subprocess
import time
from collections.abc import Iterator

from msgspec import Struct

from ingest.capture.agents import AGENTS
from ingest.capture.client import Client
from ingest.capture.hook.outbox import PROBE
from ingest.capture.preferences import is_paused
from ingest.capture.private_files import problems_since, random_id
from ingest.capture.setup.agent_settings import AgentSettings
from ingest.capture.setup.git_hooks import NAMES
from ingest.capture.setup.installation import git_hooks_of
from ingest.capture.setup.scope import Scope
from ingest.capture.spool import deliver_spool
from ingest.capture.worktree import Worktree


class Check(Struct):
    name: str
    ok: bool
    detail: str


class Examination:
    def __init__(self, folder: str, worktree: Worktree | None, client: Client) -> None:
        self._folder, self._worktree, self._client = folder, worktree, client
        self._places = [worktree, None] if worktree else [None]

    def checks(self) -> Iterator[Check]:
        if is_paused(self._folder, self._worktree):
            yield Check("capture", False, "it is paused; run `backstory resume`")
        agents = [
            self._check_agent(settings)
            for agent in AGENTS
            for worktree in self._places
            if (settings := AgentSettings(agent, Scope(worktree))).commands()
        ]
        yield from agents or [Check("capture", False, "no agent has the hook; run `backstory install`")]
        if agents and self._worktree:
            yield self._check_git()

    def _check_agent(self, settings: AgentSettings) -> Check:
        commands, setup = settings.commands(), settings.setup
        if missing := [event for event in setup.events if event not in commands]:
            detail = f"{settings.hooks_file} has no hook for {', '.join(missing)}; run `backstory install`"
            return Check(settings.agent, False, detail)
        if settings.has_hooks_disabled():
            return Check(settings.agent, False, f"{settings.hooks_file} sets disableAllHooks; remove that")
        payload = {"hook_event_name": setup.prompt_event, "session_id": PROBE, "cwd": self._folder}
        return self._probe(settings.agent, list(set(commands.values())), json.dumps(payload))

    def _check_git(self) -> Check:
        for hooks in filter(None, map(git_hooks_of, self._places)):
            scripts = [hooks.installed_block(name) for name in NAMES]
            if all(scripts) and hooks.will_run():
                return self._probe("git", scripts, "")  # only our lines: the user's own might push or deploy
        return Check("git", False, "git will not run the commit hooks here; run `backstory install`")

    def _probe(self, name: str, scripts: list[str], payload: str) -> Check:
        for script in scripts:
            mark, started = random_id(), time.time()
            environment = os.environ | {"BACKSTORY_PROBE": mark}
            done = subprocess.run(
                script,
                shell=True,
                cwd=self._folder,
                env=environment,
                input=payload,
                text=True,
                capture_output=True,
            )
            deliver_spool(self._client.url)
            logs = self._client.get("/api/v1/terminal-logs/list", event_type=PROBE, limit=100)["logs"]
            if not any(log["content"] == mark for log in logs):
                causes = problems_since(started) or done.stderr.splitlines() or ["run `backstory install`"]
                return Check(name, False, f"an event sent through the hook did not arrive: {causes[-1]}")
        return Check(name, True, "an event went through the hook and was read back")
