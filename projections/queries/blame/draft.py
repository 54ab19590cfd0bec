"""A new version of a file, whose lines are traced to older ones a few at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate

from msgspec.structs import replace

from projections.queries.blame.layout import LONGEST_FORMATTED, differs_only_in_layout
from projections.queries.blame.lines import Line, bare, restyled
from projections.queries.changes import StoredChange
from projections.queries.replies import Action

# The indexes of some old lines, and of the new lines that hold the same text, however it is wrapped.
Pair = tuple[list[int], list[int]]


class Draft:
    def __init__(self, lines: list[Line], untraced: set[int], by: StoredChange | None) -> None:
        self.lines, self.untraced, self.by = lines, untraced, by
        self.reformatted = 0
        self._is_restyled = False

    def trace(self, olds: Sequence[Line], places: Sequence[int], *, moved: bool = False) -> bool:
        """False if the new lines mean something else. Of joined lines, the last written is the author."""
        old, text = olds[0], self.lines[places[0]].text
        is_single = len(olds) == len(places) == 1
        if is_single and (old.text == text or bare(old.text) == bare(text)):
            same = old if old.text == text else replace(old, text=text)
            self.lines[places[0]] = restyled(old, text, "moved", self.by) if moved else same
        elif is_single and old.key and not differs_only_in_layout(old.text, text):
            return False
        else:
            action: Action = "moved" if moved else "reformatted"
            ends, start = list(accumulate(len(line.key) for line in olds)), 0
            for place in places:
                end = start + len(self.lines[place].key)
                first = min(bisect_right(ends, start), len(olds) - 1)
                old = max(olds[first : max(bisect_left(ends, end), first) + 1], key=lambda line: line.serial)
                self.lines[place], start = restyled(old, self.lines[place].text, action, self.by), end
            self._is_restyled = True
            self.reformatted += 0 if moved else len(places)
        self.untraced.difference_update(places)
        return True

    def adopt_parentheses(self) -> None:
        """A parenthesis that a formatter put on a line of its own belongs to what it wraps."""
        for place in sorted(self.untraced) if self._is_restyled else ():
            line = self.lines[place]
            if not line.key and (text := line.text.strip()):
                beside = place + 1 if text == b"(" else place - 1
                if 0 <= beside < len(self.lines) and self.lines[beside].action != "written":
                    self.lines[place] = restyled(self.lines[beside], line.text, "reformatted", self.by)
                    self.untraced.remove(place)

    def walk(
        self, old: Sequence[Line], free: Container[int], index: int, place: int, step: int
    ) -> Iterator[Pair]:
        """Pairs from `index` and `place` on, in one direction, for as long as the text agrees."""
        while index in free and place in self.untraced:
            was, now = old[index], self.lines[place]
            if was.key and now.key:
                pair = (
                    ([index], [place])
                    if was.key == now.key
                    else self._rewrapped(old, free, index, place, step)
                )
                if pair is None:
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
        self, old: Sequence[Line], free: Container[int], index: int, place: int, step: int
    ) -> Pair | None:
        if max(len(old[index].key), len(self.lines[place].key)) > LONGEST_FORMATTED:
            return None
        indexes, places = [index], [place]
        was, now = old[index].key[::step], self.lines[place].key[::step]
        while was != now:
            if was.startswith(now) and (place := place + step) in self.untraced:
                was, now = was[len(now) :], self.lines[place].key[::step]
                places += [place] if self.lines[place].text.strip() else []
            elif now.startswith(was) and (index := index + step) in free:
                was, now = old[index].key[::step], now[len(was) :]
                indexes += [index] if was else []
            else:
                return None
        return indexes, places
