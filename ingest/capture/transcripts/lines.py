"""Reading a transcript line by line, in bounded memory."""

from codecs import BOM_UTF8
from collections.abc import Generator
from io import BufferedReader, FileIO
from pathlib import Path
from typing import TypeVar

import msgspec
import zstandard

from ingest.content.json_text import decode_json

T = TypeVar("T")

MAX_LINE_BYTES = 48 * 1024 * 1024
FILE_ERRORS = (OSError, zstandard.ZstdError)
LINE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OverflowError)

_BUFFER_BYTES = 256 * 1024


def read_lines(path: Path) -> Generator[bytes]:
    """Each line with its line feed, if it has one yet. An overlong line is cut, and so is unreadable."""
    source = zstandard.open(path) if path.suffix == ".zst" else FileIO(path)
    with BufferedReader(source, _BUFFER_BYTES) as stream:
        if stream.peek(3).startswith(BOM_UTF8):
            stream.read(3)
        while line := stream.readline(MAX_LINE_BYTES):
            if len(line) == MAX_LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = stream.readline(_BUFFER_BYTES)
                line = b"{\n"
            yield line


def decode_line(decoder: msgspec.json.Decoder[T], line: bytes) -> list[T]:
    """The records on a line: usually one, none if it is blank, two where writes ran together."""
    try:
        return decoder.decode_lines(line)
    except msgspec.DecodeError:
        return [decode_json(decoder, line)]


def decode_part(decoder: msgspec.json.Decoder[T], part: msgspec.Raw) -> T:
    """Decode a part of a record that was passed over at first."""
    return decode_json(decoder, bytes(part))
