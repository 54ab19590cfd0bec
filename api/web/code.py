"""Source lines and diffs as HTML, with syntax colours as far as a budget of CPU time allows."""

import asyncio
import signal
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import groupby, islice, pairwise
from stat import filemode
from textwrap import dedent
from time import thread_time
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from markupsafe import Markup, escape

from ingest.content.diffs import parse_hunks
from ingest.content.paths import file_name
from projections.queries.changes import StoredChange, with_patch
from projections.queries.replies import BlamedLine
from projections.queries.scope import Scope
from projections.queries.session_diff import DiffLine, LineType, hunks_of
from projections.queries.wording import counted, excerpt

if TYPE_CHECKING:
    from pygments.lexer import Lexer

LONGEST_LINE = 2000
_TOKENS_AT_A_TIME = 500
_STUCK_SECONDS = 0.1

# The first that a token's type begins with decides.
_CLASSES = {
    "Token.Comment.Preproc": "k",
    "Token.Comment": "c",
    "Token.Literal.String": "s",
    "Token.Literal.Number": "n",
    "Token.Keyword.Constant": "n",
    "Token.Keyword.Type": "t",
    "Token.Keyword": "k",
    "Token.Operator.Word": "k",
    "Token.Name.Function": "f",
    "Token.Name.Decorator": "f",
    "Token.Name.Class": "t",
    "Token.Name.Builtin": "t",
    "Token.Name.Tag": "t",
    "Token.Name.Attribute": "f",
    "Token.Generic.Heading": "f",
    "Token.Generic.Subheading": "f",
}

_LINES_AROUND = 4
COLOURS = 8
DIFF_LINES_A_PAGE = 20_000
_BLOCK_LINES = 100  # a browser lays out only the blocks that are on the screen
_CAUSE_CHARS = 60
# Links are a third of a browser's work. In a longer file the script makes most of them on demand.
_MOST_LINKS = 2000
_MOST_READ_LINES = 200_000  # of one edit; a longer one is only counted
_OPPOSITE: dict[LineType, LineType] = {"add": "remove", "remove": "add", "context": "context"}

Row = tuple[DiffLine, Markup]


class _Stuck(BaseException):
    """Not an Exception, which Pygments catches in places."""


class Highlighter:
    """One page's budget."""

    def __init__(self, seconds: float) -> None:
        self._seconds_left = seconds

    @property
    def is_spent(self) -> bool:
        return self._seconds_left <= 0

    async def lines(self, path: str, texts: Sequence[str]) -> list[str]:
        """The HTML of each line."""
        cut = {
            index: len(text) - LONGEST_LINE for index, text in enumerate(texts) if len(text) > LONGEST_LINE
        }
        texts = [text[:LONGEST_LINE] for text in texts]
        lexer = None if self.is_spent else _lexer_for(file_name(path))
        coloured = await self._coloured(lexer, "\n".join(texts) + "\n") if lexer and texts else []
        rest = texts[len(coloured) :]
        plain = str(escape("\n".join(rest))).split("\n") if rest else []
        lines = [*coloured, *plain]
        for index, chars in cut.items():
            lines[index] += f'<span class="cut">… and {counted(chars, "more character")}</span>'
        return lines

    async def _coloured(self, lexer: "Lexer", text: str) -> list[str]:
        """The first lines of the text, as many as there was time for."""
        tokens = lexer.get_tokens_unprocessed(text)
        html: list[str] = []
        offset = 0
        while not self.is_spent and offset < len(text):
            began = thread_time()
            try:
                with _stopped_if_stuck():
                    batch = list(islice(tokens, _TOKENS_AT_A_TIME))
            except (_Stuck, Exception):
                batch = []
            for _, kind, token in batch:
                # Some lexers drop or add text, which must not change what is shown.
                if not text.startswith(token, offset):
                    batch = []
                    break
                offset += len(token)
                html.append(_marked(_class_of(kind), escape(token)))
            self._seconds_left -= thread_time() - began
            if not batch:
                break
            await asyncio.sleep(0)
        return "".join(html).split("\n")[:-1]


def _marked(name: str | None, html: str) -> str:
    if not name:
        return html
    return "\n".join(part and f'<span class="{name}">{part}</span>' for part in str(html).split("\n"))


@cache
def _class_of(kind: object) -> str | None:
    return next((name for start, name in _CLASSES.items() if str(kind).startswith(start)), None)


@lru_cache(maxsize=1024)
def _lexer_for(name: str) -> "Lexer | None":
    from pygments.lexers import find_lexer_class_for_filename

    kind = find_lexer_class_for_filename(name)
    return kind() if kind else None


