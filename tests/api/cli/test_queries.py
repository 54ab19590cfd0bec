import gc
import os
import subprocess
import sys

import pytest

from api.cli.main import COMMANDS, main
from ingest.events.base import Place
from tests.harness.history import Recording
from tests.harness.postgres import fetch
from tests.harness.server import BACKSTORY, Server, environment

HOSTILE = "\x1b]0;title\x07\x1b[2J"


@pytest.fixture(scope="module")
def recorded(databases, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("queries"), databases.migrated()).start()
    (server.folder / "a.bin").touch()
    recording = Recording("session-1", ai_tool="codex")
    recording.prompt(f"rename it {HOSTILE}")
    first = recording.edit(str(server.folder / "a.bin"), b"old\n", b"\xff\r\n")
    recording.prompt("x " * 200 + "now the needle")
    recording.edit(str(server.folder / "a.bin"), b"\xff\r\n", b"last\n")
    recording.edit("/elsewhere/a.bin", None, b"another file\n")
    recording.send(server.api())
    yield server, first
    server.stop()


def test_sessions_and_log_show_recorded_text_as_text(recorded):
    server, first = recorded
    sessions, log = server.cli("sessions").stdout, server.cli("log", "a.bin").stdout
    assert sessions.splitlines()[1].split()[0] == "session-1"
    assert [line.split()[0] for line in log.splitlines()][:2] == ["session", ">"]
    assert log.index("rename it \\x1b]0;title") < log.index(first[:8])
    assert "\x1b" not in sessions + log


def test_search_shows_the_place_of_the_match(recorded):
    server, _ = recorded
    assert server.cli("search", "the", "NEEDLE").stdout.splitlines()[1].endswith("x now the needle")
    assert server.cli_json("search", "haystack")["count"] == 0


def test_show_gives_a_pipe_the_exact_bytes(recorded):
    server, first = recorded

    def show(*arguments):
        command = [BACKSTORY, "show", "a.bin", *arguments]
        return subprocess.run(
            command, env=server.env, cwd=server.folder, capture_output=True, check=True
        ).stdout

    assert show("--at", first[:8]) == b"\xff\r\n"
    assert show() == b"last\n"
    assert show("--before", "session-1") == b"old\n"
    assert show("--diff").endswith(b"+last\n")
    refused = server.cli("show", "a.bin", "--at", "zzz")
    assert (refused.returncode, refused.stderr.count("\n"), "zzz" in refused.stderr) == (1, 1, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(("log", ""), "empty"), (("show", "b\udcff"), "UTF-8"), (("search", "\udcff"), "UTF-8")],
)
def test_an_unusable_argument_gets_one_sentence(recorded, arguments, cause):
    refused = recorded[0].cli(*arguments)
    assert (refused.returncode, refused.stderr.count("\n"), cause in refused.stderr) == (1, 1, True)


def test_the_version_is_the_servers(recorded):
    server, _ = recorded
    assert server.cli("--version").stdout.strip() == server.http.get("/health").json()["version"]


def test_verify_finds_damage_and_rebuild_mends_it(recorded):
    server, _ = recorded
    before = server.api().get("/code-changes")
    fetch(server.database_url, "DELETE FROM views.changes")
    damaged = server.cli("verify")
    assert (damaged.returncode, "backstory rebuild changes" in damaged.stderr) == (1, True)
    assert server.cli_json("rebuild", "changes")["position"] == server.cli_json("status")["head"]
    assert server.api().get("/code-changes") == before
    assert server.cli_json("verify") == {"ok": True, "differences": []}
    assert "no view called 'nope'" in server.cli("rebuild", "nope").stderr


