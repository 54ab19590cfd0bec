"""The HTTP client of every command and of import."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from string import punctuation
from typing import Any, NamedTuple, Self, TypeVar
from urllib.parse import SplitResult, quote, urlencode, urljoin, urlsplit

import msgspec

from ingest.capture.preferences import DEFAULT_PORT, loopback_address
from ingest.events.delivery import Delivery, Receipt
from ingest.events.fields import derived_id
from sql.errors import BackstoryError

T = TypeVar("T")

_BUSY = (429, 503)
_NO_ROUTE = "no such route"  # how every version's refusal of an unknown path begins


class UnreachableError(BackstoryError):
    pass


class ServerRefusedError(BackstoryError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def _address_of(url: str) -> SplitResult:
    with suppress(ValueError):
        address = urlsplit(url)
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return address
    raise BackstoryError(f"{url!r} is not a server address; write it like http://127.0.0.1:{DEFAULT_PORT}.")


class _Reply(NamedTuple):
    status: int
    retry_after: str
    location: str
    body: bytes


class _Loopback:
    """Plain HTTP to this machine needs no proxy or TLS, and `http.client` loads 50 ms sooner than httpx2."""

    def __init__(self, address: SplitResult, patience: float) -> None:
        self._url, self._connection = address.geturl(), HTTPConnection(address.netloc, timeout=patience)
        self.close = self._connection.close

    def send(self, method: str, target: str, payload: bytes | None, headers: Mapping[str, str]) -> _Reply:
        reused = self._connection.sock is not None
        try:
            self._connection.request(method, target, payload, headers)
            reply = self._connection.getresponse()
            return _Reply(
                reply.status,
                reply.getheader("Retry-After", ""),
                reply.getheader("Location", ""),
                reply.read(),
            )
        except (OSError, HTTPException) as error:
            self.close()
            if reused and isinstance(error, ConnectionError):  # the server closed an idle connection
                return self.send(method, target, payload, headers)
            raise UnreachableError(
                f"No Backstory server answers at {self._url} ({error}); "
                "start one with `backstory serve --detach`."
            ) from error


class _Network:
    """HTTP to another machine. It obeys HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE."""

    def __init__(self, address: SplitResult, patience: float) -> None:
        import httpx2

        self._url, self._origin = address.geturl(), f"{address.scheme}://{address.netloc}"
        try:
            self._http = httpx2.Client(timeout=patience)
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            raise UnreachableError(
                f"Cannot reach {self._url} ({type(error).__name__}); SSL_CERT_FILE must name a file of "
                "certificates, and HTTPS_PROXY or ALL_PROXY a proxy like http://host:3128."
            ) from error
        self.close = self._http.close

    def send(self, method: str, target: str, payload: bytes | None, headers: Mapping[str, str]) -> _Reply:
        import httpx2

        try:
            reply = self._http.request(method, self._origin + target, content=payload, headers=headers)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise UnreachableError(self._explained(error)) from error
        found = reply.headers
        return _Reply(
            reply.status_code, found.get("Retry-After", ""), found.get("Location", ""), reply.content
        )

    def _explained(self, error: Exception) -> str:
        from urllib.request import getproxies, proxy_bypass

        if "certificate" in str(error).lower():
            return (
                f"The certificate of {self._url} is not trusted ({error}); "
                "if your company issued it, name its authority's certificate in SSL_CERT_FILE."
            )
        address, proxies = urlsplit(self._url), getproxies()
        proxy = not proxy_bypass(address.hostname or "") and (
            proxies.get(address.scheme) or proxies.get("all")
        )
        if proxy:
            return (
                f"Cannot reach {self._url} through the proxy {proxy.rpartition('@')[2]} ({error}); "
                "check HTTPS_PROXY, or add the server to NO_PROXY."
            )
        return f"No Backstory server answers at {self._url} ({error}); check the address and your network."


class Client:
    """One connection to one space of one server. A busy server is retried for `patience` seconds."""

    def __init__(
        self, url: str, token: str | None = None, space: str | None = None, patience: float = 60
    ) -> None:
        address = _address_of(url)
        self.url, self.space, self._patience = url.rstrip("/"), space, patience
        # Two clients with one identity get the same answers.
        self.identity = derived_id(self.url, token or "", space or "")
        self._token = token
        self._prefix = address.path.rstrip("/")
        # A header cannot hold every character. Quoted, a mistyped token is refused like any unknown one.
        self._headers = {"Authorization": f"Bearer {quote(token, punctuation)}"} if token else {}
        is_near = address.scheme == "http" and loopback_address(url)
        self._connection = (_Loopback if is_near else _Network)(address, patience)

    def another(self) -> "Client":
        """A second connection, for use beside this one."""
        return Client(self.url, self._token, self.space, self._patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def get(self, path: str, **query: object) -> Any:
        return self.request("GET", path, query=query)

    def post(self, path: str, body: object = None) -> Any:
        return self.request("POST", path, body=body)

    def get_as(self, reply_type: type[T], path: str, **query: object) -> T:
        return self.typed(reply_type, self.get(path, **query))

    def post_as(self, reply_type: type[T], path: str, body: object = None) -> T:
        return self.typed(reply_type, self.post(path, body))

    def typed(self, reply_type: type[T], reply: object) -> T:
        try:
            return msgspec.convert(reply, reply_type)
        except msgspec.ValidationError as error:
            raise BackstoryError(
                f"{self.url} sent a reply that this version of Backstory cannot read ({error}); "
                "run the same version on both sides."
            ) from None

    def deliver(self, deliveries: Sequence[Delivery | msgspec.Raw], *, may_correct: bool = False) -> Receipt:
        """Send events; a `Raw` item is a delivery that is already encoded as MessagePack."""
        return self.post_as(Receipt, "/api/v1/events", {"events": deliveries, "may_correct": may_correct})

    def destination(self) -> str:
        """An id of where an import ends up: the server's log, and the space that it chose.

        A server that cannot correct events would drop those of a newer importer as duplicates, for good.
        """
        reply = self.post("/api/v1/events", {"events": []})
        space = self.typed(Receipt, reply).space
        if "corrected" not in reply:
            raise BackstoryError(self._outdated())
        return derived_id(self.url, self.get("/ready")["log_id"], space)

    def _outdated(self) -> str:
        fix = "end it with `backstory stop`, and try again" if loopback_address(self.url) else "upgrade it"
        return f"The server at {self.url} runs an older Backstory than this command; {fix}."

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        target = self._target(path, query or {})
        payload = None if body is None else msgspec.msgpack.encode(body)
        all_headers = {**self._headers, "Content-Type": "application/msgpack", **(headers or {})}
        deadline = time.monotonic() + self._patience
        while True:
            status, pause, answer = self._exchange(method, target, payload, all_headers)
            if status not in _BUSY or time.monotonic() + pause > deadline:
                return self._decoded(status, answer)
            time.sleep(pause)

    def post_json(self, path: str, payload: bytes) -> tuple[int, float, bytes]:
        """One attempt, whatever comes of it: the status, the seconds of Retry-After, and the body."""
        headers = {**self._headers, "Content-Type": "application/json"}
        return self._exchange("POST", self._target(path, {}), payload, headers)

    def _target(self, path: str, query: Mapping[str, object]) -> str:
        given = {name: value for name, value in {"user_id": self.space, **query}.items() if value is not None}
        return f"{self._prefix}{path}?{urlencode(given)}"

    def _exchange(
        self, method: str, target: str, payload: bytes | None, headers: Mapping[str, str]
    ) -> tuple[int, float, bytes]:
        reply = self._connection.send(method, target, payload, headers)
        if reply.location and 300 <= reply.status < 400:  # to follow it could hand the token to a stranger
            path = target.partition("?")[0].removeprefix(self._prefix)
            elsewhere = urljoin(self.url, reply.location).partition("?")[0]
            raise UnreachableError(
                f"{self.url} redirects to {elsewhere.removesuffix(path)!r}; "
                "if that is your Backstory server, use that address."
            )
        return reply.status, int(reply.retry_after) if reply.retry_after.isdecimal() else 1, reply.body

    def _decoded(self, status: int, answer: bytes) -> Any:
        try:
            if status >= 300:
                detail = str(msgspec.json.decode(answer, type=dict[str, Any])["detail"])
                raise ServerRefusedError(status, self._outdated() if detail.startswith(_NO_ROUTE) else detail)
            return msgspec.json.decode(answer) if answer else None
        except (msgspec.DecodeError, KeyError):
            raise ServerRefusedError(
                status, f"{self.url} answered {status}, and not as Backstory does."
            ) from None
