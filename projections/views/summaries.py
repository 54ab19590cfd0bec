"""Each session's timeline and chronicle draft, ready to be read.

Both rest on most of the other views, and working them out at every event would be far too slow. So an event
only empties the summaries that it may change, and `projections/projector/summarizer.py` fills them again
once their session is quiet. A read that finds none works it out with the same functions.
"""

from collections.abc import Iterator
from datetime import datetime

from ingest.events.base import Observation
from ingest.events.chronicles import ChronicleEvent
from ingest.events.conversation import Log
from ingest.events.fields import digest
from ingest.events.files import Commit
from projections.views import Events, View, Write
from projections.views.commits import SHORT_HASH, link
from projections.views.logs import terminal_of


def commit_link(space: str, commit: Commit) -> int:
    """The same for a commit's short and full hash."""
    return digest(f"{space}\0commit\0{commit.hash[:SHORT_HASH].lower()}")


def project(events: Events) -> Iterator[Write]:
    oldest: dict[tuple[str, str | None], datetime] = {}
    links = set()
    for recorded in events:
        event, space, dated = recorded.event, recorded.space, recorded.dated
        if dated < oldest.setdefault((space, recorded.session), dated):
            oldest[space, recorded.session] = dated
        if type(event) is Commit:
            links.add(commit_link(space, event))
            for session in event.contributing_sessions:
                oldest[space, session] = min(dated, oldest.get((space, session), dated))
        elif not recorded.session and type(event) is Log and (terminal := terminal_of(event)):
            links.add(link(space, "terminal", terminal))
    yield Write("empty", ((space, session, dated) for (space, session), dated in oldest.items() if session))
    yield Write("empty_linked", zip(links))


VIEW = View(
    "summaries",
    __file__,
    version=2,  # raise it too when the same record would give another timeline or draft
    kinds=(Observation, ChronicleEvent),
    project=project,
    filled_later=("summaries",),
)
