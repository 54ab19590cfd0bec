"""An agent's shell tool: the command, its output, and the files that it changed."""

import os
import time

from ingest.capture.command_output import kept_output
from ingest.capture.hook.activity import BACKGROUND, RUNNING, WORKED, Activity
from ingest.capture.hook.events import Command
from ingest.capture.hook.session import OpenCall, Session
from ingest.capture.hook.shell.script import Script
from ingest.capture.hook.steps import ToolCall
from ingest.capture.ignoring import kept_private
from ingest.capture.preferences import is_paused
from ingest.capture.worktree import Worktree, find_worktree

PRIVATE_OUTPUT = "[output left out: the command names a file in .backstoryignore]"
_MOST_WORKTREES = 4


def before_command(session: Session, call: ToolCall) -> None:
    script, open_call = Script(call.command or ""), OpenCall(session, call)
    seen = {"started": time.time(), "cwd": session.cwd}
    watched = {}
    if not script.only_reads:
        from ingest.capture.hook.shell.effects import watch

        paths = script.named_paths(session.absolute(call.folder or "."))
        for worktree, files in _worktrees(paths):
            names = [worktree.relative(path) for path in paths if path.startswith(f"{worktree.root}/")]
            activity = Activity(worktree, session.id)
            alone = not activity.has_running_command()
            activity.mark(RUNNING, open_call.key, names)
            watched[worktree.root] = {"names": names, **watch(worktree, script, files, alone)}
    open_call.open({**seen, "watched": watched})


def after_command(session: Session, call: ToolCall) -> None:
    command, open_call = call.command or "", OpenCall(session, call)
    if (seen := open_call.close()) is None:
        return
    is_private = names_private_file(command, os.path.join(seen.get("cwd", session.cwd), call.folder or ""))
    event = Command(
        command=command,
        output=PRIVATE_OUTPUT if is_private else kept_output(command, call.output),
        exit_code=call.exit_code,
        tool_use_id=seen["id"],
        duration=call.duration,
        background=call.background,
    )
    session.record(seen["id"], event, seen.get("started"))
    for root, watched in seen.get("watched", {}).items():
        from ingest.capture.hook.shell.effects import record_effects

        worktree = find_worktree(root)
        if worktree and worktree.root == root and not is_paused(root, worktree):
            activity = Activity(worktree, session.id)
            activity.unmark(RUNNING, open_call.key)
            shared = activity.was_shared(since=seen["started"])
            activity.mark(WORKED)
            if call.background or Script(command).leaves_a_process:
                activity.mark(BACKGROUND)
            record_effects(session, call, activity, {**seen, **watched, "shared": shared})


def names_private_file(command: str, folder: str) -> bool:
    """A word that looks like a file or a pattern counts even if there is no such file now."""
    named = [
        f"{path}/" if os.path.isdir(path) else path
        for path in Script(command).named_paths(folder)
        if os.path.exists(path) or not {".", "*"}.isdisjoint(os.path.basename(path))
    ]
    return bool(kept_private(named))


def _worktrees(paths: list[str]) -> list[tuple[Worktree, list[str]]]:
    """The worktrees that a command runs in or names, each with the files named in it."""
    found: dict[str, tuple[Worktree, list[str]]] = {}
    for folder, path in ((path if os.path.isdir(path) else os.path.dirname(path), path) for path in paths):
        is_plain = os.path.isfile(path) and not os.path.islink(path)
        if os.path.isdir(folder) and (worktree := find_worktree(folder)):
            worktree, named = found.setdefault(worktree.real_root, (worktree, []))
            if is_plain and os.path.realpath(path) == f"{worktree.real_root}/{worktree.relative(path)}":
                named.append(path)
    kept = [entry for entry in found.values() if not is_paused(entry[0].root, entry[0])]
    return kept[:_MOST_WORKTREES]
