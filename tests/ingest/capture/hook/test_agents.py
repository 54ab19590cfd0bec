import json

import pytest

from ingest.capture.hook.aliases import await_session
from ingest.events.conversation import Command, Log, SessionEnded
from ingest.events.files import Edit
from tests.harness.agent import run_hook
from tests.ingest.capture.transcripts.builders import Gemini, events, read


def sender(agent, **shared):
    return lambda event, **fields: run_hook(agent, {**shared, "hook_event_name": event, **fields})


def said(spool):
    return [(log.speaker, log.content) for log in spool.events(Log)]


def test_claude_code_prompts_replies_and_notices(agent, spool):
    for _ in range(2):
        agent.send("UserPromptSubmit", prompt="yes")
    agent.send("UserPromptSubmit", prompt="<task-notification>done</task-notification>")
    agent.send("Stop", last_assistant_message="Done \ud83d.")
    agent.send("SessionEnd", reason="logout")
    assert [speaker for speaker, _ in said(spool)] == ["user", "user", "assistant"]
    first, second, reply = spool.events(Log)
    assert first.made_up_id
    assert first.prompt_id != second.prompt_id == reply.prompt_id
    assert spool.events(SessionEnded)[0].reason == "logout"


@pytest.mark.parametrize(
    ("event", "field"), [("Stop", "last_assistant_message"), ("UserPromptSubmit", "prompt")]
)
def test_two_hooks_that_run_at_once_record_each_message_once(spool, repository, event, field):
    send = sender("codex", session_id="s", cwd=str(repository.root), turn_id="t", transcript_path=None)
    send("UserPromptSubmit", prompt="Count")
    for text in ("One.", "Two.", "One."):
        memory = {file: file.read_bytes() for file in (spool.folder / "sessions").iterdir()}
        send(event, **{field: text})
        for file, content in memory.items():  # as the second hook read it, before the first had written
            file.write_bytes(content)
        send(event, **{field: text})
    assert [text for _, text in said(spool)] == ["Count", "One.", "Two.", "One."]


def test_codex_patches_and_a_second_prompt_in_one_turn(spool, repository):
    send = sender(
        "codex", session_id="s", cwd=str(repository.root), turn_id="t", model="gpt", transcript_path=None
    )
    for prompt in ("move it", "move it", "and add one"):
        send("UserPromptSubmit", prompt=prompt)
    patch = (
        "*** Begin Patch\n*** Add File: n.txt\n+hi\n*** Update File: app.py\n*** Move to: b.py\n*** End Patch"
    )
    call = {"tool_name": "apply_patch", "tool_use_id": "c1", "tool_input": {"command": patch}}
    send("PreToolUse", **call)
    repository.run("echo hi > n.txt && rm app.py && echo moved > b.py")
    send("PostToolUse", **call)
    output = "Process exited with code 2\nOutput:\nno"
    send(
        "PostToolUse", tool_name="Bash", tool_use_id="c2", tool_input={"command": "ls"}, tool_response=output
    )
    assert said(spool) == [("user", "move it"), ("user", "and add one")]
    assert {name: after for name, (_, after) in spool.contents().items()} == {
        "n.txt": b"hi\n",
        "app.py": None,
        "b.py": b"moved\n",
    }
    moved = spool.edits()["b.py"]
    assert (moved.moved_from, moved.prompt_id) == (
        str(repository.root / "app.py"),
        spool.events(Log)[1].prompt_id,
    )
    assert spool.events(Command)[0].exit_code == 2


def test_gemini_calls_have_no_ids(spool, repository):
    send = sender("gemini", session_id="s", cwd=str(repository.root))
    send("BeforeAgent", prompt="count")
    for tool, request, script in (
        ("write_file", {"file_path": "n.txt"}, "echo 1 > n.txt"),
        ("write_file", {"file_path": "n.txt"}, "echo 2 > n.txt"),
        ("run_shell_command", {"command": "make"}, "echo 3 > made"),
    ):
        send("BeforeTool", tool_name=tool, tool_input=request)
        repository.run(script)
        send("AfterTool", tool_name=tool, tool_input=request, tool_response={"llmContent": "Exit Code: 1"})
    send("AfterAgent", prompt="count", prompt_response="counted")
    assert spool.contents() == {"n.txt": (b"1\n", b"2\n"), "made": (None, b"3\n")}
    assert said(spool) == [("user", "count"), ("assistant", "counted")]
    assert spool.edits()["made"].prompt_id == spool.events(Log)[0].prompt_id


