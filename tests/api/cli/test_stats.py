import subprocess
from datetime import UTC, datetime

import pytest

from ingest.events.base import Place
from ingest.events.conversation import Usage
from tests.harness.history import Recording


def code(name, count):
    return "".join(
        f"{name}_{number} = compute_the_{name}_value({number})\n" for number in range(count)
    ).encode()


@pytest.fixture(scope="module")
def member(team):
    member = team.member()
    for start, model, cost in [
        (datetime(2026, 1, 15, 23, 30, tzinfo=UTC), "priced", "1.5"),
        (datetime(2026, 7, 15, 22, 30, tzinfo=UTC), "\x1b[2Jnew", None),
    ]:
        work = Recording(start=start, model=model)
        work.add(Usage, message_id="m", output_tokens=1200, cost=cost)
        work.send(member)
    return member


def token_of(member):
    return {"BACKSTORY_TOKEN": member.headers["Authorization"].removeprefix("Bearer ")}


@pytest.mark.parametrize(
    ("zone", "days"),
    [
        ("UTC", ["2026-07-15", "2026-01-15"]),
        ("Europe/London", ["2026-07-15", "2026-01-15"]),
        ("Europe/Paris", ["2026-07-16", "2026-01-16"]),
        ("JST-9", ["2026-07-16", "2026-01-16"]),
    ],
)
def test_days_and_dates_are_local(team, member, zone, days):
    dates = ("--since", days[1], "--until", days[0])
    reply = team.server.cli_json("stats", *dates, env=token_of(member) | {"TZ": zone})
    assert [row["key"] for row in reply["rows"]] == days


def test_the_table_marks_a_cost_that_leaves_tokens_out(team, member):
    printed = team.server.cli("stats", "--by", "model", env=token_of(member)).stdout
    assert [line.split()[::4] for line in printed.splitlines()[1:4]] == [
        ["priced", "$1.50"],
        [r"\x1b[2Jnew", "unknown"],
        ["total", "*$1.50"],
    ]
    assert r"leaves out 1,200 tokens with no known price (model: \x1b[2Jnew)." in printed


def test_code_gives_the_agents_share_and_what_survives(server, tmp_path):
    root = tmp_path.resolve()
    subprocess.run(["git", "init", "--quiet", root], check=True)
    place = Place(root=str(root))
    first = Recording(ai_tool="codex", model="one", place=place)
    first.edit(f"{root}/src/a.py", None, code("kept", 6) + code("replaced", 4))
    first.edit(f"{root}/src/gone.py", None, code("gone", 5))
    first.edit(f"{root}/old_name.py", None, code("renamed", 5))
    first.send(server.api())
    second = Recording(start=datetime.now(UTC), ai_tool="claude-code", model="two", place=place)
    second.edit(f"{root}/src/a.py", code("kept", 6) + code("replaced", 4), code("kept", 6) + code("new", 2))
    second.send(server.api())
    (root / "src").mkdir()
    on_disk = {
        "src/a.py": code("kept", 6) + code("new", 2) + code("typed", 2),
        "src/copy.py": code("kept", 6),
        "new_name.py": code("renamed", 5),
        ".gitignore": b"built.py\n",
        "built.py": code("built", 50),
        ".env": b"KEY=1\n",
        "logo.png": b"\0\n\n",
    }
    for name, content in on_disk.items():
        (root / name).write_bytes(content)

    def figures(*path):
        reply = server.cli_json("stats", "--code", *path, cwd=root / "src")
        rows = [(row["model"], row["lines_written"], row["lines_surviving"]) for row in reply["rows"]]
        return reply["lines"], reply["agent_lines"], rows

    assert figures() == (22, 13, [("one", 20, 11), ("two", 2, 2)])
    assert figures(".") == (16, 8, [("one", 15, 6), ("two", 2, 2)])
    assert "13 of 22 lines (59.1%) in 4 files" in server.cli("stats", "--code", cwd=root).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--code"], "not in a git repository"),
        (["--code", "nowhere"], "no file or folder nowhere"),
        (["--code", "--by", "model"], "takes no --by"),
        (["src"], "goes with --code"),
        (["--since", "last week"], "--since"),
    ],
)
def test_a_mistake_gets_one_sentence(server, arguments, cause):
    done = server.cli("stats", *arguments)
    assert (done.returncode, cause in done.stderr, done.stderr.count("\n")) == (1, True, 1)