def test_a_file_has_one_history_under_a_symlinked_folder(recorded, tmp_path):
    server, _ = recorded
    real, link = tmp_path / "real", tmp_path / "link"
    real.mkdir()
    link.symlink_to(real)
    (real / "b.py").touch()
    for session, root, before, after in (("by-link", link, b"0\n", b"1\n"), ("direct", real, b"1\n", b"2\n")):
        recording = Recording(session, place=Place(root=str(root), root_commit="abc"))
        recording.edit(str(root / "b.py"), before, after)
        recording.send(server.api())
        inside = {"cwd": link, "env": {"PWD": str(link)}}
        assert server.cli("show", "b.py", **inside).stdout == after.decode()
    assert len(server.cli_json("log", "b.py", cwd=real)["code_changes_by_terminal"]) == 2
    assert server.cli("show", "b.py", "--before", "by-link", cwd=real).stdout == "0\n"
    [file] = server.api().post("/file-checkpoints/revert", session_id="by-link")["files"]
    assert [change["session_id"] for change in file["later_changes"]] == ["direct"]


def test_forget_takes_the_start_of_a_session_id_unless_it_fits_none_or_several(start_server):
    server = start_server()
    for session in ("abc-1", "abd-2"):
        server.api().post("/terminal-logs", session_id=session, event_type="user_prompt", content="hello")
    codes = [server.cli("forget", "--session", start, "--yes").returncode for start in ("x", "ab", "abc")]
    assert codes == [1, 1, 0]
    assert [log["session_id"] for log in server.api().get("/terminal-logs/list")["logs"]] == ["abd-2"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("mkdir gone; cd gone; rmdir ../gone; $0 sessions", "The current folder no longer exists"),
        ("$0 search ' '", "The search is blank"),
        ("$0 show a.bin --before ' '", "The session's id is empty"),
        ("$0 chronicles --limit 500", "--limit must be <= 200"),
    ],
)
def test_a_slip_gets_a_sentence_that_names_it(recorded, command, cause):
    server, _ = recorded
    done = subprocess.run(
        ["sh", "-c", command, BACKSTORY], env=server.env, cwd=server.folder, capture_output=True, text=True
    )
    assert done.returncode
    assert cause in " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("why a.py 200", "The argument '200' is one too many; write it as in `backstory why src/auth.ts:42`"),
        ("search word --nonsense", "There is no option '--nonsense';"),
        ("why", "PLACE is missing; write it as in"),
        ("why a.py:1 --rev", "--rev needs a value;"),
        ("why a.py:1 --jsno", "There is no option '--jsno'; try `--json`, or see `backstory why --help`"),
        ("why a.py:1 --rev a --rev b", "--rev is given twice;"),
        ("why a.py:1 --json=maybe", "--json takes no value, not 'maybe';"),
        ("sessions --limit x", "--limit takes a whole number, not 'x';"),
        ("sessions --limit 0", "--limit must be >= 1;"),
        ("tier me gold", "TIER takes one of free, pro, not 'gold';"),
        ("blam a.py", "There is no command 'blam'; try `blame`, or see `backstory --help`"),
        ("token make", "There is no command 'make'; write it as in `backstory token create alice`"),
        ("token create", "NAME is missing; write it as in `backstory token create alice --space payments`"),
        ("status \x1b[2J", "The argument '\\x1b[2J' is one too many;"),
    ],
)
def test_a_usage_error_is_one_sentence_with_the_cause_and_the_fix(usage_error, typed, said):
    assert usage_error(*typed.split()).startswith(f"backstory: {said}")


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - {"search"}))  # which looks for any text
def test_every_command_names_an_unknown_option(usage_error, command):
    assert "There is no option '--nonsense'" in usage_error(command, "--nonsense")


@pytest.fixture
def usage_error(monkeypatch, capsys, tmp_path):
    """Runs the program in this process, which is quicker, and gives the one line that it prints."""
    monkeypatch.setattr(os, "environ", environment(tmp_path))
    monkeypatch.setattr(gc, "freeze", lambda: None)
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["backstory", *words])
        with pytest.raises(SystemExit, match="2"):
            main()
        printed = capsys.readouterr()
        [sentence] = printed.err.splitlines()
        assert (printed.out, sentence.endswith(" --help`.")) == ("", True)
        return sentence

    return run
