import json
import os
import shutil
from codecs import BOM_UTF8
from pathlib import Path

import pytest
import zstandard

from ingest.capture.client import Client, UnreachableError
from ingest.capture.transcripts import adapter, importing, sending
from ingest.events.files import Edit
from tests.harness.history import Recording
from tests.ingest.capture.transcripts.builders import Claude, busy_claude, busy_codex


def noting(offered):
    return lambda deliveries: offered.extend(deliveries) or deliveries


def test_a_second_import_sends_nothing_and_a_forgetful_one_adds_nothing(run_import, tmp_path):
    busy_claude().save(tmp_path / "a.jsonl")
    busy_codex().save(tmp_path / "deep/b.jsonl")
    first, offered = run_import(tmp_path), []
    assert (first.sessions, first.prompts, first.edits, first.skip_reasons) == (2, 3, 5, {})
    assert (run_import(tmp_path, select=noting(offered)).new_events, offered) == (0, [])
    shutil.rmtree(Path(os.environ["BACKSTORY_HOME"], "imports"))
    assert run_import(tmp_path, select=noting(offered)).new_events == 0
    assert len(offered) == first.new_events


@pytest.mark.parametrize("build", [busy_claude, busy_codex])
def test_a_file_imported_as_it_grows_gives_the_same_events_as_the_whole(run_import, api, tmp_path, build):
    text, path, piecemeal, whole = build().text(), tmp_path / "t.jsonl", [], []
    for end in [*range(len(text.partition("\n")[0]), len(text), 211), len(text)]:
        path.write_text(text[:end])
        assert run_import(path, select=noting(piecemeal)).skipped_lines == 0
    run_import(path, space=f"{api.space}-whole", select=noting(whole))
    assert {repr(each) for each in piecemeal} == {repr(each) for each in whole}
    assert sum(isinstance(each.event, Edit) for each in piecemeal) <= 4


def test_a_new_subagent_file_finds_its_prompt_in_an_unchanged_session(run_import, api, tmp_path):
    path = Claude().user("the cause", promptId="p").save(tmp_path / "s1.jsonl")
    run_import(path)
    Claude(agent="a").write("x").save(tmp_path / "s1/subagents/agent-a.jsonl")
    offered = []
    assert run_import(path, select=noting(offered)).edits == 1
    assert [each.event.prompt_id for each in offered] == ["p"]


def test_a_file_that_was_replaced_is_read_from_its_start(run_import, tmp_path):
    run_import(Claude().user("one").save(tmp_path / "t.jsonl"))
    assert run_import(Claude().user("two").user("three").save(tmp_path / "t.jsonl")).prompts == 2


def test_another_space_or_database_gets_everything(run_import, api, start_server, databases, tmp_path):
    path = busy_claude().save(tmp_path / "t.jsonl")
    expected = run_import(path).new_events
    assert run_import(path, space=f"{api.space}-other").new_events == expected
    port = None
    emptied = databases.migrated()
    for settings in ({}, {"user": "someone else"}, {"database_url": emptied}):
        server = start_server(port=port, **settings)
        port = server.port
        assert run_import(path, url=server.url, space=None).new_events == expected
        server.stop()
    databases.drop(emptied)


def test_what_was_left_out_is_offered_again(run_import, tmp_path):
    path = busy_claude().save(tmp_path / "t.jsonl")
    first = run_import(path, select=lambda offered: [d for d in offered if not isinstance(d.event, Edit)])
    assert (first.edits, first.left_out_events) == (0, 3)
    assert run_import(path).edits == 3


def test_an_interrupted_import_resumes_where_the_server_had_got_to(run_import, api, tmp_path, monkeypatch):
    monkeypatch.setattr(sending, "_BATCH_EVENTS", 10)
    monkeypatch.setattr(sending, "_BATCHES_AHEAD", 1)
    monkeypatch.setattr(importing, "_STRETCH_BYTES", 100)
    session, offered = Claude(), []
    for number in range(100):
        session.user(f"prompt {number}")
    path = session.save(tmp_path / "t.jsonl")

    def interrupt(done, total):
        if done > total * 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_import(path, on_progress=interrupt)
    run_import(path, select=noting(offered))
    assert len(offered) < 60
    assert api.get("/terminal-logs/list", start_date="2026-01-01", limit=1000)["count"] == 100


