"""Finding transcripts, telling whose they are, and putting them in the order to import."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ingest.capture.agents import readers
from ingest.capture.clones.clone import Clone
from ingest.capture.transcripts.adapter import FILE_ERRORS, LINE_ERRORS, Adapter, Header, read_lines
from sql.errors import BackstoryError

ADAPTERS = readers()

_MAX_FOREIGN_LINES = 100


class NoTranscriptError(BackstoryError):
    pass


class Transcript(Struct, frozen=True):
    path: Path
    size: int
    adapter: type[Adapter]
    header: Header
    name: Path  # under which its progress is kept: `path`, unless that is a temporary copy
    stamp: tuple[int, int]  # changes when its content does
    author: str | None = None


def usual_paths() -> list[Path]:
    return [path for adapter in ADAPTERS for path in adapter.usual_paths()]


def find_sessions(
    paths: Iterable[Path], passed_over: list[str], saved: Iterable[Transcript] = ()
) -> list[list[Transcript]]:
    """Each session's files, its own first. A session comes before those that copied its history.

    A named file that is no transcript is an error; one that a folder holds is noted in `passed_over`.
    """
    found = list(saved)
    named: list[Transcript] = []
    for path in paths:
        if os.path.isdir(path):
            # A repository's own data files are not meant to be transcripts.
            found += _identify_all(_files_in(path), [] if Clone.at(path) else passed_over)
        elif path in usual_paths():  # one agent's database must not stop the others' import
            found += _identify_all([path], passed_over)
        else:
            named += _transcripts_in(path)
    found += named + _subagents_of([each for each in named if not each.header.agent_id])
    return _by_session({each.path: each for each in found}.values())


def started_since(adapter: type[Adapter], moment: datetime) -> list[Transcript]:
    """One agent's own transcripts in its usual folders, without those of subagents. Oldest first."""
    paths = [
        file for path in adapter.usual_paths() for file in (_files_in(path) if path.is_dir() else [path])
    ]
    # A database's own file may be older than its last change.
    recent = [path for path in paths if path.exists() and (path.suffix == ".db" or _changed(path) > moment)]
    found = [
        each for each in _identify_all(recent, []) if each.adapter is adapter and not each.header.agent_id
    ]
    return sorted(
        (each for each in found if each.header.started > moment), key=lambda each: each.header.started
    )


def _changed(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def _subagents_of(parents: list[Transcript]) -> list[Transcript]:
    session_ids = {each.header.session_id for each in parents}
    nearby = {path for each in parents for path in each.adapter.subagent_files(each.path)}
    return [each for each in _identify_all(nearby, []) if each.header.session_id in session_ids]


def _by_session(transcripts: Iterable[Transcript]) -> list[list[Transcript]]:
    sessions: dict[tuple[type[Adapter], str], list[Transcript]] = defaultdict(list)
    session_of_agent: dict[str | None, str] = {}
    # A copy starts when its original did, and then goes on.
    for each in sorted(transcripts, key=lambda each: (each.header.started, each.size, each.stamp)):
        session_id = session_of_agent.get(each.header.session_id, each.header.session_id)
        session_of_agent[each.header.agent_id] = session_id  # a subagent can start subagents
        sessions[each.adapter, session_id].append(
            replace(each, header=replace(each.header, session_id=session_id))
        )
    return [sorted(files, key=lambda each: each.header.agent_id is not None) for files in sessions.values()]


def _identify_all(paths: Iterable[Path], passed_over: list[str]) -> list[Transcript]:
    transcripts = []
    for path in sorted(paths):
        try:
            transcripts += _transcripts_in(path)
        except NoTranscriptError as error:
            passed_over.append(str(error))
    return transcripts


def _files_in(folder: Path) -> list[Path]:
    patterns = {pattern for adapter in ADAPTERS for pattern in adapter.FILE_NAMES}
    is_wanted = re.compile("|".join(map(fnmatch.translate, patterns))).match
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in filter(is_wanted, names)]


def _transcripts_in(path: Path) -> list[Transcript]:
    for adapter in ADAPTERS:
        try:
            sessions = adapter.sessions_in(path)
        except FILE_ERRORS as error:
            raise NoTranscriptError(unreadable(path, error)) from error
        if sessions is not None:
            return [Transcript(h.path, stamp[0], adapter, h, h.path, stamp) for h, stamp in sessions]
    return list(filter(None, [identify(path)]))


def identify(path: Path) -> Transcript | None:
    """None for a transcript in which nothing has happened yet."""
    try:
        status = path.stat()
        if not path.is_file():
            raise NoTranscriptError(_about(path, "is not a regular file; save the transcript to one first"))
        familiar, foreign = False, 0
        with closing(read_lines(path)) as lines:
            for line in lines:
                adapter, verdict = _recognise(line, path.resolve())
                if adapter and isinstance(verdict, Header):
                    real, stamp = path.resolve(), (status.st_size, status.st_mtime_ns)
                    return Transcript(real, status.st_size, adapter, verdict, real, stamp)
                familiar |= bool(verdict)
                foreign += not verdict and not line.isspace()
                if foreign > _MAX_FOREIGN_LINES and not familiar:
                    break
    except FILE_ERRORS as error:
        raise NoTranscriptError(unreadable(path, error)) from error
    if foreign and not familiar:
        raise NoTranscriptError(_about(path, "is not the transcript of an agent that Backstory knows"))
    return None


def _recognise(line: bytes, path: Path) -> tuple[type[Adapter] | None, Header | bool]:
    for adapter in ADAPTERS:
        with suppress(*LINE_ERRORS):
            if verdict := adapter.recognises(line, path):
                return adapter, verdict
    return None, False


def unreadable(path: Path, error: Exception) -> str:
    return _about(path, f"cannot be read: {getattr(error, 'strerror', None) or error}")


def _about(path: Path, problem: str) -> str:
    return f"{os.fsencode(path).decode(errors='replace')} {problem}."
