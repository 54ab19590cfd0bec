"""Recognising credentials. Hyperscan rules most text out, and RE2 finds them in the rest.

Both take linear time, whatever the text is.
"""

import threading
from collections.abc import Iterable
from typing import Any

import hyperscan
import re2

from ingest.masking.key_lines import KEY_LINE_SIGN, key_lines_in

MASK = b"[masked]"

_TOKENS = (
    rb"sk-(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{16,}",
    rb"sk-[A-Za-z0-9]{20,}",
    rb"[sr]k_(?:live|test)_\w{16,}",
    rb"whsec_\w{24,}",
    rb"gh[pousr]_\w{30,}",
    rb"github_pat_\w{30,}",
    rb"glpat-[\w-]{20,}",
    rb"(?:xox[abeoprs]|xapp)-[\w-]{10,}",
    rb"(?:AKIA|ASIA)[A-Z0-9]{16}",
    rb"AIza[\w-]{35,}",
    rb"ya29\.[\w.-]{30,}",
    rb"GOCSPX-[\w-]{20,}",
    rb"(?:npm|hf|gsk|r8)_[A-Za-z0-9]{30,}",
    rb"xai-[A-Za-z0-9]{40,}",
    rb"pypi-AgE[\w-]{40,}",
    rb"do[opr]_v1_[a-f0-9]{64}",
    rb"SG\.[\w-]{16,}\.[\w-]{16,}",
    rb"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
    rb"backstory_[\w-]{43}",
)
_TOKEN = b"(" + b"|".join(_TOKENS) + b")"
# In each pattern, the one group is the credential.
_IN_CONTEXT = (
    # Not `host:8765?user=you@example.com`, nor a placeholder such as ${PASSWORD}.
    rb"://[^\s/:@\"']*:([^\s/\"'$<{\[][^\s/\"'?]*|[^\s/\"'$<{\[\d][^\s/\"']*)@",
    rb"(?i:authorization)\\?[\"']?\s*[:=]\s*\\?[\"']?(?i:bearer|basic|token) +([\w.~+/=-]{8,})",
    rb"(?:Bearer|BEARER) +([\w.~+/=-]{20,})",
    rb"(?i:x-api-key|aws_secret_access_key|aws_session_token)\\?[\"']?\s*[:=]\s*\\?[\"']?([\w+/=-]{20,})",
    rb"hooks\.slack\.com/services/([\w/]{20,})",
)
_KEY_END = rb"-END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"
_KEY = (
    rb"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"
    rb"(?:(?s:.*?)----" + _KEY_END + rb"|(?:[\s+\\n-]*[A-Za-z0-9+/=]{16,})+))"
)
# A diff may start in the middle of a key.
_KEY_TAIL = rb"((?:[A-Za-z0-9+/=]{16,}[\s+\\n-]+)+[A-Za-z0-9+/=]*[\s+\\n-]*" + _KEY_END + b")"
_HEADER_NAMES = frozenset({"authorization", "proxy-authorization", "x-api-key"})

_BYTEWISE = re2.Options()
_BYTEWISE.encoding = re2.Options.Encoding.LATIN1
_CREDENTIAL = re2.compile(
    b"|".join((rb"(?:\b|\\[nrt]|_|\[[\d;]*m)" + _TOKEN, _KEY, *_IN_CONTEXT, _KEY_TAIL)), _BYTEWISE
)

# These ask for no word boundary, because in an encoded event the byte before a string is its length.
_SIGNS = [
    *_TOKENS,
    *_IN_CONTEXT,
    rb"-(?:BEGIN|END) [A-Z0-9 ]*PRIVATE KEY",
    rb"(?i:authorization|x-api-key)[\xa0-\xda]",
    KEY_LINE_SIGN,
]
_FIELD_OF_64 = b"\xd9\x40"  # how MessagePack begins a string as long as a hash


class _Scanner(threading.local):
    """Two threads cannot scan with one database."""

    def __init__(self) -> None:
        database = hyperscan.Database()
        database.compile(_SIGNS, ids=list(range(len(_SIGNS))))
        self.scan = database.scan


_SCANNER = _Scanner()


def may_hold_credential(encoded: bytes) -> bool:
    try:
        _SCANNER.scan(encoded, _is_suspect, context=encoded)
    except hyperscan.ScanTerminated:
        return True
    return False


def _is_suspect(sign: int, _start: int, end: int, _flags: int, encoded: Any) -> bool:
    """Every exact edit has fields that are just a hash, which is as wide as a line of a key."""
    return _SIGNS[sign] is not KEY_LINE_SIGN or not encoded.endswith(_FIELD_OF_64, 0, end - 64)


def mask_content(content: bytes) -> bytes:
    """The content without credentials, and with as many lines as before."""
    if not may_hold_credential(content):
        return content
    content = _masked(content, (found.span(found.lastindex) for found in _CREDENTIAL.finditer(content)))
    return _masked(content, key_lines_in(content))


def _masked(content: bytes, spans: Iterable[tuple[int, int]]) -> bytes:
    pieces = []
    copied = 0
    for start, end in spans:
        pieces += [content[copied:start], MASK, b"\n" * content.count(b"\n", start, end)]
        copied = end
    return b"".join([*pieces, content[copied:]])


def mask_text(text: str) -> str:
    return mask_content(text.encode()).decode()


def mask_strings(value: Any) -> Any:
    """A copy of plain data with every `str` masked. File content is `bytes`, and stays whole."""
    match value:
        case str():
            return mask_text(value)
        case list() | tuple():
            return [mask_strings(item) for item in value]
        case dict():
            return {
                mask_strings(name): MASK.decode()
                if str(name).lower() in _HEADER_NAMES
                else mask_strings(item)
                for name, item in value.items()
            }
    return value
