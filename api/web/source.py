"""A file's lines as HTML. A template takes several times as long over ten thousand of them."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup, escape

from projections.queries.blame.blame import BlamedLine
from projections.queries.wording import counted, excerpt

COLOURS = 8
_BLOCK_LINES = 100  # a browser lays out only the blocks that are on the screen
_CAUSE_CHARS = 60
# Links are a third of a browser's work. In a longer file the script makes most of them on demand.
_MOST_LINKS = 2000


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
