"""Undo takes back only what is shown to be the agent's, and all of it or nothing."""

import json
import os
import random

import msgspec
import pytest

from api.cli.undo import print_report
from api.undo.engine import Report
from ingest.events.base import Place
from ingest.events.conversation import Command
from ingest.events.files import Edit
from tests.api.undo.conftest import APP
from tests.harness.history import Recording
from tests.harness.simulation import RUFF
from tests.ingest.capture.repositories import Repository


def during(agent, desk, command, files):
    """A person saves files just before the command ends."""
    call = agent.begin("Bash", command=command)
    desk.run(command, check=False)
    desk.write(files)
    agent.finish(call)


def authors(cli, name):
    return [line["prompt"] for line in json.loads(cli("blame", name, "--json"))["lines"]]


def test_a_save_during_a_command_has_no_author_and_is_listed(desk, cli):
    desk.write({"mine.py": "x = 1\n", "ugly.py": "y=2\n"})
    agent = desk.agent()
    during(agent, desk, f"{RUFF} format -n ugly.py mine.py", {"mine.py": "x = 1\nmine = 2\n", "notes": "n\n"})
    assert authors(cli, "mine.py") == [None, None]
    report = desk.undo()
    assert [(file["file_path"], file["is_work"]) for file in report["left_alone"]] == [
        ("mine.py", False),
        ("notes", False),
    ]
    assert (desk.read("ugly.py"), desk.read("mine.py"), desk.read("notes")) == (
        "y=2\n",
        "x = 1\nmine = 2\n",
        "n\n",
    )


def test_a_prompt_during_which_only_a_person_wrote_is_not_the_last_that_changed_something(desk):
    agent = desk.agent("work")
    agent.edit("app.py", "line 2", "agent 2")
    agent.prompt("test")
    during(agent, desk, "sleep 0", {"notes": "n\n"})
    assert desk.undo()["prompt"] == "work"


def test_a_save_into_the_file_that_the_command_edits_stops_the_undo(desk):
    agent = desk.agent()
    during(
        agent,
        desk,
        "sed -i.old s/line/row/ app.py; rm app.py.old",
        {"app.py": APP.replace("line", "row") + "by hand\n"},
    )
    assert desk.undo()["refused"]
    assert "by hand" in desk.read()


@pytest.mark.parametrize(
    "command",
    [
        "mv ../outside.txt here.txt",
        "mv scratch/notes.txt .",
        "cat scratch/notes.txt >> app.py && rm -r scratch",
        "tar czf all.tgz scratch && rm -r scratch",
        "gzip -c scratch/notes.txt > notes.gz; python3 -c \"import shutil; shutil.rmtree('scr' + 'atch')\"",
        ": > .gitignore && find . -name '*.txt' | xargs perl -pi -e s/mine/ours/",
    ],
)
def test_a_command_that_used_up_something_outside_the_record_stays_whole(desk, command):
    desk.write({".gitignore": "scratch/\n", "scratch/notes.txt": "mine\n", "../outside.txt": "mine\n"})
    agent = desk.agent()
    agent.shell(f"{command}; echo made > made.txt")
    worked = desk.snapshot()
    agent.write("apart.py", "apart\n")
    assert desk.undo()["refused"]
    assert desk.undo(partial=True)["applied"]
    assert desk.snapshot() == worked


@pytest.mark.parametrize("since", ["rm ../outside.txt", "echo other > ../outside.txt", "true"])
def test_a_copy_is_deleted_only_while_its_source_is_still_there(desk, since):
    desk.write({"../outside.txt": "mine\n"})
    desk.agent().shell("cp ../outside.txt here.txt")
    desk.run(since)
    assert desk.undo(file=["here.txt"])["applied"] == (since == "true")


def test_an_archive_goes_only_together_with_the_return_of_its_files(desk):
    desk.write({"docs/a": "a\n", "docs/b": "b\n"})
    start, agent = desk.snapshot(), desk.agent()
    agent.shell("tar czf docs.tgz docs")
    agent.prompt("Tidy up")
    agent.shell("rm -r docs")
    assert "only copy of docs/" in desk.undo(agent, prompt=1)["left_alone"][0]["reason"]
    desk.undo(agent)
    assert desk.snapshot() == start


