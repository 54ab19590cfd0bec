"""Hashing and comparing file content. The hook imports this, so it imports nothing slow."""

from bisect import bisect_right
from hashlib import sha256
from io import BytesIO

from ingest.private_imports import patience_matcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

# Stands where a content hash would, for a file that does not exist. None means unknown.
ABSENT = "absent"
CONTEXT_LINES = 3
_LAYOUT = b" \t\r\"',;"  # what a formatter may change on the way into a commit
_DEEPEST_MATCH = 10
_MARGIN_LINES = 20  # unchanged ones around all changes, which help to place them
_FEWEST_ROWS, _MOST_ROWS, _GROUP = 200, 200_000, 12

HunkFields = tuple[int, bytes, bytes, bytes, bytes]
# Where equal lines start in two lists, and their number. A list of runs ends in an empty one, at both ends.
Run = tuple[int, int, int]
# The start and end of what differs in one list, then in the other.
Gap = tuple[int, int, int, int]


_match_lines = patience_matcher()


def content_hash(content: bytes | None) -> str:
    return ABSENT if content is None else sha256(content).hexdigest()


def split_lines(content: bytes) -> list[bytes]:
    return BytesIO(content).readlines()


def bare_lines(content: bytes) -> list[bytes]:
    """The lines that hold more than brackets, without their layout."""
    return [line for line in content.translate(None, _LAYOUT).split(b"\n") if line.strip(b"{}[]()")]


def count_lines(content: bytes) -> int:
    return content.count(b"\n") + (bool(content) and not content.endswith(b"\n"))


def patience_runs(old: list[bytes], new: list[bytes]) -> list[Run]:
    return refined(old, new, _runs_around_unique(old, new), _runs_in_repeated_rows)


def _runs_in_repeated_rows(old: list[bytes], new: list[bytes]) -> list[Run]:
    """Matches a table in which no line is unique, by groups of lines, which are."""
    if not _FEWEST_ROWS <= min(len(old), len(new)) <= _MOST_ROWS or 2 * len(set(old)) > len(old):
        return []
    groups = ([b"".join(side[at : at + _GROUP]) for at in range(len(side))] for side in (old, new))
    runs = _runs_around_unique(*groups)
    # A run of groups ends where a change enters the group, which is some lines before the change.
    longer = []
    for (start, new_start, size), (end, new_end, _) in zip(runs, runs[1:], strict=False):  # noqa: RUF007
        while size < min(end - start, new_end - new_start) and old[start + size] == new[new_start + size]:
            size += 1
        longer.append((start, new_start, size))
    return longer


def _runs_around_unique(old: list[bytes], new: list[bytes]) -> list[Run]:
    pairs: list[tuple[int, int]] = []
    _match_lines(old, new, 0, 0, len(old), len(new), pairs, _DEEPEST_MATCH)

    def skipped(index: int) -> int:
        """The number of unmatched lines above a pair. It is the same throughout a run."""
        return pairs[index][0] + pairs[index][1] - 2 * index

    runs, index = [], 0
    while index < len(pairs):
        end = bisect_right(range(len(pairs)), skipped(index), lo=index, key=skipped)
        runs.append((*pairs[index], end - index))
        index = end
    return [*runs, (len(old), len(new), 0)]


def refined(
    old: list[bytes],
    new: list[bytes],
    runs: list[Run],
    find: "Callable[[list[bytes], list[bytes]], list[Run]]",
) -> list[Run]:
    """Adds the runs that `find` sees in each gap between the runs. Patience matches only unique lines."""
    found = [
        (start + at, new_start + new_at, size)
        for start, end, new_start, new_end in gaps_between(runs)
        if start < end and new_start < new_end
        for at, new_at, size in find(old[start:end], new[new_start:new_end])
    ]
    return sorted(runs + found)


def gaps_between(runs: list[Run]) -> "Iterator[Gap]":
    index = place = 0
    for start, new_start, size in runs:
        if index < start or place < new_start:
            yield index, start, place, new_start
        index, place = start + size, new_start + size


def differing_hunks(before: bytes, after: bytes) -> list[HunkFields]:
    """The fields of each `Hunk` that leads from one content to the other."""
    top, bottom = _unchanged_ends(before, after)
    old, new = (split_lines(content[top : len(content) - bottom]) for content in (before, after))
    skipped = before.count(b"\n", 0, top)
    changes = list(gaps_between(refined(old, new, patience_runs(old, new), _kept_blanks)))
    hunks = []
    shown = 0
    join = b"".join
    for index, (start, end, new_start, new_end) in enumerate(changes):
        next_start = changes[index + 1][0] if index + 1 < len(changes) else len(old)
        above = old[max(shown, start - CONTEXT_LINES) : start]
        shown = min(end + CONTEXT_LINES, next_start)
        removed, added, below = old[start:end], new[new_start:new_end], old[end:shown]
        hunks.append((skipped + start, join(removed), join(added), join(above), join(below)))
    return hunks


def _unchanged_ends(before: bytes, after: bytes) -> tuple[int, int]:
    """How many bytes of whole lines need no comparing, at the top and at the bottom of both contents."""
    shortest = min(len(before), len(after))
    top = _extent(shortest, lambda start, end: before[start:end] == after[start:end])
    bottom = _extent(
        shortest - top, lambda start, end: before[-end : -start or None] == after[-end : -start or None]
    )
    first, last = top, len(before) - bottom
    for _ in range(_MARGIN_LINES):
        first, last = max(before.rfind(b"\n", 0, first), 0), before.find(b"\n", last) + 1 or len(before)
    return first and first + 1, len(before) - last


def _extent(most: int, is_same: "Callable[[int, int], bool]") -> int:
    """How far from one end two contents are the same, found by halving."""
    same = 0
    while same < most:
        middle = (same + most + 1) // 2
        same, most = (middle, most) if is_same(same, middle) else (same, middle - 1)
    return same


def _kept_blanks(removed: list[bytes], added: list[bytes]) -> list[Run]:
    """The blank lines that stayed between two insertions, or two removals."""
    kept, longer = sorted((removed, added), key=len)
    if len(kept) <= CONTEXT_LINES and not b"".join(kept).strip():
        for offset in range(len(longer)):
            if longer[offset : offset + len(kept)] == kept:
                return [(0, offset, len(kept)) if kept is removed else (offset, 0, len(kept))]
    return []
