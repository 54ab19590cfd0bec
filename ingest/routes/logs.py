from typing import Any

from msgspec import Struct

from ingest.events.conversation import Log
from ingest.events.delivery import Skipped
from ingest.events.fields import Id
from ingest.events.times import event_time
from ingest.limits import MAX_ID_CHARS
from ingest.log.sink import Sink
from ingest.log.writer import Row
from ingest.refusals import InvalidError
from ingest.routes.batches import store_each
from ingest.routes.changes import Stored
from ingest.routes.requests import InSpace, typed_fields


class NewLog(InSpace, kw_only=True):
    event_type: Id
    content: str = ""
    session_id: Id | None = None
    immorterm_id: Id | None = None
    session_name: Id | None = None
    role: Id | None = None
    ai_tool: Id | None = None
    metadata: Any = None
    timestamp: str | None = None


class NewLogs(InSpace, kw_only=True):
    logs: list[Any] | None = None
    events: list[Any] | None = None


class LogsStored(Struct, kw_only=True):
    status: str = "stored"
    count: int
    skipped: list[Skipped]


_OUTSIDE_METADATA = frozenset(NewLog.__struct_fields__) - {"role", "ai_tool", "session_name"}


async def store_log(sink: Sink, new: NewLog) -> Stored:
    """Record one prompt, reply or other terminal event."""
    row = _row(sink, new, {name: value for name in ("role", "ai_tool") if (value := getattr(new, name))})
    await sink.append([row])
    return Stored(id=row.key)


async def store_logs(sink: Sink, batch: NewLogs) -> LogsStored:
    """Record up to 10,000 terminal events. A row that is not valid is skipped and listed."""
    if batch.logs is None and batch.events is None:
        raise InvalidError("`logs` (or `events`) is required")
    receipt = await store_each(sink, [*(batch.logs or ()), *(batch.events or ())], _prepare_item)
    return LogsStored(count=receipt.stored + len(receipt.duplicates), skipped=receipt.skipped)


def _prepare_item(sink: Sink, item: Any) -> Row:
    new = typed_fields(item, NewLog)
    return _row(
        sink,
        new,
        {name: item[name] for name in item if name not in _OUTSIDE_METADATA and item[name] is not None},
    )


def _row(sink: Sink, new: NewLog, extra: dict[str, Any]) -> Row:
    metadata = new.metadata
    if extra:
        metadata = extra | (
            metadata if isinstance(metadata, dict) else {"metadata": metadata} if metadata else {}
        )
    details = metadata if isinstance(metadata, dict) else {}
    log = Log(
        event_type=new.event_type,
        content=new.content,
        role=new.role or _id_in(details, "role"),
        session_name=new.session_name or _id_in(details, "session_name"),
        metadata=metadata,
        terminal=new.immorterm_id or _id_in(details, "immorterm_id"),
        ai_tool=new.ai_tool or _id_in(details, "ai_tool"),
    )
    return sink.prepare(log, new.session_id, event_time(new.timestamp))


def _id_in(metadata: dict[str, Any], name: str) -> str | None:
    """Metadata may hold anything, so a value that is no id is passed over."""
    value = metadata.get(name)
    return value if isinstance(value, str) and 0 < len(value) <= MAX_ID_CHARS and "\0" not in value else None
