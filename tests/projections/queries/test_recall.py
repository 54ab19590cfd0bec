import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from ingest.capture.agents.prompts import request_in
from tests.harness.history import Recording, ago
from tests.harness.postgres import fetch


def recall(api, substring, **params):
    return api.get("/files/recall", path_substring=substring, **params)


def work(api, steps, **options):
    """A step that starts with a slash or a drive is an edit of that file; any other is a prompt."""
    recording = Recording(**options)
    for step in steps:
        if step.startswith(("/", "C:")):
            recording.edit(step, b"a\n", b"b\n")
        else:
            recording.prompt(step)
    recording.send(api)
    return recording.session


def notes_in(memories):
    return [memory["entity"] for memory in memories if memory["kind"] == "note"]


def test_a_files_history_spans_sessions(api):
    april, may = datetime(2026, 4, 20, 23, tzinfo=UTC), datetime(2026, 5, 28, tzinfo=UTC)
    work(api, ["Light theme", "/s/app.css", "/s/app.css", "Other", "/s/b.css"], start=april)
    last = work(api, ["Light  theme", "/s/app.css", "Dark theme", "/s/app.css"], start=may)
    found = recall(api, "app.css")
    assert (found["paths_matched"], found["total_edits"], found["sessions_involved"]) == (
        ["/s/app.css"],
        4,
        2,
    )
    assert (found["first_edit"], found["last_edit"]) == ("2026-04-20", "2026-05-28")
    assert found["daily_breakdown"] == [
        {"day": "2026-05-28", "operation": "modified", "edits": 2},
        {"day": "2026-04-20", "operation": "modified", "edits": 2},
    ]
    assert (found["user_intents"], found["more_intents"]) == (["Dark theme", "Light  theme"], False)
    assert found["intent_sources"][0]["session_id"] == last
    fewer = recall(api, "app.css", max_intents=1)
    assert (fewer["user_intents"], fewer["more_intents"]) == (["Dark theme"], True)


def test_no_match_is_an_empty_answer(api):
    api.post("/file-checkpoints", file_path="/only/seen.py", git_ref="HEAD:seen.py")
    found = recall(api, "seen.py")
    assert (found["paths_matched"], found["total_edits"], found["first_edit"]) == ([], 0, None)


@pytest.mark.parametrize(
    ("substring", "paths"),
    [
        ("a_b", ["/r/a_b.py"]),
        ("%", ["/r/100%.md"]),
        ("src/DB/", ["C:/Work/Src/db/x.ts"]),
        ("c:\\work\\src", ["C:/Work/Src/db/x.ts"]),
        ("./src/db", ["C:/Work/Src/db/x.ts"]),
        ("CAF\u00c9", ["/r/cafe\u0301.py"]),
    ],
)
def test_the_substring_is_literal_but_for_case_and_slashes(api, substring, paths):
    work(api, ["/r/a_b.py", "/r/axb.py", "/r/100%.md", "C:\\Work\\Src\\db\\x.ts", "/r/cafe\u0301.py"])
    assert recall(api, substring)["paths_matched"] == paths


def test_roots_scope_every_figure(api):
    work(api, ["Inside", "/my app/x.py"])
    work(api, ["Outside", "/my app2/x.py"])
    work(api, ["Windows", "C:\\Work\\x.py"])
    for entity, path in [("in", "/my app/x.py"), ("out", "/my app2/x.py"), ("relative", "x.py")]:
        api.post("/notes", entity=entity, content="c", file_paths=[path])
    found = recall(api, "x.py", scope_to_roots=True, roots=["file:///my%20app/", "file:///c%3A/work"])
    assert (found["total_edits"], found["sessions_involved"]) == (2, 2)
    assert sorted(found["user_intents"]) == ["Inside", "Windows"]
    assert notes_in(found["linked_memories"]) == ["relative", "in"]
    assert recall(api, "x.py", scope_to_roots=True)["total_edits"] == 3
    assert recall(api, "x.py", scope_to_roots=True, roots="/elsewhere")["linked_memories"] == []


def test_a_bare_assent_comes_with_the_request_that_it_answers(api):
    notice = "<task-notification>done</task-notification>"
    work(api, ["Add a cache", "ok", "Yes, go ahead!", "/r/a.py", "Yes but in Redis", notice, "/r/a.py"])
    assert recall(api, "a.py")["user_intents"] == ["Yes but in Redis", "Add a cache (then: Yes, go ahead!)"]


def test_prompts_from_a_terminal_daemon_are_intents_too(api):
    for minutes, text in [(3, "<system-reminder>Be brief</system-reminder>\nRename it"), (2, "continue")]:
        turn = {"event_type": "turn", "role": "user", "content": text, "timestamp": ago(minutes=minutes)}
        api.post("/terminal-logs/batch", events=[turn | {"session_name": "shop-ai-t1"}])
    api.post("/code-changes", file_path="a.py", change_type="modified", immorterm_id="t1")
    assert recall(api, "a.py")["user_intents"] == ["Rename it (then: continue)"]


