import pytest

from ingest.capture.preferences import pause, resume
from ingest.capture.worktree import find_worktree
from ingest.events.conversation import Log
from ingest.events.files import ABSENT, Checkpoint, Edit
from ingest.limits import MAX_FILE_BYTES
from tests.harness.agent import Agent

ORIGINAL = b"one\ntwo\nthree\n"


def test_an_edit_carries_its_prompt_place_and_exact_patch(agent, spool, repository):
    agent.send("UserPromptSubmit", prompt="earlier", model="opus")
    prompt_id = agent.prompt("shout")
    call = agent.edit("app.py", "two", "TWO\n2")
    edit = spool.edits()["app.py"]
    assert spool.contents() == {"app.py": (ORIGINAL, b"one\nTWO\n2\nthree\n")}
    assert (edit.tool_use_id, edit.prompt_id, edit.model, edit.branch) == (call, prompt_id, "opus", "main")
    assert (edit.lines_added, edit.lines_removed, edit.line_count, edit.inferred) == (2, 1, 4, False)
    assert edit.mode_before == edit.mode_after == (repository.root / "app.py").stat().st_mode
    assert edit.place.root_commit == repository.run("git rev-parse HEAD")


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"a\r\nb\r\n", b"a\nb\nc"), ("中文".encode("gbk"), b"\x00\xff\n"), (b"", b"x"), (None, b"")],
    ids=["line ends", "not UTF-8", "empty", "absent"],
)
def test_bytes_are_kept_exactly(agent, spool, repository, before, after):
    repository.write({} if before is None else {"data": before})
    agent.write("data", after)
    assert spool.contents() == {"data": (before, after)}


def test_a_checkpoint_is_sent_on_the_first_touch_and_after_a_hand_edit(agent, spool, repository):
    first = agent.edit("app.py", "one", "1")
    agent.edit("app.py", "two", "2")
    repository.run("echo four >> app.py")
    third = agent.edit("app.py", "three", "3")
    assert [checkpoint.tool_use_id for checkpoint in spool.events(Checkpoint)] == [first, third]
    assert spool.contents()["app.py"] == (b"1\n2\nthree\nfour\n", b"1\n2\n3\nfour\n")


def test_a_line_typed_while_the_agent_awaits_permission_is_not_its_work(agent, spool, repository):
    call = agent.begin("Edit", file_path=str(repository.root / "app.py"), old_string="two", new_string="2")
    repository.write({"app.py": "one\n2\nthree\nby hand\n"})
    agent.finish(call)
    assert spool.contents()["app.py"][0] == ORIGINAL + b"by hand\n"


def test_failed_denied_and_idle_calls_record_nothing(agent, spool, repository):
    path = str(repository.root / "app.py")
    agent.begin("Write", file_path=path)
    agent.finish(agent.begin("Write", file_path=path))
    failing = agent.begin("Write", file_path=path)
    repository.run("echo by hand >> app.py")
    agent.send("PostToolUseFailure", **failing, error="File has been modified")
    assert spool.deliveries() == []


def test_without_an_earlier_look_the_agents_account_is_checked_or_marked_a_fragment(agent, spool, repository):
    repository.write({"crlf.txt": b"a\r\nB\r\nc\r\n", "twice.txt": "x\nx\n"})
    for name, old, new in (("crlf.txt", "a\nb", "a\nB"), ("twice.txt", "y", "x")):
        request = {"file_path": name, "old_string": old, "new_string": new}
        agent.finish({"tool_name": "Edit", "tool_use_id": name, "tool_input": request}, originalFile=None)
    assert [checkpoint.content for checkpoint in spool.events(Checkpoint)] == [b"a\r\nb\r\nc\r\n"]
    fragment = spool.edits()["twice.txt"]
    assert (fragment.before, fragment.patch, fragment.diff) == (None, None, b"-y\n+x\n")


def test_a_hook_that_runs_twice_records_once(agent, spool, repository):
    call = agent.begin("Write", file_path="app.py")
    repository.write({"app.py": "new\n"})
    agent.finish(call)
    agent.finish(call, originalFile="stale\n")
    agent.finish({**call, "tool_use_id": None}, originalFile="stale\n")
    assert len(spool.events(Edit)) == 1


def test_writing_through_a_symlink_is_an_edit_of_its_target(agent, spool, repository):
    repository.run("ln -s app.py link.py && mkdir real && ln -s real linked")
    agent.edit("link.py", "one", "1")
    agent.write("linked/new.py", "x\n")
    assert list(spool.contents()) == ["app.py", "real/new.py"]


def test_a_repository_reached_through_a_symlink_keeps_the_agents_spelling(spool, repository, tmp_path):
    (tmp_path / "alias").symlink_to(repository.root)
    Agent(tmp_path / "alias").edit("app.py", "one", "1")
    assert spool.edits()["app.py"].path == str(tmp_path / "alias" / "app.py")


def test_secret_files_are_named_but_never_read(agent, spool, repository):
    repository.write({".env": "KEY=hunter2\n"})
    agent.write(".env", "KEY=hunter3\n")
    agent.shell("cat .env && cp .env prod.pem")
    assert [(edit.withheld, edit.after) for edit in spool.events(Edit)] == [(True, None)] * 2
    assert not spool.holds("hunter")


def test_ignored_files_are_left_out_unless_git_tracks_them(agent, spool, repository):
    rules = {".backstoryignore": "\ufeffprivate/\r\n*.csv\r\n!open.csv\r\n", "deep/.backstoryignore": "/x"}
    repository.write({**rules, "build/kept.js": "a\n", ".gitignore": "build/\n!*.csv\n"})
    repository.run("git add -f build/kept.js")
    for name in ("build/out.js", "private/a.md", "deep/people.csv", "deep/x", ".git/config.bak"):
        agent.write(name, "unseen\n")
    for name in ("build/kept.js", "open.csv", ":colon"):
        agent.write(name, "seen\n")
    agent.shell("cat private/a.md; perl -pi -e print private/a.md build/out.js")
    assert list(spool.edits()) == ["build/kept.js", "open.csv", ":colon"]
    assert b"unseen" not in b"".join(path.read_bytes() for path in spool.folder.glob("queues/*/events/*"))


def test_a_file_past_the_size_limit_is_recorded_without_content(agent, spool):
    agent.write("big.bin", bytes(MAX_FILE_BYTES + 1))
    edit = spool.edits()["big.bin"]
    assert (edit.change_type, edit.before, edit.after, edit.patch) == ("added", ABSENT, None, None)


def test_edits_outside_any_repository_are_recorded(spool, tmp_path):
    Agent(tmp_path).write("notes.md", "x\n")
    assert spool.contents() == {str(tmp_path / "notes.md"): (None, b"x\n")}


def test_a_repository_that_git_distrusts_is_still_recorded(agent, spool, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    agent.write("build/out.js", "x\n")
    agent.edit("app.py", "one", "1")
    assert list(spool.contents()) == ["app.py"]


def test_work_that_outlasts_a_pause_is_not_credited_to_an_earlier_prompt(agent, spool, repository):
    worktree = find_worktree(str(repository.root))
    agent.prompt("earlier")
    pause(worktree)
    agent.prompt("confidential")
    resume(worktree)
    agent.edit("app.py", "one", "1")
    prompts = {log.prompt_id: log.content for log in spool.events(Log)}
    assert prompts[spool.edits()["app.py"].prompt_id] == "[given while capture was paused]"
    assert not spool.holds("confidential")
