"""What the importer asks of each agent's transcript reader."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from ingest.capture.transcripts.lines import read_lines
from ingest.capture.transcripts.recorder import Prompts
from ingest.events.delivery import Delivery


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