def test_a_command_of_which_the_server_has_only_a_part_is_refused(desk, live):
    session = Recording()
    session.edit(
        f"{desk.root}/app.py", b"old\n", APP.encode(), inferred=True, evidence="command", call_size=2
    )
    session.send(live)
    assert "changed 2 files, of which the record has 1" in desk.undo()["left_alone"][0]["reason"]
    desk.undo(file=["app.py"])
    assert desk.read() == "old\n"


def test_a_snapshot_taken_while_another_command_wrote_is_never_restored(desk):
    agent = desk.agent()
    first = agent.begin("Bash", command="./generate > app.py")
    desk.write({"app.py": ""})
    second, third = (agent.begin("Bash", command=command) for command in ("pytest", "./fix app.py"))
    desk.write({"app.py": "generated\n"})
    agent.finish(second)
    agent.finish(first)
    agent.finish(third)
    desk.undo()
    assert desk.read() in (APP, "generated\n")


def test_uncommitted_work_that_the_agent_had_git_discard_comes_back(desk, cli):
    desk.edit("line 2", "hand 2")
    desk.agent("Clean up").shell("git checkout -- .")
    assert set(authors(cli, "app.py")) == {None}
    assert desk.undo()["prompt"] == "Clean up"
    assert "hand 2" in desk.read()


def test_the_terminal_says_first_what_cannot_be_taken_back(desk, cli):
    desk.run("ln app.py twin.py")
    desk.agent().edit("app.py", "line 2", "agent 2")
    shown = cli("undo", "--apply", code=1)
    assert shown.startswith(
        "1 file of this work cannot be taken back.\nleft alone  app.py: it has another name"
    )
    assert "nothing was written; --partial" in shown


def test_changes_that_were_stored_without_evidence_are_judged_by_their_command(desk, live, cli):
    session, place = Recording(source="hook"), {"cwd": str(desk.root), "root": str(desk.root)}
    for prompt, command, names in [
        ("generate", "date > made.txt && pytest", ["made.txt", "notes.txt"]),
        ("fetch", "mv ../thesis.md .", ["thesis.md"]),
    ]:
        session.prompt(prompt)
        session.add(Command, command=command, tool_use_id=prompt)
        for name in names:
            desk.write({name: f"all of {name}\n"})
            fields = {"inferred": True, "tool_use_id": prompt, "place": Place(**place)}
            session.edit(f"{desk.root}/{name}", None, f"all of {name}\n".encode(), **fields)
    session.send(live)
    assert (authors(cli, "made.txt"), authors(cli, "notes.txt")) == (["generate"], [None])
    assert desk.undo()["refused"]
    desk.undo(prompt=1)
    assert sorted(desk.snapshot()) == ["app.py", "notes.txt", "thesis.md"]


def test_a_fragment_is_undone_where_it_fits(desk, live):
    session = Recording(source="transcript")
    diff = b"@@ -1,3 +1,3 @@\n line 4\n-five\n+line 5\n line 6\n"
    session.add(Edit, path=f"{desk.root}/app.py", change_type="modified", diff=diff)
    session.send(live)
    desk.undo()
    assert desk.read() == APP.replace("line 5", "five")


def test_undo_and_redo_follow_a_renamed_folder(desk, desk_at):
    agent = desk.agent()
    agent.edit("app.py", "line 2", "agent 2")
    agent.prompt("More")
    agent.write("new.py", "new\n")
    desk.undo()
    renamed = desk_at(desk.root.rename(desk.root.with_name("renamed")))
    renamed.redo()
    assert renamed.read("new.py") == "new\n"
    renamed.undo(agent)
    assert (list(renamed.snapshot()), renamed.read()) == (["app.py"], APP)


