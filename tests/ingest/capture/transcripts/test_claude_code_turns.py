from ingest.events.conversation import ERROR, PROMPT, REPLY, Command, SessionDescribed, Todo, TodoList, Usage
from ingest.events.files import Commit, Edit
from tests.ingest.capture.transcripts.builders import Claude, busy_claude, events, read


def test_only_what_the_user_asked_for_is_a_prompt(found):
    blocks = ["<ide_opened_file>a.py</ide_opened_file>", "fix it<system-reminder>hush</system-reminder>"]
    session = (
        Claude()
        .user("<local-command-caveat>Caveat</local-command-caveat>", isMeta=True)
        .user("<command-name>/model</command-name>")
        .user("<local-command-stdout>Set</local-command-stdout>")
        .user([{"type": "text", "text": text} for text in blocks])
        .user("[Request interrupted by user]")
        .user("The story so far", isCompactSummary=True)
        .user("Agent finished", origin={"kind": "task-notification"})
        .user(
            "<command-message>goal</command-message><command-name>/goal</command-name><command-args>tidy</command-args>"
        )
        .user("Skill text", isMeta=True)
        .bash("ls", "a.py")
    )
    assert [log.content for log in found(session, PROMPT)] == ["fix it", "/goal tidy"]


def test_each_prompt_has_its_own_id_which_the_work_after_it_carries(found):
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "three"}
    session = Claude().user("one", promptId="p").write("1").user("two", promptId="p").write("2")
    session.add("attachment", attachment=queued).write("3")
    ids = [log.prompt_id for log in found(session, PROMPT)]
    assert (ids[0], len(set(ids))) == ("p", 3)
    assert [edit.prompt_id for edit in found(session, Edit)] == ids


def test_what_the_user_types_on_allowing_a_tool_is_a_queued_prompt(found):
    session = Claude().user("one", promptId="p")
    for words in ("Tool loaded.", "<system-reminder>Be brief.</system-reminder>", "and test it"):
        session.write(words).records[-1]["message"]["content"].append({"type": "text", "text": words})
    first, remark = found(session.write("a test"), PROMPT)
    assert (first.content, remark.content, remark.queued) == ("one", "and test it", True)
    assert [edit.prompt_id for edit in found(session, Edit)] == ["p", "p", "p", remark.prompt_id]


def test_a_subagent_works_for_the_prompt_that_started_it(tmp_path):
    parent = Claude().user("first", promptId="p1")
    child = Claude(agent="a1").user("your task")
    parent.user("second", promptId="p2")
    child.tool("Write", {"file_path": "/repo/a.py", "content": "a"}, text="File created").reply("done")
    child.save(tmp_path / "s1/subagents/agent-a1.jsonl")
    Claude("other", agent="a2").write("b").save(tmp_path / "agent-a2.jsonl")
    deliveries = read(parent.save(tmp_path / "s1.jsonl"))
    (edit,), (reply,) = events(deliveries, Edit), events(deliveries, REPLY)
    assert (edit.prompt_id, edit.change_type, reply.agent_id) == ("p1", "added", "a1")
    assert len(events(deliveries, PROMPT)) == 2
    assert {delivery.session_id for delivery in deliveries} == {"s1"}


def test_work_nested_in_progress_is_read_unless_the_subagent_has_a_file(tmp_path):
    parent = Claude().user("go", promptId="p1")
    child = Claude(agent="a1").write("a")
    for record in child.records:
        parent.add("progress", data={"type": "agent_progress", "agentId": "a1", "message": record})
    parent.save(tmp_path / "s1.jsonl")
    (nested,) = events(read(tmp_path), Edit)
    child.save(tmp_path / "s1/subagents/agent-a1.jsonl")
    assert events(read(tmp_path), Edit) == [nested]
    assert (nested.agent_id, nested.prompt_id) == ("a1", "p1")


def test_copied_history_keeps_its_ids_and_comes_after_the_original(tmp_path):
    original, copy = busy_claude("z-original"), Claude("a-copy")
    copy.records = [record | {"sessionId": "a-copy"} for record in original.records]
    original.save(tmp_path / "z.jsonl")
    copy.user("go on").save(tmp_path / "a.jsonl")
    firsts = {}
    for delivery in read(tmp_path):
        if not isinstance(delivery.event, SessionDescribed):
            firsts.setdefault((type(delivery.event), delivery.id), delivery)
    assert [each.event.content for each in firsts.values() if each.session_id == "a-copy"] == ["go on"]


def test_a_reply_over_several_lines_reports_its_last_usage_once(found):
    tokens = {"input_tokens": 2, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 4}
    session = Claude().reply("a", id="m", usage=tokens | {"output_tokens": 1})
    session.reply("b", id="m", usage=tokens | {"output_tokens": 9})
    session.reply("No response requested.", id="n", model="<synthetic>", usage={})
    (usage,) = found(session, Usage)
    counts = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
    assert (counts, usage.model) == ((2, 9, 30, 4), "claude-x")
    assert [log.content for log in found(session, REPLY)] == ["a", "b"]


