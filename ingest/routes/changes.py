from msgspec import Struct

from ingest.events.fields import Count, FilePath, Id, Label
from ingest.events.files import Edit
from ingest.events.times import event_time
from ingest.limits import MAX_FILE_BYTES
from ingest.log.sink import Sink
from ingest.refusals import InvalidError, TooLargeError
from ingest.routes.requests import InSpace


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
