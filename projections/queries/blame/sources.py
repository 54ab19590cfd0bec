"""Finding the other files in which a file's lines were written, or from which they were cut."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import sqrt

from ingest.events.files import Edit
from projections.queries.blame.lines import Line
from projections.queries.blame.record import Record
from projections.queries.scope import Scope, queries_beside
from projections.views.files import file_at
from projections.views.provenance import SHORTEST_MARKED, is_import, keys_of, mark_of, turn_of

SQL = queries_beside(__file__)
_MOST_SOURCES = 8
_COMMON = 6  # a line that so many files have says nothing of where it came from
_ENOUGH = 14  # characters in common, from which a file is worth replaying


class Sources:
    def __init__(self, scope: Scope, record: Record) -> None:
        self._scope, self._record = scope, record
        self._asked: set[int] = set()

    async def of(self, lines: Iterable[Line]) -> dict[str, str]:
        """The likeliest files that the record lacks: for each path, the one within the repository."""
        known = [file_at(path).id for path in self._record.files]
        firsts = [line if line.action == "written" else _first_form(line) for line in lines]
        weights = {mark_of(key): len(key) for key in _marked({line.key for line in firsts if not line.by})}
        weights |= dict.fromkeys(await self._marks_if_cut(firsts, known), _COMMON * _ENOUGH)
        if not (marks := sorted(weights.keys() - self._asked)):
            return {}
        self._asked.update(marks)
        rows = await self._scope.fetch(SQL["holders"], marks=marks, known=known)
        return await self._likeliest([(weights[mark], list(filter(None, paths))) for mark, paths in rows])

    async def _likeliest(self, hits: list[tuple[int, list[str]]]) -> dict[str, str]:
        """A hit is a mark's weight, and its holders. It counts for less the more files it is in."""
        names = await self._record.repository.names(
            self._scope, {path for _, paths in hits for path in paths}
        )
        scores: dict[str, float] = defaultdict(float)
        for weight, paths in hits:
            files = {names[path] for path in paths if path in names}
            for file in files if len(files) < _COMMON else ():
                scores[file] += weight / sqrt(len(files))
        ranked = sorted(scores, key=lambda file: (-scores[file], file))[:_MOST_SOURCES]
        return {
            path: file for path, file in sorted(names.items()) if file in ranked and scores[file] >= _ENOUGH
        }

    async def _marks_if_cut(self, lines: list[Line], known: list[int]) -> list[int]:
        """The marks that the lines' edits would have left, had they cut their text from another file."""
        turns: dict[str, list[Edit]] = defaultdict(list)
        for change in {id(line.by): line.by for line in lines if line.by}.values():
            turns[turn_of(change.session, change.edit)].append(change.edit)
        if not (cutting := {mark_of(b"", turn): turn for turn in turns}):
            return []
        marks: list[int] = []
        for (mark,) in await self._scope.fetch(SQL["held_elsewhere"], marks=list(cutting), known=known):
            # Only a sample is marked, so even the lines that are gone by now are looked up.
            added = b"\n".join(hunk.added for edit in turns[cutting[mark]] for hunk in edit.patch or ())
            marks += (mark_of(key, cutting[mark]) for key in _marked(keys_of(added)))
        return marks


def _marked(keys: Iterable[bytes]) -> Iterator[bytes]:
    return (key for key in keys if len(key) >= SHORTEST_MARKED and not is_import(key))


def _first_form(line: Line) -> Line:
    while line.action != "written":
        line = line.earlier[0]
    return line
