import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from ingest.events.base import Place
from ingest.events.conversation import Command, SessionDescribed, SessionEnded, Todo, TodoList, Usage
from ingest.events.files import Commit, Edit
from tests.harness.history import Recording
from tests.harness.volundr import Volundr


def finished_work(session="s", **options):
    place = Place(root="/p", remotes=("git@github.com:org/shop.git",))
    work = Recording(session, place=place, branch="main", model="claude-sonnet-4-20250514", **options)
    work.add(SessionDescribed, title="Untitled")
    work.prompt("Make the login refresh its token")
    work.add(SessionDescribed, title="Token refresh")
    work.context |= {"branch": "auth", "place": Place(cwd="/p/src", remotes=place.remotes)}
    work.edit("/p/auth.py", None, b"one\ntwo\n")
    work.edit("/p/left_out.py", None, b"one\n")
    work.edit("/tmp/scratch.py", None, b"x\n")
    work.edit("/tmp/scratch.py", b"x\n", None)
    work.add(Commit, hash="abcdef1234", message="Refresh tokens\n\nWhy.", files=("auth.py",))
    work.prompt("yes")
    work.prompt("Now add a test for it")
    work.edit("/p/test_auth.py", None, b"test\n")
    work.add(TodoList, items=[Todo("Refresh", done=True), Todo("Test expiry")])
    work.add(TodoList, items=[Todo("A subagent's own list")], agent_id="sub")
    work.add(Command, command="pytest", output="1 failed\n", exit_code=1)
    work.reply("The test\nstill fails.")
    work.add(Usage, message_id="m", input_tokens=100_000, output_tokens=1)
    work.add(Usage, message_id="m", input_tokens=100_000, output_tokens=70_000)
    work.add(SessionEnded)
    return work


def ended(api, session, **registration):
    api.post("/sessions", session_id=session, **registration)
    api.post("/sessions/end", session_id=session)
    return Volundr(api).chronicle(session)["id"]


def test_a_session_that_ends_gets_a_draft_to_resume_from(api, volundr):
    work = finished_work()
    api.deliver(*work.deliveries[:-1])
    assert volundr.get("/chronicles") == []
    work.send(api)
    [draft] = volundr.get("/chronicles")
    expected = {
        "status": "draft",
        "project": "shop",
        "repo": "github.com/org/shop",
        "branch": "auth",
        "summary": "Token refresh\nAsked: Make the login refresh its token\nLater: Now add a test for it\n"
        "Last reply: The test still fails.",
        "key_changes": [
            "Commit abcdef1 Refresh tokens",
            "Added auth.py (+2 -0)",
            "Added left_out.py (+1 -0)",
            "Added test_auth.py (+1 -0)",
        ],
        "unfinished_work": "To do: Test expiry\nThe last command failed (exit 1): pytest\n"
        "Its output ended: 1 failed\nEdited, with no commit on record: left_out.py, test_auth.py",
        "token_usage": 170_000,
        "cost": "1.35",
        "duration_seconds": 17,
    }
    assert {name: draft[name] for name in expected} == expected


def test_the_order_of_arrival_changes_nothing(server):
    deliveries, answers = finished_work(source="transcript").deliveries, []
    for seed in range(4):
        api = server.new_space()
        shuffled = random.Random(seed).sample(deliveries, len(deliveries)) if seed else deliveries
        for start in range(0, len(shuffled), 5):
            api.deliver(*shuffled[start : start + 5])
            draft = Volundr(api).chronicle("s")
        answers.append((draft | {"id": None}, Volundr(api).timeline("s")))
    assert answers == answers[:1] * 4


def test_a_draft_takes_in_a_commit_that_came_with_no_session(api, volundr):
    finished_work().send(api)
    assert "no commit on record" in volundr.chronicle("s")["unfinished_work"]
    api.post("/git-commits", commit_hash="f" * 40, message="By hand", contributing_sessions=["s"])
    assert "no commit on record" not in volundr.chronicle("s")["unfinished_work"]


