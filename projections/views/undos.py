"""Which edits stand taken back, in which person's worktree. The latest undo or redo of an edit decides."""

from collections.abc import Iterator

from ingest.events.files import Undo
from projections.views import Events, View, Write
from projections.views.files import file_at


def project(events: Events) -> Iterator[Write]:
    latest = {
        (r.space, r.actor, file_at(r.event.root).id, change_id): (r.at, r.dated, not r.event.redone)
        for r in sorted(events, key=lambda recorded: recorded.at)
        for change_id in r.event.change_ids
    }
    yield Write("write", (key + state for key, state in latest.items()))


VIEW = View("undos", __file__, version=1, kinds=(Undo,), project=project)
