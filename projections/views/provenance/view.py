"""A sample of the lines that each file gained or lost. Authors are worked out when they are asked for."""

import re
from collections.abc import Iterator
from operator import attrgetter

from ingest.events.files import Checkpoint, Edit
from projections.view import Events, View, Write
from projections.views.files.view import file_at
from projections.views.provenance.lines import keys_of
from projections.views.provenance.marks import mark_of, sampled_keys, turn_of

_ADDED_LINE = re.compile(rb"\n\+(.*)")
_CHECKPOINT_HEAD = 2048
_CHECKPOINT_MARKS = 3


def project(events: Events) -> Iterator[Write]:
    rows = {}
    for recorded in sorted(events, key=attrgetter("dated")):
        file = file_at(recorded.event.path).id
        for mark in _marks(recorded.event, recorded.session):
            rows[recorded.space, mark, file] = recorded.space, mark, file, recorded.dated
    yield Write("write", rows.values())


def _marks(event: Edit | Checkpoint, session: str | None) -> list[int]:
    if isinstance(event, Checkpoint):  # by which a renamed file is known, however little was edited
        head = keys_of((event.content or b"")[:_CHECKPOINT_HEAD])
        return [mark_of(key) for key in sampled_keys(head, _CHECKPOINT_MARKS)]
    if event.patch is None:
        added = keys_of(b"\n".join([*_ADDED_LINE.findall(b"\n" + (event.diff or b"")), b""]))
        return [mark_of(key) for key in sampled_keys(added)]
    marks: list[int] = []
    for hunk in event.patch:
        added, removed = keys_of(hunk.added), keys_of(hunk.removed)
        marks += map(mark_of, sampled_keys(added))
        if len(removed) > len(added):
            marks += (mark_of(key, turn_of(session, event)) for key in (b"", *sampled_keys(removed)))
    return marks


VIEW = View("provenance", __file__, version=1, kinds=(Edit, Checkpoint), project=project)
