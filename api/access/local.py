"""Local mode takes no token, so it must be out of reach of web pages, proxies and other accounts."""

import re
from functools import lru_cache
from typing import Any

from api.access.peers import OWN_ACCOUNT
from api.headers import headers_of
from ingest.refusals import ForbiddenError

_LOOPBACK_HOST = re.compile(rb"(localhost\.?|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_is_loopback = lru_cache(maxsize=8)(_LOOPBACK_HOST.fullmatch)
_FORWARDING = frozenset(
    {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip"}
)


def require_local(scope: Any) -> None:
    if not scope["state"].get(OWN_ACCOUNT):
        raise ForbiddenError("without tokens, only the account that runs the server may connect")
    headers = headers_of(scope)
    host = headers.get(b"host", b"")
    if not _is_loopback(host):
        raise ForbiddenError("without tokens, the `Host` header must be localhost or a loopback address")
    if (origin := headers.get(b"origin")) and origin.lower() != b"http://" + host.lower():
        raise ForbiddenError("without tokens, requests from another `Origin` are refused")
    if not _FORWARDING.isdisjoint(headers):
        raise ForbiddenError("without tokens, forwarded requests are refused; see `backstory token create`")
