"""What taking work back would do to the files. A preview prints it, and `--apply` writes the same."""

from msgspec import Struct

from api.undo.line_merge import Clash
from projections.queries.undo.work import FileState, LeftAlone


class Write(Struct):
    """None is an absent file. A move is a removal, and a new file that names it."""

    path: str
    old: FileState | None
    new: FileState | None
    moved_from: str | None = None


class Conflict(Struct):
    """With a `clash`, whose line counts in the file on disk, it can be written as markers."""

    path: str
    reason: str
    clash: Clash | None = None


class Plan(Struct, kw_only=True):
    writes: list[Write] = []
    conflicts: list[Conflict] = []
    left_alone: list[LeftAlone] = []
    change_ids: list[str] = []  # the edits that the writes take back

    @property
    def is_whole(self) -> bool:
        return not self.conflicts and not self.left_alone
