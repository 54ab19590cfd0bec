"""Finding lines that came from elsewhere: another place in the file, another branch, another file."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from projections.queries.blame.draft import Draft, Pair
from projections.queries.blame.lines import DISTINCTIVE, Line
from projections.queries.blame.passages import Passage, Sighting
from projections.views.provenance import is_import

_DEFINITION = re.compile(
    rb"\s*(?:@|/\*\*|///|(?:async|class|def|fn|func|function|private|protected|pub|public|static)\b|\w+\(.*\{\s*$)"
)
_EFFORT_PER_LINE = 20
_ROUNDS = 3
_NEARBY = 5
_PARAGRAPH = 12
_MOSTLY = 0.7


class _Run(NamedTuple):
    anchors: int  # on how many sides it has the neighbour that it had before
    weight: int
    passage: Passage
    pairs: list[Pair]


def recover(
    draft: Draft, holding: Callable[[bytes], list[Sighting]], file: Hashable, turn: Hashable, used: set[int]
) -> None:
    """Traces each run of lines that is too long, or too well placed, to be chance.

    `used` has the serials of lines that are still where they were: a second one is a copy, not a move.
    """
    for _ in range(_ROUNDS):
        before = len(draft.untraced)
        runs = [run for run in _runs(draft, holding, used) if _convinces(run, draft, file, turn)]
        runs.sort(key=lambda run: (run.anchors, run.weight, run.passage.turn == turn), reverse=True)
        disputed = _disputed(runs, turn)
        for run in runs:
            pairs = [
                ([run.passage.lines[index] for index in indexes], places)
                for indexes, places in run.pairs
                if draft.untraced.issuperset(places) and disputed.isdisjoint(places)
            ]
            pairs = [(olds, places) for olds, places in pairs if olds[0].serial not in used]
            if 2 * len(pairs) >= len(run.pairs):
                moved = run.passage.file != file or not run.anchors
                for olds, places in pairs:
                    if draft.trace(olds, places, moved=moved):
                        used.update(line.serial for line in olds)
        if len(draft.untraced) in (0, before):
            return


def _runs(draft: Draft, holding: Callable[[bytes], list[Sighting]], used: set[int]) -> Iterable[_Run]:
    seen: set[tuple[int, int, int]] = set()
    effort = _EFFORT_PER_LINE * len(draft.untraced)  # a file of equal lines would take forever
    for place in sorted(draft.untraced):
        key = draft.lines[place].key
        for passage, index in reversed(holding(key) if key else ()):
            old = passage.lines
            if effort < 0 or (id(old), index, place) in seen or old[index].serial in used:
                continue
            pairs = list(draft.walk(old, passage.core, index - 1, place - 1, -1))[::-1]
            pairs += draft.walk(old, passage.core, index, place, 1)
            indexes, places = ([each for pair in pairs for each in pair[side]] for side in (0, 1))
            seen.update((id(old), min(olds), min(news)) for olds, news in pairs)
            effort -= max(places) - min(places) + 1
            anchors = sum(
                _neighbour(old, end(indexes), step) == _neighbour(draft.lines, end(places), step)
                for end, step in ((min, -1), (max, 1))
            )
            yield _Run(anchors, sum(len(old[each].key) for each in indexes), passage, pairs)


def _neighbour(lines: Sequence[Line], index: int, step: int) -> int:
    """The serial of the next line that says something, or 0 at the edge."""
    while 0 <= (index := index + step) < len(lines):
        if lines[index].key:
            return lines[index].serial
    return 0


def _convinces(run: _Run, draft: Draft, file: Hashable, turn: Hashable) -> bool:
    old, is_here, is_recent = run.passage.lines, run.passage.file == file, run.passage.turn == turn
    keys = [key for indexes, _ in run.pairs for index in indexes if (key := old[index].key)]
    own = [len(key) for key in keys if not is_import(key)]
    if not is_here:
        if is_recent:
            return sum(own) >= DISTINCTIVE or (bool(own) and _is_all_that_moved(run, draft))
        is_wedged = run.anchors == 2 and len(draft.untraced) < len(draft.lines)
        # People move whole definitions. A few lines from the middle of one are more often copied or retyped.
        first = next(old[index] for indexes, _ in run.pairs for index in indexes if old[index].key)
        is_unit = not first.text[:1].isspace() or _DEFINITION.match(first.text)
        is_long = len(own) > 1 and sum(own) >= (2 if is_unit else 8) * DISTINCTIVE
        return is_wedged or _continues_a_move(run, draft) or (is_long and _explains_paragraph(run, draft))
    if run.anchors:
        return run.anchors == 2 or run.weight >= DISTINCTIVE // 2
    if is_recent:
        return run.weight >= DISTINCTIVE or not own or _is_all_that_moved(run, draft)
    return run.weight >= 2 * DISTINCTIVE and _explains_paragraph(run, draft)


def _continues_a_move(run: _Run, draft: Draft) -> bool:
    """Whether a line just before it, or just after, is one that stood there in the other file too."""
    (first, start), (last, end) = (map(pick, run.pairs[at]) for pick, at in ((min, 0), (max, -1)))
    sides = (
        (run.passage.lines[max(first - _NEARBY, 0) : first], draft.lines[max(start - _NEARBY, 0) : start]),
        (run.passage.lines[last + 1 : last + 1 + _NEARBY], draft.lines[end + 1 : end + 1 + _NEARBY]),
    )
    return run.weight >= DISTINCTIVE // 2 and any(
        {line.serial for line in old if line.key} & {line.serial for line in new} for old, new in sides
    )


def _is_all_that_moved(run: _Run, draft: Draft) -> bool:
    beside = (min(run.pairs[0][1]) - 1, max(run.pairs[-1][1]) + 1)
    return (
        len(run.passage.core) <= len(run.pairs) + 2
        and draft.untraced.isdisjoint(beside)
        and all(
            not run.passage.lines[index].key or any(index in indexes for indexes, _ in run.pairs)
            for index in run.passage.core
        )
    )


def _explains_paragraph(run: _Run, draft: Draft) -> bool:
    """Two similar functions have lines in common, but most of a moved one is found where it came from."""
    start, end = min(run.pairs[0][1]), max(run.pairs[-1][1]) + 1
    first, last = min(run.pairs[0][0]) - 2 * _PARAGRAPH, max(run.pairs[-1][0]) + 2 * _PARAGRAPH
    source = b"".join(line.key for line in run.passage.lines[max(first, 0) : last])

    def continues(place: int, lower: int) -> bool:
        return (
            place in draft.untraced and bool(draft.lines[place].key) and draft.lines[lower].text[:1].isspace()
        )

    above = takewhile(lambda place: continues(place, place + 1), range(start - 1, start - _PARAGRAPH, -1))
    below = takewhile(lambda place: continues(place, place), range(end, end + _PARAGRAPH))
    around = [draft.lines[place].key for place in (*above, *below)]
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
