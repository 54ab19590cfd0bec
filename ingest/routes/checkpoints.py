import base64
import zlib
from typing import ClassVar, Literal

from msgspec import Struct

from ingest.content.paths import normal_path
from ingest.events.fields import FilePath, Id, Label
from ingest.events.files import Checkpoint
from ingest.events.times import event_time
from ingest.limits import MAX_FILE_BYTES
from ingest.log.sink import Sink
from ingest.refusals import InvalidError
from ingest.routes.changes import file_content
from ingest.routes.requests import InSpace

_GZIP = 16 + zlib.MAX_WBITS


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
