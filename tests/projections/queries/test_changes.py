import uuid

import pytest

from ingest.events.base import Place
from ingest.events.files import Edit
from tests.harness.history import Recording, ago


def change(api, path="/repo/src/auth.ts", **fields):
    return api.post("/code-changes", file_path=path, **{"change_type": "edit", **fields})["id"]


def ids(reply):
    return [change["id"] for change in reply["changes"]]


def prompts(api, path="/repo/src/auth.ts"):
    groups = api.get("/code-changes/explain", file_path=path)["code_changes_by_terminal"]
    return {edit["id"]: edit["prompt"] for group in groups for edit in group["edits"]}


def test_a_change_reads_back_with_its_defaults(api):
    stored = change(api, lines_added=12, lines_removed=3, tool_name="Edit", branch="main", session_id="s")
    for path in ("/code-changes", "/code-changes/list", "/code-changes/list/"):
        reply = api.get(path)
        assert (reply["count"], reply["tier"], "retention_window" in reply) == (1, "pro", False)
        expected = {
            "id": stored,
            "line_count": 15,
            "change_type": "edit",
            "branch": "main",
            "immorterm_id": None,
        }
        assert reply["changes"][0].items() >= expected.items()


def test_a_hooks_retry_is_stored_once_under_its_own_id_and_time(api):
    sent = {
        "id": str(uuid.uuid4()),
        "file_action": "modified",
        "change_type": "",
        "before_hash": "",
        "branch": None,
    }
    assert {change(api, **sent, timestamp="2026-07-07T14:00:00+02:00") for _ in range(2)} == {sent["id"]}
    [stored] = api.get("/code-changes", start_date="2026-07-07", end_date="2026-07-07")["changes"]
    assert (stored["timestamp"], stored["change_type"]) == ("2026-07-07T12:00:00Z", "modified")


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ("a.py", {"/repo/a.py", "/repo/lib/a.py", "C:\\work\\lib\\a.py"}),
        ("./lib/a.py", {"/repo/lib/a.py", "C:\\work\\lib\\a.py"}),
        ("lib\\a.py", {"/repo/lib/a.py", "C:\\work\\lib\\a.py"}),
        ("/repo/a.py", {"/repo/a.py"}),
        ("C:/work/lib/a.py", {"C:\\work\\lib\\a.py"}),
        ("/lib/a.py", set()),
        ("ib/a.py", set()),
        ("%.py", set()),
    ],
)
def test_paths_match_at_a_boundary(api, wanted, found):
    for path in ("/repo/a.py", "/repo/data.py", "/repo/lib/a.py", "C:\\work\\lib\\a.py"):
        change(api, path)
    assert {change["file_path"] for change in api.get("/code-changes", file_path=wanted)["changes"]} == found


def test_dates_override_hours(api):
    old, recent = change(api, timestamp=ago(hours=30)), change(api, timestamp=ago(minutes=45))
    assert ids(api.get("/code-changes")) == [recent]
    assert ids(api.get("/code-changes", hours_ago=0.5)) == []
    assert ids(api.get("/code-changes", hours_ago=0.5, start_date=ago(hours=31))) == [recent, old]
    assert ids(api.get("/code-changes", end_date=ago(hours=2).replace("+", " "))) == [old]


def test_pages_have_no_gaps_or_repeats_when_times_tie(api):
    moment = ago(hours=1)
    stored = [change(api, timestamp=moment) for _ in range(7)]
    seen, cursor = [], ""
    while cursor is not None:
        page = api.get("/code-changes", limit=3, cursor=cursor)
        seen, cursor = seen + ids(page), page["next_cursor"]
        change(api)
    assert seen == stored[::-1]


