"""What a user sees after each real agent has played the scenario."""

import json
import re
from collections import Counter

import pytest

from tests.agents.model import Turn
from tests.agents.scenario import COMMANDS, ELSEWHERE, FILES, FIRST, FORKED, RESUMED
from tests.harness.server import BACKSTORY, wait_until

# What `why` should say of the lines that a transcript shows.
PROMPTS = {"cart.py:1": FIRST, "cart.py:2": RESUMED, "app.py:1": None, "app.py:2": FIRST}
PROMPTS |= {"notes.md:1": FIRST, "mcp.txt:1": FIRST, "habit.txt:1": FIRST, "menu.txt:1": FIRST}


def logs(server, session, event_type):
    found = server.api().get("/terminal-logs/list", session_id=session, event_type=event_type, limit=100)
    return found["logs"][::-1]


def texts(server, session, event_type):
    return [log["content"] for log in logs(server, session, event_type)]


def commands(server, session):
    found = logs(server, session, "command")
    return sorted((log["content"].partition("\n")[0][2:], log["metadata"].get("exit_code")) for log in found)


def edited_files(server, session):
    changes = server.api().get("/code-changes", session_id=session, limit=100)["changes"]
    return Counter(change["file_path"].rpartition("/")[2] for change in changes)


def chronicle(server, session):
    server.api().post("/volundr/chronicles", session_id=session)
    return server.api().get(f"/volundr/sessions/{session}/chronicle")


def why(shop, place, server=None):
    return shop.cli("why", place, server=server)["lines"][0]


def test_doctor_is_content_and_the_hook_met_no_problem(shop):
    report = shop.cli("doctor")
    assert (report["problems"], report["spooled"], report["refused"]) == ([], 0, 0)
    assert shop.driver.name in [check["name"] for check in report["checks"]]


def test_each_session_is_recorded_once_under_the_agents_name(shop):
    here = shop.recorded_sessions()
    assert {(each["session_id"], each["ai_tool"], each["project"]) for each in here} == {
        (session, shop.driver.name, "shop") for session in shop.sessions.values()
    }


def test_why_names_the_prompt_the_model_and_the_commit(shop):
    lines = {place: why(shop, place) for place in [*PROMPTS, "limits.cfg:1"]}
    assert {place: line["prompt"] for place, line in lines.items()} == PROMPTS | {"limits.cfg:1": FIRST}
    line = lines["cart.py:1"]
    assert (line["evidence"], line["session_id"]) == ("exact", shop.sessions["first"])
    assert line["model"] == (shop.driver.model or shop.model.names[FIRST])
    assert line["commit"].startswith(shop.run("git", "rev-parse", "--short", "HEAD").strip())
    assert why(shop, "docs/receipt.txt:1")["prompt"] == ELSEWHERE


def test_a_session_away_from_the_root_is_recorded_once_by_the_hook(shop):
    for part in {"subfolder", "worktree"} & set(shop.sessions):
        session = shop.sessions[part]
        assert texts(shop.server, session, "user_prompt") == [ELSEWHERE]
        assert len(texts(shop.server, session, "command")) == 1
        assert edited_files(shop.server, session) == {"receipt.txt": 1}
    shop.run(BACKSTORY, "doctor", folder=shop.repository / "docs")


def test_each_prompt_reply_and_edit_is_recorded_once(shop):
    session = shop.sessions["first"]
    assert texts(shop.server, session, "user_prompt") == [
        FIRST,
        RESUMED,
        *(prompt for prompt in shop.driver.compact if prompt in shop.model.scripts),
    ]
    replies = Counter(texts(shop.server, session, "assistant_output"))
    assert [replies[text] for text in ("I will start with the cart.", "The cart is in.")] == [1, 1]
    assert max(replies.values()) == 1
    files = edited_files(shop.server, session)
    assert files.pop("index.txt", 0) == (shop.driver.name == "gemini")
    assert files == {
        "cart.py": 2,
        "app.py": 1,
        "limits.cfg": 1,
        "notes.md": 1,
        "mcp.txt": 1,
        "habit.txt": 1,
        "menu.txt": 1,
    }
    [failure] = texts(shop.server, session, "error")
    assert "app.py" in failure


def test_each_command_is_recorded_once_with_its_exit_code_and_clean_output(shop):
    assert commands(shop.server, shop.sessions["first"]) == sorted(COMMANDS.items())
    outputs = dict(
        text.strip().partition("\n")[::2] for text in texts(shop.server, shop.sessions["first"], "command")
    )
    numbers = "\n".join(map(str, range(1, 30_001)))
    printed = {"echo broken; exit 3": "broken", "sed -i s/1/20/ limits.cfg": "", "seq 30000": numbers}
    for command, text in printed.items():
        seen, recorded = shop.driver.kept_output(shop.model, command, text), outputs[f"$ {command}"]
        assert (recorded[:20], recorded[-20:]) == (seen[:20], seen[-20:])