def test_cursor_gets_json_back_and_is_named_even_through_claudes_settings(spool, repository):
    shared = {"conversation_id": "c", "generation_id": "g", "workspace_roots": [str(repository.root)]}
    send = sender("claude-code", cursor_version="2.4", **shared)
    assert json.loads(send("beforeSubmitPrompt", prompt="shout")) == {"continue": True}
    call = {"tool_name": "Write", "tool_use_id": "t", "tool_input": {"file_path": "app.py"}}
    assert json.loads(send("preToolUse", **call)) == {}
    repository.run("perl -pi -e s/two/TWO/ app.py")
    send("afterFileEdit", file_path="app.py", edits=[{"old_string": "two", "new_string": "TWO"}])
    send("postToolUse", **call)
    send(
        "postToolUse",
        tool_name="Shell",
        tool_input={"command": "ls"},
        tool_output='{"exitCode":0,"stdout":"a"}',
    )
    send("afterAgentResponse", text="shouted")
    assert spool.contents() == {"app.py": (b"one\ntwo\nthree\n", b"one\nTWO\nthree\n")}
    assert {delivery.event.ai_tool for delivery in spool.deliveries()} == {"cursor"}
    assert (len(spool.deliveries()), spool.events(Command)[0].output) == (5, "a")
    assert run_hook("cursor", b"not JSON") == b"{}"


def test_bad_input_or_an_unusable_home_never_disturbs_the_agent(spool, tmp_path, monkeypatch):
    odd = {
        "hook_event_name": "PostToolUse",
        "session_id": "s",
        "tool_name": "Edit",
        "tool_input": [1],
        "cwd": 2,
    }
    for payload in (b"", b"[1]", b'{"a":', b"\xff", b"[" * 100_000, odd, {"hook_event_name": "New"}):
        assert run_hook("claude-code", payload, cwd=tmp_path) == b""
    assert run_hook("unknown", {}) == run_hook("git", b"", cwd=tmp_path) == b""
    assert spool.deliveries() == []
    assert "not a JSON object" in spool.problems()[0]
    monkeypatch.setenv("BACKSTORY_HOME", "/dev/null/home")
    assert (
        run_hook("claude-code", {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "p"})
        == b""
    )


def test_a_projects_own_packages_do_not_shadow_the_hooks(agent, spool, repository, monkeypatch):
    repository.write({"ingest/__init__.py": "raise SystemExit(2)"})
    monkeypatch.setenv("PYTHONPATH", str(repository.root))
    agent.prompt("hello")
    assert said(spool) == [("user", "hello")]


def test_copilot_is_recorded_once_under_its_name_when_it_also_runs_claude_codes_hooks(spool, repository):
    def send(event, own, claudes, thread="s"):
        shared = {"cwd": str(repository.root)}
        helper = {"agentId": thread, "parentAgentId": "s"} if thread != "s" else {}
        run_hook("copilot", {**shared, "sessionId": thread, "timestamp": 1798900387067, **helper, **own})
        helper = {"agent_id": thread, "parent_agent_id": "s"} if thread != "s" else {}
        shared |= {"hook_event_name": event, "session_id": thread, "timestamp": "2027-01-02T14:33:07.067Z"}
        run_hook("claude-code", {**shared, **helper, **claudes})

    send("UserPromptSubmit", {"prompt": "build"}, {"prompt": "build"})
    send("UserPromptSubmit", {"prompt": "a task"}, {"prompt": "a task"}, "helper")
    own, claudes = (
        {"toolName": "bash", "toolArgs": '{"command": "ls"}'},
        {"tool_name": "Bash", "tool_input": {"command": "ls"}},
    )
    send("PreToolUse", own, claudes, "helper")
    output = "no\n<shellId: 1 completed with exit code 3>"
    own["toolResult"], claudes["tool_result"] = {"textResultForLlm": output}, {"text_result_for_llm": output}
    send("PostToolUse", own, claudes, "helper")
    assert said(spool) == [("user", "build")]
    assert [(each.output, each.exit_code, each.agent_id) for each in spool.events(Command)] == [
        ("no", 3, "helper")
    ]
    assert {(each.session_id, each.event.ai_tool) for each in spool.deliveries()} == {("s", "copilot")}
    assert spool.problems() == []


