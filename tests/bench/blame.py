"""Blaming a 2,000-line file that has many recorded edits, and what that costs those who write meanwhile."""

import itertools
import random
import re
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median

import msgspec

from ingest.events.base import Place
from ingest.events.conversation import Log
from ingest.events.files import Checkpoint, Edit, change_id_of
from tests.bench import text
from tests.bench.stage import median_ms, memory_samples, seconds_until_views_catch_up
from tests.harness.history import Recording
from tests.harness.postgres import fetch
from tests.harness.server import BACKSTORY

_SIZE = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"


def busy_file(path, lines=2000, edits=1000):
    """Sessions of 50 edits, 5 to a prompt, with a hand edit between sessions. Gives the last content too."""
    chance, supply = random.Random(4), itertools.cycle(text.code_lines()[lines:])
    file, start = text.code_lines()[:lines], datetime.now(UTC) - timedelta(days=2)
    place = Place(root=str(path.parent), remotes=("git@example.com:team/project.git",))
    deliveries = []
    for number in range(edits // 50):
        began = start + timedelta(minutes=2 * number)
        session = Recording(start=began, place=place, ai_tool="claude-code", model="claude-sonnet-4-5")
        for step in range(50):
            if step % 5 == 0:
                session.prompt(text.turn(chance))
            before, at, size = b"".join(file), chance.randrange(lines - 6), chance.randint(1, 5)
            file[at : at + size] = [next(supply) for _ in range(size)]
            session.edit(str(path), before, b"".join(file), tool_name="Edit")
        deliveries += session.deliveries
        file[chance.randrange(lines)] = next(supply)
    return deliveries, b"".join(file)


def blame_figures(server, folder, edits=1000):
    """`server` must have a database of its own. A blame is timed on the server, whole.

    The first blame replays every edit. Each later one follows one more edit, and goes on from there.
    """
    path = folder / "busy.py"
    deliveries, content = busy_file(path, edits=edits)
    sizes = []
    for kinds in (Log, (Edit, Checkpoint)):
        wanted = [each for each in deliveries if isinstance(each.event, kinds)]
        for start in range(0, len(wanted), 1000):
            server.api().deliver(*wanted[start : start + 1000])
        seconds_until_views_catch_up(server)
        sizes.append(float(fetch(server.database_url, _SIZE)[0][0]) / 1e6)

    def blame():
        before = _seconds_spent_on_blames(server)
        _blame(server.api(), path, content)
        return (_seconds_spent_on_blames(server) - before) * 1000

    first, later, session = blame(), [], Recording()
    session.prompt("Number the attempts")
    for number in range(21):
        before, content = content, content + b"attempt_%d = retry()\n" % number
        session.edit(str(path), before, content, tool_name="Edit")
        session.send(server.api())
        seconds_until_views_catch_up(server)
        later.append(blame())
    path.write_bytes(content)

    # As in an installed wheel, the commands find their modules compiled.
    env = server.env | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}

    def run(*command):
        return lambda: subprocess.run(command, env=env, cwd=folder, capture_output=True, check=True)

    figures = {
        "first_blame_ms": first,
        "next_blame_ms": median(later),
        "edits_mb": sizes[1] - sizes[0],  # the log and every view, with checkpoints and indexes
        "why_ms": median_ms([run(BACKSTORY, "why", "busy.py:1000")] * 11),
        "python_ms": median_ms([run(sys.executable, "-c", "pass")] * 11),
        "write_ms": _write_ms(server),
    }
    with memory_samples(server.process.pid) as memory:
        figures["write_while_blaming_ms"] = _write_ms_while_blaming(server, path, deliveries)
    return figures | {"memory_mb": max(memory)}


def _blame(api, path, content=None, **fields):
    body = msgspec.json.encode({"file_path": str(path), "content_base64": content, **fields})
    api.request("POST", "/files/blame", content=body).raise_for_status()


def _write_ms(server, seconds=3):
    """The median time of one client's writes, one after the other."""
    api, deadline = server.new_space(), time.monotonic() + seconds
    write = partial(api.post, "/terminal-logs", event_type="note", content="hello")
    return median_ms(iter(lambda: write if time.monotonic() < deadline else None, None))


def _write_ms_while_blaming(server, path, deliveries, clients=4):
    """Each blame asks for an older version than the one before, so that it replays from the start."""
    edits = [each.event for each in reversed(deliveries) if isinstance(each.event, Edit)]
    waiting, finished = iter(edits), threading.Event()

    def keep_blaming():
        while not finished.is_set():
            _blame(server.api(), path, change_id=change_id_of(next(waiting).tool_use_id, str(path)))

    threads = [threading.Thread(target=keep_blaming) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        return _write_ms(server)
    finally:
        finished.set()
        for thread in threads:
            thread.join()


def _seconds_spent_on_blames(server):
    sums = re.findall(
        r"^backstory_request_seconds_sum.*/files/blame.* (\S+)$", server.http.get("/metrics").text, re.M
    )
    return sum(map(float, sums))
