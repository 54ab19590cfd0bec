"""What commit acd4c9e stored still opens. The files in `format_1/` are its own output, and never change.

They hold one session of three prompts in /home/dev/shop, an undo of the last prompt, an erasure, a prompt
that waits in the spool, and one event of every kind in the space `kinds`.
"""

import gzip
import json
import shutil
from hashlib import blake2b
from pathlib import Path

import pytest

from tests.harness.postgres import fetch, run_client
from tests.harness.server import Server

STORED = Path(__file__).with_name("format_1")
SESSION = "f2864001-7d5e-491f-9625-ebcb62f26eea"
EVENTS = 33


def unpacked(name):
    return gzip.decompress((STORED / name).read_bytes())


def folder_name(*parts):
    """How format 1 names the spool's folders."""
    return blake2b("\0".join(parts).encode(), digest_size=12).hexdigest()


def place(name, target):
    target.parent.mkdir(parents=True)
    shutil.copy(STORED / name, target)


def assert_is_whole(server):
    assert fetch(server.database_url, f"SELECT count(*) FROM log.events WHERE position <= {EVENTS}") == [
        (EVENTS,)
    ]
    assert server.cli("verify").returncode == 0
    assert server.cli_json("status")["set_aside"] == []
    lines = server.api().post("/files/blame", file_path="/home/dev/shop/net.py")["lines"]
    assert [(line["prompt"], line["evidence"]) for line in (lines[0], lines[4], lines[5])] == [
        (None, "none"),
        ("Retry failed requests", "exact"),
        ("Rename the attempts", "inferred"),
    ]
    before = server.api().get("/file-checkpoints/reconstruct", file_path="net.py", session_id=SESSION)
    assert (before["content"], before["exact"]) == ("def fetch(url):\n    return get(url)\n", True)
    found = {
        word: server.api().get("/terminal-logs/search", query=word, hours_ago=0)["count"]
        for word in ("walrus", "forgettable")
    }
    assert found == {"walrus": 1, "forgettable": 0}


@pytest.fixture(scope="module")
def upgraded(databases, tmp_path_factory):
    url = databases.empty()
    run_client("psql", url, "--set=ON_ERROR_STOP=1", input=unpacked("database.sql.gz"))
    server = Server(tmp_path_factory.mktemp("upgraded"), url).start()
    yield server
    server.stop()
    databases.drop(url)


@pytest.fixture
def spool(upgraded):
    folder = Path(upgraded.env["BACKSTORY_HOME"], "spool")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def test_its_database_opens(upgraded):
    assert_is_whole(upgraded)


def test_its_export_restores(start_server):
    server = start_server()
    server.cli_json("restore", "-", stdin=unpacked("export.jsonl.gz").decode())
    assert_is_whole(server)


def test_its_spooled_events_are_delivered(upgraded, spool):
    queue = spool / "queues" / folder_name(upgraded.url, "", "")
    place("spooled.json", queue / "events" / "01798900444066646800-4780-0-1")
    (queue / "destination").write_text(json.dumps({"url": upgraded.url, "token": None, "space": None}))
    found = upgraded.cli_json("search", "server was away")["logs"]
    assert [log["session_id"] for log in found] == [SESSION]


def test_its_undo_is_redone(upgraded, spool, tmp_path):
    place("undo.zip", spool / "undo" / folder_name(str(tmp_path)) / "01798900442537522963.undone.zip")
    upgraded.cli_json("redo", cwd=tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "walrus\n"
