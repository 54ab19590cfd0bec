"""The routes that record edits, whole files and commits."""

import base64
import zlib
from typing import Any, ClassVar, Literal

import msgspec
from msgspec import Struct

from ingest.content.paths import normal_path, unquote_name
from ingest.events.fields import Count, FilePath, Id, Label
from ingest.events.files import Checkpoint, Commit, Edit
from ingest.events.times import event_time
from ingest.limits import MAX_FILE_BYTES
from ingest.log.sink import Sink
from ingest.refusals import InvalidError, TooLargeError
from ingest.routes.requests import InSpace, typed

_GZIP = 16 + zlib.MAX_WBITS

_decode_array = msgspec.json.Decoder(list[Any]).decode
_FILE_NAME_KEYS = ("path", "file_path", "file", "filename")


class NewChange(InSpace, kw_only=True):
    file_path: FilePath
    change_type: Id | None = None
    file_action: Id | None = None
    id: Id | None = None
    session_id: Id | None = None
    immorterm_id: Id | None = None
    diff_content: str | None = None
    line_count: Count | None = None
    lines_added: Count = 0
    lines_removed: Count = 0
    tool_name: Label | None = None
    branch: Label | None = None
    before_hash: Id | None = None
    after_hash: Id | None = None
    timestamp: str | None = None


class Stored(Struct, kw_only=True):
    status: str = "stored"
    id: str


def file_content(content: bytes, field: str) -> bytes:
    if len(content) > MAX_FILE_BYTES:
        raise TooLargeError(f"`{field}` holds more than the {MAX_FILE_BYTES >> 20} MB allowed for a file")
    return content


async def store_change(sink: Sink, change: NewChange) -> Stored:
    """Record one edit. A repeated `id` is stored once."""
    change_type = change.change_type or change.file_action
    if not change_type:
        raise InvalidError("`change_type` (or `file_action`) is required")
    edit = Edit(
        path=change.file_path,
        change_type=change_type,
        id=change.id,
        tool_name=change.tool_name,
        before=change.before_hash,
        after=change.after_hash,
        diff=file_content(change.diff_content.encode(), "diff_content") if change.diff_content else None,
        lines_added=change.lines_added,
        lines_removed=change.lines_removed,
        line_count=change.line_count,
        branch=change.branch,
        terminal=change.immorterm_id,
    )
    row = sink.prepare(
        edit, change.session_id, event_time(change.timestamp), (change.id,) if change.id else ()
    )
    await sink.append([row])
    return Stored(id=change.id or row.key)


class NewCheckpoint(InSpace, kw_only=True):
    may_be_empty: ClassVar[frozenset[str]] = frozenset({"content"})

    file_path: FilePath
    checkpoint_type: Id | None = None
    change_type: Id = "pre_edit"
    session_id: Id | None = None
    immorterm_id: Id | None = None
    content: str | None = None
    content_base64: str | None = None
    git_ref: Label | None = None
    timestamp: str | None = None


class CheckpointStored(Struct):
    status: Literal["stored", "deduped"]
    action: Literal["stored", "skipped"]
    file_path: str


async def store_checkpoint(sink: Sink, new: NewCheckpoint) -> CheckpointStored:
    """Record a file as it was before an edit. Only a session's first checkpoint of a file is stored."""
    checkpoint = Checkpoint(
        path=new.file_path,
        content=_content(new),
        checkpoint_type=new.checkpoint_type or new.change_type,
        git_ref=new.git_ref,
        terminal=new.immorterm_id,
    )
    owner = new.session_id or new.immorterm_id
    own_id = (owner, normal_path(new.file_path)) if owner else ()
    if await sink.record(checkpoint, new.session_id, event_time(new.timestamp), own_id):
        return CheckpointStored("stored", "stored", new.file_path)
    return CheckpointStored("deduped", "skipped", new.file_path)


def _content(new: NewCheckpoint) -> bytes | None:
    if new.content_base64:
        return _unpacked(new.content_base64)
    if new.content is None or (new.git_ref and not new.content):
        return None
    return file_content(new.content.encode(), "content")


def _unpacked(text: str) -> bytes:
    try:
        packed = base64.b64decode(text.encode().translate(None, b" \t\r\n"), validate=True)
    except ValueError as error:
        raise InvalidError(f"`content_base64` is not valid base64: {error}") from None
    unpacker = zlib.decompressobj(_GZIP)
    try:
        content = file_content(unpacker.decompress(packed, MAX_FILE_BYTES + 1), "content_base64")
    except zlib.error as error:
        raise InvalidError(f"`content_base64` does not hold gzip data: {error}") from None
    if not unpacker.eof or unpacker.unused_data:
        raise InvalidError("`content_base64` must hold one whole gzip stream, and nothing after it")
    return content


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
