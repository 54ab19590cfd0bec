"""The state in which blame left each file that has many edits, so that the next blame goes on from there.

No edit writes to it, because a replay costs far more than an edit may. The projector's `file_versions` fills
it for a file whose blame was slow, and for the files of a clone whose history was imported. A read uses a row
only if it finds that the edits behind it are still the first ones of the file.
"""

from collections.abc import Iterator

from ingest.content.paths import normal_path
from ingest.events.files import Commit
from projections.views import Events, View, Write


def project(events: Events) -> Iterator[Write]:
    """An import in a clone ends by sending the commits that it found there."""
    clones = {
        (recorded.space, normal_path(place.root)): recorded.dated
        for recorded in events
        if recorded.event.source == "git" and (place := recorded.event.place) and place.root
    }
    yield Write("note_clones", ((*clone, dated) for clone, dated in clones.items()))


VIEW = View(
    "file_versions",
    __file__,
    version=2,
    kinds=(Commit,),
    project=project,
    filled_later=("file_versions", "imported_clones"),
)
