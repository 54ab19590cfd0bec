from itertools import pairwise

import pytest

from ingest.content.patches import content_hash
from tests.harness.history import Recording
from tests.harness.postgres import run_client
from tests.ingest.capture.transcripts.builders import Claude

SECRET = "-zq9xwalrus"
BODY = b"".join(b"line %d\n" % number for number in range(2000))  # large enough for Postgres to compress


def test_a_forgotten_text_is_in_no_dump_and_no_answer_and_the_rest_stays(start_server, tmp_path):
    server = start_server()
    api, work = server.api(), Recording()
    leaked = SECRET.encode() + b"\n" + BODY
    versions = [BODY, BODY + b"a\n", leaked + b"a\n", leaked + b"b\n", BODY + b"b\n", BODY + b"c\n"]
    work.prompt(f"use {SECRET} to log in")
    changes = [work.edit("/w/a.py", *pair) for pair in pairwise(versions)]
    work.send(api)
    transcript = Claude("imported")
    transcript.user(f"the password is {SECRET}")
    server.cli_json("import", transcript.save(tmp_path / "first.jsonl"))
    traces = [SECRET[1:], *map(content_hash, versions[2:4])]

    def in_dump():
        dump = run_client("pg_dump", server.database_url, text=True)
        return [trace for trace in traces if trace in dump or trace.encode().hex() in dump]

    declined = server.cli("forget", "--text", SECRET, stdin="n\n")
    assert (declined.returncode, "Erase from 5 events in" in declined.stderr) == (1, True)
    assert in_dump() == traces

    done = server.cli("forget", "--text", "-", "--yes", stdin=SECRET + "\r\n")
    assert "Earlier backups" in done.stdout
    assert server.cli_json("import", transcript.save(tmp_path / "copy.jsonl"))["new_events"] == 0
    assert in_dump() == []
    assert api.get("/status")["unfinished_erasure"] is False
    logs = api.get("/terminal-logs/list", session_id=work.session)["logs"]
    assert [log["content"] for log in logs] == ["use [erased] to log in"]
    diffs = [api.get("/code-changes/diff", change_id=change)["diff"] for change in changes]
    assert [diff is not None for diff in diffs] == [True, False, False, False, True]
    assert (
        api.post("/file-checkpoints/revert", session_id=work.session)["files"][0]["content"] == BODY.decode()
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--session", "s", "--text", "hunter2"], "one of"),
        (["--text", " a "], "4 to"),
        (["--before", "01/02/2026"], "ISO 8601"),
    ],
)
def test_an_unclear_erasure_is_refused_in_a_sentence(server, arguments, cause):
    done = server.cli("forget", "--yes", *arguments)
    assert (done.returncode, len(done.stderr.splitlines()), cause in done.stderr) == (1, 1, True)
