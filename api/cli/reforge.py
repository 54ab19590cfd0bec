"""`reforge`: starts an agent on a chronicle's briefing, and records the new session."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated
from uuid import uuid4

from cyclopts import Parameter

from api.access.caller import Caller
from api.cli.chronicles import CHRONICLES, ChronicleName, find_chronicle
from api.cli.terminal import JsonFlag, one_line, plain, print_json
from api.client.connection import connect
from api.commands.chronicles import ReforgePlan, new_session_id
from ingest.capture.agents import AGENTS, setup_of
from ingest.capture.hook.aliases import await_session
from ingest.capture.setup.agent_settings import Start
from sql.errors import BackstoryError

# To an agent, `@path` in a prompt means "attach this file". In quoted history it must not.
_MENTION = re.compile(r"(?<![\w\\])@")
_AGENT_HELP = f"One of {', '.join(AGENTS)}; by default the one that did the work, else Claude Code."


def reforge(
    name: ChronicleName,
    /,
    *,
    only_print: Annotated[bool, Parameter(name="--print", negative="")] = False,
    agent: Annotated[str | None, Parameter(help=_AGENT_HELP)] = None,
    model: str | None = None,
    json: JsonFlag = False,
) -> None:
    """Start an agent in a new session that takes up a chronicle's work, with a briefing on its whole chain.

    Example: `backstory reforge 9d7bb3a8`

    Args:
        name: A chronicle's or a session's id, or the start of one.
        only_print: Show the briefing and the command; start nothing and record nothing.
        model: The model to use; by default the same as before, if the agent is the same.
        json: As --print, in JSON.
    """
    with connect() as client:
        path = f"{CHRONICLES}/{find_chronicle(client, name).id}"
        plan = client.get_as(ReforgePlan, f"{path}/briefing")
        tool = agent or plan.ai_tool or "claude-code"
        if tool not in AGENTS:
            raise BackstoryError(
                f"Backstory cannot start {tool}; choose one of {', '.join(AGENTS)} with --agent."
            )
        start = setup_of(tool).start
        model = model or (plan.model if plan.ai_tool in (tool, None) and start.takes_recorded_model else None)
        folder = _folder(plan.folder)
        if only_print or json:
            command = _command(start, "NEW_SESSION", model, plan.briefing)
            _show(plan.briefing, folder, command, json=json)
            return
        if not (program := shutil.which(start.program)):
            raise BackstoryError(
                f"`{start.program}` is not on the PATH; install it, or choose another with --agent."
            )
        key = str(uuid4())
        session = new_session_id(plan.parent_chronicle_id, client.get_as(Caller, "/api/v1/whoami").actor, key)
        if plan.folder and folder != Path(plan.folder):
            print(f"{one_line(plan.folder, 200)} is not a folder here, so this one is used.", file=sys.stderr)
        print(f"Starting {tool} in {plain(str(folder))} as session {session}.", file=sys.stderr, flush=True)
        await_session(session, plan.briefing)
        process = _start(program, _command(start, session, model, plan.briefing), folder, session)
        try:  # only now, so that an agent that cannot be started leaves no empty session
            body = {"ai_tool": tool, "model": model, "folder": str(folder)}
            client.request("POST", f"{path}/reforge", body=body, headers={"Idempotency-Key": key})
        finally:
            code = process.wait()
    sys.exit(code if code >= 0 else 128 - code)


def _command(start: Start, session: str, model: str | None, briefing: str) -> list[str]:
    """A briefing begins with `#` and a model follows `=`, so neither can pass for an option."""
    return [
        start.program,
        *([start.session_flag, session] if start.session_flag else []),
        *([f"--model={model}"] if model else []),
        *([start.prompt_flag] if start.prompt_flag else []),
        _MENTION.sub(r"\\@", briefing),
    ]


def _folder(recorded: str | None) -> Path:
    return Path(recorded) if recorded and os.path.isabs(recorded) and os.path.isdir(recorded) else Path.cwd()


def _show(briefing: str, folder: Path, command: list[str], *, json: bool) -> None:
    if json:
        print_json({"briefing": briefing, "folder": str(folder), "command": command})
    else:
        line = f"BACKSTORY_SESSION=NEW_SESSION {shlex.join(command[:-1])} BRIEFING"
        print(plain(f"{briefing}\n\n---\nWithout --print, this runs in {folder}:\n  {line}"))


def _start(program: str, command: list[str], folder: Path, session: str) -> subprocess.Popen[bytes]:
    """The agent gets the terminal and its signals, and those that are sent to this process."""
    environment = {**os.environ, "PWD": str(folder), "BACKSTORY_SESSION": session}
    try:
        process = subprocess.Popen(command, executable=os.path.abspath(program), cwd=folder, env=environment)
    except OSError as error:
        raise BackstoryError(f"Cannot start {program} in {folder}: {error.strerror}.") from error
    for typed in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(typed, signal.SIG_IGN)
    for sent in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(sent, lambda number, _: process.send_signal(number))
    return process
