"""`why` and `blame` for a range, for an earlier commit, and with the conversation."""

import pytest

from ingest.events.base import Place
from ingest.events.conversation import SessionEnded
from tests.harness.history import Recording
from tests.harness.project import RETRY, START, Project


@pytest.fixture
def project(server, tmp_path):
    return Project(server, tmp_path / "shop")


def test_a_commit_that_fixes_a_bug_leads_to_the_request_that_made_it(project):
    project.run("git commit -qam retry")
    buggy = project.run("git rev-parse HEAD")
    project.agent.prompt("Stop after five attempts")
    project.agent.edit("net.py", "range(3)", "range(5)")
    project.run("git commit -qam five && git mv net.py gone.py && git commit -qm rename")

    [line] = project.server.cli_json("why", "net.py:6", "--rev", "HEAD~2", cwd=project.folder)["lines"]
    assert (line["text"].strip(), line["commit"]) == ("for attempt in range(3):", buggy)
    assert line["request"] == "Retry failed requests"
    lines = project.server.cli_json("blame", "net.py:5-6", "--rev", "HEAD~1", cwd=project.folder)["lines"]
    assert [(each["line"], each["request"]) for each in lines] == [
        (5, "Retry failed requests"),
        (6, "Stop after five attempts"),
    ]
    printed = project.cli("why", "gone.py:1-99").stdout
    assert (printed.count("> Retry failed"), printed.count("> Stop after")) == (1, 1)
    assert "No recorded agent wrote these lines." in printed


def test_a_range_keeps_its_indentation_and_names_every_edit_and_commit(project):
    project.agent.prompt("Tune the retries")
    project.agent.edit("net.py", "with_retries(action)", "with_retries(call)")
    project.run("git commit -qam 'Name the call'")
    project.agent.edit("net.py", "range(3)", "range(5)")
    rows = project.cli("why", "net.py:5-6").stdout.splitlines()
    assert rows[:2] == ["net.py:5  def with_retries(call):", "net.py:6      for attempt in range(5):"]
    assert len({row for row in rows if row.startswith("  edit ")}) == 2
    commit = project.run("git rev-parse --short=7 HEAD")
    assert rows[-2:] == [f"  commit    {commit} Name the call", "  commit    not committed"]


def test_what_cannot_be_asked_gets_one_sentence(project, tmp_path):
    (project.folder / "logo.png").write_bytes(b"\x89PNG\0\n")
    (tmp_path / "loose.py").write_text(START)
    for arguments, cause in {
        ("why", "net.py:1", "--rev", "nowhere"): "no revision 'nowhere'",
        ("why", "net.py:1", "--rev=--all"): "no revision '--all'",
        ("blame", "new.py", "--rev", "HEAD"): "has no file new.py",
        ("blame", "../loose.py", "--rev", "HEAD"): "not in a git repository",
        ("blame", "logo.png"): "is a binary file",
        ("log", "."): "is a folder",
        ("show", "."): "is a folder",
        ("why", "net.py:4-2"): "range 4-2 is empty",
    }.items():
        done = project.cli(*arguments)
        assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True), done.stderr


def test_why_leads_with_the_request_and_can_print_the_conversation(server, tmp_path):
    (tmp_path / "net.py").write_text(RETRY)
    work = Recording(place=Place(cwd=str(tmp_path)))
    work.prompt("Why do uploads fail at night?")
    work.reply("The proxy restarts then. Shall I retry failed calls?")
    work.prompt("yes")
    for step in range(12):
        work.reply(f"Reading part {step}.")
    work.edit(str(tmp_path / "net.py"), None, RETRY.encode())
    work.reply("Uploads survive a restart now.")
    work.prompt("Now rename the module")
    work.add(SessionEnded)
    work.send(server.api())

    story, conversation = server.cli("why", "net.py:3", "-c", cwd=tmp_path).stdout.split("Conversation")
    assert [" ".join(row.split()) for row in story.splitlines()[2:7]] == [
        "> Why do uploads fail at night?",
        "",
        "proposed The proxy restarts then. Shall I retry failed calls?",
        "prompt yes",
        "explained Reading part 11.",
    ]
    assert [" ".join(row.split()) for row in conversation.splitlines()[-3:]] == [
        "agent Reading part 11.",
        "[the edit, after 4 more messages from the agent]",
        "agent Uploads survive a restart now.",
    ]


def test_commands_take_the_start_of_a_sessions_id(project):
    project.agent.send("SessionEnd")
    short = project.agent.session_id[:8]
    assert project.cli("show", "net.py", "--before", short).stdout == START
    assert project.agent.session_id in project.cli("chronicles", short).stdout
    assert "Retry failed requests" in project.cli("reforge", short, "--print").stdout
