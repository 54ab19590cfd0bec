import json

from ingest.content.patches import content_hash
from ingest.events.conversation import ERROR, PROMPT, REPLY, Command, SessionDescribed, Todo, TodoList, Usage
from ingest.events.files import ABSENT, Checkpoint, Edit
from tests.ingest.capture.transcripts.builders import Codex, busy_codex, events, read

ADD = {"/repo/n.txt": {"type": "add", "content": "a\nb\n"}}
UPDATE = {"/repo/n.txt": {"type": "update", "unified_diff": "@@ -2 +2 @@\n-b\n+c\n"}}


def test_a_turn_gives_its_prompt_reply_plan_and_place(found):
    session = busy_codex()
    (prompt,), (reply,) = found(session, PROMPT), found(session, REPLY)
    assert (prompt.content, reply.content) == ("add a file", "Done.")
    assert {event.prompt_id for event in (prompt, reply, *found(session, Edit))} == {session.turn_id}
    assert found(session, TodoList)[0].items == [Todo("ship")]
    assert found(session, SessionDescribed)[0].repo == "git@example.com:a/b.git"
    assert found(session, Edit)[0].place.remotes == ("git@example.com:a/b.git",)


def test_a_second_prompt_in_a_turn_has_its_own_id_but_an_echo_is_dropped(found):
    session = Codex().turn("one").event("user_message", message="one").event("user_message", message="two")
    one, two = found(session, PROMPT)
    assert (one.content, two.content) == ("one", "two")
    assert one.prompt_id != two.prompt_id


def test_an_update_is_exact_only_straight_after_known_content(found):
    session = Codex().turn("go").patch(ADD).patch(UPDATE)
    session.patch({"/repo/n.txt": {"type": "delete", "content": "a\nc\n"}})
    session.patch(ADD).call("exec_command", {"cmd": "make"}, "").patch(UPDATE)
    first, second = content_hash(b"a\nb\n"), content_hash(b"a\nc\n")
    edits = found(session, Edit)
    assert [edit.after for edit in edits] == [first, second, ABSENT, first, None]
    assert edits[-1].diff == b"@@ -2 +2 @@\n-b\n+c\n"
    assert found(session, Checkpoint) == []


def test_a_file_deleted_and_added_by_one_patch_was_not_absent(found):
    (edit,) = found(Codex().patch(ADD, stdout="Success.\nA n.txt\nD n.txt\n"), Edit)
    assert (edit.change_type, edit.before, edit.after) == ("modified", None, content_hash(b"a\nb\n"))


def test_a_move_is_one_edit_that_a_revert_would_not_delete(found):
    moved = {"/repo/a.py": {"type": "update", "unified_diff": "", "move_path": "/repo/b.py"}}
    (edit,) = found(Codex().patch(moved), Edit)
    assert (edit.path, edit.moved_from) == ("/repo/b.py", "/repo/a.py")
    assert (edit.change_type, edit.before) == ("modified", None)


def test_older_rollouts_give_edits_from_the_patch_itself(found):
    patch = "*** Begin Patch\n*** Add File: n.txt\n+hi\n*** Update File: a.py\n@@\n x\n-y\n+z\n*** End Patch"
    session = Codex().call(
        "shell", {"command": ["apply_patch", patch]}, json.dumps({"output": "Success. Done"})
    )
    session.call("apply_patch", patch, "apply_patch verification failed: no such lines")
    added, updated = found(session, Edit)
    assert (added.path, added.after) == ("/repo/n.txt", content_hash(b"hi\n"))
    assert (updated.path, updated.diff) == ("/repo/a.py", b" x\n-y\n+z\n")
    assert len(found(session, ERROR)) == 1


def test_a_patch_that_updates_one_file_twice_keeps_both_sections(found):
    patch = "*** Update File: a.py\n@@\n-one\n+two\n*** Update File: a.py\n@@\n-three\n+four\n*** End Patch"
    last = {"/repo/a.py": {"type": "update", "unified_diff": "@@ -9 +9 @@\n-three\n+four\n"}}
    session = Codex().item("custom_tool_call", name="apply_patch", call_id="c", input=patch)
    session.event("patch_apply_end", call_id="c", success=True, changes=last)
    session.call("apply_patch", patch, "Success. Updated")
    assert [edit.diff for edit in found(session, Edit)] == [b"-one\n+two\n@@\n-three\n+four\n"] * 2


def test_paginated_history_is_read_too(found):
    session = Codex().event("item_completed", item={"type": "UserMessage", "content": [{"text": "go"}]})
    session.event(
        "item_completed", item={"type": "FileChange", "id": "c", "changes": ADD, "status": "completed"}
    )
    assert found(session, Edit)[0].prompt_id == found(session, PROMPT)[0].prompt_id


def test_output_is_gathered_until_a_command_exits_or_its_turn_ends(found):
    session = busy_codex()
    session.call(
        "exec_command", {"cmd": "serve"}, "Chunk ID: 3\nProcess running with session ID 8\nOutput:\nup"
    )
    assert len(found(session, Command)) == 2
    ran = found(session.event("task_complete"), Command)
    assert [(each.command, each.output, each.exit_code) for each in ran] == [
        ("make", "ab", 2),
        ("ls", "n.txt", None),
        ("serve", "up", None),
    ]


