"""`why` and `blame` in real repositories, recorded by the real hook."""

import json

import pytest
from mcp import Client, StdioServerParameters

from tests.harness.project import RETRY, START, Project
from tests.harness.server import BACKSTORY, LOCAL_USER


@pytest.fixture
def project(server, tmp_path):
    return Project(server, tmp_path / "project")


def test_why_and_blame_tell_the_story(project):
    project.agent.prompt("Make it \x1b[31mfive")
    project.agent.edit("net.py", "range(3)", "range(5)")
    project.run("git commit -qam 'Retry five times'")
    story = project.cli("why", "net.py:6").stdout
    for part in ("> Make it \\x1b[31mfive", "claude-code", "(exact)", "Retry five times", "range(3)"):
        assert part in story
    assert "No recorded agent wrote this line." in project.cli("why", "net.py:1").stdout
    listing = project.cli("blame", "net.py").stdout
    assert "[2] 6 │     for attempt in range(5):" in listing
    assert "[1] Retry failed requests" in listing
    assert listing.endswith("Recorded agents wrote 6 of 8 lines.\n")


def test_the_commit_is_right_after_amend_rebase_and_squash(project):
    assert project.cli("install").returncode == 0
    assert project.why("net.py:6")["commit"] is None
    project.run("git checkout -qb work && git commit -qam first && git commit -q --amend -m second")
    project.run("git checkout -q main && git commit -q --allow-empty -m other && git rebase -q main work")
    rebased = project.run("git rev-parse HEAD")
    assert project.why("net.py:6")["commit"] == rebased
    recorded = project.server.api().post("/files/blame", file_path=str(project.folder / "net.py"))
    assert recorded["lines"][5]["commit"] == rebased
    project.run("git checkout -q main && git merge -q --squash work && git commit -qm squashed")
    line = project.why("net.py:6")
    assert (line["evidence"], line["commit"]) == ("exact", project.run("git rev-parse HEAD"))


def test_a_committed_line_always_names_its_commit(project):
    first = project.run("git rev-parse --short=7 HEAD")
    assert f"commit    {first}" in project.cli("why", "net.py:1").stdout
    assert project.why("net.py:1")["commit"] is None
    project.run("git config blame.ignoreRevsFile missing")
    project.run("GIT_COMMITTER_DATE=2020-01-01T00:00Z git commit -qam early")
    assert project.why("net.py:6")["commit"] == project.run("git rev-parse HEAD")
    assert "early (older than this edit" in project.cli("why", "net.py:6").stdout


def test_a_shallow_clone_prefers_the_recorded_commit_to_its_own_oldest(project):
    assert project.cli("install").returncode == 0
    project.run("git remote add origin git@example.com:team/shallow.git")
    project.run("git commit -qam retry && git commit -q --allow-empty -m later")
    project.run(f"git clone -q --depth 1 file://{project.folder} ../shallow")
    project.run("git -C ../shallow remote set-url origin git@example.com:team/shallow.git")
    assert project.why("../shallow/net.py:6")["commit"] == project.run("git rev-parse HEAD~1")


def test_a_shallow_clone_with_another_remote_is_told_which_folder_to_link(project):
    project.agent.prompt("Limit the queue")
    project.agent.shell("echo 'LONGEST_QUEUE = 9' > queue_limit.py")
    project.run(
        f"git add . && git commit -qm limit && git clone -q --depth 1 file://{project.folder} ../fork"
    )
    project.run("git -C ../fork remote set-url origin git@example.com:ada/another-name.git")
    assert f"`backstory link {project.folder}`" in project.cli("why", "../fork/queue_limit.py:1").stdout
    project.server.cli_json("link", project.folder, cwd=project.folder.parent / "fork")
    assert project.why("../fork/queue_limit.py:1")["prompt"] == "Limit the queue"


def test_finding_nothing_names_the_space(project):
    (project.folder / "own.py").write_text("x = 1\n")
    searched = f"Searched the space {LOCAL_USER} at {project.server.url}."
    assert searched in project.cli("why", "own.py:1").stdout
    assert searched in project.cli("blame", "own.py").stdout
    assert searched not in project.cli("blame", "net.py").stdout


def test_a_copy_is_none_until_the_original_goes(project):
    (project.folder / "retry.py").write_text(RETRY)
    assert project.why("retry.py:4")["evidence"] == "none"
    (project.folder / "net.py").write_text(START)
    line = project.why("retry.py:4")
    assert (line["evidence"], line["prompt"]) == ("inferred", "Retry failed requests")


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ("net.py", "a file and a line"),
        ("net.py:99", "ends at line 8"),
        (".:1", "not a file"),
        (".env:1", "secret"),
    ],
)
def test_a_mistake_gets_one_sentence(server, tmp_path, place, cause):
    (tmp_path / "net.py").write_text(START + RETRY)
    done = server.cli("why", place, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True)


async def test_the_stdio_tools_read_the_file_as_it_is_but_none_outside(project):
    (project.folder / "net.py").write_text("import socket\n" + START + RETRY)
    (project.folder.parent / "private.txt").write_text("private\n")
    stdio = StdioServerParameters(command=BACKSTORY, args=["mcp"], env=project.env, cwd=project.folder)
    async with Client(stdio) as client:

        async def call(tool, **arguments):
            return json.loads((await client.call_tool(tool, arguments)).content[0].text)

        blame = await call("blame_file", file_path="net.py")
        assert (blame["unattributed_lines"], blame["sessions"][0]["requests"][0]["lines"]) == ("1-3", "4-9")
        explained = await call("explain_change", file_path=str(project.folder / "net.py"), line_number=9)
        assert explained["line"]["prompt"] == "Retry failed requests"
        assert (await call("blame_file", file_path="../private.txt"))["error"] == "not_found"
