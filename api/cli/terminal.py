"""The flags and the printing that commands share.

Recorded text passes through `plain`, so it cannot drive the terminal.
"""

import os
import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated

import msgspec
from cyclopts import Parameter, validators

from projections.queries.wording import shortened, without_middle

Switch = Annotated[bool, Parameter(negative="")]
JsonFlag = Annotated[bool, Parameter(name="--json", negative="", help="Print JSON.")]
Limit = Annotated[int, Parameter(validator=validators.Number(gte=1, lte=1000))]

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"
NO_PROMPT = "(no prompt recorded)"
SHORT_ID = 8  # characters of an edit's or a chronicle's id
WIDTH = 100
_MARGIN = 12  # for a label

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """The text with control characters spelled out; tabs and line feeds stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 100) -> str:
    return shortened(plain(" ".join(text[: width * 10].split())), width)


def styled(text: str, code: str | None) -> str:
    wants_colour = code and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{code}m{text}\x1b[0m" if wants_colour else text


def quoted(request: str) -> list[str]:
    return [styled(f"  > {row}", CYAN) for row in _wrapped(request, WIDTH - 4, 12)]


def labelled(label: str, text: str, most_rows: int) -> list[str]:
    first, *rest = _wrapped(text, WIDTH - _MARGIN, most_rows) or [""]
    return [f"  {styled(label.ljust(_MARGIN - 3), DIM)} {first}", *(" " * _MARGIN + row for row in rest)]


def _wrapped(text: str, width: int, most_rows: int) -> list[str]:
    """A long text loses its middle: a request often follows a pasted log, and an offer ends a reply."""
    text = plain(without_middle(text, 4 * width * most_rows))
    rows = [row for line in text.splitlines() for row in textwrap.wrap(line, width, break_on_hyphens=False)]
    if len(rows) > most_rows:
        rows[most_rows // 2 - 1 : -(most_rows // 2)] = ["…"]
    return rows


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else "-"


def print_columns(
    heading: Sequence[str], rows: Sequence[Sequence[str]], numbers_from: int | None = None
) -> None:
    """The cells must be `plain` already. The columns from `numbers_from` on are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    texts = len(heading[:numbers_from])
    for row in (heading, *rows):
        cells = (f"{cell:{'<' if index < texts else '>'}{widths[index]}}" for index, cell in enumerate(row))
        print("  ".join(cells).rstrip())


@contextmanager
def progress_bar(label: str, *, of_bytes: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the amount done and the total. Only a terminal shows the bar."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console  # slow to load
    from rich.progress import DownloadColumn, MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), DownloadColumn() if of_bytes else MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
