"""Replies fit an agent's context, say things once, and lose nothing that cannot be asked for."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api.mcp.replies import cut_to_fit, size_of
from api.mcp.tools import tool_definitions
from ingest.capture.client import Client
from ingest.events.conversation import Command, SessionEnded
from ingest.events.files import Commit
from tests.bench.mcp_sizes import answers
from tests.harness.history import Recording, ago, long_ago


def call(api, tool, most=12_000, **arguments):
    message = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }
    text = api.http.post(f"/mcp/test/{api.space}", json=message).json()["result"]["content"][0]["text"]
    assert len(text) < most
    return json.loads(text)


def pages(api, tool, parameter, **arguments):
    """Does as each reply's note says, until one has nothing more to say."""
    found = [call(api, tool, **arguments)]
    while rest := re.search(rf"give `{parameter}` (\d+)", found[-1].get("truncation", "")):
        found.append(call(api, tool, **arguments, **{parameter: int(rest[1])}))
    return found


def long_session(api, prompts, words=5):
    """Each prompt adds two lines to /a.py, in two edits, and runs a command that fails."""
    work, content = Recording(start=long_ago(days=30)), b"by_hand = 1\n"
    for number in range(prompts):
        work.prompt(f"Write the function for task{number}. " + "Mind the details. " * words)
        for half in "ab":
            before, content = content, content + f"value_{number}_{half} = compute({number})\n".encode()
            work.edit("/a.py", before, content)
        work.add(Command, command="make", output="x " * 1000 + "needle" + " y" * 1000, exit_code=2)
        work.reply(f"Done with {number}.")
    work.send(api)
    return work.session


def test_blame_is_ranges_with_each_request_once(api):
    long_session(api, 2)
    reply = call(api, "blame_file", file_path="/a.py")
    [session] = reply["sessions"]
    assert [(each["request"][23:28], each["lines"]) for each in session["requests"]] == [
        ("task0", "2-3"),
        ("task1", "4-5"),
    ]
    assert (reply["unattributed_lines"], "truncated" in reply) == ("1", False)
    [line] = call(api, "blame_file", file_path="/a.py", line_number=4)["lines"]
    assert ("task1" in line["request"], line["history"]) == (
        True,
        [{"text": line["text"], "action": "written"}],
    )


def test_an_explanation_gives_each_prompt_once(api):
    long_session(api, 2)
    [group] = call(api, "explain_change", file_path="/a.py")["code_changes_by_terminal"]
    assert [(edit["prompt_number"], "prompt" in edit) for edit in group["edits"]] == [
        (1, True),
        (1, False),
        (2, True),
        (2, False),
    ]


def test_a_timeline_goes_by_prompt_and_opens_on_request(api):
    session = long_session(api, 25)
    reply = call(api, "get_timeline", session_id=session)
    turns = [event for event in reply["events"] if event["type"] == "message"]
    assert [(turn["edits"], turn["failed"], turn["reply"]) for turn in turns] == [
        (2, 1, f"Done with {n}.") for n in range(25)
    ]
    opened = call(api, "get_timeline", session_id=session, from_t=turns[3]["t"], until_t=turns[4]["t"] - 1)
    assert [event["type"] for event in opened["events"]] == ["message", "file", "file", "terminal", "message"]


def test_a_long_history_is_all_there_page_by_page(api):
    session, tasks = long_session(api, 120, words=50), [f"task{number}" for number in range(120)]
    for found in (
        pages(api, "blame_file", "start_line", file_path="/a.py"),
        pages(api, "get_timeline", "offset", session_id=session),
    ):
        assert len(found) > 1
        assert list(dict.fromkeys(re.findall(r"task\d+", json.dumps(found)))) == tasks
    usual, larger = (
        call(api, "explain_change", 45_000, file_path="/a.py", max_chars=n) for n in (12_000, 10**6)
    )
    assert usual["has_more"]
    assert size_of(usual) < 12_000 < 30_000 < size_of(larger)


def test_search_gives_snippets_and_the_way_to_a_whole_log(api):
    session = long_session(api, 3)
    log = call(api, "search_terminal_logs", query="needle", session_id=session)["logs"][1]
    assert (log["content"][log["match_at"] :][:6], len(log["content"]) < 310) == ("needle", True)
    [whole] = call(api, "list_terminal_logs", session_id=session, end_date=log["timestamp"], limit=1)["logs"]
    assert (whole["id"], len(whole["content"])) == (log["id"], log["content_chars"])


@pytest.mark.parametrize("tool", ["list_code_changes", "list_terminal_logs", "list_file_versions"])
def test_a_session_is_all_time_and_an_empty_reply_names_its_window(api, tool):
    session = long_session(api, 1)
    assert re.match(r"the last (24|168) hours", call(api, tool, file_path="/a.py")["searched"])
    assert call(api, tool, file_path="/a.py", session_id=session)["count"] > 0
    assert "2 hours" in call(api, tool, file_path="/a.py", session_id=session, hours_ago=2)["searched"]
    assert call(api, tool, file_path="/a.py", session_id="other")["searched"] == "all time"


@pytest.fixture
def ids(api):
    """Of a session that has something for every tool."""
    work = Recording(start=long_ago(days=30))
    work.prompt("Add a needle")
    change = work.edit("/a.py", b"old\n", b"new\n")
    work.add(Commit, hash="a" * 40, files=("a.py",))
    work.add(SessionEnded)
    work.send(api)
    [chronicle] = call(api, "list_chronicles")
    return {"session_id": work.session, "change_id": change, "chronicle_id": chronicle["id"]}


