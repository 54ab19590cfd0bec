"""Times every route that reads, every MCP tool and every page, on samples of what the server holds."""

import itertools
from typing import NamedTuple

import msgspec

from api.routes import OPERATIONS, PREFIX
from ingest.capture.client import Client
from ingest.events.files import Edit
from projections.queries.logs import decode_log
from projections.views.chronicles import chronicle_id
from tests.bench.stage import timed
from tests.harness.postgres import fetch

_SAMPLES = """
SELECT c.id, c.session, c.body, s.terminal,
       (SELECT body FROM views.logs l
        WHERE l.space = c.space AND l.session = c.session AND event_type = 'command' LIMIT 1)
FROM (SELECT * FROM views.changes ORDER BY hashtext(id) LIMIT $1 * 3) c
JOIN views.sessions s USING (space, session)
WHERE s.ended_at IS NOT NULL
LIMIT $1
"""


class Sample(NamedTuple):
    change: str
    session: str
    terminal: str
    path: str
    rare_word: str


def draw_samples(server, count):
    """Edits chosen evenly, so a file or session is asked about as often as it is edited."""
    return [
        Sample(
            change,
            session,
            terminal,
            msgspec.msgpack.decode(body, type=Edit).path,
            decode_log(command).output[-10:],
        )
        for change, session, body, terminal, command in fetch(server.database_url, _SAMPLES, count)
    ]


def questions(sample):
    """The fields for each operation, by its name and what is special about the case. All look at all time."""
    session, file = {"session_id": sample.session}, {"file_path": sample.path}
    chronicle = {"chronicle_id": chronicle_id(sample.session, 0)}
    return {
        "get_status": {},
        "list_code_changes": {},
        "list_code_changes of a file": {"file_path": sample.path.partition("/src/")[2]},
        "changes_in_window": session | {"start": "2000-01-01", "end": "2100-01-01"},
        "get_code_diff": {"change_id": sample.change},
        "explain_change": file,
        "explain_change of a line": file | {"line_number": 1},
        "blame_file": file,
        "list_git_commits": {},
        "list_git_commits of a session": session,
        "list_checkpoints": file,
        "dedup_checkpoint": file | session,
        "reconstruct_file": file | {"change_id": sample.change},
        "revert_session_changes": session,
        "list_file_versions": file,
        "list_terminal_logs": {},
        "list_terminal_logs of a terminal": {"immorterm_id": sample.terminal},
        "search_terminal_logs, a rare word": {"query": sample.rare_word},
        "search_terminal_logs, a middling word": {"query": "coroutine"},
        "search_terminal_logs, a common word": {"query": "return"},
        "search_terminal_logs, a phrase": {"query": '"raise ValueError"'},
        "get_digest_window": {"immorterm_id": sample.terminal},
        "list_sessions": {},
        "get_stats by day": {},
        "get_stats by day in New York": {"timezone": "America/New_York"},
        "get_stats by project": {"by": "project"},
        "get_session_id": {"session_id": sample.session[:13]},
        "get_exchange": {"change_id": sample.change},
        "list_chronicles": {"offset": int(sample.session[:2], 16)},
        "get_chronicle": chronicle,
        "get_chronicle_chain": chronicle,
        "get_session_chronicle": session,
        "preview_reforge": chronicle,
        "get_timeline": session,
        "get_session_diff": session | {"file": sample.path, "base": "default-branch"},
        "recall_file": {"path_substring": sample.path.rpartition("/")[2]},
    }


def commands(sample):
    """The operations that append, timed once, at the end, in this order."""
    session, chronicle = {"session_id": sample.session}, {"chronicle_id": chronicle_id(sample.session, 0)}
    return {
        "add_timeline_event": session | {"t": 5, "type": "message", "label": "hello"},
        "report_usage": session | {"tokens": 100, "model": "m"},
        "remember": {"entity": "cache", "content": "It is cleared nightly.", "file_paths": [sample.path]},
        "create_chronicle": session,
        "report_chronicle": session | {"summary": "Reported."},
        "update_chronicle": chronicle | {"summary": "Edited."},
        "reforge_chronicle": chronicle,
        "delete_chronicle": chronicle,
    }


def pages(sample):
    """The query of each page, and of each part that a page fetches."""
    session, file = {"id": sample.session}, {"path": sample.path}
    return {
        "/": {},
        "/session": session,
        "/session/steps": session | {"prompt": 1},
        "/files": {},
        "/file": file,
        "/file/line": file | {"line": 1},
        "/file/compare": file | {"new": sample.change},
        "/search": {"q": sample.rare_word},
        "/usage": {},
        "/status": {},
        "/pulse": {},
    }


def unmeasured(sample):
    named = {operation_of(case).name for case in questions(sample) | commands(sample)}
    return [
        op.name for op in OPERATIONS if (op.method == "GET" or op.tool) and op.name not in {*named, "whoami"}
    ]


def operation_of(case):
    return next(operation for operation in OPERATIONS if operation.name == case.split()[0].rstrip(","))


def ways_to_ask(cases):
    return [(case, way) for case in cases for way in ("REST", "MCP")[: 1 + operation_of(case).tool]]


def first_request_times(server, samples):
    """Milliseconds for each read, on a new server process that has not been asked about its session or file.

    One sample is spent on warming the process up, so that loading code and preparing statements do not count.
    """
    server.stop()
    server.start()
    unseen = _without_repeats(samples)
    warming = next(unseen)
    cases = [*ways_to_ask(questions(warming)), *((path, "page") for path in pages(warming))]
    with Client(server.url) as client:
        for case in cases:
            milliseconds_to_ask(server, client, warming, *case)
        return {case: milliseconds_to_ask(server, client, next(unseen), *case) for case in cases}


def _without_repeats(samples):
    """A history that has too few sessions, as the quick run's may, repeats them in the end."""
    seen = set()
    for sample in samples:
        if seen.isdisjoint(subjects := {sample.session, sample.path.partition("/src/")[2]}):
            seen |= subjects
            yield sample
    yield from itertools.cycle(samples)


def milliseconds_to_ask(server, client, sample, case, way):
    if way == "page":
        return 1000 * timed(lambda: server.http.get(case, params=pages(sample)[case]).raise_for_status())
    fields = (questions(sample) | commands(sample))[case] | {"hours_ago": 0}
    ask = _by_rest if way == "REST" else _by_mcp
    return 1000 * timed(lambda: ask(client, operation_of(case), fields))


def _by_rest(client, operation, fields):
    path = PREFIX + operation.paths[0].format(**fields)
    client.request(operation.method, path, **{"query" if operation.method == "GET" else "body": fields})


def _by_mcp(client, operation, fields):
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": operation.name, "arguments": fields},
    }
    assert not client.post("/mcp", call)["result"].get("isError")
