"""Which of a file's events lead to or from a version that held the text.

The text may have come into a file line by line, so that no event holds all of it; and a hash of such a
version would confirm a guess.
"""

from collections.abc import Mapping

from ingest.content.patches import (
    Link,
    PatchMismatchError,
    VersionGraph,
    content_hash,
    split_lines,
    unified_diff,
)
from ingest.erasure.needle import Needle
from ingest.events.files import ABSENT, Checkpoint, Edit

_HASH_DIGITS = 16  # all that some hooks send


def dependent_events(needle: Needle, events: Mapping[int, Edit | Checkpoint]) -> set[int]:
    """The positions of the edits whose content must go."""
    edits = {position: edit for position, edit in events.items() if isinstance(edit, Edit)}
    graph = VersionGraph((at, _version(edit.before), _version(edit.after)) for at, edit in edits.items())
    # Seen from the version before an edit, its link leads forward.
    showing = {
        (position, forward)
        for position, edit in edits.items()
        for forward, sign in ((True, b"-"), (False, b"+"))
        if needle.is_in(_side(edit, sign))
    }
    known = {ABSENT: b""} | {
        _version(content_hash(event.content)): event.content
        for event in events.values()
        if isinstance(event, Checkpoint) and event.content is not None
    }
    rebuilt = graph.walk(known, lambda content, link: _across(content, link, edits[link.edit]))
    holds = {version: needle.is_in(content) for version, content in rebuilt} | {"": False}
    tainted = _with_unknown_versions(holds, graph, showing)
    return {position for position, _ in showing} | {
        position
        for position, edit in edits.items()
        if tainted & {_version(edit.before), _version(edit.after)}
    }


def _version(digest: str | None) -> str:
    """Empty when it is unknown."""
    return (digest or "")[:_HASH_DIGITS].lower()


def _side(edit: Edit, sign: bytes) -> bytes:
    lines = split_lines(unified_diff(edit.patch) if edit.patch else edit.diff or b"")
    return b"".join(line[1:] for line in lines if line.startswith((b" ", sign)))


def _across(content: bytes, link: Link[int], edit: Edit) -> bytes | None:
    if edit.patch is None or not link.to:
        return None
    try:
        link.apply(lines := split_lines(content), edit.patch)
    except PatchMismatchError:
        return None
    return b"".join(lines)


def _with_unknown_versions(
    holds: Mapping[str, bool], graph: VersionGraph[int], showing: set[tuple[int, bool]]
) -> set[str]:
    """A version that cannot be rebuilt has the text if an edit shows it there, or carried it over."""
    shown = {
        version: any((link.edit, link.forward) in showing for link in links)
        for version, links in graph.links.items()
    }

    def carries(_: bool, link: Link[int]) -> bool | None:
        return None if (link.edit, link.forward) in showing or link.to in holds else True

    starts = {version: True for version, held in {**shown, **holds}.items() if held}
    return {version for version, _ in graph.walk(starts, carries)}
