"""How much of each transcript a log already holds. Losing this costs time and nothing else."""

import zlib
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import msgspec

from ingest.capture.home import home_folder
from ingest.capture.private_files import write_private
from ingest.capture.transcripts.discovery import Transcript
from ingest.capture.transcripts.lines import read_lines
from ingest.events.ids import derived_id

# Raise this when the adapters learn to find more in a transcript, so that every file is read again.
_ADAPTERS_VERSION = "1"


class Mark(msgspec.Struct, frozen=True):
    """The server has acknowledged everything in the first `lines` lines, whose CRC is `checksum`."""

    lines: int = 0
    checksum: int = 0
    finished: tuple[int, int] | None = None  # the size and time of a file that was read to its end


class Marks:
    """One small file per transcript, so that imports can run side by side."""

    def __init__(self, destination: str) -> None:
        self._folder = Path(home_folder(), "imports", derived_id(_ADAPTERS_VERSION, destination))

    def is_finished(self, transcript: Transcript) -> bool:
        return self._load(transcript.path).finished == (transcript.size, transcript.modified)

    def lines_sent(self, transcript: Transcript) -> int:
        """How many lines need not be sent again: none, if the file no longer begins as it did."""
        mark, checksum = self._load(transcript.path), 0
        with closing(read_lines(transcript.path)) as lines:
            for line in islice(lines, max(mark.lines, 0)):
                checksum = zlib.crc32(line, checksum)
        return mark.lines if checksum == mark.checksum else 0

    def save(self, path: Path, mark: Mark) -> None:
        with suppress(OSError):
            write_private(str(self._file(path)), msgspec.json.encode(mark))

    def _load(self, path: Path) -> Mark:
        try:
            return msgspec.json.decode(self._file(path).read_bytes(), type=Mark)
        except (OSError, ValueError):
            return Mark()

    def _file(self, path: Path) -> Path:
        return self._folder / derived_id(path.as_uri())
