import hashlib
import shlex
import time

import pytest

from ingest.masking.credentials import mask_text
from tests.harness.history import Recording
from tests.harness.postgres import fetch
from tests.harness.server import LOCAL_USER
from tests.harness.team import Member, Team

KEY = b"ghp_" + b"k" * 36


def test_the_first_token_ends_local_mode_for_good_and_tells_the_owner_how_to_keep_their_history(start_server):
    server = start_server()
    assert server.api().get("/whoami") == {
        "actor": LOCAL_USER,
        "role": "admin",
        "spaces": [LOCAL_USER],
        "team": False,
    }
    work = Recording()
    work.edit("/w/a.py", b"key = " + KEY, b"key = None")
    work.send(server.api("my project"))

    made = server.cli("token", "create", "alice", "--space", "pay", "--space", "web")
    alice = Member(server.http, None, "alice", made.stdout.strip())
    assert alice.get("/whoami") == {
        "actor": "alice",
        "role": "writer",
        "spaces": ["alice", "pay", "web"],
        "team": True,
    }
    assert server.api().request("GET", "/sessions").status_code == 401
    assert alice.at("my project").request("GET", "/sessions").status_code == 403
    assert mask_text(alice.token) == "[masked]"
    assert fetch(server.database_url, "SELECT hash FROM state.tokens") == [
        (hashlib.sha256(alice.token.encode()).digest(),)
    ]

    advised = shlex.split(made.stderr.rpartition("run: ")[2])[1:]
    owner = Member(server.http, "my project", LOCAL_USER, server.cli_json(*advised)["token"])
    assert owner.get("/file-checkpoints/reconstruct", file_path="a.py", session_id=work.session)["exact"]

    assert server.cli_json("token", "revoke", "alice") == {"name": "alice", "revoked": 1}
    listed = server.cli("token", "list").stdout
    assert "alice, pay, web" in listed
    assert alice.token not in listed
    Team(server).revoke(owner)
    assert start_server("--role", "api").api().request("GET", "/sessions").status_code == 401


def test_the_switch_to_team_mode_and_a_revocation_reach_busy_and_idle_nodes_within_a_second(start_server):
    busy, idle = start_server("--role", "api"), start_server("--role", "api")
    assert idle.api().get("/whoami")["team"] is False

    def holds_within_a_second(refused):
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline:
            refused(busy)
            time.sleep(0.05)
        return refused(busy) and refused(idle)

    member = Team(busy).member()
    assert holds_within_a_second(lambda node: node.http.get("/api/v1/whoami").status_code == 401)
    assert idle.http.get("/api/v1/whoami", headers=member.headers).is_success
    Team(busy).revoke(member)
    assert holds_within_a_second(
        lambda node: node.http.get("/api/v1/whoami", headers=member.headers).status_code == 401
    )


def test_a_node_that_cannot_read_the_tokens_admits_nobody(start_server):
    server = start_server("--role", "api")
    member = Team(server).member()
    member.get("/whoami")
    fetch(server.database_url, "ALTER TABLE state.tokens RENAME TO unreadable")
    time.sleep(1)
    assert member.request("GET", "/whoami").status_code == 503
    assert server.http.get("/health").is_success
    fetch(server.database_url, "ALTER TABLE state.unreadable RENAME TO tokens")
    member.get("/whoami")


def test_an_address_that_is_not_loopback_needs_tokens(start_server):
    server = start_server("--role", "api", "--host", "0.0.0.0")
    refused = server.http.get("/api/v1/whoami")
    assert (refused.status_code, refused.headers["www-authenticate"]) == (401, 'Bearer realm="backstory"')


def test_a_token_past_its_rate_is_told_when_to_return_and_others_go_on(start_server):
    team = Team(start_server("--role", "api", rate_limit=60))
    eager, other = team.member(), team.member()
    refused = next(reply for _ in range(400) if (reply := eager.request("GET", "/whoami")).is_error)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    other.get("/whoami")
    time.sleep(1)
    eager.get("/whoami")


@pytest.mark.parametrize("token", ["backstory_" + "x" * 43, "another program's key"])
def test_local_mode_ignores_a_token_that_it_does_not_know(server, token):
    assert Member(server.http, None, "", token).get("/whoami")["actor"] == LOCAL_USER


@pytest.mark.parametrize("spelling", ["bearer {}", "BEARER  {}"])
def test_the_bearer_scheme_may_be_in_any_case(team, spelling):
    headers = {"Authorization": spelling.format(team.member().token)}
    assert team.server.http.get("/api/v1/whoami", headers=headers).is_success


def test_a_team_server_answers_behind_a_proxy(team):
    headers = {"Host": "backstory.example.com", "X-Forwarded-For": "192.0.2.1"}
    assert team.server.http.get("/ready", headers=headers).is_success
    assert team.server.http.get("/api/v1/whoami", headers=headers | team.member().headers).is_success


def test_the_actor_comes_from_the_token(team):
    member = team.member("shared").at("shared")
    member.post("/terminal-logs", event_type="user_prompt", session_id=member.name, actor="boss")
    recorded = fetch(team.server.database_url, "SELECT actor FROM log.events WHERE session = $1", member.name)
    assert recorded == [(member.name,)]


def test_a_reader_may_preview_a_revert_but_not_record_one(team):
    writer, work = team.member(), Recording()
    work.edit("/w/a.py", b"1\n", b"2\n")
    work.send(writer)
    reader = team.member(writer.name, role="reader").at(writer.name)
    assert reader.post("/file-checkpoints/revert", session_id=work.session)["files"][0]["content"] == "1\n"
    applying = {"session_id": work.session, "dry_run": False}
    assert reader.request("POST", "/file-checkpoints/revert", json=applying).status_code == 403


def test_status_names_only_the_spaces_that_the_caller_reaches(team):
    fetch(team.server.database_url, "INSERT INTO state.set_aside VALUES ('pay', 'views', 'logs', 1, 'Error')")
    assert team.member().get("/status")["set_aside"] == []
    for member in (team.member("pay"), team.member(role="admin")):
        assert [event["space"] for event in member.get("/status")["set_aside"]] == ["pay"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["create", " alice"], "cannot be a name"), (["revoke", "nobody"], "has no valid token")],
)
def test_a_wrong_name_is_refused_in_a_sentence(team, arguments, cause):
    done = team.server.cli("token", *arguments)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert cause in done.stderr


def test_a_teammate_sees_no_part_of_a_private_key_that_a_diff_shows_only_the_end_of(team):
    body = b"".join(b"%d" % line + b"keymaterial" * 5 + b"\n" for line in range(6)) + b"Zq==\n"
    key = b"-----BEGIN EC PRIVATE KEY-----\n" + body + b"-----END EC PRIVATE KEY-----\n"
    writer, work = team.member(), Recording()
    work.edit("/w/settings.py", key + b"debug = 1\n", key + b"debug = 0\n")
    work.send(writer)
    teammate = team.member(writer.name).at(writer.name)
    own, shown = (m.get("/code-changes/diff", file_path="settings.py")["diff"] for m in (writer, teammate))
    assert ("keymaterial" in own, "keymaterial" in shown, "+debug = 0" in shown) == (True, False, True)


def test_a_change_of_tier_holds_from_the_next_request(team):
    member = team.member()
    assert team.server.cli_json("tier", member.name, "free") == {"space": member.name, "tier": "free"}
    assert member.get("/sessions")["retention_window"] == "72h"
