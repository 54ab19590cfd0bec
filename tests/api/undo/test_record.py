"""What an undo leaves in the record, and how it reads in a terminal."""

import json
from types import SimpleNamespace

import pytest

from ingest.capture.preferences import pause
from sql.errors import BackstoryError
from tests.harness.server import BACKSTORY


def test_an_undo_is_an_exact_edit_that_is_no_sessions_work(desk, live, cli):
    agent = desk.agent()
    agent.edit("app.py", "line 2", "agent 2")
    agent.send("SessionEnd")
    sessions = live.get("/sessions")
    desk.undo(agent)
    change = live.get("/code-changes")["changes"][0]
    assert (change["tool_name"], change["session_id"]) == ("backstory undo", None)
    version = live.get("/file-checkpoints/reconstruct", file_path="app.py", change_id=change["id"])
    assert (version["content"], version["exact"]) == (desk.read(), True)
    assert live.get("/sessions") == sessions
    assert "+1 -1 backstory undo" in cli("log", "app.py")


def test_a_line_that_redo_puts_back_is_still_its_sessions(desk, cli):
    agent = desk.agent()
    agent.edit("app.py", "line 2", "agent 2")

    def author():
        return json.loads(cli("blame", "app.py", "--json"))["lines"][1]["session_id"]

    desk.undo(agent)
    assert author() is None
    desk.redo()
    assert author() == agent.session_id


def test_an_agent_that_runs_undo_is_not_credited_with_its_effects(desk, live):
    agent = desk.agent()
    agent.shell("echo more >> app.py; echo new > new.py")
    agent.prompt("Take that back")
    agent.shell(f"{BACKSTORY} undo --apply")
    assert list(desk.snapshot()) == ["app.py"]
    assert live.get("/code-changes", session_id=agent.session_id)["count"] == 2


def test_while_capture_is_paused_no_content_is_recorded(desk, live):
    agent = desk.agent()
    agent.edit("app.py", "line 2", "agent 2")
    pause(None)
    desk.undo(agent)
    assert live.get("/code-changes")["count"] == 1
    assert desk.undo(agent)["already_undone"] == 1


def test_the_terminal_shows_the_prompt_the_diff_and_the_place_of_a_conflict(desk, cli):
    agent = desk.agent("Fix \x1b[31mline two", session_id="abc123")
    agent.edit("app.py", "line 2", "agent 2\x07")
    shown = cli("undo", "abc", "--prompt", 1)
    assert shown.startswith("Undo prompt 1 of 1 in session abc123 (claude-code)\n> Fix \\x1b[31mline two\n")
    assert "modify  app.py  +1 -1\n@@ -1,5 +1,5 @@\n line 1\n-agent 2\\x07\n+line 2\n" in shown
    desk.edit("agent", "hand")
    assert "conflict  app.py:2" in cli("undo", "--apply", code=1)


def test_a_long_conflict_shows_the_line_that_changed(desk, cli):
    block = "".join(f"step {number}\n" for number in range(1, 41))
    desk.agent().edit("app.py", "line 2\n", "line 2\n" + block)
    desk.edit("step 30\n", "by hand\n")
    shown = " ".join(cli("undo", code=1).split())
    assert "after │ … 27 unchanged lines │ step 28 │ step 29 │ step 30 │ step 31" in shown
    assert "now │ … 27 unchanged lines │ step 28 │ step 29 │ by hand │ step 31" in shown


def test_a_mistake_gets_one_sentence_that_names_it(desk):
    desk.agent(session_id="abc1").write("new.py", "new\n")
    desk.agent(session_id="abc12")
    for session, options, cause in [
        ("abc", {}, "Several sessions start with abc.*abc1, abc12"),
        ("zzz", {}, "No session"),
        ("", {}, "empty"),
        ("abc1", {"prompt": 2}, "its prompts are 1 to 1"),
        ("abc1", {"prompt": 0}, "counted from 1"),
        ("abc1", {"file": ["app.py"]}, "did not change app.py"),
        ("abc1", {"file": ["../x"]}, "not a working file"),
        (None, {"file": ["app.py"]}, "No recorded work in app.py"),
    ]:
        with pytest.raises(BackstoryError, match=cause):
            desk.undo(SimpleNamespace(session_id=session), **options)
    with pytest.raises(BackstoryError, match="no undo to redo"):
        desk.redo()
