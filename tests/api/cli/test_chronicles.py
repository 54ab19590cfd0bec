import json
import sys
import uuid

import pytest

from ingest.events.base import Place
from ingest.events.conversation import SessionEnded
from tests.harness.history import Recording
from tests.harness.volundr import Volundr

STAND_IN = f"""#!{sys.executable}
import json, os, sys
print(json.dumps([sys.argv, os.getcwd(), os.environ["BACKSTORY_SESSION"]]))
sys.exit(3)
"""


@pytest.fixture
def agents(tmp_path):
    """An environment whose PATH holds nothing but stand-ins."""
    (tmp_path / "bin").mkdir()
    for name in ("claude", "codex", "gemini"):
        (tmp_path / "bin" / name).write_text(STAND_IN)
        (tmp_path / "bin" / name).chmod(0o755)
    return {"PATH": str(tmp_path / "bin")}


def chronicle_of(server, folder, ai_tool):
    work = Recording(place=Place(cwd=str(folder)), ai_tool=ai_tool, model="--yolo")
    work.prompt("--help $(touch hit) \x1b[2J and @secrets.txt\0")
    work.add(SessionEnded)
    work.send(server.api())
    return Volundr(server.api()).chronicle(work.session)


def test_chronicles_are_listed_and_shown_as_plain_text(server, tmp_path):
    chronicle = chronicle_of(server, tmp_path, "codex")
    listed = server.cli("chronicles", "--project", tmp_path.name).stdout
    shown = server.cli("chronicles", chronicle["id"][:8]).stdout
    assert chronicle["id"][:8] in listed
    assert ("\x1b" in listed + shown, "$(touch hit)" in shown) == (False, True)
    assert server.cli_json("chronicles", chronicle["session_id"]) == chronicle


@pytest.mark.parametrize(
    ("ai_tool", "start"),
    [
        ("claude", ["claude", "--session-id", "{session}", "--model=--yolo"]),
        ("gemini", ["gemini", "--model=--yolo", "--prompt-interactive"]),
    ],
)
def test_reforge_becomes_the_parents_agent_in_its_folder(server, tmp_path, agents, ai_tool, start):
    parent = chronicle_of(server, tmp_path, ai_tool)
    done = server.cli("reforge", parent["id"], env=agents)
    (program, *flags, briefing), folder, session = json.loads(done.stdout)
    assert [program.rpartition("/")[2], *flags] == [part.format(session=session) for part in start]
    assert (done.returncode, folder, uuid.UUID(session).version) == (3, str(tmp_path), 4)
    assert (briefing[0], "$(touch hit)" in briefing, " @secrets" in briefing) == ("#", True, False)
    assert Volundr(server.api()).chronicle(session)["parent_chronicle_id"] == parent["id"]


def test_another_agent_starts_here_with_its_own_model_when_the_folder_is_gone(server, tmp_path, agents):
    parent = chronicle_of(server, tmp_path / "gone", "claude")
    done = server.cli("reforge", parent["id"], "--agent", "codex", env=agents, cwd=tmp_path)
    arguments, folder, session = json.loads(done.stdout)
    assert (len(arguments), folder, "is not a folder here" in done.stderr) == (2, str(tmp_path), True)
    draft = Volundr(server.api()).chronicle(session)
    assert (draft["ai_tool"], draft["model"], draft["folder"]) == ("codex", None, str(tmp_path))


def test_printing_or_a_missing_agent_leaves_nothing_behind(server, tmp_path, agents):
    parent = chronicle_of(server, tmp_path, "cursor")
    printed = server.cli("reforge", parent["id"], "--print", env=agents).stdout
    assert ("$(touch hit)" in printed, "cursor-agent --model=" in printed) == (True, True)
    refused = server.cli("reforge", parent["id"], env=agents)
    assert (refused.returncode, "`cursor-agent` is not on the PATH" in refused.stderr) == (1, True)
    assert server.api().get("/sessions", project=tmp_path.name)["count"] == 1


def test_an_agent_that_cannot_be_started_leaves_no_session(server, tmp_path, agents):
    parent = chronicle_of(server, tmp_path, "codex")
    (tmp_path / "bin" / "codex").write_text("#!/no/such/interpreter\n")
    refused = server.cli("reforge", parent["id"], env=agents)
    assert (refused.returncode, "Cannot start" in refused.stderr) == (1, True)
    assert server.api().get("/sessions", project=tmp_path.name)["count"] == 1
