"""Exact, reversible patches over bytes. Only a line feed ends a line."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Generic, NamedTuple, TypeVar

from ingest.content.comparing import Run, differing_hunks
from ingest.content.comparing import content_hash as content_hash
from ingest.content.comparing import count_lines as count_lines
from ingest.content.comparing import split_lines as split_lines
from ingest.events.files import Hunk

_MOST_COMPARISONS = 200 * 200

E = TypeVar("E")
V = TypeVar("V")


class PatchMismatchError(ValueError):
    pass


def make_patch(before: bytes, after: bytes) -> list[Hunk]:
    return [Hunk(*fields) for fields in differing_hunks(before, after)]


def repeated_runs(old: list[bytes], new: list[bytes]) -> list[Run]:
    """For `refined`: lines such as `pass` or `}` that stayed between lines that changed."""
    if len(old) * len(new) > _MOST_COMPARISONS or set(old).isdisjoint(new):
        return []
    return [
        (a, b, size)
        for a, b, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        if size
    ]


def slack(lines: Sequence[bytes], start: int, block: Sequence[bytes], most: int) -> int:
    """How many lines higher a block that is added or removed at `start` could stand, with the same result."""
    return next((up for up in range(most) if lines[start - 1 - up] != block[(-1 - up) % len(block)]), most)


def lines_changed(patch: Sequence[Hunk]) -> tuple[int, int]:
    """Lines added, and lines removed."""
    return sum(count_lines(hunk.added) for hunk in patch), sum(count_lines(hunk.removed) for hunk in patch)


def apply_patch(lines: list[bytes], patch: Sequence[Hunk]) -> None:
    """Change `lines` in place, so that a long chain of patches never copies the file."""
    for hunk in reversed(patch):
        removed = split_lines(hunk.removed)
        end = hunk.line + len(removed)
        if end > len(lines) or lines[hunk.line : end] != removed:
            raise PatchMismatchError(f"the patch does not fit at line {hunk.line + 1}")
        lines[hunk.line : end] = split_lines(hunk.added)


def reverse_patch(patch: Sequence[Hunk]) -> list[Hunk]:
    reverse = []
    shift = 0
    for hunk in patch:
        reverse.append(Hunk(hunk.line + shift, hunk.added, hunk.removed, hunk.above, hunk.below))
        shift += count_lines(hunk.added) - count_lines(hunk.removed)
    return reverse


def follow_line(patch: Sequence[Hunk], index: int) -> tuple[int, bool]:
    """Where a line, counted from 0, stands after the patch, and whether the patch left it as it was.

    For a line that was replaced or removed, this gives the line in its place.
    """
    shift = 0
    for hunk in patch:
        if index < hunk.line:
            break
        removed, added = count_lines(hunk.removed), count_lines(hunk.added)
        if index < hunk.line + removed:
            return hunk.line + shift + max(min(index - hunk.line, added - 1), 0), False
        shift += added - removed
    return index + shift, True


def unified_diff(patch: Sequence[Hunk]) -> bytes:
    """The patch as the hunks of a unified diff, without file headers."""
    output: list[bytes] = []
    shift = 0
    for start, marked in _touching_hunks(patch):
        old_count = sum(not line.startswith(b"+") for line in marked)
        new_count = sum(not line.startswith(b"-") for line in marked)
        ranges = (start + bool(old_count), old_count, start + shift + bool(new_count), new_count)
        output.append(b"@@ -%d,%d +%d,%d @@\n" % ranges)
        output += (
            line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in marked
        )
        shift += new_count - old_count
    return b"".join(output)


def _touching_hunks(patch: Sequence[Hunk]) -> Iterator[tuple[int, list[bytes]]]:
    marked: list[bytes] = []
    start = end = 0
    for hunk in patch:
        first = hunk.line - count_lines(hunk.above)
        if marked and first > end:
            yield start, marked
            marked = []
        if not marked:
            start = first
        for mark, part in ((b" ", hunk.above), (b"-", hunk.removed), (b"+", hunk.added), (b" ", hunk.below)):
            marked += (mark + line for line in split_lines(part))
        end = hunk.line + count_lines(hunk.removed) + count_lines(hunk.below)
    if marked:
        yield start, marked


class Link(NamedTuple, Generic[E]):
    """An edit, seen from the version at one of its ends."""

    edit: E
    forward: bool
    to: str

    def apply(self, lines: list[bytes], patch: Sequence[Hunk]) -> None:
        apply_patch(lines, patch if self.forward else reverse_patch(patch))


class VersionGraph(Generic[E]):
    """The versions of a file, named by their hashes, and the edits that lead between them both ways."""

    def __init__(self, edits: Iterable[tuple[E, str, str]]) -> None:
        """Each edit comes with the version before it and the version after."""
        self.links: dict[str, list[Link[E]]] = defaultdict(list)
        for edit, before, after in edits:
            self.links[before].append(Link(edit, True, after))
            self.links[after].append(Link(edit, False, before))

    def walk(
        self, starts: Mapping[str, V], cross: Callable[[V, Link[E]], V | None]
    ) -> Iterator[tuple[str, V]]:
        """Each version that can be reached, nearest first, with the value that `cross` carried to it.

        `cross` gives None for a link that cannot be followed.
        """
        seen, waiting = set(starts), deque(starts.items())
        while waiting:
            version, value = waiting.popleft()
            yield version, value
            for link in self.links.get(version, ()):
                if link.to not in seen and (carried := cross(value, link)) is not None:
                    seen.add(link.to)
                    waiting.append((link.to, carried))
