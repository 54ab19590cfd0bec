"""A three-way merge of lines. Unlike git's, it takes changes to neighbouring lines as independent."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ingest.content.comparing import gaps_between, patience_runs, refined
from ingest.content.patches import repeated_runs, slack

Lines = list[bytes]

_FURTHEST_SLIDE = 50
_COMPARED_BYTES = 200


class Clash(NamedTuple):
    """Lines that both sides changed. `line` counts from 0 in `ours`."""

    line: int
    ours: Lines
    base: Lines
    theirs: Lines


class _Change(NamedTuple):
    start: int
    end: int
    lines: tuple[bytes, ...]
    is_ours: bool
    slack: int = 0  # how many lines higher it could stand, with the same result

    @property
    def text(self) -> tuple[int, int, tuple[bytes, ...]]:
        return self.start, self.end, self.lines


def merge_lines(base: Lines, ours: Lines, theirs: Lines) -> list[bytes | Clash]:
    own, other = _changes(base, ours, is_ours=True), _changes(base, theirs, is_ours=False)
    made = {change.text for change in own}
    other = _placed(base, [change for change in other if change.text not in made], own)
    own = _placed(base, own, other)
    written = {line.strip() for change in own for line in change.lines}
    merged: list[bytes | Clash] = []
    copied = shift = 0
    for group in _overlapping(own + other):
        start, end = group[0].start, max(change.end for change in group)
        mine = _applied(base, start, end, (change for change in group if change.is_ours))
        merged += base[copied:start]
        if (lines := _reconciled(base, start, end, group, written)) is not None:
            merged += lines
        else:
            yours = _applied(base, start, end, (change for change in group if not change.is_ours))
            merged += mine if mine == yours else [Clash(start + shift, mine, base[start:end], yours)]
        copied, shift = end, shift + len(mine) - (end - start)
    return merged + base[copied:]


def _changes(base: Lines, side: Lines, is_ours: bool) -> list[_Change]:
    """Among repeated lines each change stands as low as it can, so that equal changes coincide."""
    lowered = []
    floor = len(base)
    runs = refined(base, side, patience_runs(base, side), repeated_runs)
    for start, end, first, last in reversed(list(gaps_between(runs))):
        added = side[first:last]
        moving, may_slide = deque(added or base[start:end]), not added or start == end
        while may_slide and end < floor and base[end] == moving[0]:
            moving.rotate(-1)
            start, end = start + 1, end + 1
        lowered.append(_Change(start, end, tuple(moving) if added else (), is_ours))
        floor = start - 1
    changes: list[_Change] = []
    for change in reversed(lowered):
        ceiling = changes[-1].end + 1 if changes else 0
        changes.append(change._replace(slack=_slack(base, change, ceiling)))
    return changes


def _slack(base: Lines, change: _Change, ceiling: int) -> int:
    if change.lines and change.end > change.start:
        return 0
    moving = change.lines or base[change.start : change.end]
    return slack(base, change.start, moving, min(change.start - ceiling, _FURTHEST_SLIDE))


def _placed(base: Lines, changes: list[_Change], rivals: list[_Change]) -> list[_Change]:
    """Settles where each change that could slide stands, given the other side's changes."""
    removed = {line for rival in rivals for line in range(rival.start, rival.end)}
    inside = {gap for rival in rivals for gap in range(rival.start + 1, rival.end)}
    insertions = {rival.start for rival in rivals if rival.start == rival.end}

    def placed(change: _Change) -> _Change:
        start, end, lines, is_ours, slack = change
        # The other side changed one of several equal lines, and nothing tells whose that one was.
        is_open = any(line in removed and _has_words(base[line]) for line in range(start - slack, start))
        if is_open and not (start == end and start in inside):
            return _Change(start - slack, end, (*base[start - slack : start], *lines), is_ours)
        for up in range(slack + 1):
            gaps = range(start - up + 1, end - up)
            if (start - up not in inside) if start == end else insertions.isdisjoint(gaps):
                raised = (*base[start - up : start], *lines)[: len(lines)]
                return _Change(start - up, end - up, raised, is_ours)
        return change

    return [placed(change) for change in changes]


def _overlapping(changes: Iterable[_Change]) -> Iterator[list[_Change]]:
    group: list[_Change] = []
    end = 0
    for change in sorted(changes):
        if group and change.start >= end and change[:2] != group[-1][:2]:
            yield group
            group = []
        group.append(change)
        end = max(end, change.end)
    if group:
        yield group


def _reconciled(base: Lines, start: int, end: int, group: list[_Change], written: set[bytes]) -> Lines | None:
    """The lines that changes which overlap agree on. `written` holds every line that our side added."""
    if len(group) == 1:
        return list(group[0].lines)
    if not any(change.lines for change in group):
        theirs = [line for change in group if not change.is_ours for line in base[change.start : change.end]]
        has_moved = any(_has_words(line) and line.strip() in written for line in theirs)
        return None if has_moved else []
    parts = list(_overlapping(part for change in group for part in _line_by_line(base, change)))
    if any(part.text != same[0].text for same in parts for part in same):
        return None
    return _applied(base, start, end, (same[0] for same in parts))


def _line_by_line(base: Lines, change: _Change) -> list[_Change]:
    """Lines that were each touched up in place, as by a rename, are so many separate changes."""
    old = base[change.start : change.end]
    if not old or len(old) != len(change.lines) or not all(map(_resembles, old, change.lines)):
        return [change]
    numbered = enumerate(change.lines, change.start)
    return [_Change(at, at + 1, (line,), change.is_ours) for at, line in numbered if line != base[at]]


def _applied(base: Lines, start: int, end: int, changes: Iterable[_Change]) -> Lines:
    lines: Lines = []
    for change in changes:
        lines += (*base[start : change.start], *change.lines)
        start = change.end
    return lines + base[start:end]


def _resembles(one: Sequence[int], other: Sequence[int]) -> bool:
    return SequenceMatcher(None, one[:_COMPARED_BYTES], other[:_COMPARED_BYTES], autojunk=False).ratio() > 0.6


def _has_words(line: bytes) -> bool:
    return bool(line.translate(None, b" \t\r\n{}[]();,"))
