"""Blaming a 2,000-line file that has 1,000 recorded edits."""

import random
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from statistics import median

import msgspec

from ingest.events.base import Place
from ingest.events.conversation import Log
from ingest.events.files import Checkpoint, Edit
from tests.bench import text
from tests.bench.stage import median_ms, seconds_until_views_catch_up
from tests.harness.history import Recording
from tests.harness.postgres import fetch
from tests.harness.server import BACKSTORY

_SIZE = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"


def busy_file(path, lines=2000, edits=1000):
    """Sessions of 50 edits, 5 to a prompt, with a hand edit between sessions. Gives the last content too."""
    chance, supply = random.Random(4), iter(text.code_lines()[lines:] * 2)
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


def blame_figures(server, folder):
    """`server` must have a database of its own. A blame is timed on the server, whole.

    The first blame of some content replays its edits; the next ones reuse the result.
    """
    path = folder / "busy.py"
    deliveries, content = busy_file(path)
    path.write_bytes(content)
    sizes = []
    for kinds in (Log, (Edit, Checkpoint)):
        server.api().deliver(*(each for each in deliveries if isinstance(each.event, kinds)))
        seconds_until_views_catch_up(server)
        sizes.append(float(fetch(server.database_url, _SIZE)[0][0]) / 1e6)

    # As in an installed wheel, the commands find their modules compiled.
    env = server.env | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}

    def run(*command):
        return lambda: subprocess.run(command, env=env, cwd=folder, capture_output=True, check=True)

    def blame(ending=b""):
        body = msgspec.json.encode({"file_path": str(path), "content_base64": content + ending})
        before = _seconds_spent_on_blames(server)
        server.api().request("POST", "/files/blame", content=body).raise_for_status()
        return (_seconds_spent_on_blames(server) - before) * 1000

    return {
        "first_blame_ms": median(blame(b"%d" % number) for number in range(21)),
        "next_blame_ms": median(blame() for _ in range(21)),
        "edits_mb": sizes[1] - sizes[0],  # the log and every view, with checkpoints and indexes
        "why_ms": median_ms([run(BACKSTORY, "why", "busy.py:1000")] * 11),
        "python_ms": median_ms([run(sys.executable, "-c", "pass")] * 11),
    }


def _seconds_spent_on_blames(server):
    sums = re.findall(
        r"^backstory_request_seconds_sum.*/files/blame.* (\S+)$", server.http.get("/metrics").text, re.M
    )
    return sum(map(float, sums))
