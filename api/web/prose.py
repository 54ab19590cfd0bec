"""Recorded text as HTML: Markdown, long texts in parts, and the matches of a search marked."""

import html
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from markupsafe import Markup, escape

from projections.queries.search_query import SearchQuery
from projections.views.logs import without_colours

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Span = tuple[int, int]

_FIRST_CHARS, _MOST_CHARS = 20_000, 200_000  # shown at once, and on demand
_MOST_MARKS = 200
_BEFORE, _AFTER = 90, 190
_MOST_WINDOWS, _MOST_MARKS_IN_CONTEXT = 2, 40
_SPACES = re.compile(r"\s+")
_TAG = re.compile("(<[^>]*>)")
_OUTSIDE_ADDRESS = re.compile("https?://|mailto:", re.IGNORECASE)


class ShownText(NamedTuple):
    start: Markup
    is_markdown: bool
    rest: Markup  # folded away, unless it holds the first match
    rest_chars: int
    is_rest_open: bool
    skipped: int  # characters between the start and the rest
    left_out: int  # characters after the rest


def shown_text(
    text: str, query: SearchQuery | None = None, *, markdown: bool = False, most: int = _FIRST_CHARS
) -> ShownText:
    text = without_colours(text).strip("\r\n").rstrip()
    spans = list(islice(query.spans(text), _MOST_MARKS)) if query else []
    cut = len(text) if len(text) <= most else text.rfind("\n", most // 2, most) + 1 or most
    first, last = spans[0] if spans else (0, 0)
    cut = last if first < cut < last else cut
    resumed = first - _BEFORE if last > cut + _MOST_CHARS else cut
    end = min(resumed + _MOST_CHARS, len(text))
    rendered = _rendered(text[:cut], query) if markdown else None
    # A match in a link's address, or in the markup itself, can be seen only in the text as it was written.
    if rendered and spans and first < cut and "<mark>" not in rendered:
        rendered = None
    start = rendered or marked(text, spans, 0, cut)
    rest = marked(text, spans, resumed, end)
    return ShownText(
        start, bool(rendered), rest, len(text) - cut, first >= cut, resumed - cut, len(text) - end
    )


def marked(text: str, spans: Iterable[Span], start: int = 0, end: int | None = None) -> Markup:
    """A stretch of the text, with what it holds of each span marked."""
    end = len(text) if end is None else end
    parts = []
    for first, last in spans:
        if (first := max(first, start)) < (last := min(last, end)):
            parts.append(f"{escape(text[start:first])}<mark>{escape(text[first:last])}</mark>")
            start = last
    return Markup("".join([*parts, escape(text[start:end])]))


def in_context(text: str, spans: Iterable[Span]) -> Markup:
    """The first matches, each with the words around it."""
    found = list(islice(spans, _MOST_MARKS_IN_CONTEXT))
    windows: list[Span] = []
    for first, _ in found or [(0, 0)]:
        shown = windows[-1][1] if windows else 0
        if first >= shown and len(windows) < _MOST_WINDOWS:
            start = _word_edge(text, first - _BEFORE) if first - _BEFORE > shown else shown
            end = _word_edge(text, first + _AFTER)
            windows.append((windows.pop()[0] if windows and start == shown else start, end))
    middle = Markup(" … ").join(marked(text, found, start, end) for start, end in windows)
    return ("… " if windows[0][0] else "") + middle + (" …" if windows[-1][1] < len(text) else "")


def _word_edge(text: str, start: int) -> int:
    gap = _SPACES.search(text, start, start + 20)
    return gap.end() if gap else start


def _rendered(markdown: str, query: SearchQuery | None) -> Markup:
    """A phrase can run across tags, so matches are sought in the text between them, joined."""
    rendered: str = _markdown().render(markdown)
    if not query:
        return Markup(rendered)
    parts = _TAG.split(rendered)
    texts = [html.unescape(part) for part in parts[::2]]
    whole, start = "".join(texts), 0
    spans = list(islice(query.spans(whole), _MOST_MARKS))
    for index, text in enumerate(texts):
        if text.strip():
            parts[2 * index] = marked(whole, spans, start, start + len(text))
        start += len(text)
    return Markup("".join(parts))


@cache
def _markdown() -> "MarkdownIt":
    """HTML in the text stays text, nothing is fetched, and only an address outside this server is a link."""
    from markdown_it import MarkdownIt  # slow to load, and only a session's page needs it

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    parser.enable(["table", "strikethrough"]).disable("image")
    for rule in ("link_open", "th_open", "td_open", "heading_open", "heading_close"):
        parser.add_render_rule(rule, _tamed_tag)
    return parser


def _tamed_tag(renderer: Any, tokens: Sequence["Token"], index: int, options: Any, env: Any) -> str:
    token = tokens[index]
    if token.type == "link_open":
        address = str(token.attrs["href"])
        is_outside = _OUTSIDE_ADDRESS.match(address)
        token.attrs = {"href": address, "rel": "noreferrer nofollow"} if is_outside else {}
        token.attrs["title"] = address
    elif token.type.startswith("heading"):
        token.tag = "h4"  # below the page's own headings
    else:
        token.attrs = {}  # a column's alignment is a style, which the page's policy refuses
    tag: str = renderer.renderToken(tokens, index, options, env)
    return tag
