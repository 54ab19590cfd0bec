"""Reading a transcript line by line, in bounded memory."""

import re
import sqlite3
from codecs import BOM_UTF8
from collections.abc import Generator
from contextlib import closing
from io import BufferedReader, FileIO
from pathlib import Path
from typing import TypeVar

import msgspec
import zstandard

from ingest.content.json_text import decode_json

T = TypeVar("T")

MAX_LINE_BYTES = 48 * 1024 * 1024
FILE_ERRORS = (OSError, sqlite3.Error, zstandard.ZstdError)
LINE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OverflowError)

_BUFFER_BYTES = 256 * 1024
_DOCUMENT = re.compile(rb'\{\r?\n[ \t]+"')


def read_lines(path: Path) -> Generator[bytes]:
    """Each line with its line feed, if it has one yet. An overlong line is cut, and so is unreadable.

    A file that is one indented JSON object counts as one line.
    """
    source = zstandard.open(path) if path.suffix == ".zst" else FileIO(path)
    with BufferedReader(source, _BUFFER_BYTES) as stream:
        if stream.peek(3).startswith(BOM_UTF8):
            stream.read(3)
        if _DOCUMENT.match(stream.peek(100)):
            yield stream.read(MAX_LINE_BYTES) + b"\n"
            return
        while line := stream.readline(MAX_LINE_BYTES):
            if len(line) == MAX_LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = stream.readline(_BUFFER_BYTES)
                line = b"{\n"
            yield line


def open_database(path: Path) -> closing[sqlite3.Connection]:
    """For reading only, while the agent may be writing to it."""
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))


def decode_line(decoder: msgspec.json.Decoder[T], line: bytes) -> list[T]:
    """The records on a line: usually one, none if it is blank, two where writes ran together."""
    try:
        return decoder.decode_lines(line)
    except msgspec.DecodeError:
        return [decode_json(decoder, line)]


def decode_part(decoder: msgspec.json.Decoder[T], part: msgspec.Raw) -> T:
    """Decode a part of a record that was passed over at first."""
    return decode_json(decoder, bytes(part))
