"""The forms that a line had before its present one."""

from heapq import nlargest
from itertools import pairwise

from projections.queries.blame.lines import Line, likeness

MOST_FORMS = 50
_ALIKE = 0.55


def forms_of(line: Line) -> list[Line]:
    """The line itself, then each form before it."""
    forms = [line]
    while len(forms) < MOST_FORMS and (before := _before(forms[-1])):
        forms.append(before)
    return forms


def _before(line: Line) -> Line | None:
    if line.action != "written":
        return line.earlier[0]
    if len(line.earlier) == 1 and line.author and line.key and line.earlier[0].key:
        return line.earlier[0]
    pairs = set(pairwise(line.key))
    likely = nlargest(
        3,
        line.earlier,
        key=lambda old: len(pairs.intersection(pairwise(old.key))) / (len(pairs) + len(old.key) + 1),
    )
    best = max(likely, key=lambda old: likeness(old, line), default=None)
    return best if best and line.key and likeness(best, line) >= _ALIKE else None
