"""Decodes JSON that an agent may have cut in the middle of a character."""

import re
from typing import TypeVar

import msgspec

T = TypeVar("T")

# Escaped backslashes and whole pairs come first, so that only a true half is captured.
_SURROGATE_ESCAPE = re.compile(
    rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


def decode_json(decoder: msgspec.json.Decoder[T], text: bytes) -> T:
    """Decode JSON in which an agent may have cut a surrogate pair; the half becomes U+FFFD."""
    try:
        return decoder.decode(text)
    except msgspec.DecodeError:
        return decoder.decode(
            _SURROGATE_ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], text)
        )
