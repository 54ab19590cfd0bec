"""Setting up, proving and suspending capture, and logging in to the team server that it sends to."""

import os
import sys
import time
from dataclasses import asdict
from getpass import getpass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from api.access.caller import Caller
from api.cli.terminal import JsonFlag, Switch, plain, print_json
from api.client.connection import connect
from ingest.capture import preferences
from ingest.capture.agents import AGENTS, setup_of
from ingest.capture.client import Client, ServerRefusedError
from ingest.capture.preferences import (
    Destination,
    capture_destination,
    destination_of,
    enrol,
    keep_token,
    normal_url,
    token_for,
)
from ingest.capture.private_files import problems_since
from ingest.capture.setup import installation
from ingest.capture.setup.checks import Check, Doctor
from ingest.capture.setup.installation import follow_into
from ingest.capture.spool import (
    Queue,
    all_queues,
    deliver_spool,
    refused_count,
    refused_folder,
    spooled_count,
)
from ingest.capture.worktree import Worktree, find_worktree
from projections.queries.wording import counted
from sql.errors import BackstoryError

Agents = Annotated[
    tuple[str, ...],
    Parameter(name="--agent", negative="", help=f"Only this agent: {', '.join(AGENTS)}. May be repeated."),
]

_DAY = 86_400
GlobalFlag = Annotated[
    bool,
    Parameter(name="--global", negative="", help="For this user in every folder, not just this repository."),
]


def install(
    *,
    everywhere: GlobalFlag = False,
    agents: Agents = (),
    server: str | None = None,
    space: str | None = None,
    json: JsonFlag = False,
) -> None:
    """Set up capture and the MCP server for the agents on this machine, and git's hooks.

    Your own hooks stay, and running it again is safe.

    Example: `backstory install --server https://backstory.example.com --space shop`

    Args:
        server: Enrol this repository with a team server, after `backstory login`.
        space: The space to record it in. By default, your own.
    """
    worktree, wanted = chosen_worktree(everywhere), _known(agents) if agents else _present()
    chosen = wanted or AGENTS
    team = _team_destination(worktree, server, space)
    files = installation.install(worktree, chosen, with_standby=bool(wanted))
    if worktree and team:
        enrol(worktree, team)
    if everywhere and (here := find_worktree(os.getcwd())):
        files["git"] += installation.follow_into(here)
    destination = capture_destination(worktree)
    if json:
        print_json({"files": _named(files), "server": destination.url, "space": destination.space})
        return
    print(plain(f"Recording {worktree.root if worktree else 'every folder'} to {destination}."))
    _print_files(files, worktree)
    if not wanted:
        print("No agent was found on this machine, so all are set up. Run this again once you have one.")
    for advice in filter(None, (setup_of(agent).advice for agent in chosen)):
        print(advice)
    print("Restart any agent that is running. `backstory doctor` proves that capture works.")


def uninstall(*, everywhere: GlobalFlag = False, agents: Agents = (), json: JsonFlag = False) -> None:
    """Take out what `backstory install` added, and any enrolment. What was recorded stays.

    Example: `backstory uninstall --global`
    """
    worktree = chosen_worktree(everywhere)
    files = installation.uninstall(worktree, _known(agents), with_git=not agents)
    if json:
        print_json({"files": _named(files)})
    elif files:
        print("Removed Backstory from:")
        _print_files(files, worktree)
    else:
        print(plain(f"Backstory is not installed {f'in {worktree.root}' if worktree else 'for this user'}."))


def _known(agents: tuple[str, ...]) -> tuple[str, ...]:
    if unknown := [agent for agent in agents if agent not in AGENTS]:
        raise BackstoryError(f"There is no agent {unknown[0]!r}; choose from {', '.join(AGENTS)}.")
    return agents or AGENTS


def _present() -> tuple[str, ...]:
    return tuple(agent for agent in AGENTS if setup_of(agent).is_present())


def _team_destination(worktree: Worktree | None, server: str | None, space: str | None) -> Destination | None:
    """The enrolment to make. Installing under a remote BACKSTORY_URL asks for one as --server does."""
    if worktree is None:
        if server or space:
            raise BackstoryError("Repositories are enrolled one by one; run this in one, without --global.")
        return None
    current = destination_of(worktree.root)
    if not (server or space) and current == capture_destination(worktree):
        return None
    url = server_url(server) if server else current.url
    token = token_for(url) or (os.environ.get("BACKSTORY_TOKEN") if server else None)
    identity = who_am_i(Destination(url, token))
    space = space or identity.actor
    if identity.role == "reader":
        raise BackstoryError(
            f"Your token for {url} can only read; log in with a writer's token to record there."
        )
    if not identity.reaches(space):
        raise BackstoryError(
            f"Your token does not reach the space {space}; use {', '.join(identity.spaces)}."
        )
    if token:
        keep_token(url, token)  # an agent started from an editor does not see this shell's variables
    return Destination(url, token, space)


def _named(files: installation.Files) -> dict[str, list[str]]:
    return {name: list(map(str, paths)) for name, paths in files.items()}


def _print_files(files: installation.Files, worktree: Worktree | None) -> None:
    def short(path: Path) -> str:
        if worktree and path.is_relative_to(worktree.root):
            return str(path.relative_to(worktree.root))
        return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)

    no_git_hooks = "added to each repository when an agent starts in it"
    if worktree:
        no_git_hooks = "its hooks are switched off, so the next agent or command picks up each commit"
    for name, paths in files.items():
        print(plain(f"  {name:<12} {', '.join(map(short, paths)) or no_git_hooks}"))


