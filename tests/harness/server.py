import json
import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import httpx
import msgspec

BACKSTORY = str(Path(sys.executable).with_name("backstory"))
LOCAL_USER = "tester@example.com"
PERSONAL_VARIABLES = ("BACKSTORY_", "XDG_", "GIT_", "CLAUDE", "CODEX_", "GEMINI_", "CURSOR_")
# Shared, so that a machine without Postgres downloads it once and not for every test.
_CACHE = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def environment(folder, **settings):
    """A user's environment with its home in `folder`. `port=1` sets BACKSTORY_PORT, and None unsets."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(PERSONAL_VARIABLES)}
    settings = {"home": Path(folder) / "backstory", **settings}
    own = {f"BACKSTORY_{name.upper()}": str(value) for name, value in settings.items() if value is not None}
    return {**inherited, "HOME": str(folder), "XDG_CACHE_HOME": _CACHE, **own}


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.03)
    return outcome


class Api:
    """One space of a server's REST API. `get` and `post` expect success, and give the reply's JSON."""

    def __init__(self, http, space):
        self.http, self.space = http, space

    def request(self, method, path, params=None, **options):
        space = {"user_id": self.space} if self.space else {}
        return self.http.request(method, f"/api/v1{path}", params=space | (params or {}), **options)

    def get(self, path, **params):
        return _json_of(self.request("GET", path, params))

    def post(self, path, **body):
        return _json_of(self.request("POST", path, content=json.dumps(body)))

    def deliver(self, *deliveries):
        receipt = _json_of(
            self.request("POST", "/events", content=msgspec.json.encode({"events": deliveries}))
        )
        assert receipt["skipped"] == []
        return receipt


def _json_of(reply):
    assert reply.is_success, (reply.status_code, reply.text)
    return reply.json()


class Server:
    """A real `backstory serve` process, with a home of its own."""

    def __init__(self, folder, database_url, *arguments, **settings):
        self.folder, self.database_url, self._arguments = Path(folder), database_url, arguments
        self.port = settings.pop("port", None) or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = environment(
            folder,
            **{
                "database_url": database_url,
                "port": self.port,
                "url": self.url,
                "user": LOCAL_USER,
                **settings,
            },
        )
        self.log = self.folder / f"server-{self.port}.log"
        self.process = self.http = None

    def start(self, program=BACKSTORY):
        with self.log.open("ab") as log:
            command = [program, "serve", *self._arguments]
            self.process = subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=log, stderr=log)
        self.http = self.http or httpx.Client(base_url=self.url, timeout=30, trust_env=False)
        wait_until(self._ready, 60)
        return self

    def stop(self):
        self.http.close()
        self.http = None
        self.process.terminate()
        self.process.wait(30)

    def api(self, space=None):
        """Without a space, the one that the command line uses."""
        return Api(self.http, space)

    def new_space(self):
        return self.api(f"space-{uuid.uuid4().hex[:12]}")

    def cli(self, *arguments, cwd=None, stdin=None, env=None):
        return subprocess.run(
            [BACKSTORY, *map(str, arguments)],
            env=self.env | (env or {}),
            cwd=cwd or self.folder,
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=300,
        )

    def cli_json(self, *arguments, **options):
        done = self.cli(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def _ready(self):
        assert self.process.poll() is None, self.log.read_text()
        if "projector" in self._arguments:
            return (Path(self.env["BACKSTORY_HOME"]) / f"servers/projector-{self.process.pid}/ready").exists()
        try:
            return self.http.get("/ready").is_success
        except httpx.TransportError:
            return False
