"""One row per edit. Of its first sender's reports of it, the one that knows most wins."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from msgspec.msgpack import encode
from msgspec.structs import replace

from ingest.events.files import Edit, change_id_of
from ingest.log.reader import Recorded
from projections.views import Events, View, Write
from projections.views.files import file_at

_EDITIONS = 1000
WITHOUT_AUTHOR = ("none", "mixed", "discard")  # the kinds of evidence that credit no agent
_LARGE_PATCH_BYTES = 4096


def project(events: Events) -> Iterator[Write]:
    # One statement cannot update a row twice, so each actor's best report of an edit goes in another.
    best: dict[tuple[str, str], dict[str, tuple[Any, ...]]] = {}
    for recorded in events:
        row = _row(recorded)
        by_actor = best.setdefault(row[:2], {})
        if row[2] > by_actor.setdefault(recorded.actor, row)[2]:
            by_actor[recorded.actor] = row
    for rows in zip_longest(*map(dict.values, best.values())):
        yield Write("write", (row[1:] for row in rows if row))


def id_of(recorded: Recorded[Edit]) -> str:
    edit = recorded.event
    return edit.id or (change_id_of(edit.tool_use_id, edit.path) if edit.tool_use_id else str(recorded.key))


def rank_of(edit: Edit) -> int:
    """An exact report beats a fragment, then a hook's a transcript's, then a newer importer's an older."""
    kind = 2 * (edit.patch is not None) + (edit.source == "hook")
    return kind * _EDITIONS + min(edit.edition, _EDITIONS - 1)


def _row(recorded: Recorded[Edit]) -> tuple[Any, ...]:
    edit = recorded.event
    exact = edit.patch is not None
    return (
        recorded.space,
        id_of(recorded),
        rank_of(edit),
        recorded.position,
        recorded.until,
        file_at(edit.path).id,
        edit.terminal,
        edit.change_type,
        edit.lines_added,
        edit.lines_removed,
        edit.before if exact else None,
        edit.after if exact else None,
        edit.evidence == "none",
        encode(replace(edit, patch=[])) if exact and has_large_patch(edit) else None,
    )


def has_large_patch(edit: Edit) -> bool:
    """Such an edit is also kept as an outline, so that a list of edits takes little memory."""
    size = sum(
        len(hunk.removed) + len(hunk.added) + len(hunk.above) + len(hunk.below) for hunk in edit.patch or ()
    )
    return size > _LARGE_PATCH_BYTES and bool(edit.lines_added or edit.lines_removed)


VIEW = View("changes", __file__, version=4, kinds=(Edit,), project=project)
