"""`stats --code` in a clone of 100,000 lines, of which agents wrote half."""

import random
import subprocess

from ingest.events.base import Place
from tests.bench import text
from tests.bench.stage import seconds_until_views_catch_up, timed
from tests.harness.history import Recording

FILES, LINES, EDITS = 1000, 100, 5


def _lines(chance, count):
    lines = []
    while len(lines) < count:
        lines += text.lines(chance, count)
    return lines[:count]


def code_stats(stage):
    root, chance = (stage.folder / "counted").resolve(), random.Random(1)
    subprocess.run(["git", "init", "--quiet", root], check=True)
    with stage.server() as server:
        for number in range(FILES):
            work = Recording(ai_tool="codex", model=f"model{number % 3}", place=Place(root=str(root)))
            path, lines = root / f"package{number % 30}/module{number}.py", _lines(chance, LINES // 2)
            for _ in range(EDITS):
                before, place = b"".join(lines), chance.randrange(len(lines))
                lines[place:place] = _lines(chance, LINES // 2 // EDITS)
                work.edit(str(path), before, b"".join(lines))
            work.send(server.api())
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(b"".join(lines))
        seconds_until_views_catch_up(server)
        found = {}
        seconds = timed(lambda: found.update(server.cli_json("stats", "--code", cwd=root)))
    assert (found["lines"], round(found["agent_share"], 1)) == (FILES * LINES, 0.5), found
    stage.at_most(f"stats --code of {FILES * LINES:,} lines in {FILES:,} files", seconds, 10, "s")