def test_the_chronicle_has_the_work_and_the_tokens_that_the_model_reported(shop):
    chronicles = {part: chronicle(shop.server, session) for part, session in shop.sessions.items()}
    assert {part: each["token_usage"] for part, each in chronicles.items()} == shop.tokens
    first = chronicles["first"]
    assert float(first["cost"]) > 0
    assert "Test the cart" in first["unfinished_work"]
    assert "Write the cart" not in first["unfinished_work"]
    timeline = shop.server.api().get(f"/volundr/chronicles/{shop.sessions['first']}/timeline")
    assert [commit["msg"] for commit in timeline["commits"]] == ["Add the cart"]


def test_the_mcp_server_answers_from_this_record(shop):
    """The answer to `recall_file` quotes the prompt, and reaches the model as a tool's result."""
    assert re.search(rf"user_intents\W+{FIRST}", json.dumps(shop.model.requests).replace("\\n", ""))


def test_a_fork_owns_only_its_own_work(shop):
    if not shop.driver.fork:
        pytest.skip("this agent cannot fork")
    fork = shop.sessions["fork"]
    assert texts(shop.server, fork, "user_prompt") == [FORKED]
    assert (edited_files(shop.server, fork), commands(shop.server, fork)) == ({"discount.py": 1}, [])


def test_import_alone_gives_the_same_answers(shop, second_server):
    report = shop.cli("import", server=second_server)
    assert (report["skip_reasons"], report["passed_over"]) == ({}, [])
    assert shop.cli("import", server=second_server)["new_events"] == 0
    assert {place: why(shop, place, second_server)["prompt"] for place in PROMPTS} == PROMPTS
    for session in shop.sessions.values():
        answers = [
            (
                [
                    texts(server, session, kind)
                    for kind in ("user_prompt", "assistant_output", "subagent_task")
                ],
                commands(server, session),
                [chronicle(server, session)[name] for name in ("token_usage", "cost", "project", "model")],
                # No transcript shows what `sed` did to a file.
                edited_files(server, session) - Counter(["limits.cfg", "receipt.txt"]),
            )
            for server in (shop.server, second_server)
        ]
        assert answers[0] == answers[1]
    assert "Test the cart" in chronicle(second_server, shop.sessions["first"])["unfinished_work"]


def reforge(shop, name):
    """Hands the first session on, and has the agent write a file."""
    briefing = shop.cli("reforge", shop.sessions["first"])["briefing"].partition("\n")[0]
    script = [*shop.driver.create(shop.repository / f"{name}.py", f"{name} = True\n"), Turn(name)]
    shop.model.scripts = {briefing: script} | shop.model.scripts | {briefing: script}
    with shop.playing(name), shop.on_a_terminal(BACKSTORY, "reforge", shop.sessions["first"]):
        wait_until(
            lambda: any(name in texts(shop.server, each, "assistant_output") for each in shop.session_ids()),
            90,
        )
    session, parent = shop.sessions[name], chronicle(shop.server, shop.sessions["first"])
    assert why(shop, f"{name}.py:1")["session_id"] == session
    assert chronicle(shop.server, session)["parent_chronicle_id"] == parent["id"]
    return session


def test_reforge_lands_in_the_new_session_and_takes_over_no_later_one(shop):
    if not shop.driver.interactive:
        pytest.skip("the same program is tested on another model")
    reforged = reforge(shop, "handed_on")
    with shop.playing("later"), shop.on_a_terminal(*shop.driver.interactive, ELSEWHERE):
        wait_until((shop.repository / "receipt.txt").exists, 90)
    assert len(texts(shop.server, reforged, "user_prompt")) == 1
    if shop.driver.name == "codex":  # its daemon is running by now, with the first reforge's environment
        assert reforge(shop, "handed_on_again") != reforged


def test_undo_takes_back_one_prompt_and_then_the_session(shop):
    shop.cli("undo", shop.sessions["first"], "--prompt=2", "--apply")
    assert (shop.repository / "cart.py").read_text() == "cart = []\nrate = 1\n"
    shop.cli("undo", shop.sessions["first"], "--apply")
    assert {name: (shop.repository / name).read_text() for name in FILES} == FILES
    assert not any(
        (shop.repository / name).exists() for name in ("cart.py", "notes.md", "mcp.txt", "habit.txt")
    )
    assert (shop.repository / "docs/receipt.txt").exists()
