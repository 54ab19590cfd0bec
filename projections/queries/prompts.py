"""Which prompt caused an edit."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ingest.events.conversation import decode_said
from projections.queries.changes import StoredChange
from projections.queries.scope import Scope, queries_beside
from projections.queries.terminal_turns import terminal_turns_of

SQL = queries_beside(__file__)


class Prompt(NamedTuple):
    position: int
    at: datetime
    session: str | None
    text: str


class _NamedPrompts(dict[tuple[str | None, str | None], Prompt]):
    """The prompts that one request has read, by the session that names one and its id."""


async def numbered_prompts(scope: Scope, session: str) -> dict[int, Prompt]:
    """A session's prompts, counted from 1 in time order, as `undo --prompt` and the web page count them."""
    rows = await scope.fetch(SQL["of_session"], session=session)
    prompts = [prompt_of(*row) for row in rows] or [
        prompt_of(turn.position, turn.at, None, turn.body)
        for turn in await terminal_turns_of(scope, session)
        if turn.speaker == "user"
    ]
    return dict(enumerate(prompts, 1))


async def prompts_behind(scope: Scope, changes: Sequence[StoredChange]) -> list[Prompt | None]:
    """For each edit the prompt that it names, else the latest before it in its session, else its terminal."""
    if not changes:
        return []
    by_id = scope.memo(_NamedPrompts)
    named = {(change.session, change.edit.prompt_id) for change in changes if change.edit.prompt_id}
    if unread := named.difference(by_id):
        sessions, ids = zip(*unread, strict=True)
        for asker, wanted, *found in await scope.fetch(SQL["named"], sessions=sessions, prompt_ids=ids):
            by_id[asker, wanted] = prompt_of(*found)
    prompts = [by_id.get((change.session, change.edit.prompt_id)) for change in changes]

    missing = [index for index, prompt in enumerate(prompts) if prompt is None]
    if unnamed := [index for index in missing if not changes[index].edit.prompt_lost]:
        asked = [changes[index] for index in unnamed]
        rows = await scope.fetch(
            SQL["latest_before"],
            indexes=unnamed,
            sessions=[change.session for change in asked],
            terminals=[change.edit.terminal for change in asked],
            times=[change.at for change in asked],
            untils=[change.until for change in asked],
            positions=[change.position for change in asked],
        )
        for indexes, *found in rows:
            prompt = prompt_of(*found)
            for index in indexes:
                prompts[index] = prompt
    return prompts


def prompt_of(position: int, at: datetime, session: str | None, body: bytes) -> Prompt:
    return Prompt(position, at, session, decode_said(body).content)
