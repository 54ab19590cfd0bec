import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from api.cli.login import server_url, who_am_i
from api.cli.scope import GlobalFlag, chosen_worktree
from api.cli.terminal import JsonFlag, plain, print_json
from ingest.capture.agents import AGENTS, adapter
from ingest.capture.destination import (
    Destination,
    capture_destination,
    destination_of,
    enrol,
    keep_token,
    token_for,
)
from ingest.capture.setup import installation
from ingest.capture.worktree import Worktree, find_worktree
from sql.errors import BackstoryError

Agents = Annotated[
    tuple[str, ...],
    Parameter(name="--agent", negative="", help=f"Only this agent: {', '.join(AGENTS)}. May be repeated."),
]


def install(
    *,
    everywhere: GlobalFlag = False,
    agents: Agents = (),
    server: str | None = None,
    space: str | None = None,
    json: JsonFlag = False,
) -> None:
    """Set up capture and the MCP server for Claude Code, Codex, Gemini CLI and Cursor, and git's hooks.

    Your own hooks stay, and running it again is safe.

    Example: backstory install --server https://backstory.example.com --space shop

    Parameters
    ----------
    server
        Enrol this repository with a team server, after `backstory login`.
    space
        The space to record it in. By default, your own.
    """
    worktree, chosen = chosen_worktree(everywhere), _known(agents)
    team = _team_destination(worktree, server, space)
    files = installation.install(worktree, chosen)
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
    for advice in filter(None, (adapter(agent).SETUP.advice for agent in chosen)):
        print(advice)
    print("Restart any agent that is running. `backstory doctor` proves that capture works.")


def uninstall(*, everywhere: GlobalFlag = False, agents: Agents = (), json: JsonFlag = False) -> None:
    """Take out what `backstory install` added, and any enrolment. What was recorded stays.

    Example: backstory uninstall --global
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
    space = space or identity["actor"]
    if identity["role"] == "reader":
        raise BackstoryError(
            f"Your token for {url} can only read; log in with a writer's token to record there."
        )
    if identity["team"] and identity["role"] != "admin" and space not in identity["spaces"]:
        raise BackstoryError(
            f"Your token does not reach the space {space}; use {', '.join(identity['spaces'])}."
        )
    if token:
        keep_token(url, token)  # an agent started from an editor does not see this shell's variables
    return Destination(url, token, space)


def _named(files: installation.Files) -> dict[str, list[str]]:
    return {name: list(map(str, paths)) for name, paths in files.items()}


def _print_files(files: installation.Files, worktree: Worktree | None) -> None:
    base, prefix = (Path(worktree.root), "") if worktree else (Path.home(), "~/")
    for name, paths in files.items():
        shown = [
            f"{prefix}{path.relative_to(base)}" if path.is_relative_to(base) else str(path) for path in paths
        ]
        print(
            plain(f"  {name:<12} {', '.join(shown) or 'added to each repository when an agent starts in it'}")
        )
