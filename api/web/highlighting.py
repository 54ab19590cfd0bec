"""Syntax colours within a budget of CPU time. What the budget does not cover stays plain."""

import asyncio
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import islice
from time import thread_time
from typing import TYPE_CHECKING, NoReturn

from markupsafe import escape

from ingest.content.paths import file_name
from projections.queries.wording import counted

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
