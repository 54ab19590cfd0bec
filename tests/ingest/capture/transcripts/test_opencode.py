import json

import pytest

from ingest.capture.transcripts.discovery import NoTranscriptError, find_sessions
from ingest.content.patches import content_hash
from ingest.events.conversation import ANSWER, PROMPT, Command, Usage
from ingest.events.files import Edit
from tests.ingest.capture.transcripts.builders import OpenCode, busy_opencode, events, read


def test_the_database_and_an_export_give_the_same_events(tmp_path):
    session = busy_opencode()
    deliveries = read(session.save_in(tmp_path / "opencode.db"))
    assert [log.content for log in events(deliveries, PROMPT)] == ['fix "it" now']
    assert events(deliveries, Edit)[-1].after == content_hash(b"b\n")
    assert [(each.output, each.exit_code) for each in events(deliveries, Command)] == [("no", 3)]
    assert [usage.tokens for usage in events(deliveries, Usage)] == [115] * 5
    assert events(deliveries, ANSWER)[0].content == "Which?\n\nAnswer: That"
    export = {**session.records[0], "messages": [each["messages"][0] for each in session.records[1:]]}
    (tmp_path / "export.json").write_text(json.dumps(export, indent=2))
    assert read(tmp_path / "export.json") == deliveries


def test_one_session_is_read_with_its_subagents_and_a_fork_without_what_it_copied(tmp_path):
    database, parent = tmp_path / "opencode.db", busy_opencode()
    child, fork = OpenCode(parent.id).user("look").tool("bash", {"command": "ls"}), OpenCode()
    fork.records += json.loads(json.dumps(parent.records[1:]).replace("msg_", "copy_"))
    for session in (parent, child, fork.user("try this")):
        session.save_in(database)
    family = read(tmp_path / f"opencode.db#{parent.id}")
    assert {each.session_id for each in family} == {parent.id}
    assert [each.agent_id for each in events(family, Command)] == [None, child.id]
    forked = read(tmp_path / f"opencode.db#{fork.id}")
    assert ([log.content for log in events(forked, PROMPT)], events(forked, Edit)) == (["try this"], [])


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "opencode.db").write_text("Not a database, though it is long enough for one. " * 9)
    with pytest.raises(NoTranscriptError, match=r"opencode\.db cannot be read"):
        read(tmp_path / "opencode.db")


def test_a_damaged_database_in_its_usual_place_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (tmp_path / "opencode").mkdir()
    (database := tmp_path / "opencode/opencode.db").write_text("Damaged. " * 99)
    passed_over = []
    assert (find_sessions([database], passed_over), len(passed_over)) == ([], 1)
