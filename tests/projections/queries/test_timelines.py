from datetime import UTC, datetime, timedelta

import pytest

from ingest.events.conversation import ERROR, Command, Log, SessionEnded, Usage
from ingest.events.files import Commit
from tests.harness.history import Recording, ago

TEN_LINES = b"".join(b"line %d\n" % number for number in range(1, 11))


def changed(diff):
    return [
        (line["type"], line["content"])
        for h in diff["hunks"]
        for line in h["lines"]
        if line["type"] != "context"
    ]


def test_posted_events_come_back_in_order_with_files_commits_and_burn(volundr):
    volundr.mark("s", 700, "git", "Second", hash="b" * 40)
    volundr.mark("s", 650, "message", "done", tokens=5)
    volundr.mark("s", 20, "file", "a.py", action="modified", ins=1, **{"del": 2})
    volundr.mark("s", 10, "file", "a.py", action="created", ins=4)
    volundr.mark("s", 30, "file", "b.py", action="deleted")
    volundr.mark("s", 40, "git", "First", hash="a" * 40)
    volundr.mark("s", 50, "git", "push")
    volundr.mark("s", 0, "message", "go\0", tokens=7)
    timeline = volundr.timeline("s")
    assert [event["t"] for event in timeline["events"]] == [0, 10, 20, 30, 40, 50, 650, 700]
    assert timeline["files"] == [
        {"path": "a.py", "status": "new", "ins": 5, "del": 2},
        {"path": "b.py", "status": "del", "ins": 0, "del": 0},
    ]
    assert [(made["hash"], made["msg"]) for made in timeline["commits"]] == [
        ("b" * 7, "Second"),
        ("a" * 7, "First"),
    ]
    assert timeline["token_burn"] == [7, 0, 5]
    assert [event["label"] for event in volundr.timeline("s", type="git", from_t=50)["events"]] == [
        "push",
        "Second",
    ]


def test_a_recorded_session_has_a_timeline_with_nothing_posted(api, volundr):
    work = Recording(model="m")
    work.prompt("Fix it")
    work.add(Usage, message_id="one", input_tokens=10)
    work.edit("/p/a.py", None, b"x\n")
    work.add(Command, command="make", exit_code=2)
    work.add(Log, event_type=ERROR, content="API error")
    work.add(Commit, hash="abcdef1", message="Fix it", source="transcript")
    work.add(Commit, hash="abcdef1" + "0" * 33, message="Fix it\n\nAt length.")
    work.reply("Fixed")
    work.add(Usage, message_id="two", output_tokens=20)
    work.add(Usage, message_id="two", output_tokens=5)
    work.add(SessionEnded)
    work.send(api)
    timeline = volundr.timeline(work.session)
    assert [(e["t"], e["type"], e["label"], e["tokens"], e["exit"]) for e in timeline["events"]] == [
        (0, "session", "Session started", None, None),
        (0, "message", "Fix it", None, None),
        (1, "message", "Call to m", 10, None),
        (2, "file", "/p/a.py", None, None),
        (3, "terminal", "make", None, 2),
        (4, "error", "API error", None, None),
        (5, "git", "Fix it", None, None),
        (7, "message", "Fixed", 20, None),
        (10, "session", "Session ended", None, None),
    ]
    assert timeline["token_burn"] == [30] == [volundr.chronicle(work.session)["token_usage"]]


def test_usage_reports_alone_make_the_total(volundr):
    for cost in (0.1, "0.25"):
        volundr.post("/sessions/s/usage", tokens=100, model="m", cost=cost)
    assert volundr.timeline("s")["token_burn"] == [200]
    volundr.mark("s", 0, "message", "reply", tokens=100)
    assert volundr.timeline("s")["token_burn"] == [100]
    chronicle = volundr.post("/chronicles", session_id="s")
    assert (chronicle["token_usage"], chronicle["cost"]) == (200, "0.35")


def test_a_session_of_decades_has_a_burn_of_one_year(api, volundr):
    for time in ("1971-01-01", "2199-01-01"):
        api.post("/terminal-logs", session_id="s", event_type="user_prompt", content="hi", timestamp=time)
    assert len(volundr.timeline("s")["token_burn"]) == 366 * 288 + 1


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/chronicles/s/timeline", {"t": -1, "type": "git", "label": "x"}, "t"),
        ("/chronicles/s/timeline", {"t": 10**9, "type": "git", "label": "x"}, "t"),
        ("/chronicles/s/timeline", {"t": 1, "type": "dance", "label": "x"}, "type"),
        ("/sessions/s/usage", {"tokens": 1, "model": "m", "cost": "NaN"}, "cost"),
        ("/sessions/s/usage", {"tokens": 1, "model": "m", "cost": -1}, "cost"),
        ("/sessions/s/usage", {"model": "m"}, "tokens"),
    ],
)
def test_an_invalid_field_is_named_and_makes_no_session(volundr, path, body, field):
    reply = volundr.request("POST", path, json=body)
    assert (reply.status_code, f"{field}`" in reply.json()["detail"]) == (422, True)
    assert volundr.request("GET", "/chronicles/s/timeline").status_code == 404


def test_a_diff_runs_from_the_last_commit_or_from_the_first_work_on_the_branch(api, volundr):
    versions = [TEN_LINES]
    for number in (1, 2, 9):
        versions.append(versions[-1].replace(b"line %d\n" % number, b"new %d\n" % number))
    earlier = Recording("earlier", branch="topic", start=datetime.now(UTC) - timedelta(hours=2))
    earlier.edit("/p/a.py", b"on main\n", versions[0], branch="main")
    earlier.edit("/p/a.py", versions[0], versions[1])
    earlier.send(api)
    work = Recording("s", branch="topic")
    work.edit("/p/a.py", versions[1], versions[2])
    work.edit("/p/done.py", None, b"x\n")
    work.add(Commit, hash="abcdef1")
    work.edit("/p/a.py", versions[2], versions[3])
    work.send(api)

    diff = volundr.get("/chronicles/s/diff", file="a.py")
    [hunk] = diff["hunks"]
    assert (diff["filePath"], diff["exact"]) == ("a.py", True)
    assert [hunk[name] for name in ("oldStart", "oldCount", "newStart", "newCount")] == [6, 5, 6, 5]
    assert [tuple(line.values()) for line in hunk["lines"][2:5]] == [
        ("context", "line 8", 8, 8),
        ("remove", "line 9", 9, None),
        ("add", "new 9", None, 9),
    ]
    whole = changed(volundr.get("/chronicles/s/diff", file="a.py", base="default-branch"))
    assert [text for _, text in whole] == ["line 1", "line 2", "new 1", "new 2", "line 9", "new 9"]
    assert volundr.get("/chronicles/s/diff", file="done.py")["hunks"] == []
    assert volundr.request("GET", "/chronicles/s/diff", {"file": "other.py"}).status_code == 404


def test_fragments_give_an_inexact_diff_and_no_content_gives_404(api, volundr):
    change = {"session_id": "s", "file_action": "modified", "timestamp": ago(minutes=1)}
    api.post("/code-changes", file_path="/p/a.py", diff_content="-old\n+new\n---\n+more\n... (cut)", **change)
    api.post("/code-changes", file_path="/p/b.py", **change)
    diff = volundr.get("/chronicles/s/diff", file="a.py")
    assert (diff["exact"], len(diff["hunks"])) == (False, 2)
    assert changed(diff) == [("remove", "old"), ("add", "new"), ("add", "more")]
    assert volundr.request("GET", "/chronicles/s/diff", {"file": "b.py"}).status_code == 404
