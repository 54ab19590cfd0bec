"""The search language. It has no syntax errors: whatever is not an operator is text to find."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from projections.views.logs import LONGEST_WORD, TOO_MANY_WORDS, fold, index_words, plain_words, space_word

_TOKEN = re.compile(r'"([^"]*[^"\s][^"]*)"(\*?)(?!\S)|(\S+)')
_OPERATORS = ("AND", "OR", "NOT")
_OPEN_END = re.compile(r"(?<=[^\W_])[*…]$")  # lists cut a long title with an ellipsis
_HASH = re.compile("[0-9a-f]{7,64}")
# Editors and chats curl quotes, and so do some compilers. Each is read as its straight form.
_CURLY = {
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb", '"'),
    **dict.fromkeys("\u2018\u2019\u201a\u201b", "'"),
}


def _straight(text: str) -> str:
    if not text.isascii():
        for curly, straight in _CURLY.items():
            text = text.replace(curly, straight)
    return text


class _Document:
    def __init__(self, text: str) -> None:
        self.text, self.folded = text, _straight(fold(text))

    @cached_property
    def words(self) -> set[bytes]:
        return index_words(self.text)


@dataclass(frozen=True)
class Term:
    typed: str
    open_ended: bool = False
    negated: bool = False
    capitals: str = ""  # an operator's name, where this term takes it as a word

    @cached_property
    def text(self) -> str:
        return fold(self.typed).strip()

    @cached_property
    def words(self) -> list[str]:
        return [word[:LONGEST_WORD] for word in plain_words(self.text)]

    @cached_property
    def is_hash(self) -> bool:
        return _HASH.fullmatch(self.text) is not None

    @property
    def is_prefix(self) -> bool:
        return self.open_ended or self.is_hash

    @property
    def is_one_word(self) -> bool:
        return self.words == [self.text]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Where the term stands in folded text. A lone word may be part of an identifier."""
        body = r"[\W_]+".join(map(re.escape, self.text.split()))
        if self.is_hash and self.text.isdecimal() and not self.open_ended:
            return re.compile(body + "(?![0-9]+(?![0-9a-f]))")  # a hash may go on, but not a number
        if self.is_one_word:
            return re.compile(body)
        start = r"(?<![a-z0-9])" if re.match("[a-z0-9]", self.text) else ""
        end = r"(?![a-z0-9])" if re.match("[a-z0-9]", self.text[-1]) and not self.is_prefix else ""
        return re.compile(start + body + end)

    def holds_for(self, document: _Document) -> bool:
        found = self.pattern.search(document.folded) is not None and self.capitals in document.text
        if found and self.words:
            *whole, last = map(str.encode, self.words)
            words = document.words
            found = words.issuperset(whole) and (
                last in words or (self.is_prefix and any(word.startswith(last) for word in words))
            )
        return found != self.negated

    def lexemes(self) -> list[str]:
        """What the index can demand for this term: never more than `holds_for` does."""
        lexemes = [f"'{word}'" for word in self.words]
        if self.is_prefix and lexemes:
            lexemes[-1] += ":*"
        if self.negated:
            return [f"!{lexemes[0]}"] if self.is_one_word and not self.is_hash else []
        return lexemes


class _Token(NamedTuple):
    term: Term
    operator: str | None


@dataclass(frozen=True)
class SearchQuery:
    """Alternatives, each a list of terms that must all hold.

    `NOT NULL constraint failed` may be a pasted message or a use of NOT. So where a query has operators, its
    last alternative takes them as words.
    """

    alternatives: list[list[Term]]
    may_be_pasted: bool = False  # it has operators, but not in the form `term OPERATOR term`

    @classmethod
    def of(cls, query: str) -> Self:
        tokens = _tokens(_straight(query))
        alternatives = _with_operators(tokens)
        places = [index for index, token in enumerate(tokens) if token.operator]
        if not places:
            return cls(alternatives)
        return cls([*alternatives, _as_words(tokens)], places != list(range(1, len(tokens), 2)))

    def as_pasted(self) -> "SearchQuery":
        return SearchQuery(self.alternatives[-1:])

    @property
    def wanted(self) -> list[Term]:
        return [term for terms in self.alternatives for term in terms if not term.negated]

    def matches(self, text: str) -> bool:
        document = _Document(text)
        return any(all(term.holds_for(document) for term in terms) for terms in self.alternatives)

    def spans(self, text: str, *, inside_words: bool = False) -> Iterator[tuple[int, int]]:
        """Where the wanted terms stand in the text as it was written, in order."""
        longest_first = sorted(self.wanted, key=lambda term: -len(term.text))
        if pattern := "|".join(term.pattern.pattern for term in longest_first):
            starts_a_word = "" if inside_words else "(?:(?<![a-z])|(?-i:(?![a-z])))"
            spelled = _straight(text).replace("\\", "/")
            for found in re.finditer(f"{starts_a_word}(?:{pattern})", spelled, re.IGNORECASE):
                yield found.span()

    def tsquery(self, space: str) -> str:
        """Selects every log that matches, and some that `matches` then turns away."""
        own = f"'{space_word(space)}'"
        demands = [
            " & ".join([lexeme for term in terms for lexeme in term.lexemes()] or [own])
            for terms in self.alternatives
        ]
        return f"{own} & ({' | '.join([*demands, repr(TOO_MANY_WORDS)])})"


def _tokens(query: str) -> list[_Token]:
    """An operator's name is a word at the end, after NOT, and at the start unless it is NOT."""
    found = _TOKEN.findall(query)
    tokens: list[_Token] = []
    for index, (phrase, star, bare) in enumerate(found, 1):
        word = _OPEN_END.sub("", bare)
        term = Term(phrase or word, open_ended=bool(star) or word != bare)
        may_operate = tokens[-1].operator != "NOT" if tokens else bare == "NOT"
        if term.text:
            is_operator = bare in _OPERATORS and may_operate and index < len(found)
            tokens.append(_Token(term, bare if is_operator else None))
    return tokens


def _with_operators(tokens: list[_Token]) -> list[list[Term]]:
    alternatives: list[list[Term]] = [[]]
    negated = False
    for term, operator in tokens:
        if operator == "OR":
            alternatives.append([])
        elif not operator:
            alternatives[-1].append(Term(term.typed, term.open_ended, negated))
        negated = operator == "NOT"
    return [terms for terms in alternatives if terms]


def _as_words(tokens: list[_Token]) -> list[Term]:
    """Each operator must stand in capitals between its neighbours, as it does in the query."""
    terms = []
    for index, (term, operator) in enumerate(tokens):
        if operator:
            around = [token.term for token in tokens[max(index - 1, 0) : index + 2]]
            term = Term(" ".join(each.typed for each in around), around[-1].open_ended, capitals=operator)
        terms.append(term)
    return terms
