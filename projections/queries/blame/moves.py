"""Finds lines that came from elsewhere: another place in the file, another branch or another file."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from projections.queries.blame.alignment import Pair, Version, walk
from projections.queries.blame.lines import DISTINCTIVE, Line
from projections.queries.blame.pacing import pause
from projections.views.provenance import is_import

_CONTEXT = 4
_MOST_CANDIDATES = 12
_DEFINITION = re.compile(
    rb"\s*(?:@|/\*\*|///|(?:async|class|def|fn|func|function|private|protected|pub|public|static)\b|\w+\(.*\{\s*$)"
)
_EFFORT_PER_LINE = 20
_ROUNDS = 3
_NEARBY = 5
_PARAGRAPH = 12
_MOSTLY = 0.7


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

    def __init__(self, passages: Iterable[Passage] = (), earlier: "Passages | None" = None) -> None:
        self._earlier = earlier
        self._waiting = list(passages)
        self._sightings: dict[bytes, list[Sighting]] = defaultdict(list)

    def add(self, passages: Iterable[Passage]) -> None:
        self._waiting += passages

    def holding(self, key: bytes) -> list[Sighting]:
        for passage in self._waiting:
            pause()
            for index in passage.core:
                if own := passage.lines[index].key:
                    self._sightings[own].append((passage, index))
        self._waiting.clear()
        found = self._sightings.get(key, [])[-_MOST_CANDIDATES:]
        return (self._earlier.holding(key) + found)[-_MOST_CANDIDATES:] if self._earlier else found


class _Run(NamedTuple):
    anchors: int  # on how many sides it has the neighbour that it had before
    weight: int
    passage: Passage
    pairs: list[Pair]


def find_moves(
    version: Version,
    holding: Callable[[bytes], list[Sighting]],
    file: Hashable,
    turn: Hashable,
    used: set[int],
) -> None:
    """Traces each run of lines that is too long, or too well placed, to be chance.

    `used` has the serials of lines that are still where they were: a second one is a copy, not a move.
    """
    for _ in range(_ROUNDS):
        before = len(version.untraced)
        runs = [run for run in _runs(version, holding, used) if _convinces(run, version, file, turn)]
        runs.sort(key=lambda run: (run.anchors, run.weight, run.passage.turn == turn), reverse=True)
        disputed = _disputed(runs, turn)
        for run in runs:
            pause()
            pairs = [
                ([run.passage.lines[index] for index in indexes], places)
                for indexes, places in run.pairs
                if version.untraced.issuperset(places) and disputed.isdisjoint(places)
            ]
            pairs = [(olds, places) for olds, places in pairs if olds[0].serial not in used]
            if 2 * len(pairs) >= len(run.pairs):
                moved = run.passage.file != file or not run.anchors
                for olds, places in pairs:
                    if version.trace(olds, places, moved=moved):
                        used.update(line.serial for line in olds)
        if len(version.untraced) in (0, before):
            return


def _runs(version: Version, holding: Callable[[bytes], list[Sighting]], used: set[int]) -> Iterable[_Run]:
    new, untraced = version.lines, version.untraced
    seen: set[tuple[int, int, int]] = set()
    effort = _EFFORT_PER_LINE * len(untraced)  # a file of equal lines would take forever
    for place in sorted(untraced):
        if not (key := new[place].key) or not (sightings := holding(key)):
            continue
        # Amid other untraced lines, a common one is found along with a rarer one or not at all.
        is_common = len(sightings) >= _MOST_CANDIDATES or len(key) < DISTINCTIVE // 2
        if is_common and _beside(new, place, -1) in untraced and _beside(new, place, 1) in untraced:
            continue
        pause()
        for passage, index in reversed(sightings):
            old = passage.lines
            if effort < 0 or (id(old), index, place) in seen or old[index].serial in used:
                continue
            pairs = [*walk(old, passage.core, new, untraced, index - 1, place - 1, -1)][::-1]
            pairs += walk(old, passage.core, new, untraced, index, place, 1)
            weight = 0
            for indexes, places in pairs:
                seen.add((id(old), indexes[0], places[0]))
                for each in indexes:
                    weight += len(old[each].key)
            (first, start), (last, end) = (pairs[0][0][0], pairs[0][1][0]), (indexes[-1], places[-1])
            effort -= end - start + 1
            is_anchored_above = _neighbour(old, first, -1) == _neighbour(new, start, -1)
            is_anchored_below = _neighbour(old, last, 1) == _neighbour(new, end, 1)
            yield _Run(is_anchored_above + is_anchored_below, weight, passage, pairs)


def _beside(lines: Sequence[Line], index: int, step: int) -> int | None:
    """The index of the next line that says something."""
    while 0 <= (index := index + step) < len(lines):
        if lines[index].key:
            return index
    return None


def _neighbour(lines: Sequence[Line], index: int, step: int) -> int:
    """That line's serial, or 0 at the edge."""
    return 0 if (found := _beside(lines, index, step)) is None else lines[found].serial


