"""Undo takes back the chosen edits, and nothing else."""

from zipfile import ZipFile

import pytest

from sql.errors import BackstoryError
from tests.api.undo.conftest import APP
from tests.harness.history import Recording


def test_hand_edits_and_other_sessions_stay_whether_between_or_after(desk):
    agent, other = desk.agent(), desk.agent()
    agent.edit("app.py", "line 2", "agent 2")
    desk.edit("line 3", "hand 3")
    other.edit("app.py", "line 5", "other 5")
    agent.edit("app.py", "line 4\n", "agent 4\nagent 4b\n")
    desk.edit("line 1\n", "hand 1\n")
    desk.write({"untracked.txt": "mine"})
    desk.undo(agent)
    kept = APP.replace("line 1\n", "hand 1\n").replace("line 3", "hand 3").replace("line 5", "other 5")
    assert (desk.read(), desk.read("untracked.txt")) == (kept, "mine")


def test_a_preview_writes_nothing_and_equals_the_result(desk):
    agent = desk.agent()
    agent.edit("app.py", "line 2", "agent 2")
    agent.write("new.py", "new\n")
    worked = desk.snapshot()
    preview = desk.undo(agent, apply=False)
    assert desk.snapshot() == worked
    assert desk.undo(agent) == preview | {"applied": True}
    assert [(file["file_path"], file["action"]) for file in preview["files"]] == [
        ("app.py", "modify"),
        ("new.py", "delete"),
    ]


def test_a_conflict_writes_nothing_until_markers_are_asked_for(desk):
    agent = desk.agent()
    agent.edit("app.py", "line 5", "agent 5")
    desk.edit("agent 5", "hand 5")
    agent.edit("app.py", "line 1\n", "agent 0\nline 1\n")
    agent.write("new.py", "new\n")
    worked = desk.snapshot()
    [conflict] = desk.undo(agent)["conflicts"]
    assert (conflict["file_path"], conflict["line"], conflict["now"]) == ("app.py", 6, "hand 5\n")
    assert desk.snapshot() == worked

    assert desk.undo(agent, markers=True)["applied"]
    assert "<<<<<<< now\nhand 5\n||||||| after the change\nagent 5\n=======\nline 5\n>>>>>>>" in desk.read()
    assert list(desk.snapshot()) == ["app.py"]
    desk.redo()
    assert desk.snapshot() == worked


def test_files_that_markers_cannot_merge_are_never_overwritten(desk):
    desk.write({"logo.png": b"\0old", "gone.txt": "old\n"})
    agent = desk.agent()
    agent.shell("printf '\\0agent' > logo.png; rm gone.txt; echo agent > new.txt")
    desk.write({"logo.png": b"\0hand", "gone.txt": "hand\n", "new.txt": "agent\nhand\n"})
    worked = desk.snapshot()
    report = desk.undo(agent, markers=True)
    assert [conflict["file_path"] for conflict in report["conflicts"]] == ["gone.txt", "logo.png", "new.txt"]
    assert desk.snapshot() == worked


def test_a_prompt_and_then_its_session_and_then_again(desk):
    agent = desk.agent("first")
    agent.edit("app.py", "line 2", "first 2")
    agent.prompt("a question")
    agent.prompt("third")
    agent.edit("app.py", "line 3", "third 3")
    agent.prompt("fourth")
    agent.edit("app.py", "line 4", "fourth 4")

    assert desk.undo(agent, prompt=2)["files"] == []
    report = desk.undo(agent, prompt=3)
    assert (report["prompt"], report["prompt_number"], report["prompt_count"]) == ("third", 3, 4)
    assert desk.read() == APP.replace("line 2", "first 2").replace("line 4", "fourth 4")
    desk.edit("line 3", "third 3")  # now it is the person's own
    desk.undo(agent)
    assert desk.read() == APP.replace("line 3", "third 3")
    again = desk.undo(agent)
    assert (again["files"], again["already_undone"], again["applied"]) == ([], 3, False)


