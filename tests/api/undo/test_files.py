"""Every kind of file comes back as it was, wherever it has gone."""

import pytest

from ingest.capture.preferences import Destination, enrol
from ingest.capture.worktree import find_worktree
from tests.api.undo.conftest import APP
from tests.harness.history import Recording


def test_bytes_modes_links_and_folders_all_return(desk):
    desk.write(
        {
            "logo.png": bytes(range(256)),
            "gbk.txt": "你好\n".encode("gbk"),
            "dos.txt": "a\r\nb\r\n",
            "open.txt": "no newline",
            "empty": "",
            "emptied": "text\n",
            "bin/run.sh": "true\n",
            "was-file": "file\n",
            "was-folder/inner/a": "a\n",
            "odd \\ näme\n.txt": "odd\n",
        }
    )
    desk.run("chmod 755 bin/run.sh; ln -s app.py link; ln -s bin was-link; git add -A; git commit -qm more")
    start, agent = desk.snapshot(), desk.agent()
    agent.shell(
        "echo x | tee -a logo.png gbk.txt dos.txt open.txt; : > emptied;"
        "chmod +x app.py; ln -sf dos.txt link;"
        "rm -r empty bin was-* odd*; mkdir -p was-file was-link new/deep;"
        "touch new/deep/empty was-file/a was-link/run.sh; echo file > was-folder"
    )
    worked = desk.snapshot()
    assert desk.undo(agent)["left_alone"] == []
    assert desk.snapshot() == start
    desk.redo()
    assert desk.snapshot() == worked


def test_a_move_is_reversed_with_the_later_edits_in_it(desk):
    agent = desk.agent()
    agent.edit("app.py", "line 1\n", "agent 1\n")
    agent.shell("mkdir src && mv app.py src/main.py")
    agent.edit("src/main.py", "line 2", "agent 2")
    desk.edit("line 3", "hand 3", "src/main.py")
    worked = desk.snapshot()
    [file] = desk.undo(agent, file=["app.py"])["files"]
    assert (file["action"], file["moved_from"]) == ("move", "src/main.py")
    assert (list(desk.snapshot()), desk.read()) == (["app.py"], APP.replace("line 3", "hand 3"))
    desk.edit("line 9", "hand 9")
    desk.redo()
    assert desk.read("src/main.py").encode() == worked["src/main.py"][1].replace(b"line 9", b"hand 9")


@pytest.mark.parametrize(
    "rename", ["mv app.py main.py", "git mv app.py main.py", "git mv app.py main.py && git commit -qam moved"]
)
def test_a_file_that_a_person_renamed_is_found(desk, rename):
    agent = desk.agent()
    agent.edit("app.py", "line 2", "agent 2")
    desk.run(rename)
    desk.edit("line 9", "hand 9", "main.py")
    desk.undo(agent)
    assert (list(desk.snapshot()), desk.read("main.py")) == (["main.py"], APP.replace("line 9", "hand 9"))


def test_recorded_moves_are_followed_however_much_has_changed(desk):
    agent, other = desk.agent(), desk.agent()
    agent.edit("app.py", "line 1\n", "agent 1\n")
    other.shell("mv app.py b.py")
    other.shell("mv b.py c.py")
    desk.write({"c.py": "agent 1\nline 2\nall else is new\n"})
    desk.undo(agent)
    assert desk.read("c.py") == "line 1\nline 2\nall else is new\n"


def test_a_file_that_is_gone_or_in_two_places_is_named_and_left(desk):
    desk.write({"other.py": "one\n"})
    agent = desk.agent()
    agent.shell("echo more | tee -a app.py other.py")
    desk.run("cp app.py a.py; mv app.py b.py; rm other.py")
    worked = desk.snapshot()
    reasons = {file["file_path"]: file["reason"] for file in desk.undo(agent)["left_alone"]}
    assert "any of a.py, b.py" in reasons["app.py"]
    assert "deleted since" in reasons["other.py"]
    assert desk.snapshot() == worked


def test_a_folder_that_holds_someone_elses_file_stays(desk):
    agent = desk.agent()
    agent.write("new/agent.py", "agent\n")
    desk.write({"new/hand.py": "hand\n"})
    desk.undo(agent)
    assert sorted(desk.snapshot()) == ["app.py", "new", "new/hand.py"]


def test_files_without_an_exact_record_are_named_and_left(desk, live):
    agent = desk.agent()
    agent.write(".env", "KEY=1\n")
    agent.write("new.py", "new\n")
    fragment = {"file_path": f"{desk.root}/app.py", "change_type": "modified", "diff_content": "+line 2"}
    live.post("/code-changes", session_id=agent.session_id, **fragment)
    worked = desk.snapshot()
    assert [file["file_path"] for file in desk.undo(agent)["left_alone"]] == [".env", "app.py"]
    assert desk.snapshot() == worked
    desk.undo(agent, partial=True)
    assert (sorted(desk.snapshot()), desk.read()) == ([".env", "app.py"], APP)


def test_a_session_from_another_clone_is_undone_in_this_one_alone(desk, desk_at, server, live):
    agent = desk.agent()
    agent.edit("app.py", "line 2", "agent 2")
    agent.write("new.py", "new\n")
    desk.run("git add -A; git commit -qm work; git clone -q -c core.autocrlf=true . ../clone")
    clone = desk_at(desk.root.with_name("clone"))
    enrol(find_worktree(str(clone.root)), Destination(server.url, space=live.space))
    clone.undo(agent)
    assert (list(clone.snapshot()), clone.read()) == (["app.py"], APP.replace("\n", "\r\n"))
    assert len(desk.undo(agent)["files"]) == 2


def test_a_worktree_nested_in_this_one_is_not_this_one(desk, desk_at):
    desk.agent("here").edit("app.py", "line 2", "here 2")
    desk.run("git worktree add -q .trees/side")
    side = desk_at(desk.root / ".trees/side")
    side.agent("there").edit("app.py", "line 3", "there 3")
    assert desk.undo()["prompt"] == "here"
    assert "there 3" in side.read()


def test_an_imported_session_of_hundreds_of_files_is_undone(desk, live):
    session = Recording(source="transcript")
    session.prompt("Rename everything")
    for number in range(300):
        session.edit(f"{desk.root}/lib/{number}.py", b"old %d\n" % number, b"new %d\n" % number)
        desk.write({f"lib/{number}.py": f"new {number}\nhand\n"})
    session.send(live)
    desk.undo()
    assert all(desk.read(f"lib/{number}.py") == f"old {number}\nhand\n" for number in range(300))
