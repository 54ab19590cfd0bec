from ingest.events.conversation import PROMPT, Command, Usage
from ingest.events.files import Edit
from tests.ingest.capture.transcripts.builders import Copilot, busy_copilot


def test_a_session_has_its_subagents_work_and_only_typed_prompts(found):
    session = busy_copilot()
    (prompt,), (command,) = found(session, PROMPT), found(session, Command)
    assert prompt.content == "fix it"
    assert (command.output, command.exit_code, command.agent_id) == ("no", 3, "helper")
    assert command.prompt_id == prompt.prompt_id
    assert [(edit.path, edit.change_type) for edit in found(session, Edit)] == [
        ("/repo/a.py", "added"),
        ("/repo/b.py", "added"),
    ]


def test_tokens_count_once_and_a_compactions_too(found):
    session = busy_copilot().add("session.compaction_complete", compactionTokensUsed={"inputTokens": 7})
    assert [usage.tokens for usage in found(session, Usage)] == [115, 7]


def test_older_totals_are_spread_over_their_requests_and_not_repeated_on_resume(found):
    session = Copilot()
    for requests, tokens in ((2, 301), (3, 400)):
        totals = {"requests": {"count": requests}, "usage": {"inputTokens": tokens}}
        session.add("session.shutdown", sessionStartTime=1, modelMetrics={"gpt-y": totals})
    assert [(usage.model, usage.tokens) for usage in found(session, Usage)] == [
        ("gpt-y", 151),
        ("gpt-y", 150),
        ("gpt-y", 99),
    ]
