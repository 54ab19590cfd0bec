"""Setting up and removing capture, for one repository or for the whole user."""

from collections.abc import Sequence
from pathlib import Path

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
from ingest.capture.setup.scope import Scope, read_text
from ingest.capture.worktree import Worktree, submodules_of

Files = dict[str, list[Path]]


def install(worktree: Worktree | None, agents: Sequence[str]) -> Files:
    """The files that now hold Backstory's part, for each agent and for git."""
    scope = Scope(worktree)
    texts = {agent: AgentSettings(agent, scope).installed_texts() for agent in agents}
    for files in texts.values():
        for path, text in files.items():
            if text != read_text(path):
                scope.write(path, text, 0o644 if worktree else 0o600)
    with ChangingPreferences() as preferences:
        if worktree:
            ensure_entry(preferences, worktree)
            preferences.get("followed", {}).pop(str(hooks_folder(worktree)), None)
        else:
            preferences.setdefault("followed", {})
    scripts = [path for hooks in _every_git_hook(worktree) for path in hooks.install()]
    if worktree:  # from this first look on, commits are picked up even if a hook manager replaces the scripts
        pick_up_commits(outbox := Outbox(), [worktree, *submodules_of(worktree)])
        outbox.spool()
    return {agent: list(files) for agent, files in texts.items()} | {"git": scripts}


def uninstall(worktree: Worktree | None, agents: Sequence[str], with_git: bool) -> Files:
    removed = {agent: AgentSettings(agent, Scope(worktree)).uninstall() for agent in agents}
    if with_git:
        removed["git"] = [path for hooks in _every_git_hook(worktree) for path in hooks.uninstall()]
        stop_looking([worktree, *submodules_of(worktree)] if worktree else None)
        with ChangingPreferences() as preferences:
            entry_of(preferences, worktree).pop("enrolment", None)
            for folder in {} if worktree else preferences.pop("followed", {}):
                removed["git"] += GitHooks(Path(folder), Scope(None)).uninstall()
    return {name: paths for name, paths in removed.items() if paths}


def git_hooks_of(worktree: Worktree | None) -> GitHooks | None:
    if worktree is None:
        user_folder = user_hooks_folder()
        return GitHooks(user_folder, Scope(None)) if user_folder else None
    folder = hooks_folder(worktree)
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
