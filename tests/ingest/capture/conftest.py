import os
import socket
import subprocess

import pytest

from ingest.capture.preferences import Destination, enrol
from ingest.capture.worktree import find_worktree
from tests.harness.agent import Agent
from tests.harness.server import BACKSTORY, PERSONAL_VARIABLES
from tests.ingest.capture.repositories import Repository, isolated_environment
from tests.ingest.capture.spooled import Spool

_TOOLS = os.environ.get("BACKSTORY_TEST_TOOLS")


@pytest.fixture
def newer_tools(home, monkeypatch):
    """Puts the folder that BACKSTORY_TEST_TOOLS names, with jj and a recent git, first on PATH."""
    monkeypatch.setenv("PATH", os.pathsep.join(filter(None, (_TOOLS, os.environ["PATH"]))))


@pytest.fixture
def home(tmp_path, monkeypatch):
    environment = isolated_environment(tmp_path / "home")
    for name in list(os.environ):
        if name.startswith(PERSONAL_VARIABLES):
            monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    return tmp_path / "home"


@pytest.fixture
def repository(home, tmp_path):
    return Repository.create(tmp_path / "shop", {"app.py": "one\ntwo\nthree\n", ".gitignore": "build/\n"})


@pytest.fixture
def closed_port():
    """A port that is ours, and refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def spool(home, closed_port, monkeypatch):
    """With the server down, the spool shows just what the hook would send."""
    monkeypatch.setenv("BACKSTORY_URL", f"http://127.0.0.1:{closed_port}")
    return Spool(home / "backstory" / "spool")


@pytest.fixture
def agent(repository, spool):
    yield Agent(repository.root)
    assert spool.problems() == []


@pytest.fixture
def cli(repository):
    def run(*arguments, code=0, cwd=repository.root, stdin=""):
        done = subprocess.run(
            [BACKSTORY, *map(str, arguments)], cwd=cwd, input=stdin, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def live(repository, server, api, monkeypatch):
    """The repository is enrolled in a space of its own on a real server."""
    monkeypatch.setenv("BACKSTORY_URL", server.url)
    enrol(find_worktree(str(repository.root)), Destination(server.url, space=api.space))
    return api
