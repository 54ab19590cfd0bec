"""What is written: requests as existing hooks send them, and events."""

import base64
import gzip
import json
import random

import msgspec

from ingest.events.conversation import PROMPT, REPLY, Log
from ingest.events.files import Edit
from tests.bench import text
from tests.bench.history import History
from tests.bench.load import UNIQUE, http_post

SESSIONS = 64


def _session(chance):
    number = chance.randrange(SESSIONS)
    return {"session_id": f"00000000-0000-4000-8000-{number:012d}", "immorterm_id": f"terminal{number}"}


def _path(chance):
    return f"/home/person/project/src/module_{chance.randrange(2000)}.py"


def _change(chance):
    removed, added = text.lines(chance, 3), text.lines(chance, 7)
    diff = b"".join([*(b"-" + line for line in removed), *(b"+" + line for line in added)]).decode()
    counts = {"lines_added": len(added), "lines_removed": len(removed)}
    fields = {
        "file_path": _path(chance),
        "file_action": "modified",
        "tool_name": "Edit",
        "diff_content": diff,
    }
    return {"id": f"00000000-0000-4000-8000-{UNIQUE}", **_session(chance), **fields, **counts}


def _commit(chance):
    files = json.dumps([_path(chance).removeprefix("/home/person/project/") for _ in range(3)])
    fields = {
        "commit_message": text.turn(chance),
        "files_changed": files,
        "branch": "main",
        "lines_added": 40,
    }
    return {"commit_hash": f"{chance.getrandbits(112):028x}{UNIQUE}", **_session(chance), **fields}


def _checkpoint(chance):
    packed = base64.b64encode(gzip.compress(b"".join(text.lines(chance, 110)))).decode()
    return {"file_path": f"{_path(chance)}.{UNIQUE}", "content_base64": packed, **_session(chance)}


def new_log(chance):
    kind = PROMPT if chance.random() < 0.15 else REPLY
    return {"event_type": kind, "content": f"{text.turn(chance)} {UNIQUE}", **_session(chance)}


# Each route's body, and the table of the view that must then hold it.
KINDS = {
    "code-changes": (_change, "changes"),
    "terminal-logs": (new_log, "logs"),
    "git-commits": (_commit, "commits"),
    "file-checkpoints": (_checkpoint, "checkpoints"),
}


def requests_of(kind, token=None):
    chance = random.Random(kind)
    return [
        http_post(f"/api/v1/{kind}", json.dumps(KINDS[kind][0](chance)).encode(), token) for _ in range(3000)
    ]


def hook_requests():
    """What Backstory's own hook sends after an edit."""
    edits = [
        each for each in History(seed=5, expected_events=10_000).take(10_000) if type(each.event) is Edit
    ]
    for delivery in edits:
        delivery.id = delivery.event.tool_use_id = UNIQUE
    return [http_post("/api/v1/events", msgspec.json.encode({"events": [edit]})) for edit in edits]


def log_batch_requests(size):
    chance = random.Random("batches")
    bodies = (json.dumps({"logs": [new_log(chance) for _ in range(size)]}).encode() for _ in range(300))
    return [http_post("/api/v1/terminal-logs/batch", body) for body in bodies]


def turns(count):
    chance = random.Random("turns")
    return [Log(event_type=REPLY, content=text.turn(chance)) for _ in range(count)]
