import json

from ingest.content.patches import content_hash
from ingest.events.conversation import PROMPT, REPLY, SUBAGENT_TASK, Command, Todo, TodoList, Usage
from ingest.events.files import Edit
from tests.ingest.capture.transcripts.builders import Gemini, busy_gemini, events, read


def test_a_message_that_is_written_three_times_counts_once(found):
    session = busy_gemini()
    assert [log.content for log in found(session, PROMPT) + found(session, REPLY)] == ["fix it", "Done."]
    assert [(u.input_tokens, u.cache_read_tokens, u.output_tokens) for u in found(session, Usage)] == [
        (10, 100, 5)
    ] * 4
    assert [(each.output, each.exit_code) for each in found(session, Command)] == [("no", 3)]
    assert found(session, TodoList)[0].items == [Todo("ship")]


def test_an_edit_has_the_corrected_path_and_the_folder_is_found_by_its_hash(found):
    (edit,) = found(busy_gemini(), Edit)
    assert (edit.path, edit.place.cwd, edit.before) == ("/repo/src/a.py", "/repo", content_hash(b"a\n"))


def test_an_older_chat_is_one_json_object(tmp_path):
    heading, *messages = busy_gemini().records
    (tmp_path / "session-1.json").write_text(json.dumps({**heading, "messages": messages}, indent=2))
    assert [len(events(read(tmp_path), kind)) for kind in (PROMPT, Edit, Command, Usage)] == [1, 1, 1, 4]


def test_compression_repeats_no_prompt(found):
    session = Gemini().user("first").reply("One.")
    session.user("A summary").add("gemini", [{"text": "Got it."}]).user("first").add(
        "gemini", [{"text": "One."}]
    )
    for record in session.records[-3:]:
        record["timestamp"] = session.records[-4]["timestamp"]
    session.records.append({"$patch": {"removeIds": ["m1"]}})
    assert [log.content for log in found(session.user("second"), PROMPT)] == ["first", "second"]
    assert [log.content for log in found(session, REPLY)] == ["One."]


def test_a_subagent_works_for_the_session_whose_folder_holds_it(tmp_path):
    own = Gemini().user("fix it").save(tmp_path / "chats/session-2026-03-01T10-00-5e551000.jsonl")
    Gemini("helper", "subagent").user("look").reply("Seen.").save(
        tmp_path / "chats/5e551000-0001/helper.jsonl"
    )
    deliveries = read(own)
    (prompt,), (task,) = events(deliveries, PROMPT), events(deliveries, SUBAGENT_TASK)
    assert {each.session_id for each in deliveries} == {"5e551000-0001"}
    assert (task.content, task.agent_id, task.prompt_id) == ("look", "helper", prompt.prompt_id)
