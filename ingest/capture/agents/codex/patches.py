"""What `apply_patch` did to each file."""

import re
from collections.abc import Iterator

from ingest.capture.agents.codex.records import FileChange
from ingest.capture.transcripts.files import Change
from ingest.content.diffs import apply_hunks, parse_hunks
from ingest.content.paths import is_absolute, normal_path, path_matches

_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?", re.MULTILINE)


def change_of(path: str, reported: FileChange, summary: str, carried: str | None) -> Change:
    """`summary` is the tool's own output, with a line such as "D path" for each file."""
    if reported.type == "delete":
        return Change(path=path, change_type="deleted", before=reported.content, after="")
    if reported.type == "add":
        # A patch that deletes a file and adds it again is reported as a mere addition.
        deleted = (normal_path(line[2:]) for line in summary.splitlines() if line.startswith("D "))
        if carried is not None or any(path_matches(normal_path(path), name) for name in deleted):
            return Change(path=path, before=carried, after=reported.content)
        return Change(path=path, change_type="added", before="", after=reported.content)
    diff = reported.unified_diff
    if reported.move_path:
        # Not an addition: taking that back would delete the only copy of the file.
        return Change(path=reported.move_path, moved_from=path, diff=diff)
    hunks = parse_hunks(diff)
    after = apply_hunks(carried, hunks) if carried is not None and (hunks or not diff) else None
    return Change(path=path, before=None if after is None else carried, after=after, diff=diff)


def requested_changes(patch: str, cwd: str | None) -> Iterator[tuple[str, FileChange]]:
    """The changes that a patch asks for, which is all that older versions of Codex keep."""
    parts = _SECTION.split(patch)[1:]
    for verb, path, destination, body in zip(*[iter(parts)] * 4, strict=True):
        lines = [f"{line}\n" for line in body.split("\n") if line.startswith((" ", "+", "-"))]
        change = FileChange(verb.lower(), move_path=destination and _absolute(destination, cwd))
        if verb == "Add":
            change.content = "".join(line[1:] for line in lines)
        else:
            change.unified_diff = "".join(lines)
        yield _absolute(path, cwd), change


def _absolute(path: str, cwd: str | None) -> str:
    path = path.strip()
    return path if not cwd or is_absolute(normal_path(path)) else normal_path(f"{cwd}/{path}")