def test_a_file_that_an_imported_command_removed_is_not_unfinished(api, volundr):
    work = Recording("s", source="transcript", place=Place(cwd="/p"))
    for name in ("scratch.py", "tmp/a.py", "again.py", "kept.py"):
        work.edit(f"/p/{name}", None, b"x\n")
    work.edit("/p/old.py", b"x\n", b"y\n")
    work.add(Edit, path="/p/here.py", change_type="modified", diff=b"+x\n", lines_added=1)
    work.add(Command, command="python scratch.py; rm -r scratch.py tmp again.py old.py here.py", exit_code=0)
    work.add(Command, command="pytest && rm kept.py; true", exit_code=0)
    work.edit("/p/again.py", None, b"x\n")
    work.add(SessionEnded)
    work.send(api)
    draft = volundr.chronicle("s")
    assert draft["unfinished_work"] == "Edited, with no commit on record: again.py, kept.py, old.py"
    assert draft["key_changes"] == [
        "Added again.py (+2 -0)",
        "Deleted old.py (+1 -1)",
        "Added kept.py (+1 -0)",
    ]
    assert {"path": "/p/scratch.py", "status": "del", "ins": 1, "del": 0} in volundr.timeline("s")["files"]


def test_one_reply_of_unknown_price_makes_the_cost_unknown(api, volundr):
    work = finished_work()
    work.add(Usage, message_id="other", model="home-made", output_tokens=5)
    work.send(api)
    assert volundr.chronicle("s")["cost"] is None


def test_a_person_outranks_the_broker_and_the_broker_the_record(api, volundr):
    work = finished_work()
    work.send(api)
    chronicle = volundr.chronicle("s")["id"]
    volundr.edit(chronicle, summary="Mine\0", unfinished_work="")
    volundr.post("/sessions/s/chronicle", summary="Broker's", key_changes=["One"], duration_seconds=90)
    work.prompt("And now something else")
    work.send(api)
    draft = volundr.post("/chronicles", session_id="s")
    names = ("id", "summary", "key_changes", "unfinished_work", "duration_seconds")
    assert [draft[name] for name in names] == [chronicle, "Mine\0", ["One"], "", 90]


def test_edits_at_once_keep_every_field_and_drafts_at_once_are_one(api, volundr):
    api.post("/sessions", session_id="s")
    edits = [{"summary": "a"}, {"tags": ["b"]}, {"key_changes": ["c"]}, {"unfinished_work": "d"}]
    with ThreadPoolExecutor(4) as pool:
        [chronicle] = set(pool.map(lambda _: volundr.post("/chronicles", session_id="s")["id"], range(4)))
        list(pool.map(lambda edit: volundr.edit(chronicle, **edit), edits))
    [draft] = volundr.get("/chronicles")
    assert all(edit.items() <= draft.items() for edit in edits)


def test_a_complete_chronicle_takes_in_no_later_work(api, volundr):
    finished_work().send(api)
    complete = volundr.edit(volundr.chronicle("s")["id"], status="complete")
    api.post("/code-changes", session_id="s", file_path="/p/later.py", file_action="added", lines_added=9)
    again = volundr.edit(complete["id"], status="complete")
    assert (again["key_changes"], again["status"]) == (complete["key_changes"], "complete")
    assert again["duration_seconds"] <= complete["duration_seconds"]
    draft = volundr.post("/chronicles", session_id="s")
    assert "Added later.py (+9 -0)" in draft["key_changes"]
    assert volundr.chronicle("s")["id"] == draft["id"] != complete["id"]


