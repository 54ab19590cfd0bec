"""JSON for the hook, through the standard library's compiled codec."""

from binascii import b2a_base64

from ingest.private_imports import encode_basestring_ascii, make_encoder, make_scanner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Json = dict[str, "Any"]


class _Options:
    strict = False
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def _base64(content: bytes) -> str:
    return b2a_base64(content, newline=False).decode()


_scan = make_scanner(_Options)  # type: ignore[arg-type]
_encode = make_encoder(None, _base64, encode_basestring_ascii, None, ":", ",", False, False, False)


def decode_object(text: bytes, *, alone: bool = False) -> Json:
    """The object that the text begins with. With `alone`, nothing may follow it."""
    source = text.decode(errors="replace").lstrip("\ufeff \t\r\n")
    try:
        value, end = _scan(source, 0)
    except (StopIteration, SystemError):  # what the scanner raises when `json` is not loaded
        value, end = None, 0
    if not isinstance(value, dict) or (alone and source[end:].strip()):
        raise ValueError("the input is not a JSON object")
    return value


def encode(value: object) -> bytes:
    """One line of JSON, with bytes as base64."""
    return "".join(_encode(value, 0)).encode()
