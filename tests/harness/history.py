"""Builds the events that our own capture would send."""

import itertools
import uuid
from datetime import UTC, datetime, timedelta

from ingest.content.patches import content_hash, lines_changed, make_patch
from ingest.events.conversation import PROMPT, REPLY, Log
from ingest.events.delivery import Delivery
from ingest.events.files import Checkpoint, Edit, change_id_of


def long_ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def ago(**span):
    return long_ago(**span).isoformat()


class Recording:
    """One session. Each event happens a second after the last; `deliveries` holds them all."""

    def __init__(self, session=None, *, start=None, source="hook", **context):
        self.session = session or str(uuid.uuid4())
        self.deliveries = []
        self.context = {"source": source, **context}
        start = start or datetime.now(UTC) - timedelta(hours=1)
        self._times = (start + timedelta(seconds=step, microseconds=1) for step in itertools.count())
        self._left = {}

    def add(self, kind, **fields):
        event = kind(**self.context | fields)
        self.deliveries.append(
            Delivery(event=event, id=str(uuid.uuid4()), session_id=self.session, timestamp=next(self._times))
        )

    def prompt(self, text, prompt_id=None):
        self.context["prompt_id"] = prompt_id or str(uuid.uuid4())
        self.add(Log, event_type=PROMPT, content=text)

    def reply(self, text):
        self.add(Log, event_type=REPLY, content=text)

    def edit(self, path, before, after, **fields):
        """None is an absent file. Returns the change's id."""
        tool_use_id = fields.pop("tool_use_id", str(uuid.uuid4()))
        if before is not None and self._left.get(path) != before:
            self.add(Checkpoint, path=path, content=before, tool_use_id=tool_use_id)
        self._left[path] = after
        patch = make_patch(before or b"", after or b"")
        added, removed = lines_changed(patch)
        self.add(
            Edit,
            path=path,
            change_type="added" if before is None else "deleted" if after is None else "modified",
            tool_use_id=tool_use_id,
            before=content_hash(before),
            after=content_hash(after),
            patch=patch,
            lines_added=added,
            lines_removed=removed,
            **fields,
        )
        return change_id_of(tool_use_id, path)

    def send(self, api):
        api.deliver(*self.deliveries)
        self.deliveries = []