def test_without_a_session_undo_and_redo_walk_through_the_prompts(desk):
    agent, states = desk.agent(), [desk.snapshot()]
    for number, worker in enumerate((agent, desk.agent(), agent), 1):
        worker.prompt(f"step {number}")
        worker.edit("app.py", "line 1\n", f"line 1\nstep {number}\n")
        worker.write(".env", f"STEP={number}")
        (desk.root / ".env").unlink()
        states.append(desk.snapshot())
    for number in (3, 2, 1):
        assert desk.undo()["prompt"] == f"step {number}"
        assert desk.snapshot() == states[number - 1]
    for number in (1, 2, 3):
        desk.redo()
        assert desk.snapshot() == states[number]
    assert desk.undo()["prompt"] == "step 3"


def test_one_file_or_folder_can_be_chosen(desk):
    agent = desk.agent("first")
    agent.shell("mkdir lib; echo a > lib/a.py; echo b > lib/b.py; echo c > library.py; echo more >> app.py")
    agent.prompt("second")
    agent.write("other.py", "other\n")
    assert desk.undo(file=["app.py"])["prompt"] == "first"
    desk.undo(agent, file=["./lib/"])
    assert (sorted(desk.snapshot()), desk.read()) == (["app.py", "library.py", "other.py"], APP)


def test_work_after_an_undo_survives_its_redo(desk):
    agent = desk.agent()
    agent.edit("app.py", "line 2", "agent 2")
    desk.undo(agent)
    desk.edit("line 3", "hand 3")
    desk.redo()
    assert desk.read() == APP.replace("line 2", "agent 2").replace("line 3", "hand 3")


def test_a_redo_that_conflicts_waits_and_keeps_what_was_saved(desk, cli):
    agent = desk.agent()
    agent.write("new.py", "agent\n")
    desk.undo(agent)
    desk.write({"new.py": "hand\n"})
    assert not desk.redo()["applied"]
    saved = cli("redo", "--markers", code=1).split(" are in ")[1].split(".zip")[0]
    assert desk.read("new.py") == "hand\n"
    assert ZipFile(f"{saved}.zip").read("before/new.py") == b"agent\n"


def test_a_change_without_evidence_is_undone_only_by_name(desk):
    agent, other = desk.agent(), desk.agent()
    call = agent.begin("Bash", command="make")
    other.write("other.py", "other\n")
    desk.edit("line 2", "made 2")
    agent.finish(call)
    [left] = desk.undo(agent)["left_alone"]
    assert left["file_path"] == "app.py"
    assert "made 2" in desk.read()
    desk.undo(agent, file=["app.py"])
    assert (desk.read(), desk.read("other.py")) == (APP, "other\n")


def test_an_undo_where_the_work_is_absent_does_not_use_it_up(desk):
    agent = desk.agent()
    agent.edit("app.py", "line 2", "agent 2")
    desk.run("git stash -q")
    assert not desk.undo(agent)["applied"]
    desk.run("git stash pop -q")
    desk.undo(agent)
    assert desk.read() == APP


def test_without_a_session_prompts_that_have_nothing_left_are_passed_over(desk):
    desk.write({"other.py": "other\n"})
    agent = desk.agent("first")
    agent.edit("app.py", "line 2", "first 2")
    agent.prompt("second")
    agent.shell("echo more | tee -a app.py other.py")
    agent.prompt("leaves no trace")
    agent.write("scratch.py", "scratch\n")
    agent.shell("rm scratch.py")
    desk.run("rm other.py")
    assert [desk.undo(partial=True)["prompt"] for _ in range(2)] == ["second", "first"]
    with pytest.raises(BackstoryError, match="left to undo"):
        desk.undo()


def test_undo_moves_on_from_a_prompt_whose_remaining_file_has_no_recorded_start(desk, live):
    session = Recording()
    session.prompt("First")
    session.edit(f"{desk.root}/first.py", None, b"first\n")
    session.prompt("Second")
    session.edit(f"{desk.root}/lost.py", b"old\n", b"new\n")
    del session.deliveries[-2]  # its checkpoint
    session.edit(f"{desk.root}/second.py", None, b"second\n")
    session.send(live)
    desk.write({"first.py": "first\n", "lost.py": "new\n", "second.py": "second\n"})
    assert [file["file_path"] for file in desk.undo(partial=True)["files"]] == ["second.py"]
    assert [file["file_path"] for file in desk.undo()["files"]] == ["first.py"]
