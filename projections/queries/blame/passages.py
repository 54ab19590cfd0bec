"""Stretches of lines that were written or removed, kept so that their text can be recognised later."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from msgspec import Struct

from projections.queries.blame.lines import Line

_CONTEXT = 4
_MOST_CANDIDATES = 12


class Passage(Struct, gc=False):
    """Lines that once stood together. Those outside `core` only say where."""

    lines: list[Line]
    core: range
    file: Hashable
    turn: Hashable  # the prompt, or the unrecorded change, during which they came or went


def passage_at(lines: list[Line], start: int, end: int, file: Hashable, turn: Hashable) -> Passage:
    first = start - _CONTEXT if start > _CONTEXT else 0
    return Passage(lines[first : end + _CONTEXT], range(start - first, end - first), file, turn)


def passages_at(
    lines: list[Line], stretches: Iterable[tuple[int, int]], file: Hashable, turn: Hashable
) -> list[Passage]:
    return [passage_at(lines, start, end, file, turn) for start, end in stretches]


Sighting = tuple[Passage, int]


class Passages:
    """Passages by the keys of their lines. Most are never asked for, so they are indexed late."""

    def __init__(self, passages: Iterable[Passage] = ()) -> None:
        self._waiting = list(passages)
        self._sightings: dict[bytes, list[Sighting]] = defaultdict(list)
        self.add = self._waiting.extend

    def holding(self, key: bytes) -> list[Sighting]:
        for passage in self._waiting:
            for index in passage.core:
                if own := passage.lines[index].key:
                    self._sightings[own].append((passage, index))
        self._waiting.clear()
        return self._sightings.get(key, [])[-_MOST_CANDIDATES:]