def test_api_errors_and_commands_that_never_ran_are_errors(found):
    session = Claude().add("system", subtype="api_error", error={"status": 529})
    session.add(
        "assistant", isApiErrorMessage=True, message={"model": "<synthetic>", "content": "Overloaded"}
    )
    session.bash("rm -r x", "The user doesn't want to proceed", error=True)
    assert len(found(session, ERROR)) == 3
    assert found(session, REPLY) == found(session, Command) == []


def test_commands_have_an_exit_code_only_when_it_is_known(found):
    session = Claude().bash("true", "fine").bash("false", "Exit code 3\nbad", error=True)
    session.bash("serve", result={"backgroundTaskId": "b"}).bash("cat .env", "PIN=1")
    ran = found(session, Command)
    assert [(each.exit_code, each.output) for each in ran[:3]] == [(0, "fine"), (3, "bad"), (None, "")]
    assert ran[2].background
    assert "PIN" not in ran[3].output


def test_a_quiet_commit_is_known_from_the_result(found):
    session = Claude().bash("git commit -q", result={"gitOperation": {"commit": {"sha": "abc1234"}}})
    assert [(commit.hash, commit.branch) for commit in found(session, Commit)] == [("abc1234", "main")]


def test_tasks_add_up_to_a_whole_list(found):
    session = Claude()
    for number, subject in enumerate("abc", 1):
        session.tool("TaskCreate", {"subject": subject}, text=f"Task #{number} created successfully")
    session.tool("TaskUpdate", {"taskId": "1", "status": "completed"})
    session.tool("TaskUpdate", {"taskId": "2", "status": "deleted"})
    assert found(session, TodoList)[-1].items == [Todo("a", done=True), Todo("c")]


def test_a_title_is_never_taken_from_another_sessions_summary(found):
    session = Claude().user("go")
    leaves = {"Not mine": "elsewhere", "Mine": session.records[0]["uuid"]}
    session.records[:0] = [{"type": "summary", "summary": text, "leafUuid": leaves[text]} for text in leaves]
    session.add("custom-title", customTitle="My name").add("ai-title", aiTitle="Generated")
    assert [each.title for each in found(session, SessionDescribed) if each.title] == ["Mine", "My name"]


def test_every_billed_call_counts_under_its_own_model(tmp_path):
    advice = {"type": "advisor_message", "model": "claude-y", "input_tokens": 50}
    usage = {
        "cache_creation_input_tokens": 9,
        "cache_creation": {"ephemeral_1h_input_tokens": 6},
        "speed": "fast",
    }
    usage["iterations"] = [{"type": "message", "cache_creation_input_tokens": 9}, advice]
    own = Claude().user("go").reply("Done.", id="m", usage=usage).save(tmp_path / "s1.jsonl")
    side = Claude(agent="model-calls").user("Summarise the conversation")
    for half in ({"sent": {"model": "claude-z"}}, {"came": {"usage": {"output_tokens": 7}}}):
        side.add("attachment", attachment={"type": "model_call", "source": "compact", **half})
    side.save(tmp_path / "s1/subagents/model-calls/calls.jsonl.record")
    counted = events(read(own), Usage)
    assert [(each.model, each.tokens) for each in counted] == [
        ("claude-x", 9),
        ("claude-y", 50),
        ("claude-z", 7),
    ]
    assert (counted[0].hour_cache_write_tokens, counted[0].service_tier) == (6, "fast")


def test_a_saved_output_is_read_only_from_the_sessions_own_folder(found, tmp_path):
    (tmp_path / "t/tool-results").mkdir(parents=True)
    (tmp_path / "t/tool-results/b1.txt").write_text("start\n" + "line\n" * 9000 + "the end")
    (tmp_path / "private.txt").write_text("private")
    session = Claude()
    for path in ("/moved/since/b1.txt", tmp_path / "private.txt"):
        session.bash("make", f"<persisted-output>\nOutput too large. Full output saved to: {path}\n\nstart")
    saved, other = (command.output for command in found(session, Command))
    assert (saved[:5], saved[-7:], other[-5:]) == ("start", "the end", "start")


def test_commands_and_edits_of_other_tools(found):
    session = Claude().tool("Monitor", {"command": "tail -f log"})
    session.tool("mcp__shell__run_command", {"command": "make"}, text="built")
    session.tool("mcp__github__create_or_update_file", {"repo": "other", "path": "a.py", "content": "a\n"})
    for tool in ("read_file", "write_file"):
        session.tool(f"mcp__files__{tool}", {"path": "/repo/a.py", "content": "a\n"})
    assert [(each.command, each.background) for each in found(session, Command)] == [
        ("tail -f log", True),
        ("make", False),
    ]
    assert [edit.tool_name for edit in found(session, Edit)] == ["mcp__files__write_file"]
