"""Which of a file's events lead to or from a version that held the text.

The text may have come into a file line by line, so that no event holds all of it; and a hash of such a
version would confirm a guess.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ingest.content.patches import (
    PatchMismatchError,
    apply_patch,
    content_hash,
    reverse_patch,
    split_lines,
    unified_diff,
)
from ingest.erasure.needle import Needle
from ingest.events.files import ABSENT, Checkpoint, Edit

_HASH_DIGITS = 16  # all that some hooks send


class _Link(NamedTuple):
    """An edit, seen from the version at one of its ends."""

    edit: Edit
    forward: bool
    to: str
    holds_text: bool  # in the lines that the edit shows of this end


def dependent_events(needle: Needle, events: Mapping[int, Edit | Checkpoint]) -> set[int]:
    """The positions of the edits whose content must go."""
    links: dict[str, list[_Link]] = defaultdict(list)
    showing = set()
    for position, edit in events.items():
        if isinstance(edit, Edit):
            in_old, in_new = (needle.is_in(side) for side in _sides(edit))
            before, after = _version(edit.before), _version(edit.after)
            links[before].append(_Link(edit, True, after, in_old))
            links[after].append(_Link(edit, False, before, in_new))
            if in_old or in_new:
                showing.add(position)
    known = {ABSENT: b""} | {
        _version(content_hash(event.content)): event.content
        for event in events.values()
        if isinstance(event, Checkpoint) and event.content is not None
    }
    holds = {version: needle.is_in(content) for version, content in _rebuilt(known, links)} | {"": False}
    tainted = _with_unknown_versions(holds, links)
    return showing | {
        position
        for position, edit in events.items()
        if isinstance(edit, Edit) and tainted & {_version(edit.before), _version(edit.after)}
    }


def _version(digest: str | None) -> str:
    """Empty when it is unknown."""
    return (digest or "")[:_HASH_DIGITS].lower()


def _sides(edit: Edit) -> Iterator[bytes]:
    lines = split_lines(unified_diff(edit.patch) if edit.patch else edit.diff or b"")
    for marks in ((b" ", b"-"), (b" ", b"+")):
        yield b"".join(line[1:] for line in lines if line.startswith(marks))


def _rebuilt(known: Mapping[str, bytes], links: Mapping[str, list[_Link]]) -> Iterator[tuple[str, bytes]]:
    """Every version that patches reach from the known ones. Only those still to be followed are kept."""
    seen = {"", *known}
    waiting = list(known.items())
    while waiting:
        version, content = waiting.pop()
        yield version, content
        for link in links[version]:
            if link.to in seen or link.edit.patch is None:
                continue
            lines = split_lines(content)
            try:
                apply_patch(lines, link.edit.patch if link.forward else reverse_patch(link.edit.patch))
            except PatchMismatchError:
                continue
            seen.add(link.to)
            waiting.append((link.to, b"".join(lines)))


def _with_unknown_versions(holds: Mapping[str, bool], links: Mapping[str, list[_Link]]) -> set[str]:
    """A version that cannot be rebuilt has the text if an edit shows it there, or carried it over."""
    waiting = [version for version, held in holds.items() if held]
    waiting += (
        version
        for version, own in links.items()
        if version not in holds and any(link.holds_text for link in own)
    )
    tainted = set(waiting)
    while waiting:
        for link in links[waiting.pop()]:
            if not link.holds_text and link.to not in holds and link.to not in tainted:
                tainted.add(link.to)
                waiting.append(link.to)
    return tainted