def test_every_tool_that_reads_takes_the_start_of_an_id(api, ids):
    asked = [
        (tool["name"], name, {"file_path": "/a.py", "query": "needle"})
        for tool in tool_definitions()
        for name in ids.keys() & tool["inputSchema"]["properties"]
        if tool["name"] != "reforge_chronicle"
    ]
    assert len(asked) > 12
    for tool, name, others in asked:
        whole, short, unknown = (
            call(api, tool, **others, **{name: each}) for each in (ids[name], ids[name][:8], "nothing")
        )
        assert (short, "error" in whole) == (whole, False), tool
        assert unknown.get("error") == "not_found" or "starts with nothing" in unknown["unknown_id"], tool
    api.post("/git-commits", commit_hash="b" * 40, message="By hand", immorterm_id="t")
    assert call(api, "list_git_commits", session_id=ids["session_id"][:8], immorterm_id="t")["count"] == 2
    assert api.get("/code-changes", session_id=ids["session_id"][:8], hours_ago=0)["count"] == 0


def test_a_start_that_several_ids_have_is_refused_unless_it_is_whole(api):
    for session in ("s1", "s10"):
        (work := Recording(session)).prompt("hello")
        if session == "s10":
            work.edit("/a.py", None, b"new\n")
        work.send(api)
    assert call(api, "list_code_changes", session_id="s")["detail"].endswith("more of the id: s1, s10")
    reply = call(api, "list_code_changes", session_id="s1")
    assert (reply["count"], "unknown_id" in reply) == (0, False)


def test_a_write_takes_only_a_whole_id(api, ids):
    head = api.get("/status")["head"]
    for tool, name in (("revert_session_changes", "session_id"), ("reforge_chronicle", "chronicle_id")):
        assert call(api, tool, dry_run=False, **{name: ids[name][:8]})["detail"].endswith(ids[name])
        assert call(api, tool, dry_run=False, **{name: "nothing"})["error"] == "not_found"
    assert api.get("/status")["head"] == head
    assert call(api, "revert_session_changes", dry_run=False, session_id=ids["session_id"])["count"] == 1


@pytest.mark.parametrize("at_once", [1, 60])
def test_a_cursor_skips_nothing_that_was_cut(api, at_once):
    texts = [f"{number} " + '"\n' * (200_000 if number == 30 else 900) for number in range(60)]
    times = [ago(minutes=60 - step) for step in range(60)]
    logs = [
        {
            "event_type": "user_prompt",
            "content": text,
            "session_id": "s",
            "timestamp": times[number // at_once],
        }
        for number, text in enumerate(texts)
    ]
    api.post("/terminal-logs/batch", logs=logs)
    found = [call(api, "list_terminal_logs", 45_000, limit=1000)]
    while cursor := found[-1]["next_cursor"]:
        found.append(call(api, "list_terminal_logs", cursor=cursor))
    assert [int(log["content"].split()[0]) for page in found for log in page["logs"]] == [*range(60)][::-1]
    windows = [call(api, "get_digest_window", 45_000, max_chars=10**6)]
    while windows[-1]["has_more"]:
        windows.append(call(api, "get_digest_window", cursor=windows[-1]["next_cursor"]))
    assert sum(window["transcript"].count("User: ") for window in windows) == 60


def test_a_part_of_a_file_is_never_exact_and_the_parts_make_the_whole(api):
    work, big = Recording(), "".join(f'"line" {number}\n' for number in range(3000))
    for path, content in [("/big", big.encode()), ("/binary", b"\xff" * 90_000), ("/small", b"a\n")]:
        work.edit(path, content, content + b"\n")
    work.send(api)
    parts = pages(api, "reconstruct_file", "offset", file_path="/big", session_id=work.session)
    assert ("".join(part["content"] for part in parts), {part["exact"] for part in parts}) == (big, {False})
    plan = call(api, "revert_session_changes", session_id=work.session)["files"]
    assert {f["file_path"]: (f["action"], f["exact"], f["content"], "content_base64" in f) for f in plan} == {
        "/big": ("unavailable", False, None, False),
        "/binary": ("unavailable", False, None, False),
        "/small": ("restore", True, "a\n", False),
    }


@settings(max_examples=30)
@given(st.text(max_size=8), st.integers(1, 30_000), st.integers(1, 40), st.booleans())
def test_any_reply_can_be_cut_to_fit(text, repeats, count, bare):
    items = [{"text": text * repeats, "numbers": [1] * (repeats // 300)}] * count
    cut = cut_to_fit(items if bare else {"items": items, "next_cursor": "c"}, 12_000)
    assert size_of(cut) <= 12_000
    assert bare or ("next_cursor" in cut) == (len(cut["items"]) == count)


def test_a_cut_list_keeps_both_ends():
    events = cut_to_fit({"events": list(range(50_000))}, 12_000)["events"]
    assert (events[0], events[-1]) == (0, 49_999)


def test_real_history_fits_without_the_last_resort(start_server, shared):
    server = start_server()
    server.cli_json("import", shared / "transcripts/claude-code/git-sync")
    with Client(server.url) as client:
        texts = [text for _, _, text in answers(client)]
    assert len(texts) > 100
    assert [text[:300] for text in texts if len(text) >= 12_000 or "cut nothing" in text] == []