def test_a_session_keeps_its_order_when_the_clock_is_set_back(desk, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import time\nnow = time.time_ns\ntime.time_ns = lambda: now() + 10**14\n"
    )
    agent = desk.agent("early", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    agent.edit("app.py", "line 2", "early 2")
    agent.env = None
    agent.prompt("late")
    agent.shell("perl -pi -e s/early/late/ app.py")
    assert [(report := desk.undo())["prompt"], report["prompt_number"], desk.undo()["prompt"]] == [
        "late",
        2,
        "early",
    ]
    assert desk.read() == APP


def test_an_edit_whose_prompt_was_lost_has_none(desk, cli, home):
    agent = desk.agent("one")
    agent.edit("app.py", "line 1\n", "by one\n")
    del agent.shared["prompt_id"]
    (queues := home / "backstory/spool/queues").rename(home / "queues")
    queues.touch()  # nothing can be spooled, as on a full disk
    agent.send("UserPromptSubmit", prompt="two")
    queues.unlink()
    agent.edit("app.py", "line 2", "by two")
    agent.prompt("three")
    agent.edit("app.py", "line 3", "by three")
    agent.shared["prompt_id"] = "of a prompt that the hook never saw"
    agent.edit("app.py", "line 4", "by four")
    assert authors(cli, "app.py")[:4] == ["one", None, "three", None]


def test_large_work_comes_in_several_replies(desk, live):
    session, chance = Recording(), random.Random(1)
    versions = {f"{number}.bin": (chance.randbytes(2_500_000), chance.randbytes(9)) for number in range(5)}
    for name, (before, after) in versions.items():
        session.edit(f"{desk.root}/{name}", before, after)
        desk.write({name: after})
        session.send(live)
    question = {"roots": [str(desk.root)], "session_id": session.session}
    assert live.post("/undo/plan", **question)["work"]["next_skip"] == 2
    desk.undo()
    assert all((desk.root / name).read_bytes() == before for name, (before, _) in versions.items())


def test_a_transcripts_command_whose_changes_are_not_recorded_stops_the_undo(desk, live):
    session = Recording(source="transcript", place=Place(cwd=str(desk.root)))
    session.prompt("Rename it")
    session.edit(f"{desk.root}/app.py", b"old\n", APP.encode())
    session.add(Command, command="perl -pi -e s/old/new/ lib.py; gofmt -w a.go; date > /tmp/a.txt > gone.txt")
    session.send(live)
    report = desk.undo()
    assert (report["refused"], [file["file_path"] for file in report["left_alone"]]) == (True, ["lib.py"])
    assert (
        "cannot be undone whole"
        in live.http.get("/session", params={"space": live.space, "id": session.session}).text
    )


def test_a_wildcard_of_a_transcripts_command_is_not_called_a_file(desk, live, capsys):
    session = Recording(source="transcript", place=Place(cwd=str(desk.root)))
    session.prompt("Rename it")
    session.edit(f"{desk.root}/app.py", b"old\n", APP.encode())
    session.add(Command, command="sed -i s/old/new/ **/*.go")
    session.send(live)
    print_report(msgspec.convert(desk.undo(), Report))
    shown = capsys.readouterr().out
    assert "At least 1 file of this work cannot be taken back." in shown
    assert "left alone  any file matching **/*.go: " in shown


def test_the_revert_plan_follows_the_same_evidence(desk, live):
    desk.write({"../thesis.md": "mine\n"})
    agent = desk.agent()
    agent.shell("mv ../thesis.md .")
    during(agent, desk, "date > made", {"notes": "mine\n"})
    files = live.post("/file-checkpoints/revert", session_id=agent.session_id)["files"]
    actions = {file["file_path"].rpartition("/")[2]: file["action"] for file in files}
    assert actions == {"made": "delete", "thesis.md": "unavailable"}


def test_a_persons_save_is_not_told_as_the_sessions_work(desk, live):
    agent = desk.agent()
    during(agent, desk, "date > made", {"notes": "mine\n"})
    [group] = live.get("/code-changes/explain", file_path="notes")["code_changes_by_terminal"]
    assert [edit["prompt"] for edit in group["edits"]] == [None]
    files = live.get(f"/volundr/chronicles/{agent.session_id}/timeline")["files"]
    assert [file["path"].rpartition("/")[2] for file in files] == ["made"]


def test_a_renamed_folder_of_several_repositories_is_undone_as_one(desk_at, tmp_path):
    for name in ("api", "site"):
        Repository.create(tmp_path / "group" / name, {"a.txt": "old\n"})
    group = desk_at(tmp_path / "group")
    group.agent().shell("find . -name a.txt | xargs perl -pi -e s/old/new/")
    renamed = desk_at(group.root.rename(tmp_path / "renamed"))
    renamed.undo()
    assert (renamed.read("api/a.txt"), renamed.read("site/a.txt")) == ("old\n", "old\n")
