"""What the agent should not wait for: slow deliveries, starting the server, and reading the transcript."""

import os
import time

from ingest.capture.hook import steps
from ingest.capture.hook.session import Session
from ingest.capture.private_files import note_problem
from ingest.capture.spool import Queue, all_queues

_TRANSCRIPT_LAG = 0.5


def carry_on(waiting: list[Queue], session: Session | None) -> None:
    """Returns at once. The work goes on in a process that shares no stream or group with the agent."""
    if os.fork():
        return
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)
    os.closerange(3, 1024)
    os.chdir("/")
    from ingest.capture.spool import drain

    kind = session.step.kind if session else None
    if session and kind == steps.START:
        _start_server(session)
    for queue in waiting:
        drain(queue)
    if session and kind in (steps.START, steps.STOP, steps.END):
        for queue in all_queues():
            if queue.key not in (drained.key for drained in waiting):
                drain(queue)
        os.nice(10)
        (_prepare if kind == steps.START else _import_transcript)(session)


def _start_server(session: Session) -> None:
    import subprocess

    from ingest.capture.client import Client, ServerRefusedError, UnreachableError
    from ingest.capture.setup.scope import program

    destination = session.source(session.worktree).destination
    if not destination.is_local:
        return
    try:
        with Client(destination.url, patience=5) as client:
            client.get("/health")
    except ServerRefusedError as error:
        note_problem(str(error))
    except UnreachableError:
        # The agent's project may have an `api` package on PYTHONPATH, and the server outlives the session.
        own = {name: os.environ[name] for name in os.environ.keys() - {"PYTHONPATH", "BACKSTORY_SESSION"}}
        done = subprocess.run([program("backstory"), "serve", "--detach"], env=own, capture_output=True)
        if done.returncode:
            note_problem(f"The server did not start: {done.stderr.decode(errors='replace')[-400:]}")


def _prepare(session: Session) -> None:
    from ingest.capture.setup.installation import follow_into
    from ingest.capture.spool import sweep

    sweep()
    if session.worktree:
        follow_into(session.worktree)


def _import_transcript(session: Session) -> None:
    """Hooks are told no token usage, titles or to-do lists, nor the replies in the middle of a turn."""
    if not session.step.transcript:
        return
    time.sleep(_TRANSCRIPT_LAG)
    transcript = session.absolute(os.path.expanduser(session.step.transcript))
    if not any(map(os.path.isfile, (transcript, transcript.rpartition("#")[0]))):
        return
    from ingest.capture.client import Client, UnreachableError
    from ingest.capture.import_rules import ImportRules
    from ingest.capture.transcripts.importing import import_transcripts

    destination = session.source(session.worktree).destination
    if len(Queue(destination)):  # the server is away, and the next turn's import catches up
        return
    try:
        with Client(destination.url, destination.token, destination.space) as client:
            import_transcripts([transcript], client, ImportRules(only_for=destination).select)
    except UnreachableError:
        return
