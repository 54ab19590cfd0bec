"""Source lines and diffs as HTML."""

from collections import Counter
from collections.abc import Mapping, Sequence
from textwrap import dedent
from typing import NamedTuple

from markupsafe import Markup, escape

from api.web.highlighting import Highlighter
from projections.queries.changes import StoredChange, with_patch
from projections.queries.replies import BlamedLine
from projections.queries.scope import Scope
from projections.queries.session_diff import DiffLine, hunks_of
from projections.queries.wording import counted, excerpt

_LINES_AROUND = 4
COLOURS = 8
_BLOCK_LINES = 100  # a browser lays out only the blocks that are on the screen
_CAUSE_CHARS = 60
# Links are a third of a browser's work. In a longer file the script makes most of them on demand.
_MOST_LINKS = 2000
_MOST_READ_LINES = 200_000  # of one edit; a longer one is only counted

Row = tuple[DiffLine, Markup]


class ShownDiff(NamedTuple):
    hunks: list[list[Row]]
    left_out: int = 0  # lines
    added: int = 0
    removed: int = 0
    is_binary: bool = False


async def shown_diff(highlighter: Highlighter, path: str, diff: str, most_lines: int) -> ShownDiff:
    if "\0" in diff:
        return ShownDiff([], is_binary=True)
    hunks = []
    types: Counter[str] = Counter()
    room = most_lines
    for hunk in hunks_of(diff):
        if lines := hunk.lines[: max(room, 0)]:
            hunks.append(await _rows(highlighter, path, lines))
        room -= len(hunk.lines)
        types.update(line.type for line in hunk.lines)
    return ShownDiff(hunks, max(-room, 0), types["add"], types["remove"])


async def shown_edit(
    scope: Scope, highlighter: Highlighter, change: StoredChange, most_lines: int
) -> ShownDiff:
    edit = change.edit
    if (lines := edit.lines_added + edit.lines_removed) > _MOST_READ_LINES:
        return ShownDiff([], lines, edit.lines_added, edit.lines_removed)
    diff = (await with_patch(scope, change)).diff(scope)
    return await shown_diff(highlighter, edit.path, diff or "", most_lines)


async def shown_around(
    scope: Scope, highlighter: Highlighter, change: StoredChange, text: str, number: int
) -> ShownDiff:
    """The few lines of an edit where it added this text; if it did so twice, nearest to this line."""
    places = [
        (line.content.strip() != text.strip(), abs((line.new_line or number) - number), index, hunk.lines)
        for hunk in hunks_of((await with_patch(scope, change)).diff(scope) or "")
        for index, line in enumerate(hunk.lines)
        if line.type == "add"
    ]
    if not places:
        return await shown_edit(scope, highlighter, change, 2 * _LINES_AROUND)
    *_, index, lines = min(places, key=lambda place: place[:2])
    lines = lines[max(index - _LINES_AROUND, 0) : index + _LINES_AROUND + 1]
    for line, content in zip(
        lines, dedent("\n".join(line.content for line in lines)).split("\n"), strict=True
    ):
        line.content = content
    return ShownDiff([await _rows(highlighter, change.edit.path, lines)])


async def _rows(highlighter: Highlighter, path: str, lines: list[DiffLine]) -> list[Row]:
    """Each side is coloured by itself: a quote that was removed must not colour what was added."""
    coloured: dict[int, str] = {}
    for other_side in ("add", "remove") if any(line.type == "remove" for line in lines) else ("remove",):
        side = [index for index, line in enumerate(lines) if line.type != other_side]
        texts = [lines[index].content for index in side]
        coloured.update(zip(side, await highlighter.lines(path, texts), strict=True))
    return [(line, Markup(coloured[index])) for index, line in enumerate(lines)]


def source_blocks(
    lines: Sequence[BlamedLine],
    code: Sequence[str],
    colours: Mapping[str, int],
    url: str,
    chosen: int | None,
) -> list[Markup]:
    href = str(escape(f"{url}&line="))
    # The only line that Tab visits.
    stop = chosen if any(line.line == chosen for line in lines) else lines[0].line if lines else None
    rows = []
    last = None
    for line, html in zip(lines, code, strict=True):
        number, gap = line.line, line.line - (last.line if last else lines[0].line - 1) - 1
        if gap:
            rows.append(f'<div class="gap">{counted(gap, "line")} not in the record</div>')
        begins = gap or not last or (line.session_id, line.prompt) != (last.session_id, last.prompt)
        classes = "line" if line.evidence == "none" else f"line {line.evidence}"
        if line.session_id:
            classes += f" c{colours[line.session_id]}"
        if number == chosen:
            classes += " chosen"
        cause = f"<i>{escape(_cause(line))}</i>" if begins else ""
        link = ""
        if begins or number == chosen or len(lines) <= _MOST_LINKS:
            focus = " autofocus" if number == chosen else "" if number == stop else ' tabindex="-1"'
            link = f' href="{href}{number}"{focus}'
        rows.append(f'<div class="{classes}">{cause}<a{link}>{number}</a><code>{html}</code></div>')
        last = line
    return [
        Markup("".join(rows[start : start + _BLOCK_LINES])) for start in range(0, len(rows), _BLOCK_LINES)
    ]


def _cause(line: BlamedLine) -> str:
    return "" if line.evidence == "none" else excerpt(line.prompt or "No recorded prompt", _CAUSE_CHARS)
