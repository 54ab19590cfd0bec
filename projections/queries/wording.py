"""Shortening texts and counting things, for answers that people read."""

import re
from decimal import Decimal

from projections.queries.replies import Cause


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def excerpt(text: str, most: int) -> str:
    """The start of a text, on one line of at most `most` characters."""
    start = text.lstrip()[: most * 2]
    line = " ".join(start.split())
    return line if len(line) <= most and len(start) < most * 2 else line[: most - 1] + "…"


def without_middle(text: str, most: int) -> str:
    """A long reply begins with what was done, and ends with what is next."""
    return text if len(text) <= most else f"{text[: most * 3 // 5]} … {text[3 - most * 2 // 5 :]}"


def both_ends(text: str, most: int) -> str:
    return " ".join(without_middle(text, most).split())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(cost: Decimal) -> str:
    """With two to six decimal places."""
    text = f"{cost:.6f}"
    return text[:-4] + text[-4:].rstrip("0")


def code_span(text: str) -> str:
    """The text on one line of Markdown, where it cannot format, link, mention anyone or close an issue."""
    line = " ".join(text.split())
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line or not line else f"`{line}`"


def agent_of(ai_tool: str | None, model: str | None) -> str:
    return f"{ai_tool or 'unknown agent'}{f' ({model})' if model else ''}"


def follow_up(request: str | None, prompt: str | None) -> str | None:
    """The prompt, unless it only repeats the request in a wrapper or as a slash command's name."""
    if request and prompt and (request.rstrip("…") in prompt or request.startswith(f"{prompt}\n\n")):
        return None
    return prompt


def said_after_request(cause: Cause) -> list[tuple[str, str]]:
    """What else makes an edit understandable, each with its label, in the order that it was said."""
    parts = [
        ("proposed", cause.proposal),
        ("prompt", follow_up(cause.request, cause.prompt)),
        *(("asked", f"{reply.question}\n→ {reply.answer}") for reply in cause.answers or ()),
        ("explained", cause.explanation),
    ]
    return [(label, text) for label, text in parts if text]
