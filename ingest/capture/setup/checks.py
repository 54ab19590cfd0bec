"""Proving that capture works: an event goes through each installed hook, and is read back."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from msgspec import Struct

from ingest.capture.agents import AGENTS, reader_of
from ingest.capture.client import Client
from ingest.capture.hook.aliases import recorded_id
from ingest.capture.hook.outbox import PROBE
from ingest.capture.hook.reflog import last_look_file
from ingest.capture.hook.session import has_reported
from ingest.capture.preferences import is_installed, is_paused, pauses_at
from ingest.capture.private_files import problems_since, random_id
from ingest.capture.setup.agent_settings import AgentSettings, Launch, Setup, main_root, worktree_root
from ingest.capture.setup.git_hooks import NAMES
from ingest.capture.setup.installation import git_hooks_of
from ingest.capture.setup.scope import Scope
from ingest.capture.spool import deliver_spool
from ingest.capture.transcripts.adapter import FILE_ERRORS, LINE_ERRORS
from ingest.capture.transcripts.discovery import Transcript, started_since
from ingest.capture.worktree import Worktree, find_worktree
from ingest.events.conversation import Log
from ingest.events.delivery import Delivery

_RECENT_SECONDS = 7 * 86_400
_FIRST_LINES = 100


class Check(Struct):
    name: str
    ok: bool
    detail: str


class Doctor:
    """The checks of `backstory doctor`, for one folder."""

    def __init__(self, folder: str, worktree: Worktree | None, client: Client) -> None:
        self._folder, self._worktree, self._client = folder, worktree, client
        self._launch = Launch(folder, worktree)

    def checks(self) -> Iterator[Check]:
        if is_paused(self._folder, self._worktree):
            yield Check("capture", False, "it is paused; run `backstory resume`")
        agents = [self._check_agent(agent) for agent in AGENTS if self.is_set_up(agent)]
        yield from agents or [Check("capture", False, "no agent has the hook; run `backstory install`")]
        if agents and self._worktree:
            yield self._check_git(self._worktree)

    def is_set_up(self, agent: str) -> bool:
        """Whether the user meant it to be recorded here, even if it would not find its hooks."""
        settings = AgentSettings(agent, Scope(None))
        roots = worktree_root(self._launch) + main_root(self._launch)
        in_repository = any(settings.commands_in(Path(root, settings.setup.hooks[0])) for root in roots)
        return in_repository or is_installed(agent, self._worktree) or bool(self._hook_files(settings))

    def _hook_files(self, users: AgentSettings) -> list[Path]:
        """The files with a hook of ours that the agent would read, and that would act."""
        name = users.setup.hooks[0]
        files = [Path(folder, name) for folder in users.setup.looks_in(self._launch)]
        standby_acts = is_installed(users.agent, self._worktree) and not users.commands_in(
            Path(self._folder, name)
        )
        files += [users.hooks_file] if standby_acts or not users.has_standby() else []
        return [file for file in dict.fromkeys(files) if users.commands_in(file)]

    def _check_agent(self, agent: str) -> Check:
        settings = AgentSettings(agent, Scope(None))
        setup, failures = settings.setup, []
        payload = json.dumps(
            {"hook_event_name": setup.prompt_event, "session_id": PROBE, "cwd": self._folder}
        )
        for file in self._hook_files(settings):
            commands = settings.commands_in(file)
            if missing := [event for event in setup.events if event not in commands]:
                failures.append(f"{file} has no hook for {', '.join(missing)}; run `backstory install`")
            elif obstacle := self._obstacle(setup, file):
                failures.append(obstacle)
            elif not (check := self._probe(agent, list(set(commands.values())), payload)).ok:
                failures.append(check.detail)
            elif missed := self._missed_session(agent, file):
                return Check(agent, False, missed)
            else:
                return check
        unread = "started in this folder, it would not find its hooks; run `backstory install`"
        return Check(agent, False, failures[0] if failures else unread)

    def _obstacle(self, setup: Setup, hooks_file: Path) -> str | None:
        try:
            return setup.obstacle(self._launch, hooks_file)
        except (AttributeError, TypeError):  # the agent's own files can hold anything
            return f"one of its settings in {setup.home} has a value of the wrong type; correct that"

    def _missed_session(self, agent: str, hooks_file: Path) -> str | None:
        """A complaint if the agent's latest session here since `install` never reached the hook."""
        since = datetime.fromtimestamp(max(hooks_file.stat().st_mtime, time.time() - _RECENT_SECONDS), UTC)
        adapter = reader_of(agent)
        for transcript in reversed(started_since(adapter, since)) if adapter else ():
            session, started = transcript.header.session_id, transcript.header.started.timestamp()
            if not (folder := _folder_of_first_prompt(transcript)) or not self._is_here(folder):
                continue
            is_paused_then = any(start <= started <= end for start, end in pauses_at(folder, self._worktree))
            if is_paused_then or has_reported(recorded_id(session)):
                return None
            return (
                f"its session {session} in {folder} never came through the hook; "
                "`backstory import` records it, and a new session shows whether the cause remains"
            )
        return None

    def _is_here(self, folder: str) -> bool:
        other = find_worktree(folder)
        if self._worktree:
            return other is not None and other.common_dir == self._worktree.common_dir
        return Path(folder).is_relative_to(self._folder)

    def _check_git(self, worktree: Worktree) -> Check:
        for hooks in filter(None, map(git_hooks_of, (worktree, None))):
            scripts = [hooks.installed_block(name) for name in NAMES]
            if all(scripts) and hooks.will_run():
                return self._probe("git", scripts, "")  # only our lines: the user's own might push or deploy
        if os.path.exists(last_look_file(worktree)):
            return Check("git", True, "commits are picked up at the next hook or command")
        return Check("git", False, "git will not run the commit hooks here; run `backstory install`")

    def _probe(self, name: str, scripts: list[str], payload: str) -> Check:
        for script in scripts:
            nonce, started = random_id(), time.time()
            environment = os.environ | {"BACKSTORY_PROBE": nonce}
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
            if not any(log["content"] == nonce for log in logs):
                causes = problems_since(started) or done.stderr.splitlines() or ["run `backstory install`"]
                return Check(name, False, f"an event sent through the hook did not arrive: {causes[-1]}")
        return Check(name, True, "an event went through the hook and was read back")


def _folder_of_first_prompt(transcript: Transcript) -> str | None:
    deliveries: list[Delivery] = []
    reader = transcript.adapter(deliveries, [transcript.header])
    with suppress(*FILE_ERRORS), closing(reader.lines(transcript.path)) as lines:
        reader.begin_file(transcript.header)
        for line in islice(lines, _FIRST_LINES):
            with suppress(*LINE_ERRORS):
                reader.read(line)
        reader.end_file()
    prompts = (
        each.event for each in deliveries if isinstance(each.event, Log) and each.event.speaker == "user"
    )
    return next((prompt.place.cwd for prompt in prompts if prompt.place), None)
