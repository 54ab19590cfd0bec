from collections.abc import Callable, Sequence
from typing import Any

from ingest.events.delivery import Delivery, Receipt, Skipped
from ingest.events.times import event_time
from ingest.limits import MAX_BATCH_EVENTS
from ingest.log.corrections import append_imported
from ingest.log.sink import Sink
from ingest.log.writer import Row
from ingest.refusals import RefusedError, TooLargeError
from ingest.routes.requests import InSpace, typed


class Deliveries(InSpace, kw_only=True):
    events: list[Any]
    may_correct: bool = False  # they replace what an older edition of the importer made of the same records


async def store_each(
    sink: Sink, items: Sequence[Any], prepare: Callable[[Sink, Any], Row], *, may_correct: bool = False
) -> Receipt:
    """Store the items that are valid, and list the others."""
    if len(items) > MAX_BATCH_EVENTS:
        raise TooLargeError(f"a batch holds at most {MAX_BATCH_EVENTS:,} items, and this has {len(items):,}")
    rows, indexes, skipped = [], [], []
    for index, item in enumerate(items):
        try:
            rows.append(prepare(sink, item))
            indexes.append(index)
        except RefusedError as refusal:
            skipped.append(Skipped(index, str(refusal)))
    if may_correct:
        duplicates, corrected = await append_imported(sink, rows)
    else:
        duplicates, corrected = await sink.append(rows), []
    return Receipt(
        space=sink.space,
        stored=len(rows) - len(duplicates),
        duplicates=[indexes[number] for number in duplicates],
        skipped=skipped,
        corrected=[indexes[number] for number in corrected],
    )


async def store_events(sink: Sink, batch: Deliveries) -> Receipt:
    """Record events in Backstory's own format, as its hooks and `import` do. Each item is a Delivery."""
    return await store_each(sink, batch.events, _prepare_delivery, may_correct=batch.may_correct)


def _prepare_delivery(sink: Sink, item: Any) -> Row:
    delivery = typed(item, Delivery)
    return sink.prepare(delivery.event, delivery.session_id, event_time(delivery.timestamp), (delivery.id,))
