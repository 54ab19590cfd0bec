"""Finds the lines that stayed in place from one version of a file to the next, reformatted or not."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import accumulate, compress, count, pairwise
from operator import ne

from msgspec.structs import replace

from ingest.content.comparing import Run, patience_runs, refined
from ingest.content.patches import repeated_runs, slack
from projections.queries.blame.lines import (
    DISTINCTIVE,
    Line,
    bare,
    differs_only_in_layout,
    flowing_text,
    likeness,
    mark_of,
    restyled,
    written,
)
from projections.queries.blame.pacing import pause
from projections.queries.changes import StoredChange
from projections.queries.replies import Action

# The indexes of some old lines, and of the new lines that hold the same text, however it is wrapped.
Pair = tuple[list[int], list[int]]
_CERTAIN_RUN = 8  # equal lines in a row that need no closer look
_MOST_TRIALS = 10_000
_EDITED = 0.7
_LONGEST_WRAPPED = 20_000  # characters
LONGEST_SLIDE = 8


class Version:
    """A new version of a file. Its `untraced` lines count as new until they are traced to older ones."""

    def __init__(self, lines: list[Line], untraced: set[int], by: StoredChange | None) -> None:
        self.lines, self.untraced, self.by = lines, untraced, by
        self.reformatted = 0
        self.is_restyled = False

    def trace(self, olds: Sequence[Line], places: Sequence[int], *, moved: bool = False) -> bool:
        """Gives the lines at `places` the authors of `olds`, or returns False if they mean something else.

        Where several lines were joined into one, the one that was written last gives the author.
        """
        old, text = olds[0], self.lines[places[0]].text
        is_single = len(olds) == len(places) == 1
        if is_single and (old.text == text or bare(old.text) == bare(text)):
            same = old if old.text == text else replace(old, text=text)
            self.lines[places[0]] = restyled(old, text, "moved", self.by) if moved else same
        elif (
            is_single
            and old.key
            and old.key == self.lines[places[0]].key
            and not differs_only_in_layout(old.text, text)
        ):
            return False
        else:
            action: Action = "moved" if moved else "reformatted"
            mark = mark_of(old)
            ends, start = list(accumulate(len(flowing_text(line, mark)) for line in olds)), 0
            for place in places:
                end = start + len(flowing_text(self.lines[place], mark))
                first = min(bisect_right(ends, start), len(olds) - 1)
                old = max(olds[first : max(bisect_left(ends, end), first) + 1], key=lambda line: line.serial)
                self.lines[place], start = restyled(old, self.lines[place].text, action, self.by), end
            self.is_restyled = True
            self.reformatted += 0 if moved else len(places)
        self.untraced.difference_update(places)
        return True

    def adopt_parentheses(self) -> None:
        """A parenthesis that a formatter put on a line of its own belongs to what it wraps."""
        for place in sorted(self.untraced) if self.is_restyled else ():
            line = self.lines[place]
            if not line.key and (text := line.text.strip()):
                beside = place + 1 if text == b"(" else place - 1
                if 0 <= beside < len(self.lines) and self.lines[beside].action != "written":
                    self.lines[place] = restyled(self.lines[beside], line.text, "reformatted", self.by)
                    self.untraced.remove(place)

    def walk(
        self, old: Sequence[Line], free: Container[int], index: int, place: int, step: int
    ) -> Iterator[Pair]:
        return walk(old, free, self.lines, self.untraced, index, place, step)


def walk(
    old: Sequence[Line],
    free: Container[int],
    new: Sequence[Line],
    untraced: Container[int],
    index: int,
    place: int,
    step: int,
) -> Iterator[Pair]:
    """Pairs of a free and an untraced line from `index` and `place` on, for as long as their text agrees."""
    while index in free and place in untraced:
        was, now = old[index], new[place]
        if was.key and was.key == now.key:
            yield [index], [place]
            index, place = index + step, place + step
        elif was.key and now.key:
            if (pair := _rewrapped(old, free, new, untraced, index, place, step)) is None:
                return
            yield pair[0][::step], pair[1][::step]
            index, place = pair[0][-1] + step, pair[1][-1] + step
        elif not was.key and not now.key and bool(was.text.strip()) == bool(now.text.strip()):
            yield [index], [place]
            index, place = index + step, place + step
        elif now.key or (not was.key and was.text.strip()):
            index += step
        else:
            place += step


def _rewrapped(
    old: Sequence[Line],
    free: Container[int],
    new: Sequence[Line],
    untraced: Container[int],
    index: int,
    place: int,
    step: int,
) -> Pair | None:
    """The old and the new lines of a statement, a comment or a paragraph whose line breaks have moved."""
    if max(len(old[index].key), len(new[place].key)) > _LONGEST_WRAPPED:
        return None
    indexes, places = [index], [place]
    mark = mark_of(old[index])
    mark = mark if mark and mark == mark_of(new[place]) else b""
    was, now = flowing_text(old[index], mark)[::step], flowing_text(new[place], mark)[::step]
    while was != now:
        if was.startswith(now) and (place := place + step) in untraced:
            was, now = was[len(now) :], flowing_text(new[place], mark)[::step]
            places += [place] if new[place].text.strip() else []
        elif now.startswith(was) and (index := index + step) in free:
            was, now = flowing_text(old[index], mark)[::step], now[len(was) :]
            indexes += [index] if was else []
        else:
            return None
    return indexes, places


def compare(
    old: list[Line], texts: list[bytes], author: StoredChange | None, by: StoredChange | None
) -> tuple[Version, list[tuple[int, int]]]:
    """Gives the new version, and the stretches of the old one that it lacks.

    `author` gets the new lines, and `by` is the edit that moved or reformatted any others.
    """
    version, gaps = Version([], set(), by), []
    index = 0
    for start, place, size in paragraph_runs([line.text for line in old], texts):
        if size >= _CERTAIN_RUN or not size:
            gaps.append((range(index, start), range(len(version.lines), place)))
            version.untraced.update(gaps[-1][1])
            version.lines += written(texts[len(version.lines) : place], author)
            version.lines += old[start : start + size]
            index = start + size
    trusting = author is not None
    dropped = [
        each for indexes, places in gaps for each in align(old, indexes, version, places, trusting=trusting)
    ]
    return version, dropped


def align(
    old: Sequence[Line], indexes: range, version: Version, places: range, *, trusting: bool
) -> list[tuple[int, int]]:
    """Traces the lines at `places` to those at `indexes`, and gives the stretches of these that are gone.

    A stray `else:` amid new text may be old or new. An edit is not credited with it (`trusting` keeps the
    old author), and after an unrecorded change nobody is.
    """
    free = set(indexes)
    if indexes and places:
        anchors = [(indexes.start - 1, places.start - 1)]
        for index, place in _anchors(old, indexes, version.lines, places, trusting):
            if version.trace([old[index]], [place]):
                free.remove(index)
                anchors.append((index, place))
        anchors.append((indexes.stop, places.stop))
        for (index, place), (next_index, next_place) in pairwise(anchors):
            pause()
            if next_index > index + 1 and next_place > place + 1:
                gap, new_gap = range(index + 1, next_index), range(place + 1, next_place)
                _fill(old, gap, free, version, new_gap)
                replaced = [old[each] for each in gap if each in free]
                wordless: dict[bytes, list[Line]] = defaultdict(list)  # blank, or such as `)` and `"""`
                for line in reversed(replaced) if trusting else ():
                    if not line.key:
                        wordless[line.text.rstrip()].append(line)
                for each in filter(version.untraced.__contains__, new_gap):
                    version.lines[each].earlier = replaced
                    if same := wordless.get(version.lines[each].text.rstrip()):
                        version.trace([same.pop()], [each])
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
    """Pairs of an old and a new line that have the same key, in the order of the file."""
    olds, news = [index for index in indexes if old[index].key], [place for place in places if new[place].key]
    was, now = [old[index].key for index in olds], [new[place].key for place in news]
    runs = [(0, 0, 0), *refined(was, now, paragraph_runs(was, now), repeated_runs)]
    gaps = [(b[0] - a[0] - a[2], b[1] - a[1] - a[2]) for a, b in pairwise(runs)]
    anchors: list[tuple[int, int]] = []

    def is_edited(index: int, place: int) -> bool:
        is_there = 0 <= index < len(olds) and 0 <= place < len(news)
        return is_there and likeness(old[olds[index]], new[news[place]]) >= _EDITED

    for (start, new_start, size), around in zip(runs[1:], pairwise(gaps), strict=False):
        pause()
        run = olds[start : start + size]
        is_stray = sum(len(old[index].key) for index in run) < DISTINCTIVE and min(map(max, around)) > 1
        beside = ((start - 1, new_start - 1), (start + size, new_start + size))
        if trusting or not is_stray or any(is_edited(*each) for each in beside):
            anchors += zip(run, news[new_start : new_start + size], strict=True)
    return anchors


def _fill(old: Sequence[Line], indexes: range, free: set[int], version: Version, places: range) -> None:
    """Traces what lies between two anchors: blank lines, and statements that were wrapped anew."""
    here = set(indexes)

    def follow(index: int, place: int, step: int) -> None:
        for olds, news in version.walk(old, here, index, place, step):
            if not (news[0] in places and news[-1] in places) or not version.trace(
                [old[each] for each in olds], news
            ):
                return
            here.difference_update(olds)
            free.difference_update(olds)

    follow(indexes[0], places[0], 1)
    follow(indexes[-1], places[-1], -1)
    left = [place for place in places if place in version.untraced and version.lines[place].key]
    if not left or len(left) * len(here) > _MOST_TRIALS:
        return
    by_start: dict[bytes, list[tuple[int, bytes]]] = defaultdict(list)
    for index in sorted(here):
        was = flowing_text(old[index])
        by_start[was[:1]].append((index, was))
    for place in left:
        key = flowing_text(version.lines[place])
        for index, was in by_start.get(key[:1], ()):
            if key.startswith(was) or was.startswith(key):
                pair = next(version.walk(old, here, index, place, 1), None)
                if pair and sum(len(old[each].key) for each in pair[0]) >= DISTINCTIVE:
                    follow(index, place, 1)
                    follow(index - 1, place - 1, -1)
                    break


def slide(above: list[bytes], block: list[bytes]) -> int:
    """How far to move an added or removed block up, over equal lines, so that it is a paragraph.

    A diff cannot tell which of two `@property` lines is the new one, but people work in paragraphs.
    """
    if not above or above[-1] != block[-1] or not (block[0].strip() and block[-1].strip()):
        return 0
    for shift in range(1, slack(above, len(above), block, min(len(above), len(block) - 1)) + 1):
        first = block[-shift]
        opens_the_rest = first.rstrip().endswith((b":", b"{")) and _indent(first) < _indent(block[0])
        if not block[-shift - 1].strip() or first.lstrip().startswith(b"@") or opens_the_rest:
            return shift
    return 0


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def paragraph_runs(old: list[bytes], new: list[bytes]) -> list[Run]:
    """The runs of lines that two lists have in common, cut where a person would see the change."""
    runs = _equal_runs(old, new)
    for number in range(len(runs) - 2):
        (start, new_start, size), (next_start, next_new_start, next_size) = runs[number : number + 2]
        removed, added = old[start + size : next_start], new[new_start + size : next_new_start]
        if bool(removed) != bool(added):
            shift = slide(old[max(start, start + size - LONGEST_SLIDE) : start + size], removed or added)
            runs[number] = start, new_start, size - shift
            runs[number + 1] = next_start - shift, next_new_start - shift, next_size + shift
    return [*(run for run in runs if run[2]), runs[-1]]


def _equal_runs(old: list[bytes], new: list[bytes]) -> list[Run]:
    head = _agreeing(old, new, min(len(old), len(new)))
    tail = _agreeing(reversed(old), reversed(new), min(len(old), len(new)) - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle = patience_runs(old[head:old_end], new[head:new_end])
    runs = [(0, 0, head), *((head + a, head + b, size) for a, b, size in middle), (old_end, new_end, tail)]
    return [*(run for run in runs if run[2]), (len(old), len(new), 0)]


def _agreeing(old: Iterable[bytes], new: Iterable[bytes], most: int) -> int:
    return next(compress(range(most), map(ne, old, new)), most)
