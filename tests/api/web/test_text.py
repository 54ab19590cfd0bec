"""How recorded text becomes HTML or a command on the web page."""

import asyncio
import html
import re
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st
from pygments.lexer import RegexLexer
from pygments.token import Keyword

from api.web import code
from api.web.code import Highlighter
from api.web.formats import undo_command
from api.web.prose import in_context, shown_text
from projections.queries.search_query import SearchQuery

CODE = st.text("ab <>&\"'`#/*\\{}$=-\t\r\x0c\u2028é", max_size=30)


def text_in(markup):
    return html.unescape(re.sub(r'</?(span( class="\w")?|mark)>', "", str(markup)))


@given(st.sampled_from(["a.py", "a.html", "a.md", "a.sh", "a.yml", "a.json", "a.c", "a"]), st.lists(CODE))
def test_colouring_changes_no_text(name, lines):
    coloured = asyncio.run(Highlighter(1).lines(name, lines))
    assert [text_in(line) for line in coloured] == lines
    assert not any("<" in re.sub("</?span[^>]*>", "", str(line)) for line in coloured)


async def test_a_lexer_that_would_never_finish_leaves_the_text_plain(monkeypatch):
    class Backtracking(RegexLexer):
        tokens = {"root": [(r"(a+)+b", Keyword)]}  # noqa: RUF012

    monkeypatch.setattr(code, "_lexer_for", lambda _: Backtracking())
    assert await Highlighter(1).lines("any", ["a" * 80, "<"]) == ["a" * 80, "&lt;"]


@given(st.lists(st.sampled_from(["needle", "hay " * 30, "<b>", "x" * 400, " "])))
def test_a_snippet_is_short_marks_the_first_match_and_quotes_the_text(parts):
    text = "".join(parts)
    snippet = in_context(text, (found.span() for found in re.finditer("needle", text)))
    assert ("<mark>needle</mark>" in snippet) == ("needle" in text)
    assert "<b>" not in snippet
    assert len(text_in(snippet)) < 700
    assert all(piece.strip() in text for piece in text_in(snippet).split("…"))


@settings(max_examples=40)
@given(st.text("a- '\"$`;\\\n\x1b!*é", min_size=1, max_size=8))
def test_a_shell_reads_the_undo_command_as_it_was_meant(session):
    command = undo_command(session, 3)
    script = f"backstory() {{ printf '%s\\0' \"$@\"; }}; {command}"
    words = subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split("\0")[:-1]
    assert words in (["undo", session, "--prompt", "3"], ["undo", "--prompt", "3", "--", session])
    assert words[1] == "--prompt" or not session.startswith("-")
    assert command.isprintable()


MARKDOWN = [
    *'*_`[]()<>!|#-&\\\n"',
    "needle",
    " ",
    "```",
    "](/x)",
    "](javascript:a)",
    "<script>",
    "&lt;",
    "https://a",
]


@given(st.lists(st.sampled_from(MARKDOWN)).map("".join))
def test_markdown_makes_only_harmless_tags_and_hides_no_match(text):
    query = SearchQuery.of("needle")
    shown = shown_text(text, query, markdown=True).start
    harmless = "p|br|hr|em|strong|s|code|pre|h4|ul|ol|li|blockquote|table|thead|tbody|tr|th|td|a|mark"
    attributes = r'( (title|rel|class|start)="[^"<>]*"| href="https://[^"<>]*")*'
    assert "<" not in re.sub(rf"</?({harmless}){attributes}( /)?>", "", str(shown))
    assert "<mark>" in shown or not any(query.spans(text))


@given(st.integers(0, 300_000), st.integers(0, 300_000))
@settings(max_examples=20)
def test_a_long_text_shows_its_match_and_counts_what_it_leaves_out(before, after):
    text = "." * before + "needle" + "." * after
    shown = shown_text(text, SearchQuery.of("needle"))
    assert "<mark>needle</mark>" in (shown.rest if shown.is_rest_open else shown.start)
    assert len(text_in(shown.start + shown.rest)) + shown.skipped + shown.left_out == len(text)
