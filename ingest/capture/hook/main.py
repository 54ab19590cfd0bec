"""`backstory-hook AGENT`. Whatever happens, it exits 0 and prints only what the agent's protocol needs."""

import os
import sys

from ingest.capture.agents import AGENTS, hook_for
from ingest.capture.agents.prompts import typed_text
from ingest.capture.hook import steps
from ingest.capture.hook.activity import BACKGROUND, RUNNING, withdraw_all
from ingest.capture.hook.aliases import add_alias, recorded_id
from ingest.capture.hook.outbox import Outbox
from ingest.capture.hook.reflog import was_git_used
from ingest.capture.hook.session import UNSEEN_PROMPT, Session, record_conversation, record_prompt
from ingest.capture.preferences import IF_INSTALLED, is_installed, is_paused
from ingest.capture.private_files import note_problem
from ingest.capture.quick_json import Json, decode_object
from ingest.capture.worktree import find_worktree, worktrees_at
from ingest.private_imports import signals

USAGE = f"""\
Usage: backstory-hook {{{",".join(AGENTS)}}} < PAYLOAD
       backstory-hook git {{post-commit,post-rewrite}}

Records one step of an agent's work. `backstory install` sets it up.

Example: backstory-hook claude-code < payload.json
"""
READING_SECONDS, WORKING_SECONDS = 3, 20


class OvertimeError(Exception):
    pass


def main() -> None:
    agent, *arguments = sys.argv[1:] or ["--help"]
    signals.signal(signals.SIGALRM, _give_up)
    try:
        if agent in ("--help", "-h"):
            os.write(1, USAGE.encode())
        else:
            _run(agent, arguments)
    except BaseException as error:
        note_problem(f"{agent} hook: {type(error).__name__}: {error}")
    finally:
        os._exit(0)  # also when the problem cannot be noted, and without the cost of Python's shutdown


def _give_up(*_: object) -> None:
    signals.alarm(READING_SECONDS)
    raise OvertimeError("it ran out of time")


def _run(agent: str, arguments: list[str]) -> None:
    outbox, session = Outbox(), None
    try:
        if agent == "git":
            from ingest.capture.hook.commits import record_git_event

            is_rewrite = arguments[:1] == ["post-rewrite"]
            record_git_event(outbox, _input().decode() if is_rewrite else None)
        elif agent in AGENTS:
            session = _record_agent(agent, outbox, is_standby=IF_INSTALLED in arguments)
        else:
            raise ValueError(f"the agents are {', '.join(AGENTS)} and git")
    finally:
        signals.alarm(WORKING_SECONDS)
        outbox.spool()
    if session and session.step.kind == steps.PROMPT and session.step.text:
        session.note_prompt(is_saved=True)
    waiting = outbox.deliver()
    if waiting or (session and session.step.kind in (steps.START, steps.STOP, steps.END)):
        from ingest.capture.hook.background import continue_in_background

        continue_in_background(waiting, session)


def _input() -> bytes:
    signals.alarm(READING_SECONDS)
    received = sys.stdin.buffer.read()
    signals.alarm(WORKING_SECONDS)
    return received


def _read_step(agent: str) -> steps.Step | None:
    """The agent gets its answer even if the payload cannot be read."""
    payload: Json = {}
    try:
        payload = decode_object(_input())
    finally:
        hook = hook_for(payload, agent)
        event = (
            hook.event_of(payload) if hasattr(hook, "event_of") else steps.text(payload, "hook_event_name")
        )
        kind, answers = hook.KINDS.get(event or ""), getattr(hook, "ANSWERS", {})
        os.write(1, answers.get(kind, answers.get(None, b"")))
    return None if kind is None else hook.read(kind, payload)


def _record_agent(agent: str, outbox: Outbox, is_standby: bool) -> Session | None:
    step, given = _read_step(agent), os.environ.get("BACKSTORY_SESSION")
    if not step or not (agents_id := step.session_id or given):
        return None
    if is_standby and not is_installed(agent, find_worktree(os.getcwd())):
        return None
    if step.kind == steps.PROMPT:
        step.text = typed_text([step.text or ""])
    session_id = recorded_id(agents_id, given, (step.kind == steps.PROMPT and step.text) or "")
    if step.agent_id and not step.call:  # a subagent's task and report are not the session's
        add_alias(step.agent_id, session_id)
        return None
    session = Session(step, session_id, outbox)
    if probe := os.environ.get("BACKSTORY_PROBE"):
        outbox.add_probe(session.source(session.worktree), probe)
        return None
    if step.kind in (steps.PROMPT, steps.STOP, steps.END):
        withdraw_all(session_id, RUNNING, *([BACKGROUND] if step.kind == steps.END else []))
    if is_paused(session.cwd, session.worktree):
        if step.kind == steps.PROMPT:
            session.remember(turn=None, turns=[], prompt_id=None, prompt=None, has_unseen_prompt=True)
        return None
    if step.call:
        if session.memory.get("has_unseen_prompt"):
            record_prompt(session, UNSEEN_PROMPT)  # else this work would pass for the last recorded prompt's
        _record_tool(session, step.call)
    else:
        record_conversation(session)
    _pick_up_commits(session)
    return session


def _pick_up_commits(session: Session) -> None:
    """An edit's hook has no time to look into submodules."""
    is_edit = session.step.call and not session.step.call.command
    worktrees = [session.worktree] if is_edit else worktrees_at(session.cwd, session.worktree)
    if used := [worktree for worktree in worktrees if worktree and was_git_used(worktree)]:
        from ingest.capture.hook.commits import pick_up_commits

        pick_up_commits(session.outbox, used)


def _record_tool(session: Session, call: steps.ToolCall) -> None:
    is_before = session.step.kind == steps.BEFORE_TOOL
    if call.command:
        from ingest.capture.hook.shell import after_command, before_command

        (before_command if is_before else after_command)(session, call)
    elif call.paths:
        from ingest.capture.hook.edits import after_edit, before_edit

        (before_edit if is_before else after_edit)(session, call)
