"""Setting up and removing capture, for one repository or for the whole user."""

from collections.abc import Sequence
from pathlib import Path

from ingest.capture.agents import setup_of
from ingest.capture.git import fields, git
from ingest.capture.hook.commits import pick_up_commits
from ingest.capture.hook.outbox import Outbox
from ingest.capture.hook.reflog import stop_looking
from ingest.capture.preferences import (
    ChangingPreferences,
    ensure_entry,
    entry_of,
    read_preferences,
    repository_key,
)
from ingest.capture.setup.agent_settings import AgentSettings
from ingest.capture.setup.git_hooks import NAMES, GitHooks, hooks_folder, user_hooks_folder
from ingest.capture.setup.scope import Scope
from ingest.capture.worktree import Worktree, submodules_of, worktree_at

Files = dict[str, list[Path]]


def install(worktree: Worktree | None, agents: Sequence[str], with_standby: bool = True) -> Files:
    """The files that now hold Backstory's part, for each agent and for git."""
    every = [AgentSettings(agent, scope) for agent in agents for scope in _scopes(worktree)]
    every += _standbys(agents) if worktree and with_standby else []
    files: Files = {}
    for settings, texts in [(settings, settings.installed_texts()) for settings in every]:
        settings.write(texts)
        files.setdefault(settings.agent, []).extend(texts)
    with ChangingPreferences() as preferences:
        if worktree:
            entry = ensure_entry(preferences, worktree)
            entry["agents"] = sorted({*entry.get("agents", ()), *agents})
            preferences.get("followed", {}).pop(str(hooks_folder(worktree)), None)
        else:
            preferences.setdefault("followed", {})
    scripts = [path for hooks in _every_git_hook(worktree) for path in hooks.install()]
    if worktree:  # from this first look on, commits are picked up even if a hook manager replaces the scripts
        pick_up_commits(outbox := Outbox(), [worktree, *submodules_of(worktree)])
        outbox.spool()
    return files | {"git": scripts}


def uninstall(worktree: Worktree | None, agents: Sequence[str], with_git: bool) -> Files:
    were_global = [agent for agent in agents if _is_global(agent)]
    removed = {
        agent: [path for scope in _scopes(worktree) for path in AgentSettings(agent, scope).uninstall()]
        for agent in agents
    }
    with ChangingPreferences() as preferences:
        entry = entry_of(preferences, worktree)
        entry["agents"] = [agent for agent in entry.get("agents", ()) if agent not in agents]
        in_use = {agent for each in preferences["repositories"].values() for agent in each.get("agents", ())}
    for standby in _standbys(agents):
        if standby.agent not in in_use:
            removed[standby.agent] += standby.uninstall()
        elif standby.agent in were_global:
            standby.write(standby.installed_texts())
    if with_git:
        removed["git"] = [path for hooks in _every_git_hook(worktree) for path in hooks.uninstall()]
        stop_looking([worktree, *submodules_of(worktree)] if worktree else None)
        with ChangingPreferences() as preferences:
            entry_of(preferences, worktree).pop("enrolment", None)
            for folder in {} if worktree else preferences.pop("followed", {}):
                removed["git"] += GitHooks(Path(folder), Scope(None)).uninstall()
    return {name: paths for name, paths in removed.items() if paths}


def _scopes(worktree: Worktree | None) -> list[Scope]:
    """The user, or each worktree of a repository with this one first."""
    if worktree is None:
        return [Scope(None)]
    listing = fields(git(worktree.root, "worktree", "list", "--porcelain", "-z"))
    roots = [line.removeprefix("worktree ") for line in listing if line.startswith("worktree ")]
    others = [found for found in map(worktree_at, roots) if found and found.real_root != worktree.real_root]
    return [Scope(each) for each in (worktree, *others)]


def _is_global(agent: str) -> bool:
    settings = AgentSettings(agent, Scope(None))
    return bool(settings.commands()) and not settings.has_standby()


def _standbys(agents: Sequence[str]) -> list[AgentSettings]:
    """An agent that is set up for every folder needs none."""
    wanting = [agent for agent in agents if setup_of(agent).needs_standby and not _is_global(agent)]
    return [AgentSettings(agent, Scope(None), standby=True) for agent in wanting]


def git_hooks_of(worktree: Worktree | None) -> GitHooks | None:
    """None if git has no folder of hooks here. People switch them off with `core.hooksPath=/dev/null`."""
    folder = hooks_folder(worktree) if worktree else user_hooks_folder()
    if not folder or (folder.exists() and not folder.is_dir()):
        return None
    if worktree is None:
        return GitHooks(folder, Scope(None))
    is_own = _is_within(folder, worktree.common_dir) or _is_within(folder, worktree.real_root)
    return GitHooks(folder, Scope(worktree), "" if is_own else repository_key(worktree) or "unknown")


def _every_git_hook(worktree: Worktree | None) -> list[GitHooks]:
    """A submodule has hooks of its own. Only those inside `.git` are touched."""
    inner = (
        [each for each in submodules_of(worktree) if _is_within(hooks_folder(each), each.common_dir)]
        if worktree
        else []
    )
    return list(filter(None, map(git_hooks_of, [worktree, *inner])))


def follow_into(worktree: Worktree) -> list[Path]:
    """After a global install, give git's hooks to a repository that an agent works in.

    A global `core.hooksPath` would switch off every repository's own hooks, so none is set. Nothing is
    changed outside `.git` without being asked.
    """
    if "followed" not in read_preferences():
        return []
    with ChangingPreferences() as preferences:
        hooks = GitHooks(hooks_folder(worktree), Scope(worktree))
        if not _is_within(hooks.folder, worktree.common_dir) or all(map(hooks.installed_block, NAMES)):
            return []
        preferences["followed"][str(hooks.folder)] = True
        return hooks.install()


def _is_within(folder: Path, parent: str) -> bool:
    return folder.resolve().is_relative_to(parent)
