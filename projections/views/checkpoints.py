"""Whole files, from which any other version of them is reached by patches."""

from collections.abc import Iterator
from typing import Any

from ingest.content.patches import content_hash
from ingest.events.files import Checkpoint, CheckpointLinked, change_id_of
from ingest.log.reader import Recorded
from projections.views import Events, View, Write
from projections.views.files import file_at


def project(events: Events) -> Iterator[Write]:
    yield Write("write", (_row(r) for r in events if isinstance(r.event, Checkpoint)))
    yield Write(
        "write_links",
        (
            (r.space, file_at(r.event.path).id, r.session, r.dated, r.event.git_ref)
            for r in events
            if isinstance(r.event, CheckpointLinked)
        ),
    )


def _row(recorded: Recorded[Checkpoint]) -> tuple[Any, ...]:
    checkpoint = recorded.event
    return (
        recorded.position,
        file_at(checkpoint.path).id,
        checkpoint.terminal,
        checkpoint.tool_use_id and change_id_of(checkpoint.tool_use_id, checkpoint.path),
        checkpoint.path,
        checkpoint.checkpoint_type,
        checkpoint.git_ref,
        None if checkpoint.content is None else content_hash(checkpoint.content),
    )


VIEW = View("checkpoints", __file__, version=2, kinds=(Checkpoint, CheckpointLinked), project=project)
