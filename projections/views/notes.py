"""Notes, and what each is about."""

from collections.abc import Iterator
from typing import Any

from ingest.content.paths import file_name, normal_path
from ingest.events.chronicles import Note
from ingest.events.fields import digest
from ingest.log.reader import Recorded
from projections.views import Events, View, Write
from projections.views.files import folded


def project(events: Events) -> Iterator[Write]:
    yield Write("write", ((recorded.position,) for recorded in events))
    yield Write("write_subjects", (row for recorded in events for row in _subjects(recorded)))


def _subjects(recorded: Recorded[Note]) -> Iterator[tuple[Any, ...]]:
    note, of_note = recorded.event, (recorded.space, recorded.position, recorded.dated)
    for path in dict.fromkeys(map(normal_path, note.file_paths)):
        yield *of_note, digest(file_name(path)), path, folded(path)
    if not note.file_paths:
        yield *of_note, None, None, folded(f"{note.entity}\n{note.content}").replace("\0", " ")


VIEW = View("notes", __file__, version=1, kinds=(Note,), project=project)
