"""Diffs as agents and other tools' hooks report them. They show a part of a file, and may not say which."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from ingest.content.patches import PatchMismatchError, apply_patch, make_patch, split_lines, unified_diff
from ingest.events.files import Hunk

# Tools that publish transcripts write this over whatever looks like a secret.
REDACTION_MARK = "REDACTED"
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


def is_faithful(text: str) -> bool:
    """Whether a transcript's text can be a file's own. U+FFFD stands for bytes that were not UTF-8."""
    return REDACTION_MARK not in text and "\ufffd" not in text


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
    depth = max(max(hunk.old_start + hunk.old_lines, hunk.new_start + hunk.new_lines) for hunk in hunks)
    old, new = before.split("\n", depth), after.split("\n", depth)
    growth = _line_count(after) - _line_count(before)
    return growth == sum(hunk.new_lines - hunk.old_lines for hunk in hunks) and all(
        list(map(shown, lines[start - 1 : start - 1 + len(side)])) == side
        for hunk in hunks
        for lines, start, side in (
            (old, hunk.old_start, hunk.side("-")),
            (new, hunk.new_start, hunk.side("+")),
        )
    )


def _line_count(text: str) -> int:
    return text.count("\n") + (bool(text) and not text.endswith("\n"))


def apply_hunks(before: str, hunks: Sequence[ReportedHunk]) -> str | None:
    """The text after the hunks, or None unless each fits exactly where it says."""
    if not before.endswith("\n") or any(line[:1] == "\\" for hunk in hunks for line in hunk.lines):
        return None
    lines = split_lines(before.encode())
    try:
        patch = [_fitted(hunk, lines, spelling=lambda line: line.removesuffix(b"\n")) for hunk in hunks]
        apply_patch(lines, patch)
    except PatchMismatchError:
        return None
    return b"".join(lines).decode()


def fitted_patch(hunks: Sequence[ReportedHunk], lines: list[bytes]) -> list[Hunk]:
    """The likeliest meaning of the hunks in a file. The result needs checking against other evidence.

    Agents drop carriage returns, show tabs as spaces, and may leave out where a hunk lies.
    """
    if not hunks:
        raise PatchMismatchError("the diff is empty")
    try:
        placed = [part for hunk in hunks for part in ([hunk] if hunk.is_placed else _placed(hunk, lines))]
    except PatchMismatchError:  # the text that was replaced may begin or end within a line
        content, (old, new) = b"".join(lines), (_bytes("\n".join(hunks[0].side(sign))) for sign in "-+")
        if len(hunks) > 1 or not old or old not in content:
            raise
        return make_patch(content, content.replace(old, new))
    return [_fitted(hunk, lines, _as_reported) for hunk in placed]


def _fitted(hunk: ReportedHunk, lines: list[bytes], spelling: Callable[[bytes], bytes]) -> Hunk:
    start = hunk.old_start - bool(hunk.old_lines)
    found, reported = lines[start : start + hunk.old_lines], list(map(_bytes, hunk.side("-")))
    pairs = list(zip(found, reported, strict=False))
    is_within = hunk.is_placed and start >= 0 and len(found) == len(reported)
    if not is_within or any(spelling(own) != spelling(shown) for own, shown in pairs):
        raise PatchMismatchError(f"the hunk does not fit at line {hunk.old_start}")
    lost_tabs = any(own.startswith(b"\t") and shown.startswith(b" ") for own, shown in pairs)
    lost_returns = any(own.endswith(b"\r\n") and not shown.endswith(b"\r") for own, shown in pairs)
    ending, old, new = b"\r\n" if lost_returns else b"\n", iter(found), []
    for previous, line in pairwise([" ", *hunk.lines]):
        if line[0] == "+":
            text = _bytes(line[1:])
            tabs = (len(text) - len(text.lstrip(b" "))) // 2 * lost_tabs
            new.append(b"\t" * tabs + text[2 * tabs :] + ending)
        elif line[0] != "\\":
            new += [next(old)] * (line[0] == " ")
        elif previous[0] == "+":  # "\ No newline at end of file"
            new[-1] = new[-1].removesuffix(ending)
    return Hunk(start, b"".join(found), b"".join(new))


def _placed(hunk: ReportedHunk, lines: list[bytes]) -> Iterator[ReportedHunk]:
    """Several hunks may have run together. Each goes where most of its lines match, below the last."""
    texts, rest, below = [line.rstrip(b"\r\n") for line in lines], hunk.lines, 0
    while any(line[0] in "+-" for line in rest):
        offsets = [offset for offset, line in enumerate(rest) if line[0] in " -"]
        old = [_bytes(rest[offset][1:]) for offset in offsets]
        # Lines that are added beside no others were appended.
        starts = [at for at in range(below, len(texts)) if texts[at] == old[0]] if old else [len(texts)]
        if not starts:
            raise PatchMismatchError("the hunk fits nowhere")
        matching = {start: _common_start(old, texts[start : start + len(old)]) for start in starts}
        start = max(starts, key=matching.__getitem__)
        count = matching[start]
        end = offsets[count] if count < len(old) else len(rest)
        yield ReportedHunk(start + bool(count), count, 0, 0, rest[:end])
        rest, below = rest[end:], start + count


def _common_start(one: list[bytes], other: list[bytes]) -> int:
    return next((count for count, line in enumerate(other) if line != one[count]), len(other))


def _as_reported(line: bytes) -> bytes:
    text = line.lstrip(b"\t")
    return b"  " * (len(line) - len(text)) + text.rstrip(b"\r\n")


def _bytes(line: str) -> bytes:
    return line.encode(errors="surrogateescape")
