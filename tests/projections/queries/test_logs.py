import random
from datetime import datetime, timedelta

import pytest

from ingest.events.conversation import PROMPT, Command, Log
from tests.harness.history import Recording, ago


def contents(api, **params):
    return [log["content"] for log in api.get("/terminal-logs/list", **params)["logs"]]


def test_the_daemons_batch_keeps_its_extra_fields_and_lists_what_it_skipped(api):
    turn = {
        "session_name": "my-app-ai-t1",
        "event_type": "turn",
        "role": "user",
        "content": "hi",
        "ai_tool": "claude",
    }
    events = [{"content": "no type"}, turn | {"cost_usd": 0.5}, 7, turn | {"timestamp": "soon"}]
    reply = api.post("/terminal-logs/batch", events=events)
    assert reply["count"] == 1
    assert [row["index"] for row in reply["skipped"]] == [0, 2, 3]
    assert "event_type" in reply["skipped"][0]["reason"]
    [log] = api.get(
        "/terminal-logs/list", immorterm_id="t1", ai_tool="claude-code", session_name="my-app-ai-t1"
    )["logs"]
    assert log["metadata"].items() >= {"cost_usd": 0.5, "role": "user"}.items()


def test_a_logs_terminal_is_its_own_else_its_sessions(api):
    api.post("/terminal-logs", event_type="x", content="by session", session_id="s")
    api.post("/terminal-logs", event_type="x", content="by metadata", metadata={"immorterm_id": "t"})
    api.post("/terminal-logs", event_type="x", content="elsewhere", session_id="s", immorterm_id="other")
    api.post("/sessions", session_id="s", immorterm_id="t", ai_tool="codex")
    assert contents(api, immorterm_id="t") == ["by metadata", "by session"]
    assert contents(api, ai_tool="codex") == ["elsewhere", "by session"]


@pytest.mark.parametrize("order", [1, -1])
def test_what_was_captured_live_and_imported_appears_once(api, order):
    live, imported = Recording("s"), Recording("s", source="transcript")
    live.prompt("/review src", "p1")
    imported.prompt("/review  src", "p1")
    for recording, times in ((live, 2), (imported, 3)):
        for index in range(times):
            recording.add(
                Log, event_type=PROMPT, content="yes", prompt_id=f"{times}-{index}", made_up_id=True
            )
        recording.reply("done")
        recording.add(Command, command="ls", tool_use_id="t1")
    for recording in (live, imported)[::order]:
        recording.send(api)
    assert sorted(" ".join(text.split()) for text in contents(api)) == [
        "$ ls",
        "/review src",
        "done",
        *["yes"] * 3,
    ]


def test_the_digest_labels_and_cuts_turns(api):
    api.post("/sessions", session_id="s", immorterm_id="t", ai_tool="codex")
    since = ago(minutes=5)
    logs = [
        {"event_type": "user_prompt", "content": "too old", "timestamp": since},
        {"event_type": "turn", "role": "assistant", "content": "x" * 3000},
        {"event_type": "user_prompt", "content": "go", "timestamp": ago(minutes=1)},
        {"event_type": "ai_exited", "content": "no turn"},
    ]
    api.post("/terminal-logs/batch", logs=[log | {"session_id": "s"} for log in logs])
    digest = api.get("/terminal-logs/digest-window", immorterm_id="t", since_timestamp=since)
    assert digest["transcript"] == "User: go\n\nAI: " + "x" * 2000
    assert (
        digest.items()
        >= {"turn_count": 2, "total_chars": 2014, "ai_tool": "codex", "has_more": False}.items()
    )
    assert (
        api.get("/terminal-logs/digest-window", since_timestamp=since, max_chars=6)["transcript"] == "AI: xx"
    )


def test_a_digest_worker_gets_every_turn_once_even_a_late_one(api):
    def follow(cursor):
        seen = []
        while True:
            page = api.get("/terminal-logs/digest-window", max_chars=1500, cursor=cursor)
            assert page["total_chars"] <= 1500
            seen, cursor = seen + page["transcript"].split("\n\n"), page["next_cursor"]
            if not page["has_more"]:
                return seen, cursor

    api.post(
        "/terminal-logs/batch", logs=[{"event_type": "user_prompt", "content": str(n)} for n in range(300)]
    )
    seen, cursor = follow("")
    assert seen == [f"User: {n}" for n in range(300)]
    api.post("/terminal-logs", event_type="user_prompt", content="late", timestamp=ago(hours=2))
    assert follow(cursor)[0] == ["User: late"]


@pytest.mark.parametrize("seed", range(3))
def test_a_terminals_pages_hold_each_log_once_however_its_sessions_overlap(api, seed):
    chance, sent, start = random.Random(seed), [], datetime.fromisoformat(ago(hours=20))
    for session in "abcde":
        api.post("/sessions", session_id=session, immorterm_id="u" if session == "e" else "t")
    for number in range(300):
        minute = chance.choice([number, number, chance.randrange(300)])
        session = chance.choice([None, "a", "bcde"[number // 75], "bcde"[number // 75]])
        sent.append((minute, number, session, chance.choice([None, None, None, "t", "u"])))
    logs = [
        {
            "event_type": PROMPT,
            "content": str(number),
            "session_id": session,
            "immorterm_id": terminal,
            "timestamp": (start + timedelta(minutes=minute)).isoformat(),
        }
        for minute, number, session, terminal in sent
    ]
    api.post("/terminal-logs/batch", logs=logs)
    hosted = {each["session_id"] for each in api.get("/sessions", immorterm_id="t")["sessions"]}
    expected = [log[:2] for log in sent if log[3] == "t" or (log[3] is None and log[2] in hosted)]

    listed, page = [], {"next_cursor": ""}
    while page["next_cursor"] is not None:
        page = api.get("/terminal-logs/list", immorterm_id="t", limit=17, cursor=page["next_cursor"])
        listed += (int(log["content"]) for log in page["logs"])
    assert listed == [number for _, number in sorted(expected, reverse=True)]

    digested, page = [], {"next_cursor": "", "has_more": True}
    while page["has_more"]:
        page = api.get(
            "/terminal-logs/digest-window", immorterm_id="t", max_chars=1300, cursor=page["next_cursor"]
        )
        digested += sorted(map(int, page["transcript"].split()[1::2]))
    assert digested == [number for _, number in expected]


@pytest.mark.parametrize("sources", [("hook", "transcript"), ("transcript", "hook")])
@pytest.mark.parametrize("at_once", [False, True])
def test_a_command_counts_once_and_keeps_the_exit_code_that_either_report_has(api, sources, at_once):
    session = Recording()
    for source in sources:
        is_imported = source == "transcript"
        session.add(
            Command, source=source, command="make", tool_use_id="a", exit_code=2 if is_imported else None
        )
        for number in range(2):
            ids = {"tool_use_id": f"{source}{number}", "has_unshared_id": is_imported}
            session.add(Command, source=source, command="ls", exit_code=0, **ids)
        if not at_once:
            session.send(api)
            api.get("/terminal-logs/list")
    session.send(api)
    logs = api.get("/terminal-logs/list")["logs"]
    assert sorted((log["content"], log["metadata"]["exit_code"]) for log in logs) == [
        ("$ ls", 0),
        ("$ ls", 0),
        ("$ make", 2),
    ]
