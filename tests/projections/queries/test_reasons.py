"""From transcripts as the agents write them to the fields of a blamed line."""

import json
from datetime import UTC, datetime

import pytest

from ingest.events.base import Place
from ingest.events.conversation import SessionEnded
from tests.harness.history import Recording
from tests.harness.volundr import Volundr
from tests.ingest.capture.transcripts.builders import Claude, Codex, read

TASK = "Checkout fails when the gateway times out"
OFFER = "The gateway drops one call in fifty. Shall I retry each charge three times?"
REFUSED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


@pytest.fixture
def told(api, tmp_path):
    """Records the transcripts, and gives a function for the reason of a file's first line."""

    def record(*transcripts):
        for number, transcript in enumerate(transcripts):
            transcript.save(tmp_path / f"{number}.jsonl")
        api.deliver(*read(tmp_path))
        return lambda path="a.py": api.post("/files/blame", file_path=path, line_number=1)["lines"][0]

    return record


def reason(line):
    return line["prompt"], line["request"], line["proposal"], line["explanation"]


def queued(text):
    return {"type": "queued_command", "commandMode": "prompt", "prompt": text}


def test_yes_and_continue_lead_back_to_the_request_and_the_offer(told):
    work = Claude().user("Add a health check").reply("Adding it.").write("ok\n", path="/repo/h.py")
    work.reply("Added.").user(TASK).reply(OFFER).user("yes").reply("Retrying in a loop.").write("retry\n")
    work.user("[Request interrupted by user]")
    for _ in range(30):
        work.user("continue")
    line = told(work.write("wait\n", path="/repo/b.py"))
    assert reason(line("h.py")) == ("Add a health check", "Add a health check", None, "Adding it.")
    assert reason(line()) == ("yes", TASK, OFFER, "Retrying in a loop.")
    assert reason(line("b.py")) == ("continue", TASK, OFFER, None)


def test_a_request_that_points_back_comes_with_the_one_that_it_points_to(told):
    work = Claude().user("Add a health check for the load balancer in staging").reply("Added.")
    work.user(TASK).write("retry\n").reply("It retries now.").user("commit").reply("Committed.")
    work.user("can we test this?").reply("Tests pass.").user("and document it too").write(
        "doc\n", path="/repo/b.py"
    )
    line = told(work)
    assert (line("b.py")["request"], line("b.py")["earlier_request"]) == ("and document it too", TASK)
    assert "earlier_request" not in line()


def test_a_slash_command_is_told_by_its_instructions(told):
    work = Claude().user("<command-name>/tidy</command-name>").user("Remove dead code.", isMeta=True)
    assert reason(told(work.write("lean\n"))())[:2] == ("/tidy", "/tidy\n\nRemove dead code.")


def test_a_number_gives_the_option_that_it_chose(told):
    work = Claude().user(TASK).reply("Two ways:\n1. Retry the charge\n2. Queue the order").user("2")
    assert reason(told(work.write("queue\n"))()) == ("2", TASK, "2. Queue the order", None)


def test_an_aside_belongs_to_the_task_unless_it_names_the_file(told):
    work = (
        Claude().user(TASK).reply("Looking.").add("attachment", attachment=queued("also note it in NEWS.md"))
    )
    line = told(work.write("retry\n").write("Retries\n", path="/repo/NEWS.md"))
    assert (line()["prompt"], line()["request"]) == ("also note it in NEWS.md", TASK)
    assert line("NEWS.md")["request"] == "also note it in NEWS.md"


@pytest.mark.parametrize(
    ("typed", "is_new_task"),
    [("delete the scratch folder first", False), ("Write a refund helper instead", True)],
)
def test_after_an_interruption_the_edit_shows_which_task_went_on(told, typed, is_new_task):
    work = Claude().user(TASK).bash("ls").user("[Request interrupted by user]").user(typed)
    assert told(work.write("def refund_helper(): ...\n"))()["request"] == (typed if is_new_task else TASK)