def test_a_deleted_draft_comes_back_only_when_asked_for_and_then_anew(api, volundr):
    deleted = ended(api, "s")
    volundr.edit(deleted, summary="Gone")
    volundr.delete(deleted)
    finished_work(source="transcript").send(api)
    assert volundr.get("/chronicles") == []
    for method, end in [("GET", ""), ("PATCH", ""), ("DELETE", ""), ("GET", "/chain"), ("POST", "/reforge")]:
        assert volundr.request(method, f"/chronicles/{deleted}{end}").status_code == 404
    draft = volundr.post("/chronicles", session_id="s")
    assert (draft["id"] != deleted, "Gone" in draft["summary"]) == (True, False)


def test_filters_and_offset_work_over_drafts(api, volundr):
    first = ended(api, "a", repo="https://github.com/org/shop.git", model="m1")
    second = ended(api, "b", repo="git@github.com:org/shop", model="m2")
    third = ended(api, "c", repo="github.com/other/blog", model="m1")
    volundr.edit(first, tags=["Auth", "api"])
    volundr.edit(third, tags=["auth"], status="complete")
    for filters, expected in [
        ({}, [third, second, first]),
        ({"limit": 1, "offset": 1}, [second]),
        ({"project": "Shop"}, [second, first]),
        ({"repo": "github.com/org/shop", "offset": 1}, [first]),
        ({"repo": "github.com/org"}, []),
        ({"model_name": "m1"}, [third, first]),
        ({"tags": "auth"}, [third, first]),
        ({"tags": "auth, api"}, [first]),
        ({"status": "draft"}, [second, first]),
        ({"status": "complete"}, [third]),
    ]:
        assert [one["id"] for one in volundr.get("/chronicles", **filters)] == expected, filters


def test_what_is_unknown_is_404_and_what_is_invalid_422(server, api, volundr):
    chronicle = ended(api, "s")
    assert volundr.request("POST", "/chronicles", json={"session_id": "nobody"}).status_code == 404
    assert Volundr(server.new_space()).request("GET", f"/chronicles/{chronicle}").status_code == 404
    assert volundr.request("GET", "/chronicles", {"limit": 201}).status_code == 422
    assert volundr.request("PUT", f"/chronicles/{chronicle}").status_code == 405
    for body in ({"status": "done"}, {"tags": ["a,b"]}, {"key_changes": "one"}):
        assert volundr.request("PATCH", f"/chronicles/{chronicle}", json=body).status_code == 422


def test_a_forgotten_text_leaves_a_draft_that_was_read_before(start_server):
    server = start_server()
    finished_work().send(server.api())
    assert "login" in Volundr(server.api()).chronicle("s")["summary"]
    assert server.cli("forget", "--text", "login", "--yes").returncode == 0
    assert "login" not in Volundr(server.api()).chronicle("s")["summary"]


def test_the_free_tier_sees_no_figure_or_word_from_before_its_window(start_server):
    api = start_server(default_tier="free").api()
    volundr, long_ago = Volundr(api), datetime.now(UTC) - timedelta(days=5)
    for session in ("old", "s"):
        finished_work(session, start=long_ago).send(api)
    work = Recording("s")
    work.prompt("Pick this up again")
    work.edit("/p/new.py", None, b"x\n")
    work.add(Usage, message_id="new", output_tokens=7, cost="0.5")
    work.add(SessionEnded)
    work.send(api)
    [draft] = volundr.get("/chronicles")
    names = ("summary", "key_changes", "unfinished_work", "token_usage", "cost", "duration_seconds")
    assert [draft[name] for name in names] == [
        "Pick this up again",
        ["Added new.py (+1 -0)"],
        "Edited, with no commit on record: new.py",
        7,
        "0.50",
        2,
    ]
    timeline = volundr.timeline("s")
    assert (len(timeline["events"]), timeline["commits"], sum(timeline["token_burn"])) == (4, [], 7)
    assert "token" not in volundr.reforge(draft["id"])["briefing"].lower()
    assert volundr.request("GET", "/chronicles/old/timeline").status_code == 404
    assert volundr.request("GET", "/chronicles/s/diff", {"file": "auth.py"}).status_code == 404
