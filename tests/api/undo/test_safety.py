"""Bad paths, crashes, races and a server that goes away."""

import os
import signal
import stat
import subprocess
import sys

import pytest

from api.undo import applying, engine
from api.undo.tree import Tree
from ingest.capture.client import Client, UnreachableError
from sql.errors import BackstoryError
from tests.api.undo.conftest import APP
from tests.harness.history import Recording

# Dies at the Nth time that a file is put in place or removed, in the worktree or the journal.
_DYING = """
import os, signal, sys
from api.cli.main import main
left, has_begun = int(sys.argv.pop(1)), False
def dying(real):
    def call(*arguments, **options):
        global left, has_begun
        has_begun = has_begun or arguments[0].endswith("entry.draft")
        left -= has_begun and (not options or real is replace or not arguments[0].startswith(".backstory"))
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*arguments, **options)
    return call
replace = os.replace
os.replace, os.unlink = dying(os.replace), dying(os.unlink)
main()
"""


def killed(desk, step, *arguments):
    done = subprocess.run([sys.executable, "-c", _DYING, str(step), *arguments], cwd=desk.root)
    assert done.returncode == -signal.SIGKILL


@pytest.fixture
def agent(desk):
    desk.write({"gone/old.py": "old\n", "moved.py": "moved\n"})
    agent = desk.agent()
    agent.shell("echo more >> app.py; rm -r gone; mv moved.py there.py; mkdir new; echo new > new/new.py")
    return agent


def test_nothing_is_written_outside_the_tree_in_git_or_through_a_link(desk, live, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "victim").write_text("new\n")
    desk.run("ln -s ../outside out; ln -s .git meta; ln -s ../outside/victim link; ln ../outside/victim hard")
    session = Recording()
    for name in ("../outside/a", ".git/hooks/a", ".GIT/a", "sub/.git/config", "out/a", "meta/a", "sub//a"):
        session.edit(f"{desk.root}/{name}", b"planted\n", None)
    for name in ("out/victim", "link", "hard", "../outside/victim"):
        session.edit(f"{desk.root}/{name}", b"old\n", b"new\n")
    session.edit(f"{outside}/b", b"planted\n", None)
    session.edit("../outside/c", b"planted\n", None)
    session.edit(f"{desk.root}/door", str(outside).encode(), None, mode_before=stat.S_IFLNK | 0o777)
    session.edit(f"{desk.root}/door/d", b"planted\n", None)
    session.edit(f"{desk.root}/program", b"planted\n", None, mode_before=0o106755)
    session.send(live)
    git_files = sorted((desk.root / ".git").rglob("*"))

    desk.undo(markers=True, partial=True)
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"victim": "new\n"}
    assert sorted((desk.root / ".git").rglob("*")) == git_files
    assert sorted(desk.snapshot()) == ["app.py", "door", "hard", "link", "meta", "out", "program"]
    assert (desk.read("hard"), desk.snapshot()["program"][0]) == ("old\n", 0o100755)


def test_a_file_that_changes_between_plan_and_write_stops_everything(desk, agent, monkeypatch):
    real = engine.make_plan

    def plan_and_then_edit(*arguments):
        plan = real(*arguments)
        desk.write({"new/new.py": "just typed\n"})
        return plan

    monkeypatch.setattr(engine, "make_plan", plan_and_then_edit)
    worked = desk.snapshot()
    with pytest.raises(BackstoryError, match=r"new/new\.py changed while"):
        desk.undo(agent)
    assert desk.snapshot() == worked | {"new/new.py": (worked["new/new.py"][0], b"just typed\n")}


def test_a_write_that_fails_puts_the_other_files_back(desk, agent, monkeypatch):
    real = Tree.write

    def write(tree, path, old, new, *rest):
        if path == "moved.py" and new:
            raise OSError(28, os.strerror(28))
        real(tree, path, old, new, *rest)

    monkeypatch.setattr(Tree, "write", write)
    worked = desk.snapshot()
    with pytest.raises(BackstoryError, match="No space left"):
        desk.undo(agent)
    assert desk.snapshot() == worked


def test_redo_restores_everything_wherever_an_undo_was_killed(desk, agent):
    worked = desk.snapshot()
    for step in (2, 4, 6, 7, 8):
        killed(desk, step, "undo", agent.session_id, "--apply")
        desk.redo()
        assert desk.snapshot() == worked


def test_a_killed_undo_or_redo_can_be_run_again(desk, agent):
    worked = desk.snapshot()
    killed(desk, 5, "undo", agent.session_id, "--apply")
    desk.undo(agent)
    assert (sorted(desk.snapshot()), desk.read()) == (["app.py", "gone", "gone/old.py", "moved.py"], APP)
    killed(desk, 4, "redo")
    desk.redo()
    assert desk.snapshot() == worked


def test_an_undo_is_recorded_though_the_server_went_away_and_redo_needs_none(desk, agent, live, monkeypatch):
    def unreachable(*_):
        raise UnreachableError("gone")

    worked, real = desk.snapshot(), applying.record
    with monkeypatch.context() as patched:
        patched.setattr(
            applying, "record", lambda *all: (patched.setattr(Client, "_exchange", unreachable), real(*all))
        )
        desk.undo(agent)
        desk.redo()
    assert desk.snapshot() == worked
    assert live.get("/code-changes")["count"] == 5
    assert desk.undo(agent, apply=False)["already_undone"] == 0
    tools = [change["tool_name"] for change in live.get("/code-changes")["changes"]]
    assert tools == ["backstory redo"] * 5 + ["backstory undo"] * 5 + ["Bash"] * 5
