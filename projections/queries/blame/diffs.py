"""The runs of lines that two lists have in common, cut where a person would see the change."""

from collections.abc import Iterable
from itertools import compress
from operator import ne

from ingest.content.comparing import Run, patience_runs

LONGEST_SLIDE = 8


def slide(above: list[bytes], block: list[bytes]) -> int:
    """How far to move an added or removed block up, over equal lines, so that it is a paragraph.

    A diff cannot tell which of two `@property` lines is the new one, but people work in paragraphs.
    """
    if not above or above[-1] != block[-1] or not (block[0].strip() and block[-1].strip()):
        return 0
    for shift in range(1, min(len(above), len(block) - 1) + 1):
        if above[-shift] != block[-shift]:
            break
        first = block[-shift]
        opens_the_rest = first.rstrip().endswith((b":", b"{")) and _indent(first) < _indent(block[0])
        if not block[-shift - 1].strip() or first.lstrip().startswith(b"@") or opens_the_rest:
            return shift
    return 0


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def paragraph_runs(old: list[bytes], new: list[bytes]) -> list[Run]:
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