def test_answers_and_plans_are_part_of_the_reason(told, api):
    work = Claude().user(TASK)
    work.tool("AskUserQuestion", {"questions": []}, {"answers": {"How often?": "Thrice"}})
    work.tool("ExitPlanMode", {"plan": "Sleep"}, "Error", text=f"{REFUSED}back off instead", error=True)
    work.tool("ExitPlanMode", {"plan": "Back off"}, {"plan": "Back off, with jitter"})
    work.tool("Write", {"file_path": "/repo/x.py"}, "Error", text=f"{REFUSED}no new files", error=True)
    line = told(work.write("retry\n").reply("Done.").user("Add a page").write("page\n", path="/repo/b.py"))
    assert (line()["request"], line()["proposal"]) == (TASK, "Back off, with jitter")
    assert [tuple(each.values()) for each in line()["answers"]] == [
        ("How often?", "Thrice"),
        ("Sleep", "Rejected. back off instead"),
        ("Allow Write of /repo/x.py?", "No. no new files"),
    ]
    assert (line("b.py")["answers"], line("b.py")["proposal"]) == (None, None)
    assert api.get("/terminal-logs/search", query="thrice", hours_ago=0)["count"] == 1


def test_answers_to_codex_are_too(told):
    asked = {"questions": [{"id": "n", "header": "Tries", "question": "How often?"}]}
    work = (
        Codex()
        .turn(TASK)
        .call("request_user_input", asked, json.dumps({"answers": {"n": {"answers": ["3"]}}}))
    )
    line = told(work.patch({"/repo/a.py": {"type": "add", "content": "retry\n"}}))()
    assert line["answers"] == [{"question": "How often?", "answer": "3"}]


def test_each_subagent_explains_its_own_edit(told):
    main, one, other = Claude().user(TASK).reply("Splitting the work."), Claude(agent="x"), Claude(agent="y")
    one.reply("I take the client.")
    other.bash("ls")
    one.write("retry\n")
    other.write("test\n", path="/repo/b.py")
    line = told(main, one, other)
    assert (line()["explanation"], line("b.py")["explanation"]) == (
        "I take the client.",
        "Splitting the work.",
    )


def test_a_chronicle_lists_the_requests_that_did_the_work(told, api):
    work = Claude().user(TASK).reply(OFFER).user("yes").write("retry\n").reply("Done.")
    work.user("How long does the suite take?").reply("A minute.").user("Log each retry")
    work.write("log\n", path="/repo/b.py").write("notes\n", path="/tmp/notes.md").reply("Logged.")
    for _ in range(6):
        work.user("go ahead and commit").reply("Committed.")
    told(work.user("exit"))
    draft = Volundr(api).chronicle("s1")
    assert draft["summary"].splitlines() == [TASK, "Later: Log each retry", "Last reply: Committed."]
    assert draft["key_changes"] == ["Added a.py (+1 -0)", "Added b.py (+1 -0)"]
    assert "exit" not in draft["unfinished_work"]
    assert api.get("/files/recall", path_substring="a.py")["user_intents"] == [f"{TASK} (then: yes)"]


def test_a_to_do_that_a_subagent_completed_is_done(told, api):
    work = Claude().user(TASK)
    for number, subject in enumerate(("Retry", "Document"), 1):
        work.tool("TaskCreate", {"subject": subject}, text=f"Task #{number} created")
    told(work, Claude(agent="x").tool("TaskUpdate", {"taskId": "1", "status": "completed"}))
    assert Volundr(api).chronicle("s1")["unfinished_work"] == "To do: Document"


def test_work_after_a_reforge_serves_the_parents_request_in_its_own_folder(api):
    parent = Recording(place=Place(cwd="/old"))
    parent.prompt(TASK)
    parent.add(SessionEnded)
    parent.send(api)
    volundr = Volundr(api)
    reforged = volundr.reforge(volundr.chronicle(parent.session)["id"])
    child = Recording(reforged["id"], start=datetime.now(UTC), place=Place(cwd="/new"))
    child.prompt(reforged["briefing"])
    child.edit("/new/a.py", None, b"retry\n")
    child.send(api)
    [line] = api.post("/files/blame", file_path="a.py")["lines"]
    assert (line["request"], line["prompt"]) == (TASK, f"Take up the work of session {parent.session}.")
    draft = volundr.chronicle(child.session)
    assert (draft["folder"], draft["unfinished_work"]) == ("/new", "Edited, with no commit on record: a.py")
