"""A review of 50 files, `log -S`, and a hover in real Neovim."""

import random
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from statistics import median

from ingest.events.base import Place
from ingest.events.conversation import Command, Usage
from tests.bench import text
from tests.bench.stage import median_ms, seconds_until_views_catch_up
from tests.harness.history import Recording
from tests.harness.neovim import run_neovim
from tests.harness.server import BACKSTORY
from tests.harness.simulation import GIT_NAMES

_FILES, _LINES, _SESSIONS = 50, 400, 10
_HOVERS = """
    for _ = 1, 10 do hover(1) end
    answers = {}
    for line = 1, 100 do
        vim.api.nvim_buf_set_lines(0, 0, 1, true, { "typed " .. line })
        hover(line * 4)
    end
"""


def review(stage):
    (folder := stage.folder / "review").mkdir()
    with stage.server() as server:
        # As in an installed wheel, the commands find their modules compiled.
        compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(stage.folder / "compiled")}
        env = server.env | GIT_NAMES | compiled

        def run(command):
            return subprocess.run(command, shell=True, env=env, cwd=folder, capture_output=True, check=True)

        _record_branch(server, folder, run)
        for work, command, limit in (
            (f"`backstory review` of {_FILES} files with {_FILES * _SESSIONS} edits", "review", 2000),
            ("`backstory log -S` in them", "log -S 'return None'", None),
        ):
            milliseconds = median_ms([lambda command=command: run(f"{BACKSTORY} {command}")] * 5)
            if limit:
                stage.at_most(work, milliseconds, limit, "ms")
            else:
                stage.report(work, f"{milliseconds:.0f} ms")
        if shutil.which("nvim"):
            answers, _ = run_neovim(folder / "file0.py", _HOVERS, env)
            assert any(answer["text"] for answer in answers)
            stage.at_most(
                "A hover in Neovim, just after a keystroke", median(a["ms"] for a in answers), 20, "ms"
            )


def _record_branch(server, folder, run):
    """Each session edits every file once, ten files to a request."""
    chance, code = random.Random(7), text.code_lines()
    files = {folder / f"file{n}.py": code[n * _LINES : (n + 1) * _LINES] for n in range(_FILES)}
    supply = iter(code[_FILES * _LINES :] * 2)
    for path, lines in files.items():
        path.write_bytes(b"".join(lines))
    run("git init -q -b main && git add . && git commit -qm base && git checkout -qb work")
    place = Place(root=str(folder), root_commit=run("git rev-parse HEAD").stdout.decode().strip())
    for number in range(_SESSIONS):
        start = datetime.now(UTC) - timedelta(hours=_SESSIONS - number)
        session = Recording(start=start, place=place, ai_tool="claude-code", model="claude-sonnet-4-5")
        for step, (path, lines) in enumerate(files.items()):
            if step % 10 == 0:
                session.prompt(text.turn(chance))
            session.reply(text.turn(chance))
            before, at = b"".join(lines), chance.randrange(_LINES - 5)
            lines[at : at + 4] = [next(supply) for _ in range(4)]
            session.edit(str(path), before, b"".join(lines), tool_name="Edit")
            session.add(Usage, message_id=str(step), output_tokens=500)
            if step % 10 == 9:
                session.add(Command, command="pytest -q", output="9 passed", exit_code=0)
        session.send(server.api())
    for path, lines in files.items():
        path.write_bytes(b"".join(lines))
    seconds_until_views_catch_up(server)