def _convinces(run: _Run, version: Version, file: Hashable, turn: Hashable) -> bool:
    old, is_here, is_recent = run.passage.lines, run.passage.file == file, run.passage.turn == turn
    if not is_recent and run.anchors < 2 and run.weight < DISTINCTIVE // 2:
        return False  # as for most runs, so it is settled first
    keys = [key for indexes, _ in run.pairs for index in indexes if (key := old[index].key)]
    own = [len(key) for key in keys if not is_import(key)]
    if not is_here:
        if is_recent:
            return _is_pasted(run, version, sum(own)) or (bool(own) and _is_all_that_moved(run, version))
        is_wedged = run.anchors == 2 and len(version.untraced) < len(version.lines)
        first = next(old[index] for indexes, _ in run.pairs for index in indexes if old[index].key)
        is_long = len(own) > 1 and sum(own) >= shortest_move(first)
        return is_wedged or _continues_a_move(run, version) or (is_long and _explains_paragraph(run, version))
    if run.anchors:
        return run.anchors == 2 or run.weight >= DISTINCTIVE // 2
    if is_recent:
        return _is_pasted(run, version, run.weight) or not own or _is_all_that_moved(run, version)
    return run.weight >= 2 * DISTINCTIVE and _explains_paragraph(run, version)


def _is_pasted(run: _Run, version: Version, weight: int) -> bool:
    """New code shares a line or two with what its prompt cut elsewhere, but not most of a paragraph."""
    return weight >= 8 * DISTINCTIVE or (weight >= DISTINCTIVE and _explains_paragraph(run, version))


def begins_definition(line: Line) -> bool:
    return bool(_DEFINITION.match(line.text))


def shortest_move(first: Line) -> int:
    """The characters from which lines that another file had, starting with this one, count as moved.

    People move whole definitions. A few lines from the middle of one are more often copied or retyped.
    """
    return (2 if not first.text[:1].isspace() or begins_definition(first) else 8) * DISTINCTIVE


def _continues_a_move(run: _Run, version: Version) -> bool:
    """Whether a line just before it, or just after, is one that stood there in the other file too."""
    (first, start), (last, end) = map(min, run.pairs[0]), map(max, run.pairs[-1])
    for old, new in (
        (run.passage.lines[max(first - _NEARBY, 0) : first], version.lines[max(start - _NEARBY, 0) : start]),
        (run.passage.lines[last + 1 : last + 1 + _NEARBY], version.lines[end + 1 : end + 1 + _NEARBY]),
    ):
        if not {line.serial for line in old if line.key}.isdisjoint([line.serial for line in new]):
            return run.weight >= DISTINCTIVE // 2
    return False


def _is_all_that_moved(run: _Run, version: Version) -> bool:
    beside = (min(run.pairs[0][1]) - 1, max(run.pairs[-1][1]) + 1)
    return (
        len(run.passage.core) <= len(run.pairs) + 2
        and version.untraced.isdisjoint(beside)
        and all(
            not run.passage.lines[index].key or any(index in indexes for indexes, _ in run.pairs)
            for index in run.passage.core
        )
    )


def _explains_paragraph(run: _Run, version: Version) -> bool:
    """Two similar functions have lines in common, but most of a moved one is found where it came from."""
    start, end = min(run.pairs[0][1]), max(run.pairs[-1][1]) + 1
    first, last = min(run.pairs[0][0]) - 2 * _PARAGRAPH, max(run.pairs[-1][0]) + 2 * _PARAGRAPH
    source = b"".join(line.key for line in run.passage.lines[max(first, 0) : last])

    def continues(place: int, lower: int) -> bool:
        return (
            place in version.untraced
            and bool(version.lines[place].key)
            and version.lines[lower].text[:1].isspace()
        )

    above = takewhile(lambda place: continues(place, place + 1), range(start - 1, start - _PARAGRAPH, -1))
    below = takewhile(lambda place: continues(place, place), range(end, end + _PARAGRAPH))
    around = [version.lines[place].key for place in (*above, *below)]
    found = run.weight + sum(len(key) for key in around if key in source)
    return found >= _MOSTLY * (run.weight + sum(map(len, around)))


def _disputed(runs: list[_Run], turn: Hashable) -> set[int]:
    """The places that two equally good runs give to different authors. The best runs come first."""
    best: dict[int, tuple[object, int]] = {}
    disputed = set()
    for run in runs:
        score = run.anchors, run.weight, run.passage.turn == turn
        for indexes, places in run.pairs:
            author = id(run.passage.lines[indexes[0]].author)
            for place in places:
                rival = best.setdefault(place, (score, author))
                if rival[0] == score and rival[1] != author:
                    disputed.add(place)
    return disputed
