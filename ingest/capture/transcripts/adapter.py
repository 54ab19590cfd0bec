"""What the importer asks of each agent's transcript reader, and how it reads lines in bounded memory."""

import re
import sqlite3
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Generator, Sequence
from contextlib import closing
from datetime import datetime
from io import BufferedReader, FileIO
from pathlib import Path
from typing import ClassVar, TypeVar

import msgspec
import zstandard
from msgspec import Struct

from ingest.capture.transcripts.recorder import Prompts
from ingest.content.json_text import decode_json
from ingest.events.delivery import Delivery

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


class UnknownRecordError(ValueError):
    """A well-formed record of a type that the reader has never heard of."""


class Header(Struct, frozen=True):
    """What a transcript's first records say about it."""

    path: Path
    session_id: str
    started: datetime
    agent_id: str | None = None  # set in a subagent's file, whose session is that of its parent


class Adapter(ABC):
    """Turns one session's files into deliveries: the session's own first, then its subagents'."""

    FILE_NAMES: ClassVar[tuple[str, ...]] = ("*.jsonl", "*.jsonl.zst")  # what to look for in a folder

    def __init__(self, out: list[Delivery], headers: Sequence[Header]) -> None:
        self._out, self._headers, self._prompts = out, headers, Prompts()

    @staticmethod
    @abstractmethod
    def usual_paths() -> list[Path]: ...

    @staticmethod
    @abstractmethod
    def recognises(line: bytes, path: Path) -> Header | bool:
        """The header, True for a line of this agent's that gives none, False for a foreign line."""

    @staticmethod
    def subagent_files(path: Path) -> list[Path]:
        """Files near a session's own that may be its subagents'."""
        return []

    @staticmethod
    def sessions_in(path: Path) -> list[tuple[Header, tuple[int, int]]] | None:
        """If the path is this agent's database: each session in it, with its size and time of last change."""
        return None

    @staticmethod
    def lines(path: Path) -> Generator[bytes]:
        return read_lines(path)

    @abstractmethod
    def begin_file(self, header: Header) -> None: ...

    @abstractmethod
    def read(self, line: bytes) -> None: ...

    def end_file(self) -> None:  # noqa: B027
        """Adds whatever was held back."""
