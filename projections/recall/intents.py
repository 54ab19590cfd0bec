"""What the user asked for, behind the edits of some files."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import datetime

from msgspec import Struct

from ingest.capture.transcripts.joined_prompts import request_in
from projections.assent import asks_something
from projections.excerpts import without_middle
from projections.recall.stored import SQL
from projections.scope import END, Scope
from projections.views.changes.stored import StoredChange, change_rows
from projections.views.chronicles.conversations import BRIEFING_OPENING
from projections.views.logs.prompts import Prompt, prompts_behind
from projections.views.logs.said import decode_said

SNIPPET_CHARS = 500
MOST_EDITS_READ = 20_000
_MOST_STEPS_BACK = 30


class IntentSource(Struct, kw_only=True):
    """The latest edit that an intent led to."""

    change_id: str
    session_id: str | None
    timestamp: datetime


class Intents(Struct):
    texts: list[str]
    sources: list[IntentSource]
    has_more: bool


def snippet(text: str) -> str:
    """Both ends, because a request often follows the log that was pasted for it."""
    return without_middle(text, SNIPPET_CHARS)


async def recent_intents(scope: Scope, files: Sequence[int], most: int) -> Intents:
    found = Intents([], [], has_more=False)
    requests: set[str] = set()
    async with aclosing(_pages_of_edits(scope, files, first_size=4 * most + 24)) as pages:
        async for changes, found.has_more in pages:
            latest: dict[Prompt, StoredChange] = {}
            for change, prompt in zip(changes, await prompts_behind(scope, changes), strict=True):
                if prompt:
                    latest.setdefault(prompt, change)
            asked = await _requests(scope, list(latest))
            for (request, assent), change in zip(asked, latest.values(), strict=True):
                if not request or (words := " ".join(request.split())) in requests:
                    continue
                if len(requests) == most:
                    return Intents(found.texts, found.sources, has_more=True)
                requests.add(words)
                found.texts.append(f"{request} (then: {assent})" if assent else request)
                found.sources.append(
                    IntentSource(change_id=change.id, session_id=change.session, timestamp=change.at)
                )
            if len(requests) == most:
                break
    return found


async def _pages_of_edits(
    scope: Scope, files: Sequence[int], first_size: int
) -> AsyncGenerator[tuple[list[StoredChange], bool], None]:
    """Newest first in growing pages, each with whether older edits exist."""
    before, position, size, left = END, 0, first_size, MOST_EDITS_READ
    while files and (size := min(size, left)):
        rows = await change_rows(
            scope, "newest_first", files=files, before=before, before_position=position, limit=size + 1
        )
        changes = [StoredChange.of(row) for row in rows[:size]]
        yield changes, len(rows) > size
        if len(rows) <= size:
            return
        before, position, left, size = changes[-1].at, changes[-1].position, left - size, size * 4


async def _requests(scope: Scope, prompts: list[Prompt]) -> list[tuple[str, str]]:
    """For each prompt the request that it makes or goes on with, and the words by which it goes on."""
    typed = {prompt.position: _typed(prompt.text) for prompt in prompts}
    earlier: dict[int, str] = {}
    if empty := [position for position, text in typed.items() if not asks_something(text)]:
        for asked, body in await scope.fetch(SQL["earlier_prompts"], positions=empty, most=_MOST_STEPS_BACK):
            if asked not in earlier and asks_something(text := _typed(decode_said(body).content)):
                earlier[asked] = text
    return [
        (snippet(earlier[position]), text) if position in earlier else (snippet(text), "")
        for position, text in typed.items()
    ]


def _typed(prompt: str) -> str:
    return "" if prompt.startswith(BRIEFING_OPENING) else request_in(prompt)
