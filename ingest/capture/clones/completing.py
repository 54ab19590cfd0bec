"""Completing a repository's recorded work from a clone: whole content for fragments, and commits."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from ingest.capture.client import Client
from ingest.capture.clones.clone import Clone
from ingest.capture.clones.commits import HeldWork
from ingest.capture.clones.contents import proven_steps
from ingest.capture.clones.history import History
from ingest.capture.clones.linking import history_for, link
from ingest.capture.clones.survey import MOST_PATHS, RecordedEdit, Survey, recorded_work, survey
from ingest.capture.ignoring import kept_private
from ingest.content.patches import content_hash, count_lines, lines_changed, make_patch
from ingest.events.base import Place
from ingest.events.delivery import Delivery
from ingest.events.files import ABSENT, Checkpoint, change_id_of

_MOST_COMMITS = 50_000


class Tying:
    """One clone's part in an import. With `only_own_folder` it looks at no work that was done elsewhere."""

    def __init__(self, client: Client, clone: Clone, *, only_own_folder: bool) -> None:
        self._client, self._clone, self._place = client, clone, clone.place()
        self._prefix = f"{clone.root}/" if only_own_folder else ""
        self._found = self._survey()

    @property
    def stamp(self) -> tuple[int, int]:
        """Changes when the recorded work, its links or the clone's commits do."""
        state = self._clone.ask("rev-parse", "--all", "HEAD") + msgspec.json.encode(
            (self._place, self._found)
        )
        return int(self._found.next_cursor), zlib.crc32(state)

    @cached_property
    def _history(self) -> History | None:
        is_identified = self._place.remotes or self._place.root_commit
        return history_for(self._clone, self._found, _MOST_COMMITS) if is_identified else None

    def link(self, kept_sessions: Collection[str]) -> list[str]:
        """Gives the other folders that turned out to be copies."""
        if not self._history:
            return []
        if linked := link(self._client, self._place, self._found, self._history, kept_sessions):
            self._found = self._survey()
        return [folder for folder in linked if folder != self._place.root]

    def completions(self) -> Iterable[list[Delivery]]:
        """What git adds to the work in the linked folders, some at a time."""
        return _completions(self._client, self._history, self._place, self._found) if self._history else ()

    def _survey(self) -> Survey:
        found = survey(self._client, self._place)
        found.files = [file for file in found.files if file.path.startswith(self._prefix)]
        return found


def _completions(client: Client, history: History, place: Place, found: Survey) -> Iterator[list[Delivery]]:
    copies = defaultdict(list)
    for file in found.files:
        if file.is_ours and file.folder:
            copies[file.path[len(file.folder) + 1 :]].append(file.path)
    private = kept_private([f"{place.root}/{name}" for name in copies])
    names = [name for name in copies if f"{place.root}/{name}" not in private]
    held = HeldWork(history)
    for start in range(0, len(names), MOST_PATHS):
        some = names[start : start + MOST_PATHS]
        edits: dict[str, list[RecordedEdit]] = {}
        for work in recorded_work(client, [path for name in some for path in copies[name]]):
            edits |= work.edits
            held.add_reported(
                {start: branch for own in work.commits.values() for start, branch in own.items()}
            )
        for name in some:
            histories = [edits[path] for path in copies[name] if path in edits]
            yield [delivery for own in histories for delivery in _made_exact(history, name, own)]
            if histories:
                held.add_file(
                    name, sorted((edit for own in histories for edit in own), key=attrgetter("timestamp"))
                )
    yield list(held.deliveries(place))


def _made_exact(history: History, name: str, edits: Sequence[RecordedEdit]) -> Iterator[Delivery]:
    """A second report of each proven edit, which the server prefers to the fragment."""
    left: dict[str | None, str] = {}  # by session, the hash of what its last completed edit left
    for index, (before, after) in proven_steps(history, name, edits).items():
        recorded = edits[index]
        edit, session = recorded.edit, recorded.session_id
        if not (recorded.is_own and edit.source == "transcript" and edit.tool_use_id):
            continue
        patch = make_patch(before or b"", after)
        added, removed = lines_changed(patch)
        exact = replace(
            edit,
            change_type="added" if before is None else edit.change_type,
            before=content_hash(before),
            after=content_hash(after),
            patch=patch,
            diff=None,
            follows=None,
            from_git=True,
            lines_added=added,
            lines_removed=removed,
            line_count=count_lines(after),
        )
        delivery_id = f"{change_id_of(edit.tool_use_id, edit.path)}:git"
        report = Delivery(event=exact, id=delivery_id, session_id=session, timestamp=recorded.timestamp)
        if exact.before not in (ABSENT, left.get(session)):
            circumstances = {
                field: getattr(edit, field) for field in ("source", "place", "branch", "ai_tool", "agent_id")
            }
            checkpoint = Checkpoint(
                path=edit.path, content=before, tool_use_id=edit.tool_use_id, **circumstances
            )
            yield replace(report, event=checkpoint)
        left[session] = content_hash(after)
        yield report
