import json
import signal
import ssl
import stat
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ingest.capture.preferences import Destination, enrol
from ingest.capture.spool import Queue, deliver_spool, drain, refused_count, spooled_count
from ingest.capture.worktree import find_worktree
from tests.harness.agent import Agent
from tests.harness.server import free_port, wait_until

STORED = (200, {}, {"stored": 1})


@pytest.fixture
def fake(home, monkeypatch):
    """A server that answers as `fake.answer(request)` says."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"]))
            self.at = time.monotonic()
            server.requests.append(self)
            status, headers, answer = server.answer(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("BACKSTORY_URL", server.url)
        yield server
        server.shutdown()


def prompts(api):
    return [log["content"] for log in api.get("/terminal-logs/list", event_type="user_prompt")["logs"]]


def test_an_edit_can_be_queried_as_soon_as_the_hook_exits(live, repository):
    agent = Agent(repository.root)
    agent.prompt("shout \0 \ud83d")
    agent.edit("app.py", "two", "TWO")
    before = live.get("/file-checkpoints/reconstruct", file_path="app.py", session_id=agent.session_id)
    assert (before["content"], before["exact"], spooled_count()) == ("one\ntwo\nthree\n", True, 0)
    assert len(prompts(live)) == 1


def test_events_outlast_a_server_that_is_down_or_hangs_and_arrive_once(repository, start_server, monkeypatch):
    port = free_port()
    monkeypatch.setenv("BACKSTORY_URL", f"http://127.0.0.1:{port}")
    agent = Agent(repository.root)
    agent.prompt("while down")
    server = start_server(port=port)
    agent.prompt("back")
    early, late = reversed(server.api().get("/terminal-logs/list")["logs"])
    assert (early["content"], late["content"]) == ("while down", "back")

    server.process.send_signal(signal.SIGSTOP)
    try:
        agent.prompt("hung")
    finally:
        server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: spooled_count() == 0)
    assert prompts(server.api()) == ["hung", "back", "while down"]


def test_the_hook_returns_while_the_server_is_still_silent(fake, repository):
    release = threading.Event()
    fake.answer = lambda request: release.wait(30) and STORED
    Agent(repository.root).prompt("one")
    assert spooled_count() == 1
    release.set()
    wait_until(lambda: spooled_count() == 0)


def test_a_server_behind_tls_is_reached_from_the_background(fake, repository, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    repository.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        f" -addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {certificate}"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    fake.socket, fake.answer = context.wrap_socket(fake.socket, server_side=True), lambda request: STORED
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("BACKSTORY_URL", fake.url.replace("http", "https"))
    Agent(repository.root).prompt("over TLS")
    wait_until(lambda: spooled_count() == 0)
    assert b"over TLS" in fake.requests[0].body


def test_a_spooled_event_goes_only_to_its_own_server_and_space(agent, repository, server, monkeypatch):
    agent.prompt("for the server that is down")
    worktree, (first, second) = find_worktree(str(repository.root)), (server.new_space(), server.new_space())
    Queue(Destination(server.url, space=first.space)).add(
        [b'{"id":"1","event":{"kind":"log","event_type":"user_prompt","content":"for the first space"}}']
    )
    monkeypatch.delenv("BACKSTORY_URL")
    enrol(worktree, Destination(server.url, space=second.space))
    agent.prompt("for the second space")
    assert (prompts(first), prompts(second)) == (["for the first space"], ["for the second space"])
    assert spooled_count() == 1


def test_a_429_is_waited_out(fake, repository):
    fake.answer = lambda request: (429, {"Retry-After": "2"}, {}) if len(fake.requests) == 1 else STORED
    agent = Agent(repository.root)
    agent.prompt("one")
    agent.prompt("two")
    wait_until(lambda: spooled_count() == 0)
    assert fake.requests[1].at - fake.requests[0].at >= 2


@pytest.fixture
def stranded(team, repository, monkeypatch):
    """A member whose token was revoked after one prompt, so that a second waits in the spool."""
    member = team.member()
    monkeypatch.setenv("BACKSTORY_URL", team.server.url)
    monkeypatch.setenv("BACKSTORY_TOKEN", member.token)
    Agent(repository.root).prompt("accepted")
    team.revoke(member)
    wait_until(lambda: member.request("GET", "/whoami").status_code == 401)
    Agent(repository.root).prompt("stranded")
    monkeypatch.delenv("BACKSTORY_TOKEN")
    return member


def test_events_of_a_refused_token_wait_for_one_that_reaches_their_space(stranded, team, cli):
    other, renewed = team.member(), team.member(name=stranded.name)
    assert "keeps 1 event" in cli("login", team.server.url, stdin=other.token)
    assert (prompts(other), spooled_count()) == ([], 1)
    assert "keeps" not in cli("login", team.server.url, stdin=renewed.token)
    assert prompts(renewed) == ["stranded", "accepted"]


@pytest.mark.parametrize("token", ["mistyped", "\u201cpasted with quotes\u201d"], ids=["ascii", "curly"])
def test_events_of_a_token_that_never_worked_go_only_to_one_who_adopts_them(
    team, repository, cli, monkeypatch, token
):
    member = team.member()
    monkeypatch.setenv("BACKSTORY_URL", team.server.url)
    monkeypatch.setenv("BACKSTORY_TOKEN", token)
    Agent(repository.root).prompt("whose")
    monkeypatch.delenv("BACKSTORY_TOKEN")
    assert "--adopt" in cli("login", team.server.url, stdin=member.token)
    assert prompts(member) == []
    cli("login", team.server.url, "--adopt", stdin=member.token)
    assert (prompts(member), spooled_count()) == (["whose"], 0)


def test_events_for_a_named_space_are_counted_and_never_adopted(team, repository, cli):
    member = team.member()
    Queue(Destination(team.server.url, "mistyped", "elsewhere")).add([b"{}"])
    assert "1 event for the space elsewhere" in cli("login", team.server.url, "--adopt", stdin=member.token)
    assert spooled_count() == 1


def test_another_program_on_the_port_does_not_swallow_events(fake, repository):
    for answer in ((200, {}, "hello"), (404, {}, {}), (400, {}, "bad"), (500, {}, {})):
        fake.answer = lambda request, answer=answer: answer
        Agent(repository.root).prompt("one")
    assert spooled_count() == 4


def test_a_rejected_upload_is_set_aside_and_holds_up_nothing(fake):
    fake.answer = lambda request: (422, {}, {"detail": "no"}) if b"bad" in request.body else STORED
    for line in (b'"good"', b'"bad"', b'"fine"'):
        Queue(Destination(fake.url)).add([line])
    deliver_spool(fake.url)
    assert (spooled_count(), refused_count()) == (0, 1)


def test_an_upload_that_a_proxy_refuses_is_kept_and_not_sent_again_at_once(fake):
    fake.answer = lambda request: (413, {}, "Request Entity Too Large")
    queue = Queue(Destination(fake.url))
    queue.add([b'"large"'])
    drain(queue)
    assert (len(fake.requests), spooled_count()) == (1, 1)


def test_a_backlog_goes_in_requests_of_bounded_size(fake):
    fake.answer = lambda request: STORED
    Queue(Destination(fake.url)).add([b'"%b"' % (b"x" * 100_000)] * 100 + [b"1"] * 2000)
    deliver_spool(fake.url)
    batches = [json.loads(request.body)["events"] for request in fake.requests]
    assert sum(map(len, batches)) == 2100
    assert max(map(len, batches)) <= 500
    assert max(len(request.body) for request in fake.requests) < 2_200_000


def test_only_its_owner_can_open_the_spool(agent, spool):
    agent.shell("echo x > made")
    assert stat.S_IMODE(spool.folder.stat().st_mode) == 0o700


def test_a_sessions_start_brings_up_the_local_server(repository, cli, database_url, monkeypatch):
    monkeypatch.setenv("BACKSTORY_PORT", str(free_port()))
    monkeypatch.setenv("BACKSTORY_DATABASE_URL", database_url)
    try:
        Agent(repository.root).send("SessionStart", source="startup")
        wait_until(lambda: spooled_count() == 0, 60)
    finally:
        cli("stop")