def doctor(*, everywhere: GlobalFlag = False, json: JsonFlag = False) -> None:
    """Prove that capture works here: send an event through each installed hook, and read it back.

    Example: `backstory doctor`
    """
    folder = os.path.expanduser("~") if everywhere else os.getcwd()
    worktree = None if everywhere else find_worktree(folder)
    destination, problems = capture_destination(worktree), problems_since(time.time() - _DAY)
    if worktree:
        follow_into(worktree)
    try:
        with connect(destination) as client:
            client.get("/api/v1/sessions", limit=1)
            checker = Doctor(folder, worktree, client)
            checks = [Check("server", True, str(destination)), *checker.checks()]
            left_out = [agent for agent in _present() if not checker.is_set_up(agent)]
    except BackstoryError as error:
        checks, left_out = [Check("server", False, str(error))], []
    if waiting := len(Queue(destination)):
        checks.append(Check("spool", False, f"{waiting} of its events wait for {destination}"))
    failure = next((check for check in checks if not check.ok), None)
    if json:
        report = {"spooled": spooled_count(), "refused": refused_count(), "problems": problems}
        print_json({"ok": not failure, "checks": checks, **report})
    else:
        for check in checks:
            print(plain(f"{'ok' if check.ok else 'FAIL':<5}{check.name:<12} {check.detail}"))
        for agent in left_out:
            print(f"note {agent} is on this machine, and not recorded here; `backstory install` sets it up")
        if refused := refused_count():
            print(plain(f"note the server refused {refused} events, which are kept in {refused_folder()}"))
        for problem in list(dict.fromkeys(problems))[-5:]:
            print(plain(f"note in the last day: {problem}"))
    if failure:
        raise BackstoryError(f"Capture is not working ({failure.name}): {failure.detail.rstrip('.')}.")


def pause(*, everywhere: GlobalFlag = False, json: JsonFlag = False) -> None:
    """Record nothing until `backstory resume`. No later import fills the gap.

    Example: `backstory pause`
    """
    worktree = chosen_worktree(everywhere)
    preferences.pause(worktree)
    where, flag = (f"in {worktree.root}", "") if worktree else ("everywhere", " --global")
    _report(f"Capture is paused {where}; `backstory resume{flag}` ends that.", True, json)


def resume(*, everywhere: GlobalFlag = False, json: JsonFlag = False) -> None:
    """Record again after `backstory pause`.

    Example: `backstory resume`
    """
    preferences.resume(chosen_worktree(everywhere))
    paused = preferences.is_paused(os.getcwd(), find_worktree(os.getcwd()))
    other = "backstory resume" if everywhere else "backstory resume --global"
    _report(
        f"Capture is still paused here; `{other}` ends that." if paused else "Capture is on.", paused, json
    )


def _report(sentence: str, paused: bool, json: bool) -> None:
    if json:
        print_json({"paused": paused})
    else:
        print(plain(sentence))


def chosen_worktree(everywhere: bool) -> Worktree | None:
    worktree = None if everywhere else find_worktree(os.getcwd())
    if not (everywhere or worktree):
        raise BackstoryError(f"{os.getcwd()} is not in a git repository; run this in one, or add --global.")
    return worktree


def login(
    url: str,
    /,
    *,
    token: str | None = None,
    adopt: Switch = False,
    json: JsonFlag = False,
) -> None:
    """Keep a token for a team server, in a file that only you can read.

    Example: `backstory login https://backstory.example.com`

    Args:
        url: The server's address.
        token: By default BACKSTORY_TOKEN, else what you type or pipe in, which no shell history keeps.
        adopt: Send events that wait under a refused token, and name no space, to your own.
    """
    url = server_url(url)
    token = (token or os.environ.get("BACKSTORY_TOKEN") or _asked(url)).strip()
    if not (token.isascii() and token.isprintable() and token):
        raise BackstoryError(
            "That is not a token; ask the server's admin to run `backstory token create NAME`."
        )
    identity = who_am_i(Destination(url, token))
    keep_token(url, token)
    Queue(Destination(url, token)).bind_to(identity.actor)
    earlier = [
        queue for queue in all_queues() if queue.destination.url == url and queue.destination.token != token
    ]
    if adopt:
        for queue in filter(len, earlier):
            queue.bind_to(identity.actor)
    deliver_spool(url)
    if json:
        print_json({"url": url, **asdict(identity), "waiting": sum(map(len, earlier))})
        return
    print(plain(f"Logged in to {url} as {identity.actor} ({identity.role})."))
    print(plain(f"To record a repository there, run in it: backstory install --server {url} --space NAME"))
    for queue in filter(len, earlier):
        print(plain(f"The spool keeps {counted(len(queue), 'event')} {_way_out(queue)}"))


def _way_out(queue: Queue) -> str:
    if space := queue.destination.space:
        return f"for the space {space}. To send them, log in with a token that writes there."
    return "from before this login, perhaps another person's. To send them to your space, add --adopt."


def server_url(typed: str) -> str:
    url = normal_url(typed)
    if not url.startswith(("http://", "https://")) or "@" in url:
        raise BackstoryError(
            f"{typed!r} is not a server address; write it like https://backstory.example.com."
        )
    return url


def who_am_i(destination: Destination) -> Caller:
    url = destination.url
    try:
        with Client(url, destination.token, patience=10) as client:
            return client.get_as(Caller, "/api/v1/whoami")
    except ServerRefusedError as error:
        if error.status != 401:
            raise
        problem = "does not accept the token" if destination.token else "needs a token"
        raise BackstoryError(f"{url} {problem}; run `backstory login {url}` with a valid one.") from error


def _asked(url: str) -> str:
    return getpass(f"Token for {url}: ") if sys.stdin.isatty() else sys.stdin.readline()
