"""What the agent should not wait for: slow deliveries, starting the server, and reading the transcript."""

import os
import sys
import time

from ingest.capture.hook import steps
from ingest.capture.hook.session import Session
from ingest.capture.preferences import Destination, capture_destination
from ingest.capture.private_files import note_problem
from ingest.capture.quick_json import decode_object, encode
from ingest.capture.spool import Queue, all_queues, drain, sweep
from ingest.capture.worktree import Worktree, find_worktree

_TRANSCRIPT_LAG = 0.5


def continue_in_background(waiting: list[Queue], session: Session | None) -> None:
    """Returns at once. The work goes on in a program that shares no stream or group with the agent.

    It is a new program, because on macOS a process that was only forked can crash at a network call.
    """
    job: dict[str, object] = {"waiting": [queue.key for queue in waiting]}
    if session and session.step.kind in (steps.START, steps.STOP, steps.END):
        transcript = session.step.transcript and session.absolute(os.path.expanduser(session.step.transcript))
        job |= {"cwd": session.cwd, "is_start": session.step.kind == steps.START, "transcript": transcript}
    if os.fork():
        return
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)
    os.closerange(3, 1024)
    # Our own order of folders, in which a project on PYTHONPATH cannot hide Backstory's packages.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    os.chdir("/")
    os.execve(sys.executable, [sys.executable, "-P", "-m", __name__, encode(job).decode()], environment)


def _work(waiting: list[str], cwd: str = "", is_start: bool = False, transcript: str | None = None) -> None:
    """`cwd` is given at the start and end of a session or a turn, when every queue is worth a try."""
    worktree = find_worktree(cwd) if cwd else None
    if is_start:
        _start_server(capture_destination(worktree))
    for queue in sorted(all_queues(), key=lambda queue: queue.key not in waiting):
        if cwd or queue.key in waiting:
            drain(queue)
    os.nice(10)
    if is_start:
        _prepare(worktree)
    elif transcript:
        _import_transcript(transcript, capture_destination(worktree))


def _start_server(destination: Destination) -> None:
    import subprocess

    from ingest.capture.client import Client, ServerRefusedError, UnreachableError
    from ingest.capture.setup.scope import program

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


def _prepare(worktree: Worktree | None) -> None:
    from ingest.capture.setup.installation import follow_into

    sweep()
    if worktree:
        follow_into(worktree)


def _import_transcript(transcript: str, destination: Destination) -> None:
    """Hooks are told no token usage, titles or to-do lists, nor the replies in the middle of a turn."""
    time.sleep(_TRANSCRIPT_LAG)
    if not any(map(os.path.isfile, (transcript, transcript.rpartition("#")[0]))):
        return
    from ingest.capture.client import Client, UnreachableError
    from ingest.capture.transcripts.importing import import_transcripts
    from ingest.capture.transcripts.rules import ImportRules

    if len(Queue(destination)):  # the server is away, and the next turn's import catches up
        return
    try:
        with Client(destination.url, destination.token, destination.space) as client:
            import_transcripts([transcript], client, ImportRules(only_for=destination).select)
    except UnreachableError:
        return


if __name__ == "__main__":
    try:
        _work(**decode_object(sys.argv[1].encode()))
    except Exception as error:
        note_problem(f"background work: {type(error).__name__}: {error}")
