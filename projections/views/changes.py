"""One row per edit. Reports of the same edit merge, and the one that knows most wins."""

from collections.abc import Iterator
from typing import Any

from ingest.events.files import Edit, change_id_of
from ingest.log.reader import Recorded
from projections.views import Events, View, Write
from projections.views.files import file_at


def project(events: Events) -> Iterator[Write]:
    # One statement cannot update a row twice, so only a batch's best report of each edit is written.
    best: dict[tuple[str, str], tuple[Any, ...]] = {}
    for row in map(_row, events):
        rival = best.setdefault(row[:2], row)
        if row[2] > rival[2]:
            best[row[:2]] = row
    yield Write("write", (row[1:] for row in best.values()))


def _row(recorded: Recorded[Edit]) -> tuple[Any, ...]:
    edit = recorded.event
    exact = edit.patch is not None
    return (
        recorded.space,
        edit.id or (change_id_of(edit.tool_use_id, edit.path) if edit.tool_use_id else str(recorded.key)),
        2 * exact + (edit.source == "hook"),
        recorded.position,
        recorded.until,
        file_at(edit.path).id,
        edit.terminal,
        edit.change_type,
        edit.lines_added,
        edit.lines_removed,
        edit.before if exact else None,
        edit.after if exact else None,
    )


VIEW = View("changes", __file__, version=2, kinds=(Edit,), project=project)