@pytest.mark.parametrize(
    ("prompt", "request_"),
    [
        ("<ide_opened_file>The user opened a.py</ide_opened_file> Fix it", "Fix it"),
        ("Fix it\r\n<user-prompt-submit-hook>memory</user-prompt-submit-hook>", "Fix it"),
        ("<command-name>/review</command-name>\n<command-args>a.py</command-args>", "/review a.py"),
        ("<command-name>/model</command-name>\n<local-command-stdout>Set</local-command-stdout>", ""),
        ("<bash-input>ls</bash-input><bash-stdout>a.py</bash-stdout>", ""),
        ("<environment_context>\n<cwd>/r</cwd>\n</environment_context>", ""),
        ("# Context from my IDE setup:\n## Open tabs:\n- a.py\n## My request for Codex:\nFix it\n", "Fix it"),
        ("<additional_data>a.py</additional_data>\n<user_query>\nFix it\n</user_query>", "Fix it"),
        ("This session is being continued from a previous conversation. Summary: …", ""),
        (
            "<div> is broken, and so is the <bash-input> tag",
            "<div> is broken, and so is the <bash-input> tag",
        ),
    ],
)
def test_wrappers_and_injected_context_are_no_request(prompt, request_):
    assert request_in(prompt) == request_


def test_a_request_after_a_pasted_log_survives(api):
    work(api, ["FAIL test_a\n" * 500 + "Make this pass", "/r/a.py"])
    [intent] = recall(api, "a.py")["user_intents"]
    assert (intent[:4], intent[-14:], len(intent)) == ("FAIL", "Make this pass", 500)


def test_an_intent_behind_many_later_edits_is_found(api):
    work(api, ["First", "/r/a.py", "Second", *["/r/a.py"] * 150])
    assert recall(api, "a.py")["user_intents"] == ["Second", "First"]


def test_notes_follow_their_files(api):
    work(api, ["Edit", "/r/src/a.py", "/r/src/data.py"])
    long = "why " * 200
    api.post("/notes", entity_name="relative", content=long, file_paths=["src\\a.py", "src/a.py"])
    api.post("/notes", entity="other", content="c", file_paths=["/r/src/data.py"])
    api.post("/notes", entity="unedited", content="c", file_paths=["/r/new.py"])
    api.post("/notes", entity="loose", content="Keep NEW.py small\0")
    assert notes_in(recall(api, "/r/src/a.py")["linked_memories"]) == ["relative"]
    assert notes_in(recall(api, "new.py")["linked_memories"]) == ["loose", "unedited"]
    decisions = api.get("/code-changes/explain", file_path="a.py")["related_decisions"]
    assert (notes_in(decisions), decisions[0]["content"]) == (["relative"], long)
    assert notes_in(api.get("/code-changes/explain", file_path="new.py")["related_decisions"]) == ["unedited"]
    assert "entity" in api.request("POST", "/notes", json={"content": "c"}).json()["detail"]


def test_the_chronicles_of_a_files_sessions_are_linked(api):
    sessions = [work(api, ["Add a cache", path]) for path in ("/r/a.py", "/r/b.py")]
    chronicle, _ = (api.post("/volundr/chronicles", session_id=session)["id"] for session in sessions)
    api.request("PATCH", f"/volundr/chronicles/{chronicle}", json={"summary": "Chose an LRU"})
    [memory] = recall(api, "a.py")["linked_memories"]
    assert (memory["id"], memory["entity"], memory["preview"]) == (chronicle, "Add a cache", "Chose an LRU")
    assert api.get("/code-changes/explain", file_path="a.py")["related_decisions"] == [memory]
    api.request("DELETE", f"/volundr/chronicles/{chronicle}")
    assert recall(api, "a.py")["linked_memories"] == []


def test_retention_applies_to_every_figure(server, api):
    old = work(api, ["Old", "/r/a.py", "/r/old_a.py"], start=datetime.now(UTC) - timedelta(days=9))
    work(api, ["yes", "/r/a.py"], session=old)
    work(api, ["Older", "/r/a.py"], start=datetime.now(UTC) - timedelta(days=10))
    fetch(server.database_url, "INSERT INTO state.tiers VALUES ($1, 'free')", api.space)
    found = recall(api, "a.py")
    assert (found["paths_matched"], found["total_edits"], found["sessions_involved"]) == (["/r/a.py"], 1, 1)
    assert (found["user_intents"], found["retention_window"]) == (["yes"], "72h")
    assert "Old" not in str(found)


def test_totals_agree_with_the_list_of_changes(api):
    chance = random.Random(3)
    for _ in range(4):
        paths = [f"/r/{chance.choice('ab')}/{chance.choice('xyz')}.py" for _ in range(15)]
        work(api, paths, start=datetime(2026, 1, chance.randint(1, 3), 23, 59, 50, tzinfo=UTC))
    changes = api.get("/code-changes", hours_ago=0, limit=1000)["changes"]
    for substring in ("/r/", "a/", "x.py", "b/z"):
        matching, found = [c for c in changes if substring in c["file_path"]], recall(api, substring)
        days = {day["day"]: day["edits"] for day in found["daily_breakdown"]}
        assert days == Counter(change["timestamp"][:10] for change in matching)
        assert found["sessions_involved"] == len({change["session_id"] for change in matching})
