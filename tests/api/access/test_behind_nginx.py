"""The documented nginx block, and clients in a company's network."""

import re
import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from ingest.capture.client import Client, UnreachableError
from tests.harness.server import free_port
from tests.harness.tls import installed, make_certificate, running

DOCS = Path(__file__).parents[3] / "docs/operations.md"


@pytest.fixture(scope="module")
def front(team, tmp_path_factory):
    nginx, folder, port, old_port = (
        installed("nginx"),
        tmp_path_factory.mktemp("nginx"),
        free_port(),
        free_port(),
    )
    certificate, url = make_certificate(folder), f"https://localhost:{port}"
    block = re.search(r"```nginx\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    block = block.replace("listen 443", f"listen 127.0.0.1:{port}").replace(
        "/etc/ssl/backstory", f"{folder}/tls"
    )
    block = block.replace("http://127.0.0.1:8765", team.server.url)
    paths = "".join(
        f"{use}_temp_path {folder};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    moved = f"server {{ listen 127.0.0.1:{old_port}; return 301 {url}$request_uri; }}"
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/log; events {{}}\n"
        f"http {{ access_log off; {paths} {block} {moved} }}"
    )
    with running([nginx, "-e", folder / "log", "-c", folder / "nginx.conf"], port):
        yield SimpleNamespace(
            url=url, port=port, certificate=certificate, old_url=f"http://127.0.0.1:{old_port}"
        )


@pytest.fixture(autouse=True)
def own_network(monkeypatch):
    for name in ("https_proxy", "all_proxy", "no_proxy", "ssl_cert_file"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def proxy(front):
    """It leads every tunnel to nginx, and notes what was asked for."""

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            server.asked.append(self.request.recv(4096).split()[1].decode())
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", front.port)) as far, suppress(OSError):
                other = {self.request: far, far: self.request}
                while chunk := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(chunk)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def who_is(url, member):
    with Client(url, member.token, patience=10) as client:
        return client.get("/api/v1/whoami")["actor"]


def test_the_sign_in_cookie_is_secure(front, team):
    with httpx.Client(
        base_url=front.url, verify=ssl.create_default_context(cafile=front.certificate)
    ) as browser:
        proof = re.search(r'name="proof" value="(\w+)"', browser.get("/sign-in").text)[1]
        browser.post("/sign-in", data={"token": team.member().token, "proof": proof})
        assert [cookie.secure for cookie in browser.cookies.jar] == [True, True]
        assert browser.get("/").status_code == 200


def test_a_proxy_is_used_unless_the_server_is_exempt(front, team, proxy, monkeypatch):
    member = team.member()
    monkeypatch.setenv("SSL_CERT_FILE", str(front.certificate))
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.server_address[1]}")
    assert who_is(front.url, member) == who_is(team.server.url, member) == member.name
    monkeypatch.setenv("NO_PROXY", "localhost")
    assert who_is(front.url, member) == member.name
    assert proxy.asked == [f"localhost:{front.port}"]


def test_a_failure_on_the_way_is_named(front, team, monkeypatch):
    member = team.member()
    with pytest.raises(UnreachableError, match=r"certificate .* is not trusted.*SSL_CERT_FILE"):
        who_is(front.url, member)
    with pytest.raises(UnreachableError, match=f"redirects to '{front.url}';"):
        who_is(front.old_url, member)
    monkeypatch.setenv("HTTPS_PROXY", f"http://ada:word@127.0.0.1:{free_port()}")
    with pytest.raises(UnreachableError, match=r"through the proxy 127\.0\.0\.1"):
        who_is(front.url, member)
