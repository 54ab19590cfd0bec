"""Diffs as agents and other tools' hooks report them. They show a part of a file, and may not say which."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from ingest.content.patches import PatchMismatchError, apply_patch, make_patch, split_lines, unified_diff
from ingest.events.files import Hunk

_HEADER = re.compile(r"^@@(?: -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@)?.*\n?", re.MULTILINE)
_FILE_HEADER = re.compile(r"(?:\A|^diff --git .*\n(?:[a-z].*\n)*)--- .*\n\+\+\+ .*\n(?=@@)", re.MULTILINE)
_SEPARATOR = re.compile(r"^---\r?$", re.MULTILINE)  # some hooks put it between the parts of a MultiEdit


class ReportedHunk(Struct, rename="camel"):
    """Lines count from 1. Both starts are 0 where the diff does not say where the hunk lies."""

    old_start: int
    old_lines: int
    new_start: int
    new_lines: int
    lines: list[str]  # each begins with a space, -, + or a backslash

    @property
    def is_placed(self) -> bool:
        return bool(self.old_start or self.new_start)

    def side(self, sign: str) -> list[str]:
        """The lines before the change for "-", and after it for "+"."""
        return [line[1:] for line in self.lines if line[:1] in (" ", sign)]


def parse_hunks(diff: str) -> list[ReportedHunk]:
    """Reads a unified diff, or bare - and + lines. A diff may be cut short, so its counts are not trusted."""
    parts = ["", "", *_HEADER.split(_FILE_HEADER.sub("", diff))]
    hunks = []
    for old_start, new_start, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        for text in [body] if old_start else _SEPARATOR.split(body):
            lines = [line for line in text.split("\n") if line.startswith((" ", "-", "+", "\\"))]
            kept, removed, added = ([line[0] for line in lines].count(sign) for sign in " -+")
            hunks.append(
                ReportedHunk(int(old_start or 0), kept + removed, int(new_start or 0), kept + added, lines)
            )
    return [hunk for hunk in hunks if hunk.old_lines or hunk.new_lines]


def format_hunks(hunks: Sequence[ReportedHunk]) -> str:
    return "".join(
        f"@@ -{hunk.old_start},{hunk.old_lines} +{hunk.new_start},{hunk.new_lines} @@\n"
        + "\n".join([*hunk.lines, ""])
        for hunk in hunks
    )


def diff_without_positions(old: str, new: str) -> str:
    """The change from one piece of a file to another, where nobody knows which lines they are."""
    old_lines, new_lines = (f"{text}\n".encode() if text else b"" for text in (old, new))
    return _HEADER.sub("", unified_diff(make_patch(old_lines, new_lines)).decode())


def hunks_agree(hunks: Sequence[ReportedHunk], before: str, after: str, shown: Callable[[str], str]) -> bool:
    """Whether the hunks, whose lines went through `shown`, describe this very change."""
    old, new = before.split("\n"), after.split("\n")
    growth = (len(new) - (not new[-1])) - (len(old) - (not old[-1]))
    return growth == sum(hunk.new_lines - hunk.old_lines for hunk in hunks) and all(
        list(map(shown, lines[start - 1 : start - 1 + len(side)])) == side
        for hunk in hunks
        for lines, start, side in (
            (old, hunk.old_start, hunk.side("-")),
            (new, hunk.new_start, hunk.side("+")),
        )
    )


def apply_hunks(before: str, hunks: Sequence[ReportedHunk]) -> str | None:
    """The text after the hunks, or None unless each fits exactly where it says."""
    if not before.endswith("\n") or any(line[:1] == "\\" for hunk in hunks for line in hunk.lines):
        return None
    lines, patch = split_lines(before.encode()), []
    for hunk in hunks:
        if not hunk.is_placed or (start := hunk.old_start - bool(hunk.old_lines)) < 0:
            return None
        patch.append(Hunk(start, *("\n".join([*hunk.side(sign), ""]).encode() for sign in "-+")))
    try:
        apply_patch(lines, patch)
    except PatchMismatchError:
        return None
    return b"".join(lines).decode()
