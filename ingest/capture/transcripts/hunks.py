"""Diffs as agents report them. They are fragments: good for display, and for checking content."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from ingest.content.patches import make_patch, unified_diff

_HEADER = re.compile(r"^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@.*\n", re.MULTILINE)


class ReportedHunk(Struct, rename="camel"):
    old_start: int
    old_lines: int
    new_start: int
    new_lines: int
    lines: list[str]  # each begins with a space, -, + or a backslash

    def side(self, mark: str) -> list[str]:
        """The lines before the change for "-", and after it for "+"."""
        return [line[1:] for line in self.lines if line[:1] in (" ", mark)]


def parse_hunks(diff: str) -> list[ReportedHunk]:
    parts = _HEADER.split(diff)[1:]
    return [
        ReportedHunk(int(old), int(old_count or 1), int(new), int(new_count or 1), body.split("\n")[:-1])
        for old, old_count, new, new_count, body in zip(*[iter(parts)] * 5, strict=True)
    ]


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
    lines = before.split("\n")
    for hunk in reversed(hunks):
        start, removed = hunk.old_start - bool(hunk.old_lines), hunk.side("-")
        if not 0 <= start < len(lines) or lines[start : start + len(removed)] != removed:
            return None
        lines[start : start + len(removed)] = hunk.side("+")
    return "\n".join(lines)
