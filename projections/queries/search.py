"""Searching logs. The language has no syntax errors: whatever is not an operator is text to find."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from typing import Annotated, Any

import asyncpg
from msgspec import Meta
from msgspec.structs import asdict

from ingest.refusals import InvalidError
from projections.queries.logs import SQL, LogsQuestion, decode_log, log_entry, log_filters
from projections.queries.replies import Found, FoundLog
from projections.queries.scope import BEGINNING, Scope
from projections.views.logs import (
    LONGEST_WORD,
    TOO_MANY_WORDS,
    day_word,
    fold,
    index_words,
    plain_words,
    space_word,
    text_of,
)

_TOKEN = re.compile(r'"([^"]*[^"\s][^"]*)"(\*?)(?!\S)|(\S+)')
_OPERATORS = ("AND", "OR", "NOT")


class Document:
    def __init__(self, text: str) -> None:
        self._text = text
        self.folded = fold(text)

    @cached_property
    def words(self) -> set[bytes]:
        return index_words(self._text)


@dataclass(frozen=True)
class Term:
    text: str  # folded
    prefix: bool
    negated: bool

    @cached_property
    def words(self) -> list[str]:
        return [word[:LONGEST_WORD] for word in plain_words(self.text)]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Where the term stands in folded text. A lone word may be part of an identifier."""
        body = r"[\W_]+".join(map(re.escape, self.text.split()))
        if self.is_one_word:
            return re.compile(body)
        start = r"(?<![a-z0-9])" if re.match("[a-z0-9]", self.text) else ""
        end = r"(?![a-z0-9])" if re.match("[a-z0-9]", self.text[-1]) and not self.prefix else ""
        return re.compile(start + body + end)

    @property
    def is_one_word(self) -> bool:
        return self.words == [self.text]

    def holds_for(self, document: Document) -> bool:
        found = self.pattern.search(document.folded) is not None
        if found and self.words:
            *whole, last = map(str.encode, self.words)
            words = document.words
            found = words.issuperset(whole) and (
                last in words or (self.prefix and any(word.startswith(last) for word in words))
            )
        return found != self.negated

    def lexemes(self) -> list[str]:
        """What the index can demand for this term: never more than `holds_for` does."""
        lexemes = [f"'{word}'" for word in self.words]
        if self.prefix and lexemes:
            lexemes[-1] += ":*"
        if self.negated:
            return [f"!{lexemes[0]}"] if self.is_one_word else []
        return lexemes


class SearchQuery:
    """Alternatives, each a list of terms that must all hold."""

    def __init__(self, query: str) -> None:
        self.alternatives: list[list[Term]] = [[]]
        tokens = _TOKEN.findall(query)
        negated = False
        for index, (phrase, star, bare) in enumerate(tokens):
            if (
                bare in _OPERATORS
                and not negated
                and index + 1 < len(tokens)
                and (bare == "NOT" or self.alternatives[-1])
            ):
                negated = bare == "NOT"
                if bare == "OR":
                    self.alternatives.append([])
                continue
            prefix = bool(star) or (bare.endswith("*") and bare[-2:-1].isalnum())
            if text := fold(phrase or (bare[:-1] if prefix else bare)).strip():
                self.alternatives[-1].append(Term(text, prefix, negated))
            negated = False
        self.alternatives = [terms for terms in self.alternatives if terms]

    def matches(self, text: str) -> bool:
        document = Document(text)
        return any(all(term.holds_for(document) for term in terms) for terms in self.alternatives)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where the wanted terms stand in the text as it was written, in order."""
        patterns = [term.pattern.pattern for terms in self.alternatives for term in terms if not term.negated]
        if patterns:
            for found in re.finditer("|".join(patterns), text.replace("\\", "/"), re.IGNORECASE):
                yield found.span()

    def tsquery(self, space: str) -> str:
        """Selects every log that matches, and some that `matches` then turns away."""
        own = f"'{space_word(space)}'"
        demands = [
            " & ".join([lexeme for term in terms for lexeme in term.lexemes()] or [own])
            for terms in self.alternatives
        ]
        return f"{own} & ({' | '.join([*demands, repr(TOO_MANY_WORDS)])})"


# A common word fills a page from this many of the newest logs; a rarer one is cheap to look up.
RECENT_LOGS = 1000
_MANY_LOGS = 500
_DAYS_AT_A_TIME = (2, 6, 20)
_MOST_CANDIDATES = 5000

_SYNTAX = 'All words must match, in any letter case. "a phrase", OR, NOT and prefix* work.'


class SearchQuestion(LogsQuestion, kw_only=True):
    query: Annotated[str, Meta(max_length=1000, description=_SYNTAX)]


async def search_terminal_logs(scope: Scope, question: SearchQuestion) -> Found:
    """Search prompts, replies and command output. Use it to find when an error, path or topic came up."""
    query = SearchQuery(question.query)
    if not query.alternatives:
        raise InvalidError("`query` holds nothing to search for")
    values = {
        **await log_filters(scope, question),
        **question.bounds(scope),
        "words": query.tsquery(scope.space),
    }
    rows = []
    async with aclosing(_candidates(scope, values)) as candidates:
        async for row in candidates:
            if query.matches(text_of(decode_log(row["body"]))):
                rows.append(row)
                if len(rows) > question.limit:
                    break
    page, next_cursor = question.page(rows)
    logs = [
        FoundLog(**asdict(entry), match_at=next(query.spans(entry.content), (0, 0))[0])
        for entry in map(log_entry, page)
    ]
    return Found(logs=logs, count=len(logs), next_cursor=next_cursor, query=question.query)


async def _candidates(scope: Scope, values: dict[str, Any]) -> AsyncGenerator[asyncpg.Record, None]:
    """Newest first: the recent logs by scanning, then ever more days by the index."""
    edges = await scope.fetch(SQL["edge_of_recent"], **values, recent=RECENT_LOGS)
    edge, edge_position = edges[0] if edges else (BEGINNING, 0)
    found = 0
    async for row in _pages(scope, "scan_for_words", values | {"edge": edge, "edge_position": edge_position}):
        found += 1
        yield row
    if not edges:
        return
    values = values | {"before": edge, "before_position": edge_position}
    # The index gives all matches in no order, so those of a word that is not rare are taken in stretches.
    is_rare = not found and not await scope.fetch(SQL["has_many_words"], **values, many=_MANY_LOGS)
    for count in () if is_rare else _DAYS_AT_A_TIME:
        days = [values["before"].date() - timedelta(days=back) for back in range(count)]
        start = max(datetime.combine(days[-1], time.min, UTC), values["since"])
        words = f"{values['words']} & ({' | '.join(map(repr, map(day_word, days)))})"
        async for row in _pages(scope, "look_up_words", values | {"words": words, "since": start}):
            yield row
        if start == values["since"]:
            return
        values |= {"before": start, "before_position": 0}
    async for row in _pages(scope, "look_up_words", values):
        yield row


async def _pages(scope: Scope, query: str, values: dict[str, Any]) -> AsyncIterator[asyncpg.Record]:
    while True:
        rows = await scope.fetch(SQL[query], **values)
        for row in rows:
            yield row
        if len(rows) < values["limit"]:
            return
        limit = min(values["limit"] * 4, _MOST_CANDIDATES)
        values = values | {"before": rows[-1]["at"], "before_position": rows[-1]["position"], "limit": limit}
