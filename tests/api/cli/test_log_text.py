"""`backstory log -S`."""

from ingest.events.base import Place
from ingest.events.conversation import Command
from ingest.events.files import Edit
from tests.harness.history import Recording
from tests.harness.project import Project


def found(project, *arguments):
    reply = project.server.cli_json("log", "-S", *arguments, cwd=project.folder)
    return [
        (each["action"], each["file_path"].rpartition("/")[2], each["request"]) for each in reply["changes"]
    ]


def test_a_text_is_followed_to_the_deletion_of_its_file(server, tmp_path):
    project, _other_repository = Project(server, tmp_path / "shop"), Project(server, tmp_path / "other")
    project.agent.prompt("Name the action better")
    project.agent.edit("net.py", "with_retries(action)", "with_retries(call)")
    project.agent.prompt("Move the module")
    project.agent.shell("mv net.py http.py")
    project.agent.prompt("Drop the module")
    project.agent.shell("rm http.py")

    added, removed = ("added", "net.py", "Retry failed requests"), ("removed", "http.py", "Drop the module")
    assert found(project, "with_retries") == [removed, added]
    assert found(project, "range(3):\r\n        with suppress", ".") == [removed, added]
    assert found(project, "with_retries", "--limit", "1") == [removed]
    assert found(project, "with_retries", "other.py") == []
    assert "+ def with_retries(action):" in project.cli("log", "-S", "retries(action", "net.py").stdout
    assert project.cli("log", "-S", "--nothing").stdout == "No recorded edit added or removed '--nothing'.\n"


def test_an_imported_command_that_deleted_the_file_removed_its_text(server):
    api = server.api()
    work = Recording(source="transcript", place=Place(cwd="/shop"))
    work.prompt("Limit the orders")
    work.edit("/shop/src/a.py", None, b"limit = 1\n")
    for request, command in {
        "Look at it": "cat src/a.py; rm a.py",
        "Lift the limit": "git rm src/a.py",
    }.items():
        work.prompt(request)
        work.add(Command, command=command, exit_code=0)
    work.send(api)
    changes = api.post("/code-changes/search", text="limit = 1")["changes"]
    assert [(each["action"], each["file_path"], each["request"]) for each in changes] == [
        ("removed", "/shop/src/a.py", "Lift the limit"),
        ("added", "/shop/src/a.py", "Limit the orders"),
    ]
    rows = server.cli("log", "-S", "limit = 1").stdout.splitlines()
    assert [row.split()[0] for row in rows if " in /shop/" in row] == ["command", changes[1]["id"][:8]]


def test_a_fragment_is_searched_too(api):
    work = Recording(place=Place(cwd="/shop"))
    work.prompt("Raise the limit")
    work.add(Edit, path="/shop/a.py", change_type="modified", diff=b" kept = 0\n-limit = 1\n+limit = 2\n")
    work.send(api)
    actions = [
        [change["action"] for change in api.post("/code-changes/search", text=text)["changes"]]
        for text in ("limit = 1", "kept = 0\nlimit = 2", "kept", "limit")
    ]
    assert actions == [["removed"], ["added"], [], []]
