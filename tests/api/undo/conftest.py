import json
import os
import stat

import pytest

from api.cli import undo as commands
from sql.errors import BackstoryError
from tests.harness.agent import Agent
from tests.ingest.capture.conftest import cli, closed_port, home, live  # noqa: F401
from tests.ingest.capture.repositories import Repository

APP = "".join(f"line {number}\n" for number in range(1, 11))


class Desk(Repository):
    """A repository whose user runs the commands, here in this process because that is quicker."""

    def __init__(self, root, capsys):
        super().__init__(root)
        self._capsys = capsys

    def agent(self, prompt="Do some work", **options):
        agent = Agent(self.root, **options)
        agent.prompt(prompt)
        return agent

    def undo(self, agent=None, **options):
        return self._report(commands.undo, agent and agent.session_id, **{"apply": True, **options})

    def redo(self, **options):
        return self._report(commands.redo, **options)

    def read(self, name="app.py"):
        return (self.root / name).read_bytes().decode()

    def edit(self, old, new, name="app.py"):
        assert old in self.read(name)
        self.write({name: self.read(name).replace(old, new, 1)})

    def snapshot(self):
        """Every file, link and folder outside .git, with its mode and bytes."""
        found = {}
        for path in self.root.rglob("*"):
            if ".git" not in path.parts:
                mode = path.lstat().st_mode
                read = os.readlink if stat.S_ISLNK(mode) else type(path).read_bytes
                found[str(path.relative_to(self.root))] = mode, None if stat.S_ISDIR(mode) else read(path)
        return found

    def _report(self, command, *arguments, **options):
        previous = os.getcwd()
        os.chdir(self.root)
        try:
            command(*arguments, json=True, **options)
        except BackstoryError:
            if not (printed := self._capsys.readouterr().out):
                raise
            report = json.loads(printed)
            assert report["conflicts"] or report["refused"]
        else:
            report = json.loads(self._capsys.readouterr().out)
            assert not report["conflicts"]
            assert not report["refused"]
        finally:
            os.chdir(previous)
        return report


@pytest.fixture
def repository(home, tmp_path):  # noqa: F811
    return Repository.create(tmp_path / "shop", {"app.py": APP})


@pytest.fixture
def desk_at(live, capsys):  # noqa: F811
    return lambda root: Desk(root, capsys)


@pytest.fixture
def desk(desk_at, repository):
    return desk_at(repository.root)