def test_geminis_corrected_edit_gets_the_id_that_an_import_gives_it(spool, repository, tmp_path):
    send, transcript = sender("gemini", session_id="5e551000-0001", cwd=str(repository.root)), Gemini()
    path = repository.root / "app.py"
    for old, new in ("one", "1"), ("1", "one"), ("one", "1"):
        call = {
            "tool_name": "replace",
            "tool_input": {"file_path": "x/app.py", "old_string": old, "new_string": new},
        }
        send("BeforeTool", **call)
        shown = {"filePath": str(path), "originalContent": path.read_text()}
        path.write_text(shown.setdefault("newContent", path.read_text().replace(old, new)))
        send("AfterTool", **call, tool_response={"returnDisplay": shown})
        transcript.tool("replace", call["tool_input"], display=shown)
    assert spool.contents() == {"app.py": (b"one\ntwo\nthree\n", b"1\ntwo\nthree\n")}
    ids = [edit.tool_use_id for edit in spool.events(Edit)]
    assert ids == [edit.tool_use_id for edit in events(read(transcript.save(tmp_path / "t.jsonl")), Edit)]
    assert len(set(ids)) == 3


def test_codexs_patch_through_the_shell_is_one_exact_edit(spool, repository):
    send = sender("codex", session_id="s", cwd=str(repository.root), turn_id="t")
    patch = "*** Begin Patch\n*** Add File: n.txt\n+hi\n*** End Patch"
    send(
        "PreToolUse",
        tool_name="Bash",
        tool_use_id="c",
        tool_input={"command": f"apply_patch <<E\n{patch}\nE"},
    )
    inner = {
        "tool_name": "apply_patch",
        "tool_use_id": "i",
        "parent_tool_use_id": "c",
        "tool_input": {"command": patch},
    }
    send("PreToolUse", **inner)
    repository.write({"n.txt": "hi\n"})
    send("PostToolUse", **inner)
    assert [(edit.tool_use_id, edit.inferred) for edit in spool.events(Edit)] == [("c", False)]


@pytest.mark.parametrize(("tool", "is_recorded"), [("replaceSymbolBody", True), ("read_file", False)])
def test_an_mcp_tool_is_credited_with_a_file_that_it_names_unless_it_only_reads(
    agent, spool, repository, tool, is_recorded
):
    call = agent.begin(f"mcp__editor__{tool}", target={"relative_path": "app.py"}, source="x" * 300)
    repository.write({"app.py": "changed\n", "other.py": "by hand\n"})
    agent.finish(call)
    assert spool.contents() == ({"app.py": (b"one\ntwo\nthree\n", b"changed\n")} if is_recorded else {})


@pytest.mark.parametrize("daemons_session", ["reforged", ""])
def test_a_reforged_session_is_taken_once_whatever_codexs_daemon_has_in_its_environment(
    spool, repository, monkeypatch, daemons_session
):
    monkeypatch.setenv("BACKSTORY_SESSION", daemons_session)
    await_session("reforged", "# Go on with @work")
    for own_id, prompt in ("a", "# Go on with \\@work"), ("b", "# Go on with \\@work"), ("a", "more"):
        send = sender("codex", session_id=own_id, cwd=str(repository.root))
        send("SessionStart")
        send("UserPromptSubmit", prompt=prompt)
    assert [each.session_id for each in spool.deliveries() if isinstance(each.event, Log)] == [
        "reforged",
        "b",
        "reforged",
    ]
    assert {each.session_id for each in spool.deliveries()} == {"reforged", "b"}


def test_geminis_here_document_is_the_same_edit_by_hook_and_by_import(spool, repository, tmp_path):
    request = {"command": "cat > menu.txt <<END\ntea\nEND"}
    send = sender(
        "gemini",
        session_id="5e551000-0001",
        cwd=str(repository.root),
        tool_name="run_shell_command",
        tool_input=request,
    )
    send("BeforeTool")
    repository.run(request["command"])
    send("AfterTool", tool_response={"llmContent": "Output: (empty)"})
    (tmp_path / ".project_root").write_text(str(repository.root))
    chat = Gemini().tool("run_shell_command", request, "Output: (empty)").save(tmp_path / "t.jsonl")
    (live,), (imported,) = spool.events(Edit), events(read(chat), Edit)
    assert (live.path, live.tool_use_id) == (imported.path, imported.tool_use_id)