def test_a_script_that_names_a_secret_file_keeps_no_output(found):
    script = 'tools.exec_command({cmd:"cat .env"}); tools.exec_command({cmd:"ls"})'
    session = Codex().call("exec", script, [{"text": "Script completed"}, {"text": "PIN=1\na.py"}])
    assert ["PIN" in each.output for each in found(session, Command)] == [False, False]


def test_token_counts_do_not_overlap_or_repeat(found):
    last = {"input_tokens": 100, "cached_input_tokens": 70, "output_tokens": 10}
    (usage,) = found(Codex().turn("go").tokens(110, **last).tokens(110, **last), Usage)
    assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens) == (30, 70, 10)


def test_a_fork_holds_only_its_own_work(found):
    parent = busy_codex()
    fork = Codex(forked_from_id=parent.id)
    fork.records += parent.records
    fork.turn("another way").tokens(110, input_tokens=100)
    assert [log.content for log in found(fork, PROMPT)] == ["another way"]
    assert found(fork, Edit) == found(fork, Usage) == found(fork, Command) == []


def test_subagents_work_in_the_parents_session_for_its_prompt(tmp_path):
    parent = Codex().turn("review it")
    child = Codex(source={"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}).turn("a task")
    grandchild = Codex(source={"subagent": {"thread_spawn": {"parent_thread_id": child.id}}}).turn("a part")
    for index, thread in enumerate((grandchild.patch(ADD), child, parent)):
        thread.save(tmp_path / f"{index}.jsonl")
    deliveries = read(tmp_path)
    (edit,), (prompt,) = events(deliveries, Edit), events(deliveries, PROMPT)
    assert (edit.prompt_id, edit.agent_id) == (prompt.prompt_id, grandchild.id)
    assert {delivery.session_id for delivery in deliveries} == {parent.id}


def test_a_scripted_command_is_recorded_once_under_the_id_that_the_hook_has(found):
    session = Codex(history_mode="paginated").turn("build")
    session.item(
        "custom_tool_call", name="exec", call_id="c", input="tools.exec_command({workdir: 'x', cmd: `make`})"
    )
    ended = {"type": "CommandExecution", "id": "exec-1", "command": ["sh", "-lc", "make"], "exit_code": 2}
    session.event("item_completed", item=ended | {"cwd": "file:///repo/a%20b"})
    session.item(
        "custom_tool_call_output", call_id="c", output=[{"text": "Script completed"}, {"text": "no"}]
    )
    (command,) = found(session.event("task_complete"), Command)
    assert (command.tool_use_id, command.exit_code, command.folder) == ("exec-1", 2, "/repo/a b")


def test_a_script_shows_its_plan_and_its_refused_patch(found):
    plan = 'const plan = [{step: "ship", status: "completed"}, {status: "pending", step: \'test\'}]'
    refusal = (
        "Script error:\napply_patch verification failed: Failed to find expected lines in /repo/a.py:\nx"
    )
    session = Codex().call(
        "exec", f"{plan}; await tools.update_plan({{plan}})", [{"text": "Script completed"}]
    )
    session.call("exec", "await tools.apply_patch(patch)", [{"text": "Script failed"}, {"text": refusal}])
    assert found(session, TodoList)[0].items == [Todo("ship", True), Todo("test")]
    assert found(session, ERROR)[0].content.startswith("apply_patch failed: /repo/a.py\n")


def test_a_patch_in_a_here_document_is_an_edit_and_no_command(found):
    script = "cd src && applypatch <<'END'\n*** Begin Patch\n*** Add File: n.txt\n+hi\n*** End Patch\nEND"
    session = Codex().call("shell", {"command": ["bash", "-lc", script]}, "Success. Updated")
    assert ([edit.path for edit in found(session, Edit)], found(session, Command)) == (
        ["/repo/src/n.txt"],
        [],
    )


def test_a_compactions_tokens_count_and_each_response_keeps_its_id_as_the_file_grows(found):
    def billed(tokens):
        return session.add("token_usage_record", response_id=f"r{tokens}", usage={"input_tokens": tokens})

    session = Codex().turn("go")
    billed(10).tokens(10, input_tokens=10)
    billed(200).add("compacted").tokens(10, input_tokens=10)
    early = found(billed(5), Usage)
    assert [usage.tokens for usage in early] == [10, 200, 5]
    assert found(session.tokens(15, input_tokens=5), Usage) == early


def test_helper_threads_belong_to_their_session_and_are_found_from_its_file(tmp_path):
    parent = Codex().turn("deploy")
    own = parent.save(tmp_path / "2026/03/01/rollout-2026-03-01T10.jsonl")
    for name, source in {"guardian": {"other": "guardian"}, "review": "review"}.items():
        helper = (
            Codex(session_id=parent.id, source={"subagent": source})
            .turn("assess this")
            .tokens(5, input_tokens=5)
        )
        helper.save(tmp_path / f"2026/03/02/rollout-2026-03-02T{name}.jsonl")
    deliveries = read(own)
    assert {each.session_id for each in deliveries} == {parent.id}
    assert ([log.content for log in events(deliveries, PROMPT)], len(events(deliveries, Usage))) == (
        ["deploy"],
        2,
    )
    # Without its session's file, a review is all that is known of the session.
    (request,) = events(read(tmp_path / "2026/03/02/rollout-2026-03-02Treview.jsonl"), PROMPT)
    assert (request.content, request.agent_id) == ("assess this", None)