@contextmanager
def _stopped_if_stuck() -> Iterator[None]:
    """One regular expression can run for hours on odd input, and only a signal interrupts it."""

    def stop(*_: object) -> NoReturn:
        raise _Stuck

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, _STUCK_SECONDS)
    try:
        yield
    finally:
        signal.signal(signal.SIGVTALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


class ShownDiff(NamedTuple):
    hunks: list[list[Row]]
    total: int = 0  # lines, shown or not
    skipped: int = 0  # lines before the first that is shown
    added: int = 0
    removed: int = 0
    remarks: Sequence[str] = ()  # the changes that lines cannot show
    is_binary: bool = False

    @property
    def shown(self) -> int:
        return sum(map(len, self.hunks))

    @property
    def left_out(self) -> int:
        return self.total - self.skipped - self.shown


async def shown_diff(
    highlighter: Highlighter,
    path: str,
    diff: str,
    most_lines: int,
    page: int = 1,
    *,
    modes: tuple[int | None, int | None] = (None, None),
    backwards: bool = False,
) -> ShownDiff:
    """One page of a diff. A page past the end is the last."""
    if "\0" in diff:
        return ShownDiff([], is_binary=True)
    hunks = [_reversed(hunk.lines) if backwards else hunk.lines for hunk in hunks_of(diff)]
    types = Counter(line.type for lines in hunks for line in lines)
    remarks, is_all = _unseen_changes(diff, modes, backwards)
    if is_all:
        return ShownDiff([], 0, 0, types["add"], types["remove"], remarks)
    skipped = min(page - 1, max(types.total() - 1, 0) // most_lines) * most_lines
    rows, start = [], -skipped
    for lines in hunks:
        if shown := lines[max(-start, 0) : max(most_lines - start, 0)]:
            rows.append(await _rows(highlighter, path, shown))
        start += len(lines)
    return ShownDiff(rows, types.total(), skipped, types["add"], types["remove"], remarks)


async def shown_edit(
    scope: Scope,
    highlighter: Highlighter,
    change: StoredChange,
    most_lines: int,
    page: int = 1,
    *,
    backwards: bool = False,
) -> ShownDiff:
    edit = change.edit
    if (lines := edit.lines_added + edit.lines_removed) > _MOST_READ_LINES:
        return ShownDiff([], lines, 0, edit.lines_added, edit.lines_removed)
    diff = (await with_patch(scope, change)).diff(scope) or ""
    modes = edit.mode_before, edit.mode_after
    return await shown_diff(highlighter, edit.path, diff, most_lines, page, modes=modes, backwards=backwards)


def _reversed(lines: list[DiffLine]) -> list[DiffLine]:
    """The hunk that takes this one back. In each run of changes the removed lines still come first."""
    swapped = [DiffLine(_OPPOSITE[line.type], line.content, line.new_line, line.old_line) for line in lines]
    runs = groupby(swapped, key=lambda line: line.type == "context")
    return [line for _, run in runs for line in sorted(run, key=lambda line: line.type == "add")]


def _unseen_changes(
    diff: str, modes: tuple[int | None, int | None], backwards: bool
) -> tuple[list[str], bool]:
    """Sentences on what changed in line ends, the last newline and the mode, and whether nothing else did."""
    hunks = parse_hunks(diff)
    unended: set[str] = set()  # the sides whose last line has no newline
    for before, line in (pair for hunk in hunks for pair in pairwise([" ", *hunk.lines])):
        if line[0] == "\\":
            unended.update("-+" if before[0] == " " else before[0])
    old_sign, new_sign = "+-" if backwards else "-+"
    old, new = ([line for hunk in hunks for line in hunk.side(sign)] for sign in (old_sign, new_sign))
    changes = []
    for name, shorter, longer in (("from LF to CRLF", old, new), ("from CRLF to LF", new, old)):
        ended = Counter(line + "\r" for line in (Counter(shorter) - Counter(longer)).elements())
        if count := (ended & (Counter(longer) - Counter(shorter))).total():
            changes.append(f"the line ends changed, {name}, on {counted(count, 'line')}")
    if len(unended) == 1 and old and new:
        changes.append(
            f"the newline at the end of the file was {'added' if old_sign in unended else 'removed'}"
        )
    old_mode, new_mode = modes[::-1] if backwards else modes
    if old_mode and new_mode and old_mode != new_mode:
        changes.append(f"the mode changed, from {filemode(old_mode)} to {filemode(new_mode)}")
    is_all = bool(changes) and [line.rstrip("\r") for line in old] == [line.rstrip("\r") for line in new]
    if is_all:
        return [f"Only {' and '.join(changes)}."], True
    return [f"{change[0].upper()}{change[1:]}." for change in changes], False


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
    chosen: range,
    skipped: int,
) -> list[Markup]:
    href = str(escape(f"{url}&line="))
    # The only line that Tab visits.
    first_chosen = next((line.line for line in lines if line.line in chosen), None)
    stop = first_chosen or (lines[0].line if lines else None)
    rows = []
    last = None
    for line, html in zip(lines, code, strict=True):
        number, gap = line.line, line.line - (last.line if last else skipped) - 1
        if gap:
            rows.append(f'<div class="gap">{counted(gap, "line")} not in the record</div>')
        begins = gap or not last or (line.session_id, line.request) != (last.session_id, last.request)
        classes = "line" if line.evidence == "none" else f"line {line.evidence}"
        if line.session_id:
            classes += f" c{colours[line.session_id]}"
        if number in chosen:
            classes += " chosen"
        cause = f"<i>{escape(_cause(line))}</i>" if begins else ""
        link = ""
        if begins or number == first_chosen or len(lines) <= _MOST_LINKS:
            focus = " autofocus" if number == first_chosen else "" if number == stop else ' tabindex="-1"'
            link = f' href="{href}{number}"{focus}'
        rows.append(f'<div class="{classes}">{cause}<a{link}>{number}</a><code>{html}</code></div>')
        last = line
    return [
        Markup("".join(rows[start : start + _BLOCK_LINES])) for start in range(0, len(rows), _BLOCK_LINES)
    ]


def _cause(line: BlamedLine) -> str:
    return (
        ""
        if line.evidence == "none"
        else excerpt(line.request or line.prompt or "No recorded prompt", _CAUSE_CHARS)
    )
