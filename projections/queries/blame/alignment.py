"""Finding the lines that stayed in place from one version to the next, reformatted or not."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, pairwise

from ingest.content.comparing import refined
from ingest.content.patches import repeated_runs
from projections.queries.blame.diffs import paragraph_runs
from projections.queries.blame.draft import Draft
from projections.queries.blame.lines import DISTINCTIVE, Line, likeness, written
from projections.queries.changes import StoredChange

_CERTAIN_RUN = 8  # equal lines in a row that need no closer look
_MOST_TRIALS = 10_000
_EDITED = 0.7


def compare(
    old: list[Line], texts: list[bytes], author: StoredChange | None, by: StoredChange | None
) -> tuple[Draft, list[tuple[int, int]]]:
    """The new version, and the stretches of the old one that it lacks. `author` wrote the rest."""
    draft, gaps = Draft([], set(), by), []
    index = 0
    for start, place, size in paragraph_runs([line.text for line in old], texts):
        if size >= _CERTAIN_RUN or not size:
            gaps.append((range(index, start), range(len(draft.lines), place)))
            draft.untraced.update(gaps[-1][1])
            draft.lines += written(texts[len(draft.lines) : place], author)
            draft.lines += old[start : start + size]
            index = start + size
    trusting = author is not None
    dropped = [
        each for indexes, places in gaps for each in align(old, indexes, draft, places, trusting=trusting)
    ]
    return draft, dropped


def align(
    old: Sequence[Line], indexes: range, draft: Draft, places: range, *, trusting: bool
) -> list[tuple[int, int]]:
    """Traces the lines at `places` to those at `indexes`, and gives the stretches of these that are gone.

    A stray `else:` amid new text may be old or new. An edit is not credited with it (`trusting` keeps the
    old author), and after an unrecorded change nobody is.
    """
    free = set(indexes)
    if indexes and places:
        anchors = [(indexes.start - 1, places.start - 1)]
        for index, place in _anchors(old, indexes, draft.lines, places, trusting):
            if draft.trace([old[index]], [place]):
                free.remove(index)
                anchors.append((index, place))
        anchors.append((indexes.stop, places.stop))
        for (index, place), (next_index, next_place) in pairwise(anchors):
            if next_index > index + 1 and next_place > place + 1:
                gap, new_gap = range(index + 1, next_index), range(place + 1, next_place)
                _fill(old, gap, free, draft, new_gap)
                replaced = [old[each] for each in gap if each in free]
                wordless: dict[bytes, list[Line]] = defaultdict(list)  # blank, or such as `)` and `"""`
                for line in reversed(replaced) if trusting else ():
                    if not line.key:
                        wordless[line.text.rstrip()].append(line)
                for each in filter(draft.untraced.__contains__, new_gap):
                    draft.lines[each].earlier = replaced
                    if same := wordless.get(draft.lines[each].text.rstrip()):
                        draft.trace([same.pop()], [each])
    return stretches(free)


def stretches(indexes: set[int]) -> list[tuple[int, int]]:
    if indexes and (end := max(indexes) + 1) - (start := min(indexes)) == len(indexes):
        return [(start, end)]
    starts = sorted(index for index in indexes if index - 1 not in indexes)
    ends = sorted(index + 1 for index in indexes if index + 1 not in indexes)
    return list(zip(starts, ends, strict=True))


def stretches_lacking(old: list[Line], new: list[Line]) -> list[tuple[int, int]]:
    indexes = dict(zip(map(id, old), count()))
    return stretches({indexes[gone] for gone in indexes.keys() - map(id, new)})


def _anchors(
    old: Sequence[Line], indexes: range, new: list[Line], places: range, trusting: bool
) -> list[tuple[int, int]]:
    olds, news = [index for index in indexes if old[index].key], [place for place in places if new[place].key]
    was, now = [old[index].key for index in olds], [new[place].key for place in news]
    runs = [(0, 0, 0), *refined(was, now, paragraph_runs(was, now), repeated_runs)]
    gaps = [(b[0] - a[0] - a[2], b[1] - a[1] - a[2]) for a, b in pairwise(runs)]
    anchors: list[tuple[int, int]] = []

    def is_edited(index: int, place: int) -> bool:
        is_there = 0 <= index < len(olds) and 0 <= place < len(news)
        return is_there and likeness(old[olds[index]], new[news[place]]) >= _EDITED

    for (start, new_start, size), around in zip(runs[1:], pairwise(gaps), strict=False):
        run = olds[start : start + size]
        is_stray = sum(len(old[index].key) for index in run) < DISTINCTIVE and min(map(max, around)) > 1
        beside = ((start - 1, new_start - 1), (start + size, new_start + size))
        if trusting or not is_stray or any(is_edited(*each) for each in beside):
            anchors += zip(run, news[new_start : new_start + size], strict=True)
    return anchors


def _fill(old: Sequence[Line], indexes: range, free: set[int], draft: Draft, places: range) -> None:
    """Between two anchors lie blank lines, and statements that were wrapped anew."""
    here = set(indexes)

    def follow(index: int, place: int, step: int) -> None:
        for olds, news in draft.walk(old, here, index, place, step):
            if not (news[0] in places and news[-1] in places) or not draft.trace(
                [old[each] for each in olds], news
            ):
                return
            here.difference_update(olds)
            free.difference_update(olds)

    follow(indexes[0], places[0], 1)
    follow(indexes[-1], places[-1], -1)
    left = [place for place in places if place in draft.untraced and draft.lines[place].key]
    if not left or len(left) * len(here) > _MOST_TRIALS:
        return
    by_start: dict[bytes, list[int]] = defaultdict(list)
    for index in sorted(here):
        by_start[old[index].key[:1]].append(index)
    for place in left:
        key = draft.lines[place].key
        for index in by_start.get(key[:1], ()):
            if key.startswith(old[index].key) or old[index].key.startswith(key):
                pair = next(draft.walk(old, here, index, place, 1), None)
                if pair and sum(len(old[each].key) for each in pair[0]) >= DISTINCTIVE:
                    follow(index, place, 1)
                    follow(index - 1, place - 1, -1)
                    break
