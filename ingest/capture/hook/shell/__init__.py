"""Records an agent's shell command: its text, its output, and what it does to files.

Before the command, `watching` reads what it may reach and `snapshot` notes the state of each worktree. After
it, `snapshot` finds what differs, `history` takes out what git brought in, `effects` keeps apart what is the
command's own and what only changed meanwhile, and `unrecorded` says if a part of its work was out of sight.
"""

import os
import time

from ingest.capture.hook.events import Command
from ingest.capture.hook.session import OpenCall, Session
from ingest.capture.hook.steps import ToolCall
from ingest.capture.ignoring import kept_output, withheld_output
from ingest.shell.programs import only_reads


def before_command(session: Session, call: ToolCall) -> None:
    open_call = OpenCall(session, call)
    seen = {
        "started": session.outbox.clock.tick(session.id) / 1e6,
        "tick": time.monotonic(),
        "cwd": session.cwd,
    }
    if not only_reads(call.command or ""):
        from ingest.capture.hook.shell.watching import watch

        seen["watched"] = watch(session, call, open_call.key)
    open_call.open(seen)


def after_command(session: Session, call: ToolCall) -> None:
    command, open_call = call.command or "", OpenCall(session, call)
    if (seen := open_call.close()) is None:
        return
    remark = withheld_output(command, os.path.join(seen.get("cwd", session.cwd), call.folder or ""))
    event = Command(
        command=command,
        output=(call.output and remark) or kept_output(command, call.output),
        exit_code=call.exit_code,
        tool_use_id=seen["id"],
        duration=call.duration,
        background=call.background,
    )
    session.record(seen["id"], event, seen.get("started"))
    if "reach" in seen.get("watched", {}):
        from ingest.capture.hook.shell.effects import Effects

        Effects(session, call, open_call.key, seen).record()
