"""An agent's shell tool: the command, its output, and the files that it changed."""

import os
import re
import time

from ingest.capture.command_output import kept_output
from ingest.capture.hook.events import Command
from ingest.capture.hook.session import OpenCall, Session
from ingest.capture.hook.steps import ToolCall
from ingest.capture.ignoring import kept_private
from ingest.shell.programs import only_reads
from ingest.shell.syntax import parse

PRIVATE_OUTPUT = "[output left out: the command names a file in .backstoryignore]"
_MOST_NAMES, _MOST_FOLDERS = 200, 5


def before_command(session: Session, call: ToolCall) -> None:
    open_call = OpenCall(session, call)
    seen = {
        "started": session.outbox.clock.tick(session.id) / 1e6,
        "tick": time.monotonic(),
        "cwd": session.cwd,
    }
    if not only_reads(call.command or ""):
        from ingest.capture.hook.shell.effects import watch

        seen["watched"] = watch(session, call, open_call.key)
    open_call.open(seen)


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
    if "reach" in seen.get("watched", {}):
        from ingest.capture.hook.shell.effects import Effects

        Effects(session, call, open_call.key, seen).record()


def names_private_file(command: str, folder: str) -> bool:
    """A word that looks like a file or a pattern counts even if there is no such file now."""
    calls, folders = parse(command), [folder]
    for call in calls:
        if call.words[:1] == ["cd"] and len(folders) < _MOST_FOLDERS:
            folders.append(os.path.join(folders[-1], os.path.expanduser(" ".join(call.words[1:]))))
    words = [word for call in calls for word in (*call.every_word(), call.here or "")]
    # A word can be a script of its own, as after `bash -c`.
    words += [part for word in words for part in re.split(r"""[\s"'`;|&<>()]+""", word)]
    names = [word for word in dict.fromkeys(words) if 0 < len(word) < 256 and word.isprintable()]
    paths = [os.path.join(base, os.path.expanduser(name)) for base in folders for name in names[:_MOST_NAMES]]
    named = [
        f"{path}/" if os.path.isdir(path) else path
        for path in dict.fromkeys(map(os.path.normpath, folders + paths))
        if os.path.exists(path) or not {".", "*"}.isdisjoint(os.path.basename(path))
    ]
    return bool(kept_private(named))
