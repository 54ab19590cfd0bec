"""`log` and `show` follow a file as far as `blame` does."""

import pytest

from tests.harness.project import RETRY, START, Project


@pytest.fixture
def project(server, tmp_path):
    return Project(server, tmp_path / "project")


def edits_in_log(project, *arguments):
    reply = project.server.cli_json("log", *arguments, cwd=project.folder)
    groups = [
        group for each in (reply, *reply["earlier_names"]) for group in each["code_changes_by_terminal"]
    ]
    return [edit for group in groups for edit in group["edits"]]


def prompts_in_log(project, file):
    return list(dict.fromkeys(edit["prompt"] for edit in edits_in_log(project, file)))


def test_an_agents_renames_are_followed_and_the_old_names_next_file_is_not(project):
    for prompt, command in (("Rename", "mv net.py http.py"), ("Again", "mv http.py web.py")):
        project.agent.prompt(prompt)
        project.agent.shell(command)
    project.agent.prompt("Another file")
    project.agent.write("net.py", "import socket\n")
    assert prompts_in_log(project, "web.py") == ["Again", "Rename", "Retry failed requests"]
    assert f"renamed from {project.folder}/http.py" in project.cli("log", "web.py").stdout
    first = edits_in_log(project, "web.py")[-1]
    assert project.cli("show", "web.py", "--at", first["id"][:8]).stdout == START + RETRY
    assert project.cli("show", "web.py", "--before", first["session_id"]).stdout == START
    assert len(edits_in_log(project, "web.py", "--limit", "2")) == 2
    assert "older edits" in project.cli("log", "web.py", "--limit", "1").stdout

    project.agent.shell("rm web.py")
    assert prompts_in_log(project, str(project.folder / "web.py"))[-1] == "Retry failed requests"


def test_a_rename_by_hand_is_followed_and_a_copy_is_not(project):
    project.run("cp net.py http.py")
    assert project.cli("log", "http.py").stdout == "No edit of http.py is recorded.\n"
    project.run("rm net.py")
    assert prompts_in_log(project, "http.py") == ["Retry failed requests"]
    assert project.cli("show", "http.py").stdout == START + RETRY
    project.agent.prompt("Five")
    project.agent.edit("http.py", "range(3)", "range(5)")
    assert prompts_in_log(project, "http.py") == ["Five", "Retry failed requests"]


def test_a_file_that_gets_its_name_back_has_each_edit_once(project):
    project.agent.shell("mv net.py http.py")
    project.agent.shell("mv http.py net.py")
    ids = [edit["id"] for edit in edits_in_log(project, "net.py")]
    assert len(ids) == len(set(ids)) == 5


def test_the_content_of_an_ignored_file_is_not_sent(project):
    project.run("mv net.py local.py && echo local.py > .gitignore")
    assert edits_in_log(project, "local.py") == []


def test_an_undone_and_redone_rename_is_no_agents_work_and_undo_names_the_request(project):
    project.agent.prompt("Give the network module a better name")
    project.agent.send("Stop", last_assistant_message="Shall I call it web.py?")
    project.agent.prompt("yes")
    project.agent.shell("mv net.py web.py")
    project.agent.write("limits.py", "limit = 7\n")
    assert "> Give the network module a better name\n  then: yes" in project.cli("undo", "--apply").stdout
    project.cli("redo")
    assert "an agent" not in project.cli("why", "web.py:5").stdout
    assert "unknown" not in project.cli("log", "-S", "limit = 7").stdout
    assert project.cli("log", "web.py").stdout.count("renamed from") == 1
