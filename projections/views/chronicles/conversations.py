"""How the conversations of sessions began and ended."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from projections.scope import Scope, queries_beside
from projections.views.logs.said import decode_said
from projections.views.sessions.terminal_turns import terminal_turns
from projections.views.timelines.work import Stretch, stretch_values

SQL = queries_beside(__file__)

# How a briefing begins. It reaches the agent as a prompt, but nobody asked for anything in it.
BRIEFING_OPENING = "# Briefing from Backstory"
LATEST_PROMPTS = 5
_FIRST_PROMPTS = 2

_Bodies = dict[tuple[datetime, int], bytes]  # by time and position


class Conversation(NamedTuple):
    prompts: list[str]  # the first few and the last few, in order
    last_reply: str | None
    answered: bool  # whether a reply follows the last prompt
    rests_on_terminal: bool  # turns that name no session may add to it


async def conversations_of(
    scope: Scope, stretches: Sequence[Stretch], latest_prompts: int = LATEST_PROMPTS
) -> list[Conversation]:
    ends = {"first": _FIRST_PROMPTS, "last": latest_prompts}
    said: list[dict[str, _Bodies]] = [{"user": {}, "assistant": {}} for _ in stretches]
    for number, at, position, speaker, body in await scope.fetch(
        SQL["ends"], **stretch_values(stretches), **ends
    ):
        said[number][speaker][at, position] = body
    lacking = {
        number: (session.session_id, until)
        for number, (session, until) in enumerate(stretches)
        if session.immorterm_id and not all(said[number].values())
    }
    found = await terminal_turns(scope, lacking.values(), **ends)
    for number, span in lacking.items():
        for turn in found[span]:
            said[number][turn.speaker][turn.at, turn.position] = turn.body
    return [
        _conversation(own["user"], own["assistant"], number in lacking) for number, own in enumerate(said)
    ]


def _conversation(prompts: _Bodies, replies: _Bodies, rests_on_terminal: bool) -> Conversation:
    texts = (decode_said(body).content for _, body in sorted(prompts.items()))
    return Conversation(
        prompts=[text for text in texts if not text.startswith(BRIEFING_OPENING)],
        last_reply=decode_said(replies[max(replies)]).content if replies else None,
        answered=bool(prompts and replies) and max(replies)[0] >= max(prompts)[0],
        rests_on_terminal=rests_on_terminal,
    )
