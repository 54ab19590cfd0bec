"""A Postgres URL as hosting services give it out, in the form that asyncpg takes.

asyncpg knows only some of libpq's parameters, and would pass the others to the server as settings.
"""

import re
import ssl
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

import certifi

from sql.errors import BackstoryError

CONNECT_SECONDS = 2

_PARTS = re.compile(r"(\w+://(?:[^/?]*@)?)([^/?]*)([^?]*)\??(.*)", re.DOTALL)
# The server sends these probes in place of the client, and that keeps a connection open just as well.
_KEEPALIVES = {
    "keepalives_idle": "tcp_keepalives_idle",
    "keepalives_interval": "tcp_keepalives_interval",
    "keepalives_count": "tcp_keepalives_count",
    "tcp_user_timeout": "tcp_user_timeout",
}
# These ask for what happens anyway, or are meant for another client's pool.
_WITHOUT_EFFECT = frozenset(
    {"keepalives", "sslsni", "sslcompression", "fallback_application_name", "load_balance_hosts"}
    | {"client_encoding", "channel_binding", "gssencmode", "pgbouncer", "connection_limit", "pool_timeout"}
)
_UNSUPPORTED = ("hostaddr", "require_auth", "requirepeer", "requiressl", "sslcertmode", "sslcrldir")


class Address(NamedTuple):
    urls: list[str]  # one for each host: asyncpg would let a silent first host use up the time of all
    connect_seconds: float = CONNECT_SECONDS
    settings: dict[str, str] = {}  # noqa: RUF012
    remark: str = ""  # why the server's certificate is checked, if the URL did not ask for that


def address_of(url: str) -> Address:
    if not (parts := _PARTS.fullmatch(url.strip())):
        return Address([url])
    given = dict(parse_qsl(parts[4]))
    refused = [name for name in _UNSUPPORTED if name in given]
    if refused or given.get("gssencmode") == "require":
        name = next(iter(refused), "gssencmode=require")
        raise BackstoryError(f"Backstory cannot honour `{name}` in a Postgres URL; leave it out.")
    for name in ("connect_timeout", *_KEEPALIVES):
        if not given.get(name, "0").isdecimal():
            raise BackstoryError(f"`{name}` in the Postgres URL must be a whole number.")
    remark = _check_certificate(given)
    seconds = int(given.pop("connect_timeout", 0)) or CONNECT_SECONDS
    settings = {setting: given.pop(name) for name, setting in _KEEPALIVES.items() if name in given}
    query = urlencode({name: value for name, value in given.items() if name not in _WITHOUT_EFFECT})
    urls = [f"{parts[1]}{host}{parts[3]}?{query}".removesuffix("?") for host in parts[2].split(",")]
    return Address(urls, seconds, settings, remark)


def _check_certificate(given: dict[str, str]) -> str:
    """asyncpg has no channel binding. Checking the server's certificate stops the same eavesdropper."""
    is_bound = given.get("channel_binding") == "require"
    if is_bound or given.get("sslrootcert") == "system":
        given["sslmode"] = "verify-full"
        if given.setdefault("sslrootcert", "system") == "system":
            given["sslrootcert"] = ssl.get_default_verify_paths().cafile or certifi.where()
    return _FOR_CHANNEL_BINDING if is_bound else ""


_FOR_CHANNEL_BINDING = (
    "; Backstory cannot honour channel_binding=require, and asks for TLS with a trusted certificate in its "
    "place, so name the server's authority with sslrootcert or leave channel_binding out"
)