def test_nothing_is_sent_or_marked_after_a_batch_that_failed(run_import, tmp_path, monkeypatch):
    monkeypatch.setattr(sending, "_BATCH_EVENTS", 2)
    monkeypatch.setattr(importing, "_STRETCH_BYTES", 100)
    session, attempts, deliver = Claude(), [], Client.deliver
    for number in range(20):
        session.user(f"prompt {number}")
    path = session.save(tmp_path / "t.jsonl")

    def failing_once(client, batch, **options):
        attempts.extend(batch[:1])
        if batch and len(attempts) == 2:
            raise UnreachableError("gone")
        return deliver(client, batch, **options)

    monkeypatch.setattr(Client, "deliver", failing_once)
    with pytest.raises(UnreachableError):
        run_import(path)
    assert len(attempts) == 2
    assert run_import(path).prompts == 19


def test_lines_that_cannot_be_read_are_counted_and_harm_no_others(run_import, tmp_path, monkeypatch):
    monkeypatch.setattr(adapter, "MAX_LINE_BYTES", 20_000)
    records = Claude().user("one").user("cut \ud83d \0").user("three").user("four").records
    one, two, three, four = (json.dumps(record).encode() for record in records)
    bad = [b"{oops", b"[1]", b'{"type":"user","uuid":"\xff"}', b'{"type":"hologram"}', b"x" * 50_000]
    bad.append(b'{"type":"user","x":' + b"[" * 15_000)
    (tmp_path / "t.jsonl").write_bytes(
        BOM_UTF8 + b"\r\n".join([one, b"", *bad, two, three + four, b'{"half'])
    )
    report = run_import(tmp_path / "t.jsonl")
    assert (report.prompts, report.skipped_lines) == (4, len(bad))
    assert report.skip_reasons["unknown record: hologram"] == 1


def test_events_that_the_server_turns_down_are_counted(run_import, tmp_path):
    report = run_import(Claude().write("a", path="/" + "x" * 5000).write("b").save(tmp_path / "t.jsonl"))
    assert (report.edits, report.skipped_events) == (1, 1)
    assert "path" in next(iter(report.skip_reasons))


def test_compressed_transcripts_are_read_and_a_damaged_one_is_named(run_import, tmp_path):
    text = busy_codex().text().encode()
    (tmp_path / "a.jsonl.zst").write_bytes(zstandard.compress(text[:700]) + zstandard.compress(text[700:]))
    (tmp_path / "b.jsonl.zst").write_bytes(b"not compressed")
    report = run_import(tmp_path)
    assert report.edits == 2
    assert ["b.jsonl.zst" in sentence for sentence in report.passed_over] == [True]


def test_a_fork_can_be_reconstructed_from_the_work_it_copied(run_import, api, tmp_path):
    original, fork = Claude("original").user("go").edit("a", "b", "a\n"), Claude("fork")
    fork.records = [record | {"sessionId": "fork"} for record in original.records]
    original.save(tmp_path / "original.jsonl")
    fork.edit("b", "c", "b\n").save(tmp_path / "fork.jsonl")
    assert run_import(tmp_path).edits == 2
    before = [
        api.get("/file-checkpoints/reconstruct", session_id=session, file_path="a.py")["content"]
        for session in ("original", "fork")
    ]
    assert before == ["a\n", "b\n"]


def test_a_prompt_without_an_id_merges_with_the_hooks_report_of_it(api, run_import, tmp_path):
    live = Recording("s1")
    live.prompt("yes", "the id that the hook was given")
    live.send(api)
    run_import(Claude("s1").user("yes").reply("done").user("yes").save(tmp_path / "s1.jsonl"))
    assert api.get("/terminal-logs/list", event_type="user_prompt", hours_ago=0)["count"] == 2
