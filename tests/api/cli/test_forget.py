import asyncio
from datetime import timedelta
from itertools import pairwise

import asyncpg
import pytest

from ingest.content.patches import content_hash
from ingest.events.conversation import Log
from tests.harness.agent import Agent
from tests.harness.history import Recording, long_ago
from tests.harness.postgres import fetch, run_client
from tests.harness.server import free_port
from tests.ingest.capture.repositories import Repository
from tests.ingest.capture.spooled import Spool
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
    transcript.user(f"the word is {SECRET}")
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


@pytest.mark.parametrize("by", ["text", "session"])
def test_nothing_returns_from_the_spool_or_through_redo(start_server, tmp_path, by):
    server = start_server()
    root = Repository.create(tmp_path / "shop", {"app.py": "one\n"}).root
    agent = Agent(root, server.env)
    agent.prompt("first")
    agent.write("new.py", f"key = '{SECRET}'\n")
    assert server.cli("undo", "--apply", cwd=root).returncode == 0
    agent.env = server.env | {"BACKSTORY_URL": f"http://127.0.0.1:{free_port()}"}
    agent.prompt(f"then {SECRET}")
    agent.write("waits.py", f"key = '{SECRET}'\n")
    Agent(root, agent.env).prompt("unrelated")

    done = server.cli_json("forget", f"--{by}", SECRET if by == "text" else agent.session_id[:8], "--yes")
    assert (done["spooled_events"], done["undos"], done["kept_files"]) == (2, 1, [])
    spool = Spool(server.folder / "backstory/spool")
    assert (spool.holds(SECRET), spool.events(Log)[-1].content) == (False, "unrelated")
    redone = server.cli("redo", cwd=root)
    assert (redone.returncode, (root / "new.py").exists()) == (1, False)
    transcript = Claude(agent.session_id)
    transcript.user(f"then {SECRET}")
    assert server.cli_json("import", transcript.save(tmp_path / "t.jsonl"))["new_events"] == 0


async def held_up(server, *arguments, **options):
    """Runs a command, one of whose statements must wait for twice the database's time limit."""
    blocker = await asyncpg.connect(server.database_url, server_settings={"statement_timeout": "0"})
    await blocker.execute("BEGIN; LOCK state.set_aside IN SHARE MODE")
    command = asyncio.create_task(asyncio.to_thread(server.cli_json, *arguments, **options))
    while not command.done() and not await blocker.fetch(
        "SELECT FROM pg_locks WHERE relation = 'state.set_aside'::regclass AND NOT granted"
    ):
        await blocker.execute("SELECT pg_sleep(0.05)")
    await asyncio.sleep(0.6)
    assert not command.done(), await command
    await blocker.close()
    return await command


async def test_a_time_is_local_and_a_statement_timeout_stops_nothing(start_server, database_url):
    server = start_server()
    for hours in (3, 1):
        work = Recording(f"{hours} hours ago", start=long_ago(hours=hours))
        work.prompt("words")
        work.send(server.api())
    [(name,)] = fetch(database_url, "SELECT current_database()")
    fetch(database_url, f"ALTER DATABASE {name} SET statement_timeout = '300ms'")
    in_tokyo = (long_ago(hours=2) + timedelta(hours=9)).strftime("%Y-%m-%d %H:%M")
    forget = ("forget", "--before", in_tokyo, "--yes")
    assert (await held_up(server, *forget, env={"TZ": "Asia/Tokyo"}))["events"] == 1
    assert "logs" in (await held_up(server, "rebuild"))["views"]
    assert server.api().get("/status")["unfinished_erasure"] is False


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
