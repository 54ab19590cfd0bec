"""Takes one step out of one file, by a three-way merge of its versions.

Unlike git's merge, it treats changes to neighbouring lines as independent. Line endings and the final
newline merge apart from the lines.
"""

import stat
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec.structs import replace

from api.undo.tree import LINK_MODE, is_link
from ingest.content.comparing import gaps_between, patience_runs, refined
from ingest.content.diffs import ReportedHunk
from ingest.content.patches import repeated_runs, slack, split_lines
from projections.queries.undo.work import FileState

_USUAL_MODE = 0o644
LF, CRLF = b"\n", b"\r\n"
Lines = list[bytes]

_FURTHEST_SLIDE = 50
_COMPARED_BYTES = 200


class UnmergeableError(Exception):
    """A conflict that markers cannot show."""


class Clash(NamedTuple):
    """Lines that both sides changed. `line` counts from 0 in `ours`."""

    line: int
    ours: Lines
    base: Lines
    theirs: Lines


def restored(before: FileState) -> FileState:
    if is_link(before):
        return FileState(before.content, LINK_MODE)
    return FileState(before.content, stat.S_IFREG | stat.S_IMODE(before.mode or _USUAL_MODE))


def is_unchanged(current: FileState, left: FileState) -> bool:
    """Whether the file is as the step `left` it, but for line ends and umask, in which clones differ."""
    is_mode_kept = not left.mode or not (left.mode ^ (current.mode or 0)) & stat.S_IXUSR
    return (
        is_link(current) == is_link(left) and is_mode_kept and has_same_lines(current.content, left.content)
    )


def without_step(current: FileState, before: FileState, after: FileState) -> tuple[FileState, list[Clash]]:
    now, old, left = ((state.content, is_link(state)) for state in (current, before, after))
    clashes: list[Clash] = []
    if now == left and is_link(before) != is_link(current):
        return restored(before), clashes
    if now == left:
        content = before.content
    elif old in (now, left):
        content = current.content
    elif any(is_link(state) or is_binary(state.content) for state in (current, before, after)):
        raise UnmergeableError("it has changed since, and it is not text")
    else:
        content, clashes = without_change(current.content, before.content, after.content)
    return FileState(content, _mode(current, before, after)), clashes


def _mode(current: FileState, before: FileState, after: FileState) -> int | None:
    """Only the bits that the step changed go back."""
    if not (current.mode and before.mode and after.mode) or any(map(is_link, (current, before, after))):
        return current.mode
    changed = stat.S_IMODE(before.mode ^ after.mode)
    return current.mode & ~changed | before.mode & changed


def without_fragment(content: bytes, hunks: list[ReportedHunk]) -> bytes | None:
    """The text less an edit that is known only by its diff. None unless each hunk fits just one place."""
    ending = "\r\n" if CRLF in content and content.count(CRLF) == content.count(LF) else "\n"
    text = ending.encode() + content + (ending.encode() if _is_open(content) else b"")
    for hunk in reversed(hunks):
        old, new = next((sides for sides in _sides(hunk, ending) if sides[1] in text), (b"", b""))
        if not new.strip() or text.find(new) != text.rfind(new):
            return None
        text = text.replace(new, old)
    return text[len(ending) : -len(ending) if _is_open(content) else None]


def _sides(hunk: ReportedHunk, ending: str) -> Iterator[tuple[bytes, bytes]]:
    """A hunk's text before and after, with less and less of its context, since that may have changed."""
    changed = [index for index, line in enumerate(hunk.lines) if line[0] in "+-"] or [0]
    has_context = changed[0] > 0, changed[-1] < len(hunk.lines) - 1
    edge = ending if hunk.is_placed else ""  # one without a place may begin and end inside a line
    for above, below in ((len(hunk.lines),) * 2, (1, 1), (1, 0), (0, 1)):
        if (above and has_context[0]) or (below and has_context[1]) or not any(has_context):
            part = replace(hunk, lines=hunk.lines[max(changed[0] - above, 0) : changed[-1] + 1 + below])
            sides = (ending.join(line.removesuffix(ending[:-1]) for line in part.side(sign)) for sign in "-+")
            old, new = (f"{edge}{side}{edge}".encode() for side in sides)
            yield old, new


class Merged(NamedTuple):
    content: bytes  # with conflict markers around each clash
    clashes: list[Clash]


def is_binary(content: bytes) -> bool:
    return b"\0" in content


def has_same_lines(one: bytes, other: bytes) -> bool:
    return one == other or (not is_binary(one) and one.replace(CRLF, LF) == other.replace(CRLF, LF))


def without_change(current: bytes, before: bytes, after: bytes) -> Merged:
    """`current`, less the change from `before` to `after`."""
    texts = (after, current, before)
    is_mixed = any(0 < text.count(CRLF) < text.count(LF) for text in texts)
    base, ours, theirs = (_lines(text if is_mixed else text.replace(CRLF, LF)) for text in texts)
    pieces = merge_lines(base, ours, theirs)
    lines = [line for piece in pieces for line in (_marked(piece) if isinstance(piece, Clash) else [piece])]
    content = b"".join(lines)

    has_later_end = lines[-1:] == ours[-1:] != base[-1:] or _is_open(current) != _is_open(after)
    if pieces and not isinstance(pieces[-1], Clash) and _is_open(current if has_later_end else before):
        content = content.removesuffix(LF)
    preferred = (before, current) if _ending(current) == _ending(after) else (current, before)
    if not is_mixed and next(filter(None, map(_ending, preferred)), LF) == CRLF:
        content = content.replace(LF, CRLF)
    return Merged(content, [piece for piece in pieces if isinstance(piece, Clash)])


def _lines(text: bytes) -> Lines:
    return split_lines(text + LF if _is_open(text) else text)


def _is_open(text: bytes) -> bool:
    """Whether the last line lacks its line feed."""
    return bool(text) and not text.endswith(LF)


def _ending(text: bytes) -> bytes | None:
    return CRLF if CRLF in text else LF if LF in text else None


def _marked(clash: Clash) -> Lines:
    return [
        b"<<<<<<< now\n",
        *clash.ours,
        b"||||||| after the change\n",
        *clash.base,
        b"=======\n",
        *clash.theirs,
        b">>>>>>> before the change\n",
    ]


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
    """A three-way merge. In an undo `base` is the file after the change, `ours` now, `theirs` before."""
    own, other = _changes(base, ours, is_ours=True), _changes(base, theirs, is_ours=False)
    written = {line.strip() for change in own for line in change.lines}
    made = {change.text for change in own if change.lines or not _has_moved(base, change, written)}
    other = _placed(base, [change for change in other if change.text not in made], own)
    own = _placed(base, own, other)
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
            merged += mine if mine and mine == yours else [Clash(start + shift, mine, base[start:end], yours)]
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


def _has_moved(base: Lines, removal: _Change, written: set[bytes]) -> bool:
    """Whether the lines that our side took out here all stand somewhere else on our side."""
    lines = [line.strip() for line in base[removal.start : removal.end] if _has_words(line)]
    return bool(lines) and written.issuperset(lines)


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
