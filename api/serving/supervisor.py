"""Keeps the workers and the private Postgres alive. It stays small by importing no library."""

import errno
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from api.serving.plan import BACKLOG, DRAIN_SECONDS, FAILED, READY, Orders, Plan, module_command
from api.serving.roster import Member, Roster
from sql.errors import BackstoryError
from sql.private.cluster import PrivateCluster, socket_folder
from sql.private.folders import private_folder

_WATCH_SECONDS = 0.5
_SHORTEST_LIFE_SECONDS = 1  # a worker that dies at once is not restarted in a tight loop
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

_PATIENCE_SECONDS = 2  # the workers of a server that was just killed need a moment to let go
_STDOUT, _STDERR = 1, 2
_LARGEST_LOG_BYTES = 10_000_000


class Child:
    """One worker process. Without a listener it is a projector.

    The two share a socket. The supervisor sends one line, the orders, and the worker answers with one: empty
    once it is ready, else the reason that it cannot start. Each learns of the other's death when it closes.
    """

    def __init__(self, listener: socket.socket | None, output: int | None) -> None:
        self.role = "api" if listener else "projector"
        self._listener, self._output = listener, output
        self.spawn()

    def spawn(self) -> None:
        self._channel, far_end = socket.socketpair()
        self.spawned_at = time.monotonic()
        descriptors = [end.fileno() for end in (far_end, self._listener) if end]
        with far_end:
            self._process = subprocess.Popen(
                module_command("api.serving.worker", self.role, *map(str, descriptors)),
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                start_new_session=True,  # Ctrl-C reaches the supervisor alone, which stops things in order
            )

    def fileno(self) -> int:
        return self._channel.fileno()

    def send(self, orders: Orders) -> None:
        with suppress(ConnectionError):
            self._channel.sendall(json.dumps(orders).encode() + b"\n")

    def answer(self) -> bytes:
        """The worker's next line; nothing if it has died."""
        with suppress(ConnectionError), self._channel.makefile("rb", buffering=0) as lines:
            return lines.readline()
        return b""

    def wait_until_ready(self) -> None:
        if (answer := self.answer()) != b"\n":
            raise BackstoryError(
                answer.decode().strip()
                or f"The {self.role} process ended as it started; see the server's log."
            )

    def dismiss(self) -> None:
        self._channel.close()

    def reap(self) -> int:
        self.dismiss()
        try:
            return self._process.wait(DRAIN_SECONDS + 2)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()


def supervise(plan: Plan, announce: Callable[[str], None], output: int | None = None) -> None:
    roster = Roster(Path(plan.home))
    name = f"{plan.host}-{plan.port}".replace("/", "-") if plan.url else f"projector-{os.getpid()}"
    if not (member := roster.join(name)):
        if plan.detach:
            return announce(f"Backstory is already serving at {plan.url}.")
        raise BackstoryError(f"Backstory is already serving at {plan.url}; `backstory stop` ends it.")
    given_url = os.environ.get("BACKSTORY_DATABASE_URL")
    os.environ.update(
        BACKSTORY_HOME=plan.home,
        BACKSTORY_HOST=plan.host,
        BACKSTORY_PORT=str(plan.port),
        PROMETHEUS_MULTIPROC_DIR=str(member.metrics),
    )
    with ExitStack() as ending:
        ending.callback(roster.leave, member, used_cluster=not given_url)
        listener = ending.enter_context(listen(plan.host, plan.port)) if plan.url else None
        children: list[Child] = []
        ending.callback(_drain, member, listener, children)
        # The workers load their code while Postgres starts.
        children.extend(Child(listener, output) for _ in range(plan.workers if listener else 0))
        if plan.role != "api":
            children.append(Child(None, output))
        database_url = given_url or roster.cluster.start()
        for child in children:
            child.send(Orders(database_url, restarted=False))
        for child in children:
            child.wait_until_ready()
        member.ready_file.touch()
        announce(f"Backstory is serving at {plan.url}." if plan.url else "Backstory's projector is running.")
        while True:
            _restart_dead(children, database_url)
            if not member.pid_file.exists():  # `stop` could never find this server again
                return _warn("stopping, because the home folder was deleted")
            if not given_url:
                _revive(roster.cluster)


def _restart_dead(children: Sequence[Child], database_url: str) -> None:
    for child in select.select(children, [], [], _WATCH_SECONDS)[0]:
        if not child.answer():
            _warn("restarting a worker", role=child.role, exit_code=child.reap())
            time.sleep(max(0, child.spawned_at + _SHORTEST_LIFE_SECONDS - time.monotonic()))
            child.spawn()
            child.send(Orders(database_url, restarted=True))


def _revive(cluster: PrivateCluster) -> None:
    try:
        if cluster.alive():
            socket_folder(cluster.data)  # restores a link that a cleaner of /tmp removed
        else:
            _warn("restarting the private Postgres")
            cluster.start()
    except BackstoryError as error:
        _warn("the private Postgres is down", cause=str(error))
        time.sleep(2)


def _drain(member: Member, listener: socket.socket | None, children: Sequence[Child]) -> None:
    _ignore_stop_signals()
    member.ready_file.unlink(missing_ok=True)
    if listener:
        listener.close()
    for role in ("api", "projector"):  # the last reads still wait for the projector
        group = [child for child in children if child.role == role]
        for child in group:
            child.dismiss()
        for child in group:
            child.reap()


def _warn(event: str, **fields: object) -> None:
    line = {**fields, "event": event, "level": "warning", "timestamp": datetime.now(UTC).isoformat()}
    with suppress(OSError):  # a full disk must not end the supervisor
        os.write(sys.stderr.fileno(), json.dumps(line).encode() + b"\n")


def _ignore_stop_signals() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _interrupt(*_: object) -> None:
    _ignore_stop_signals()
    raise KeyboardInterrupt


def listen(host: str, port: int) -> socket.socket:
    """The supervisor owns the socket, so a client waits for a worker that is starting."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return socket.create_server((host, port), family=family, backlog=BACKLOG)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                cause = str(error.strerror).partition(" (while")[0]
                raise BackstoryError(
                    f"Cannot listen on {host} port {port} ({cause}); choose another --host or --port."
                ) from error
            if time.monotonic() > deadline:
                raise BackstoryError(
                    f"Port {port} is in use; stop the program that has it, or set BACKSTORY_PORT to another."
                ) from error
        time.sleep(0.1)


def run_detached(plan: Plan) -> None:
    """Tells the starter how the start went, and then writes to the log."""

    def announce(news: str) -> None:
        _tell_starter(READY + news)
        os.dup2(log, _STDERR)
        os.dup2(log, _STDOUT)

    try:
        log = _open_log(Path(plan.home))
        supervise(plan, announce, log)
    except BackstoryError as error:
        _tell_starter(f"{FAILED}{error}")


def _tell_starter(report: str) -> None:
    with suppress(BrokenPipeError):
        os.write(_STDOUT, report.encode(errors="replace"))


def _open_log(home: Path) -> int:
    with private_folder(home, "servers"):
        path = home / "server.log"
        if path.exists() and path.stat().st_size > _LARGEST_LOG_BYTES:
            path.replace(path.with_suffix(".log.old"))
        return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def main(plan: Plan) -> None:
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)
    try:
        if plan.detach:
            run_detached(plan)
        else:
            supervise(plan, lambda news: print(news, flush=True))
    except KeyboardInterrupt:
        pass
    except BackstoryError as error:
        sys.exit(f"backstory: {error}")


if __name__ == "__main__":
    main(Plan(**json.loads(sys.argv[1])))
