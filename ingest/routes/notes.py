from typing import Annotated

from msgspec import Meta

from ingest.events.chronicles import Note
from ingest.events.fields import FilePath, Label
from ingest.log.sink import Sink
from ingest.refusals import InvalidError
from ingest.routes.changes import Stored
from ingest.routes.requests import InSpace

MAX_NOTE_CHARS = 20_000
MAX_NOTE_PATHS = 100

Entity = Annotated[Label, Meta(description="What the note is about, such as a feature. Required.")]
NotePaths = Annotated[
    list[FilePath],
    Meta(max_length=MAX_NOTE_PATHS, description="The files that it concerns, by absolute path if you can."),
]


class NewNote(InSpace, kw_only=True):
    entity: Entity | None = None
    entity_name: Annotated[Label, Meta(description="Another name for `entity`.")] | None = None
    content: Annotated[str, Meta(min_length=1, max_length=MAX_NOTE_CHARS, description="What to remember.")]
    file_paths: NotePaths = []  # noqa: RUF012


async def remember(sink: Sink, new: NewNote) -> Stored:
    """Save a note about some files. Use it for a decision or a caveat that whoever edits them next should
    know: `recall_file` and `explain_change` show it."""
    if not (entity := new.entity or new.entity_name):
        raise InvalidError("`entity` (or `entity_name`) is required")
    row = sink.prepare(Note(entity=entity, content=new.content, file_paths=tuple(new.file_paths)), None)
    await sink.append([row])
    return Stored(id=row.key)
