from typing import Any, ClassVar

import msgspec

from ingest.content.paths import unquote_name
from ingest.events.fields import Count, FilePath, Id, Label
from ingest.events.files import Commit
from ingest.events.times import event_time
from ingest.log.sink import Sink
from ingest.refusals import InvalidError
from ingest.routes.changes import Stored
from ingest.routes.requests import InSpace, typed

_decode_array = msgspec.json.Decoder(list[Any]).decode
_FILE_NAME_KEYS = ("path", "file_path", "file", "filename")


class NewCommit(InSpace, kw_only=True):
    may_be_empty: ClassVar[frozenset[str]] = frozenset({"message", "commit_message"})

    commit_hash: Id
    message: str | None = None
    commit_message: str | None = None
    session_id: Id | None = None
    immorterm_id: Id | None = None
    author: Label | None = None
    branch: Label | None = None
    files_changed: Any = None
    files_count: Count | None = None
    insertions: Count | None = None
    lines_added: Count = 0
    deletions: Count | None = None
    lines_removed: Count = 0
    is_merge: bool = False
    parent_hashes: list[str] | str = ""
    contributing_sessions: list[str] | str = ""
    contributing_immorterm_ids: list[str] | str = ""
    timestamp: str | None = None


async def store_commit(sink: Sink, new: NewCommit) -> Stored:
    """Record a commit. A space stores each hash once."""
    if new.message is None and new.commit_message is None:
        raise InvalidError("`message` (or `commit_message`) is required")
    counted_only = type(new.files_changed) is int
    commit = Commit(
        hash=new.commit_hash,
        message=new.message or new.commit_message or "",
        author=new.author,
        files=() if counted_only else _file_names(new.files_changed),
        files_count=typed(new.files_changed, Count) if counted_only else new.files_count,
        insertions=new.lines_added if new.insertions is None else new.insertions,
        deletions=new.lines_removed if new.deletions is None else new.deletions,
        is_merge=new.is_merge,
        parents=_ids(new.parent_hashes, "parent_hashes"),
        contributing_sessions=_ids(new.contributing_sessions, "contributing_sessions"),
        contributing_terminals=_ids(new.contributing_immorterm_ids, "contributing_immorterm_ids"),
        branch=new.branch,
        terminal=new.immorterm_id,
    )
    await sink.record(commit, new.session_id, event_time(new.timestamp), (new.commit_hash,))
    return Stored(id=new.commit_hash)


def _ids(given: list[str] | str, field: str) -> tuple[str, ...]:
    if not given:
        return ()
    if isinstance(given, str):
        given = _embedded_array(given) or given.strip("[] ").replace(",", " ").split()
    return _checked([item for item in given if item], tuple[Id, ...], field)


def _file_names(given: Any) -> tuple[str, ...]:
    if not given or given == "[]":
        return ()
    if isinstance(given, str):
        given = _embedded_array(given) or given.splitlines()
    if not isinstance(given, list | dict):
        raise InvalidError("`files_changed` must be a list of paths, or a string that holds one")
    names = (
        next(filter(None, map(item.get, _FILE_NAME_KEYS)), None) if isinstance(item, dict) else item
        for item in given
    )
    try:
        unquoted = [unquote_name(name) if isinstance(name, str) else name for name in names if name]
    except UnicodeError:
        raise InvalidError("`files_changed` holds a quoted name with a broken escape") from None
    return _checked(unquoted, tuple[FilePath, ...], "files_changed")


def _embedded_array(text: str) -> list[Any] | None:
    """Commit hooks send arrays as JSON inside a string."""
    try:
        return _decode_array(text)
    except (msgspec.DecodeError, RecursionError):
        return None


def _checked(items: list[Any], kind: type[tuple[str, ...]], field: str) -> tuple[str, ...]:
    try:
        return typed(items, kind)
    except InvalidError as error:
        raise InvalidError(f"`{field}`: {error}") from None
