"""Search matches in their context."""

import re
from collections.abc import Iterable
from itertools import islice

from markupsafe import Markup, escape

_BEFORE, _AFTER = 90, 190
_MOST_WINDOWS, _MOST_MATCHES = 2, 40
_SPACES = re.compile(r"\s+")


def marked(text: str, spans: Iterable[tuple[int, int]], start: int = 0, end: int | None = None) -> Markup:
    """A stretch of the text, with the spans that begin in it marked."""
    end = len(text) if end is None else end
    parts = []
    for first, last in spans:
        if start <= first < end:
            parts.append(f"{escape(text[start:first])}<mark>{escape(text[first : min(last, end)])}</mark>")
            start = last
    return Markup("".join([*parts, escape(text[start:end])]))


def in_context(text: str, spans: Iterable[tuple[int, int]]) -> Markup:
    found = list(islice(spans, _MOST_MATCHES))
    windows: list[tuple[int, int]] = []
    for first, _ in found or [(0, 0)]:
        shown = windows[-1][1] if windows else 0
        if first >= shown and len(windows) < _MOST_WINDOWS:
            start = _word_edge(text, first - _BEFORE, first) if first - _BEFORE > shown else shown
            end = _word_edge(text, first + _AFTER, first + _AFTER + 20)
            windows.append((windows.pop()[0] if windows and start == shown else start, end))
    middle = Markup(" … ").join(marked(text, found, start, end) for start, end in windows)
    return ("… " if windows[0][0] else "") + middle + (" …" if windows[-1][1] < len(text) else "")


def _word_edge(text: str, start: int, limit: int) -> int:
    gap = _SPACES.search(text, start, limit)
    return gap.end() if gap else start