def test_the_window_includes_both_ends_oldest_first(api):
    stored = [
        change(api, immorterm_id="t", timestamp=f"2026-07-07T12:00:0{second}Z") for second in (3, 2, 1, 0)
    ]
    window = {"start": "2026-07-07T12:00:01Z", "end": "2026-07-07T12:00:02Z"}
    reply = api.get("/code-changes/window", immorterm_id="t", **window)
    assert ids(reply) == [stored[2], stored[1]]
    assert reply["changes"][0]["file_action"] == "edit"
    assert api.request("GET", "/code-changes/window", window).status_code == 422


def test_a_diff_is_found_by_id_or_as_the_files_latest(api):
    first = change(api, diff_content="-a\n+b", session_id="one")
    change(api, session_id="two")
    assert api.get("/code-changes/diff", change_id=first)["diff"] == "-a\n+b"
    assert api.get("/code-changes/diff", file_path="auth.ts", session_id="one")["diff"] == "-a\n+b"
    latest = api.get("/code-changes/diff", file_path="auth.ts")
    assert (latest["diff"], latest["metadata"]["session_id"]) == (None, "two")
    assert api.request("GET", "/code-changes/diff", {"change_id": "unknown"}).status_code == 404


@pytest.mark.parametrize(
    "route", ["/code-changes/diff", "/code-changes/explain", "/file-checkpoints/versions"]
)
def test_an_ambiguous_path_lists_its_matches(api, route):
    change(api, "/repo/a/util.py")
    change(api, "/repo/b/util.py")
    reply = api.request("GET", route, {"file_path": "util.py"})
    assert reply.status_code == 422
    assert "/repo/a/util.py, /repo/b/util.py" in reply.json()["detail"]


def test_clones_of_a_repository_hold_the_same_file(api):
    for root, remote in (
        ("/one", "git@example.com:team/app.git"),
        ("/two/app", "https://example.com/Team/app"),
    ):
        recording = Recording(place=Place(root=root, remotes=(remote,)))
        recording.edit(f"{root}/src/a.py", b"a\n", b"b\n")
        recording.send(api)
    assert api.get("/file-checkpoints/versions", file_path="src/a.py")["count"] == 2


def test_an_edit_without_ids_takes_the_latest_prompt_before_it(api):
    def prompt(text, second, **where):
        api.post(
            "/terminal-logs",
            event_type="user_prompt",
            content=text,
            timestamp=f"2026-07-07T12:00:{second}Z",
            **where,
        )

    def edit(second, **where):
        return change(api, timestamp=f"2026-07-07T12:00:{second}Z", **where)

    before_any, late = edit("01", session_id="s"), edit("30", session_id="s")
    prompt("first", "05", session_id="s")
    prompt("second", "20.700", session_id="s")
    same_second = edit("20", session_id="s")
    prompt("after the edit", "20.900", session_id="s")
    prompt("in the terminal", "10", session_name="app-ai-t1")
    by_terminal = edit("15", session_id="other", immorterm_id="t1")
    assert prompts(api) == {
        before_any: None,
        late: "after the edit",
        same_second: "second",
        by_terminal: "in the terminal",
    }


def test_an_edit_that_names_its_prompt_ignores_a_queued_one(api):
    recording = Recording()
    recording.prompt("the cause", "p1")
    recording.prompt("typed meanwhile")
    edit = recording.edit("/repo/src/auth.ts", b"a\n", b"b\n", prompt_id="p1")
    recording.send(api)
    assert prompts(api) == {edit: "the cause"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_hooks_exact_edit_and_an_imported_fragment_are_one_change(api, order):
    live, imported = Recording("s"), Recording("s", source="transcript")
    live.edit("/repo/a.py", b"a\n", b"b\n", tool_use_id="t1")
    imported.add(Edit, path="/repo/a.py", change_type="modified", tool_use_id="t1", diff=b"fragment")
    for recording in (live, imported)[::order]:
        recording.send(api)
    [merged] = ids(api.get("/code-changes"))
    assert api.get("/code-changes/diff", change_id=merged)["diff"] == "@@ -1,1 +1,1 @@\n-a\n+b\n"
