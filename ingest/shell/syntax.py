"""Splits shell text into the programs that it calls. Nothing is run or expanded, and no text is refused."""

import re

# Stands in a word for the output of `$(…)` or of backticks.
SUBSTITUTION = "$_"

_TOKEN = re.compile(
    r"""(?P<blank>[ \t\r]+)
    |(?P<redirect>(?:(?<![^\s;|&(])\d)?(?:<<<|<<-?|&>>?|[<>]&|>>|>\||[<>](?!\()))
    |(?P<opening>\$\((?!\()|[<>]\(|`|\()
    |(?P<ending>&&|\|\||\|&|;;|[;&|\n)])
    |(?P<comment>(?<![^\s;|&(])\#[^\n]*)
    |\$?'(?P<single>[^']*)'?
    |(?P<quote>")
    |\\(?P<escaped>.?)
    |(?P<expansion>\$\(\([^\n]{0,200}?\)\)|\$\{[^}]{0,200}\}|\$[\w@*#?!$-]?)
    |(?P<plain>[^ \t\r\n;&|()<>`'"\\$]+)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED_TOKEN = re.compile(
    r"""(?P<opening>\$\((?!\()|`)
    |(?P<quote>")
    |\\(?P<escaped>["$`\\\n])
    |(?P<expansion>\$[\w{(@*#?!$-])
    |(?P<plain>[^"`\\$]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_DEEPEST = 50


class Call:
    """One program with its arguments. Quotes are gone from the words, and variables stand as written."""

    def __init__(self, scope: tuple[int, ...] = ()) -> None:
        self.words: list[str] = []
        self.outputs: list[tuple[str, str]] = []  # each operator, such as `>` or `2>>`, with its file
        self.inputs: list[str] = []  # the files after `<`
        self.here: str | None = None  # the text of a here-document or a here-string
        self.is_literal = True  # no variable or substitution is in it, so the shell passes on just this text
        self.ending = ""  # the operator after it: `|`, `&&`, `||`, `&`, `;` or a line feed
        self.scope = scope  # where each of the parentheses and substitutions around it opens

    @property
    def depth(self) -> int:
        return len(self.scope)

    def every_word(self) -> list[str]:
        return [*self.words, *self.inputs, *(file for _, file in self.outputs)]


def parse(text: str) -> list[Call]:
    """The calls in the order in which they run, so one inside `$(…)` comes before the one around it."""
    parser = _Parser(text)
    parser.read_calls(closing="", scope=())
    return parser.calls


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._documents: list[tuple[Call, str, str, bool]] = []  # here-documents that start on the next line
        self.calls: list[Call] = []

    def read_calls(self, closing: str, scope: tuple[int, ...]) -> None:
        call, redirect, is_quoted = Call(scope), "", False
        pieces: list[str] = []
        word_start = self._at
        while True:
            token = (_QUOTED_TOKEN if is_quoted else _TOKEN).match(self._text, self._at)
            kind, found = (token.lastgroup or "", token[token.lastgroup or 0]) if token else ("ending", "")
            start, self._at = self._at, token.end() if token else self._at
            if found == closing == "`" or (found == "(" and kind == "opening" and len(scope) >= _DEEPEST):
                kind = "ending"
            word_start = word_start if pieces else start
            if kind in ("plain", "single", "expansion") or (kind == "escaped" and found != "\n"):
                pieces.append(found)
                # The shell turns the escapes in `$'…'` into other characters.
                has_escapes = kind == "single" and self._text[start] == "$" and "\\" in found
                call.is_literal &= kind != "expansion" and not has_escapes
            elif kind == "quote":
                pieces.append("")
                is_quoted = not is_quoted
            elif kind == "opening":
                if len(scope) < _DEEPEST:
                    self.read_calls("`" if found == "`" else ")", (*scope, start))
                if found != "(":
                    pieces.append(SUBSTITUTION)
                    call.is_literal = False
            elif kind != "escaped":
                if pieces:
                    self._place(call, redirect, "".join(pieces), self._text[word_start:start])
                    pieces, redirect = [], ""
                if kind == "redirect":
                    redirect = found
                elif kind == "ending":
                    self._finish(call, found)
                    call, redirect = Call(scope), ""
                    if found in ("", closing):
                        return

    def _place(self, call: Call, redirect: str, word: str, as_written: str) -> None:
        operator = redirect.lstrip("0123456789")
        if not operator:
            call.words.append(word)
        elif operator == "<<<":
            call.here = f"{word}\n"
        elif operator.startswith("<<"):
            self._documents.append((call, operator, word, word == as_written))
        elif operator == "<":
            call.inputs.append(word)
        elif not (operator.endswith("&") and word.strip("-0123456789") == "") and word != "/dev/null":
            call.outputs.append((redirect, word))

    def _finish(self, call: Call, ending: str) -> None:
        call.ending = ending
        if call.every_word():
            self.calls.append(call)
        elif ending in ("&", "&&", "||") and self.calls:  # it follows a closing parenthesis
            self.calls[-1].ending = ending
        while ending == "\n" and self._documents:
            self._read_document(*self._documents.pop(0))

    def _read_document(self, call: Call, operator: str, delimiter: str, is_expanded: bool) -> None:
        tabs = r"\t*" if operator == "<<-" else ""
        end = re.compile(rf"^{tabs}{re.escape(delimiter)}\r?(?:\n|\Z)", re.MULTILINE).search(
            self._text, self._at
        )
        text = self._text[self._at : end.start() if end else None]
        self._at = end.end() if end else len(self._text)
        call.here = re.sub(r"(?m)^\t+", "", text) if tabs else text
        call.is_literal &= not (is_expanded and re.search(r"[$`\\]", text))
