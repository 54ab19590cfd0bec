"""How many lines each agent and model wrote in a repository, and how many of them a clone still holds.

Blaming each file alone would replay the files that it shares lines with again and again. So the edits of
many files are replayed together, once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated

from msgspec import Meta

from ingest.content.patches import content_hash, count_lines
from ingest.content.paths import normal_path
from ingest.events.base import Place
from ingest.events.fields import FilePath
from ingest.events.files import UNDO_TOOLS, Content
from ingest.limits import MAX_BLAMED_LINES
from ingest.refusals import TooLargeError
from projections.queries.blame.lines import DISTINCTIVE, Line
from projections.queries.blame.pacing import paced
from projections.queries.blame.record import Record
from projections.queries.blame.replay import Replay
from projections.queries.blame.tracing import trace
from projections.queries.changes import StoredChange
from projections.queries.files import Repository, likely_copies
from projections.queries.listing import Question
from projections.queries.replies import Survival, Survivals
from projections.queries.repositories import folders_of_repository
from projections.queries.scope import END, Scope, queries_beside
from projections.queries.sessions import sessions_by_id
from projections.views.provenance import is_import, keys_of
from projections.views.sessions import canonical_tool

SQL = queries_beside(__file__)
_FILES_TOGETHER = 300  # a replay compares each file that it meets with all the others

_Maker = tuple[str | None, str | None, str | None]  # an edit's session, agent and model


class SurvivalQuestion(Question, kw_only=True):
    path: Annotated[FilePath, Meta(description="The absolute path of a clone, or a file or folder in it.")]
    place: Annotated[Place, Meta(description="The clone.")] | None = None
    contents: Annotated[
        dict[FilePath, Content], Meta(description="Each file's content, by its absolute path.")
    ] = {}  # noqa: RUF012


async def count_surviving_lines(scope: Scope, question: SurvivalQuestion) -> Survivals:
    """Count the lines that each agent and model added under a path, and those that the files still hold."""
    if any(count_lines(content) > MAX_BLAMED_LINES for content in question.contents.values()):
        raise TooLargeError(f"a blame covers at most {MAX_BLAMED_LINES:,} lines")
    folder = f"{normal_path(question.path)}/"
    repository = await Repository.around(scope, f"{folder}.", question.place)
    within = repository.name_of(folder)
    contents = {normal_path(path): content for path, content in question.contents.items()}
    tally = _Tally()
    for names in _groups(await _recorded_names(scope, repository), within):
        own = {path: content for path, content in contents.items() if repository.name_of(path) in names}
        record = Record(scope, repository, None)
        await record.add({f"{repository.root}/{name}": name for name in names})
        await record.load()
        tally.add_written(scope, record, {name for name in names if f"{name}/".startswith(within)})
        starts = await record.contents_before(record.changes) if own else {}
        for path, lines in (await paced(_replayed, record, starts, own)).items():
            tally.add_standing(path, lines)
            del contents[path]
    # No agent edited the other files, but a person may have renamed one of theirs, or moved code out of it.
    for path, content in contents.items():
        if not tally.keys.isdisjoint(keys_of(content)):
            tally.add_standing(path, (await trace(scope, path, content, question.place, None)).lines)
    rows = await _rows(scope, tally)
    copies = [] if rows else await likely_copies(scope, list(question.contents), question.place)
    return Survivals(rows=rows, space=scope.space, unlinked_folders=copies)


async def _recorded_names(scope: Scope, repository: Repository) -> list[str]:
    roots = {repository.root, *await folders_of_repository(scope, repository.ids)}
    paths = [path for (path,) in await scope.fetch(SQL["under"], roots=[f"{root}/" for root in roots])]
    return sorted(set((await repository.names(scope, paths)).values()))


def _groups(names: list[str], within: str) -> Iterator[set[str]]:
    """Neighbours stay together, because code mostly moves between them."""
    for start in range(0, len(names), _FILES_TOGETHER):
        group = set(names[start : start + _FILES_TOGETHER])
        if any(f"{name}/".startswith(within) for name in group):
            yield group


def _replayed(
    record: Record, starts: Mapping[str, bytes], contents: Mapping[str, bytes]
) -> dict[str, list[Line]]:
    if not contents:
        return {}
    replay = Replay(record)
    replay.play(record, record.changes, starts, None)
    return {path: replay.lines_of(path, content_hash(own), own, END) or [] for path, own in contents.items()}


class _Tally:
    def __init__(self) -> None:
        self.written = Counter[_Maker]()
        self.standing = Counter[_Maker]()
        self.keys: set[bytes] = set()  # of the distinctive lines that agents wrote
        self._homes: dict[tuple[str, bytes], str] = {}  # by an edit's id and a line's key, where it stands

    def add_written(self, scope: Scope, record: Record, names: set[str]) -> None:
        for change in record.changes:
            edit = change.edit
            if change.id in record.authorless or edit.tool_name in UNDO_TOOLS or edit.moved_from:
                continue
            if record.files[change.file.path] in names:
                self.written[_maker(change)] += edit.lines_added
            keys = keys_of(change.sides(scope)[0])
            self.keys.update(key for key in keys if len(key) >= DISTINCTIVE and not is_import(key))

    def add_standing(self, path: str, lines: Iterable[Line]) -> None:
        """A line that stands in two files was copied, and counts once. A blank one goes with the last."""
        is_copy = False
        for line in lines:
            if line.author:
                if line.key:
                    is_copy = self._homes.setdefault((line.author.id, line.key), path) != path
                self.standing[_maker(line.author)] += not is_copy


def _maker(change: StoredChange) -> _Maker:
    return change.session, canonical_tool(change.edit.ai_tool), change.edit.model


async def _rows(scope: Scope, tally: _Tally) -> list[Survival]:
    makers = tally.written + tally.standing
    sessions = await sessions_by_id(scope, (session for session, _, _ in makers))
    rows: dict[tuple[str | None, str | None], list[_Maker]] = defaultdict(list)
    for maker in makers:
        session_id, agent, model = maker
        session = sessions.get(session_id or "")
        rows[(agent or session.ai_tool, model or session.model) if session else (agent, model)].append(maker)
    return [
        Survival(
            *writer, sum(tally.written[maker] for maker in own), sum(tally.standing[maker] for maker in own)
        )
        for writer, own in rows.items()
    ]
