"""What all events have in common, and the two kinds that an erasure leaves in the log."""

from datetime import datetime
from typing import ClassVar, Literal, Self

from msgspec import Struct

from ingest.events.fields import Count, FilePath, Id, Label

Source = Literal["api", "hook", "transcript", "git"]


class Event(Struct, tag_field="kind", kw_only=True, omit_defaults=True):
    version: ClassVar[int] = 1

    masked_by: int = 0  # the edition of the masking rules that it has passed; the server sets it

    def admitted(self, at: datetime | None = None) -> Self:
        """The form in which this event, which happened `at`, may be stored. Refuses if there is none."""
        return self


class Place(Struct, kw_only=True, omit_defaults=True, frozen=True):
    """Where the work happened, as far as the sender knew."""

    host: Id | None = None
    cwd: FilePath | None = None
    root: FilePath | None = None
    remotes: tuple[Label, ...] = ()
    root_commit: Id | None = None


class Observation(Event, kw_only=True):
    """Something that was seen to happen in a terminal."""

    source: Source = "api"
    sequence: Count | None = None
    place: Place | None = None
    branch: Label | None = None
    terminal: Id | None = None
    ai_tool: Id | None = None
    model: Id | None = None
    agent_id: Id | None = None
    prompt_id: Id | None = None
    edition: Count = 0  # of the importer that read it
    corrects: Id | None = None  # the key of the event that an older edition made of the same record


class Erased(Event, tag="erased", kw_only=True):
    """Stands where an event was. Its key stays, so that the same delivery is not stored again."""


class Erasure(Event, tag="erasure", kw_only=True):
    """`forget` changed this many events of the space. It must not tell which text or session that was."""

    by: Literal["text", "session", "date"]
    events: int
    before: datetime | None = None
