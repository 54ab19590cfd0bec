"""Why an edit was made: the request that it served, and what the agent and the user said about it.

An edit's prompt is often only "yes", "2" or a remark typed while the agent worked. The request is then an
earlier prompt, found by walking back through the conversation. No model is called."""

import re
from asyncio import gather
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import starmap
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import asyncpg

from ingest.capture.agents.prompts import request_in
from ingest.events.conversation import (
    ANSWER,
    ERROR,
    INTERRUPTION,
    PLAN_APPROVED,
    PLAN_REJECTED,
    decode_said,
    question_and_answer,
)
from projections.queries.changes import ChangeId, StoredChange, change_by_id
from projections.queries.listing import Question
from projections.queries.logs import log_entry
from projections.queries.phrasing import (
    accepts,
    chosen_part,
    points_back,
    share_mentioned,
    stands_alone,
    subjects_of,
)
from projections.queries.prompts import Prompt, prompts_behind
from projections.queries.replies import Exchange, Reply
from projections.queries.scope import Scope, queries_beside
from projections.queries.wording import excerpt, shortened, without_middle

SQL = queries_beside(__file__)

# A briefing reaches the agent as a prompt, but the request lies in the session that it tells of.
BRIEFING_OPENING = "# Briefing from Backstory"
_BRIEFED_SESSION = re.compile(r"^## The last session \([\d-]+, id (.+)\)$", re.MULTILINE)

_MOST_PROMPTS_BACK = 200
_MOST_REQUESTS_BACK = 6
_MOST_ANSWERS = 8
_MANY_EDITS = 200  # for which a second connection to Postgres pays
_SUBJECTS_OF_A_TASK = 25  # a prompt that names this many things is no aside
_SUBJECTS_OF_A_QUEUED_TASK = 6

_REPLIES_BEFORE = 8


class Reason(NamedTuple):
    prompt: Prompt | None = None
    request: Prompt | None = None  # the prompt itself, if that stands alone
    proposal: str | None = None
    explanation: str | None = None
    answers: Sequence[Reply] = ()

    @property
    def follow_up(self) -> str:
        """What was typed in the edit's own prompt, if that is not the request."""
        if self.prompt and self.request and self.prompt.position != self.request.position:
            return request_in(self.prompt.text)
        return ""

    def as_fields(self, most: int | None = None) -> dict[str, Any]:
        """The fields that a `Cause` has for it, with texts of at most `most` characters."""

        def start(text: str | None) -> str | None:
            return shortened(text, most) if text and most else text

        return {
            "prompt": start(self.prompt and self.prompt.text),
            "request": start(self.request and self.request.text),
            # A proposal ends in its offer.
            "proposal": without_middle(self.proposal, most) if self.proposal and most else self.proposal,
            "explanation": start(self.explanation),
            "answers": [Reply(each.question, start(each.answer) or "") for each in self.answers] or None,
        }


@dataclass
class _Turn:
    """A prompt in its conversation."""

    prompt: Prompt  # as typed, without what an editor or a hook wrapped around it
    previous: int | None  # the position of the prompt before it
    offer: str = ""  # the reply that ended the turn before it
    stands_alone: bool = False
    is_queued: bool = False  # typed while the agent worked
    follows_stop: bool = False  # typed after the user or an error had stopped the agent in mid-task
    needs_sequel: bool = False  # what followed it may show that it stands alone

    @property
    def is_surely_request(self) -> bool:
        return self.stands_alone and not (self.is_queued or self.follows_stop)

    @property
    def is_bare_command(self) -> bool:
        return self.prompt.text.startswith("/") and " " not in self.prompt.text

    def take_sequel(self, first_reply: str, last_reply: str, command_text: str) -> None:
        if command_text and self.is_bare_command:
            self.prompt = self.prompt._replace(text=f"{self.prompt.text}\n\n{command_text}")
        replies = f"{first_reply[:2000]} {last_reply[:2000]}"
        self.stands_alone = stands_alone(self.prompt.text, self.offer, replies)

    @property
    def proposal(self) -> str | None:
        text = self.prompt.text
        if not (accepts(text, self.offer) if self.stands_alone else self.offer):
            return None
        return chosen_part(text, self.offer) or self.offer

    def is_request(self, change: StoredChange | None = None, explanation: str = "") -> bool:
        """A prompt typed in mid-task is the request only for the edits that are about it."""
        text = self.prompt.text
        if self.is_surely_request or not self.stands_alone:
            return self.stands_alone
        if len(subjects_of(text)) >= _SUBJECTS_OF_A_TASK:
            return True
        if change is None:
            return not self.is_queued
        edit = change.edit
        written = b"\n".join(hunk.added for hunk in edit.patch or ()) or edit.diff or b""
        work = f"{written[:2000].decode(errors='replace')} {explanation[:1000]} {edit.path}"
        share = share_mentioned(text, work)
        if not self.is_queued:
            return share >= 1 / 3
        # A remark on the task shows in its edits too, so a queued prompt needs more to be a task of its own.
        is_told_in_full = len(subjects_of(text)) >= _SUBJECTS_OF_A_QUEUED_TASK and share >= 1 / 2
        name = PurePosixPath(change.file.path).name
        return is_told_in_full or bool(name and name in text)


async def reasons_behind(scope: Scope, changes: Sequence[StoredChange]) -> list[Reason]:
    prompts = await prompts_behind(scope, changes)
    turns_of = partial(_turns_leading_to, scope, filter(None, prompts))
    if len(changes) > _MANY_EDITS:
        turns, explanations = await gather(turns_of(), _explanations(scope, changes, prompts))
    else:
        turns, explanations = await turns_of(), await _explanations(scope, changes, prompts)
    decisions = await _decisions(scope, {change.session for change in changes if change.session})
    reasons = []
    for change, prompt, explanation in zip(changes, prompts, explanations, strict=True):
        reason = _traced(turns, prompt, change, explanation) if prompt else Reason(explanation=explanation)
        reasons.append(_with_decisions(reason, decisions[change.session], change.at))
    return reasons


async def requests_served(scope: Scope, changes: Sequence[StoredChange]) -> list[Reason]:
    """Reasons that have only their prompt and request, which are much quicker to find."""
    prompts = await prompts_behind(scope, changes)
    turns = await _turns_leading_to(scope, filter(None, prompts))
    settled = {position for position, turn in turns.items() if turn.is_surely_request}
    in_doubt = [None if prompt and prompt.position in settled else prompt for prompt in prompts]
    explanations = await _explanations(scope, changes, in_doubt)
    return [
        Reason(*_traced(turns, prompt, change, explanation)[:2]) if prompt else Reason()
        for change, prompt, explanation in zip(changes, prompts, explanations, strict=True)
    ]


async def requests_behind(scope: Scope, prompts: Sequence[Prompt]) -> list[Prompt]:
    """For each prompt, the request that it makes or goes on with."""
    turns = await _turns_leading_to(scope, prompts)
    return [_traced(turns, prompt).request or prompt for prompt in prompts]


async def earlier_request(scope: Scope, change: StoredChange) -> Prompt | None:
    """If the edit's request only points back, as "add tests for this" does, the nearest that says more."""
    [reason] = await reasons_behind(scope, [change])
    request, passed = reason.request, list[Prompt]()
    while request and len(passed) < _MOST_REQUESTS_BACK:
        own = (await _turns_leading_to(scope, [request])).get(request.position)
        if not own or not points_back(request.text, own.offer, is_correction=own.follows_stop):
            return passed[-1] if passed else None
        if request := await _request_before(scope, own):
            passed.append(request)
    return max(passed, key=lambda each: len(subjects_of(each.text)), default=None)


async def _request_before(scope: Scope, turn: _Turn) -> Prompt | None:
    if turn.previous is None:
        return None
    turns = await _turns_leading_to(scope, [turn.prompt._replace(position=turn.previous)])
    return _traced(turns, turns[turn.previous].prompt).request if turn.previous in turns else None


def _traced(
    turns: dict[int, _Turn],
    prompt: Prompt,
    change: StoredChange | None = None,
    explanation: str | None = None,
) -> Reason:
    own = turns.get(prompt.position)
    if prompt.text.startswith(BRIEFING_OPENING) and own:
        prompt = own.prompt
    proposal, turn = None, own
    passed: list[_Turn] = []
    while turn and len(passed) < _MOST_PROMPTS_BACK:
        proposal = proposal or turn.proposal
        if turn.is_request(change, explanation or ""):
            return Reason(prompt, turn.prompt, proposal, explanation)
        passed.append(turn)
        turn = turns.get(turn.previous or 0)
    # The record begins in mid-conversation, so its earliest prompt says the most.
    typed = [turn for turn in reversed(passed) if turn.prompt.text]
    best = max(typed, key=lambda turn: turn.stands_alone, default=None)
    return Reason(prompt, best.prompt if best else None, proposal, explanation)


class _Turns(dict[int, _Turn]):
    """The turns that one request has read, by position."""

    def lacking(self, position: int, by_terminal: bool) -> tuple[int, bool] | None:
        """The turn that must be read next, on the way back from this one to one that is surely a request."""
        for _ in range(_MOST_PROMPTS_BACK):
            if not (turn := self.get(position)):
                return position, by_terminal
            if turn.previous is None or turn.is_surely_request:
                break
            position, by_terminal = turn.previous, turn.prompt.session is None
        return None


async def _turns_leading_to(scope: Scope, prompts: Iterable[Prompt]) -> dict[int, _Turn]:
    """The turns of these prompts, and those before each as far back as one that is surely a request."""
    turns, starts = scope.memo(_Turns), {(prompt.position, prompt.session is None) for prompt in prompts}
    asked: set[tuple[int, bool]] = set()
    most = 1
    while wanted := set(filter(None, starmap(turns.lacking, starts))) - asked:
        for by_terminal in {by_terminal for _, by_terminal in wanted}:
            positions = [position for position, own in wanted if own == by_terminal]
            turns.update(await _read_turns(scope, positions, by_terminal or None, most))
        asked |= wanted
        most = min(4 * most, _MOST_PROMPTS_BACK)
    return turns


async def _read_turns(scope: Scope, positions: list[int], by_terminal: bool | None, most: int) -> _Turns:
    rows = await scope.fetch(
        SQL["turns"], positions=positions, by_terminal=by_terminal, stops=[INTERRUPTION, ERROR], most=most
    )
    turns = _Turns({row["position"]: await _turn(scope, row) for row in rows})
    # Most prompts are understood without what followed them, which takes as long again to read.
    unclear = [
        (row["position"], row["at"], row["session"], row["terminal"])
        for row in rows
        if turns[row["position"]].needs_sequel
    ]
    if unclear:
        names = "positions", "times", "sessions", "terminals"
        columns = dict(zip(names, zip(*unclear, strict=True), strict=True))
        for position, *bodies in await scope.fetch(SQL["sequels"], by_terminal=by_terminal, **columns):
            turns[position].take_sequel(*map(_text, bodies))
    return turns


async def _turn(scope: Scope, row: asyncpg.Record) -> _Turn:
    said = decode_said(row["body"])
    prompt = Prompt(row["position"], row["at"], row["session"], request_in(said.content))
    if said.content.startswith(BRIEFING_OPENING):
        return await _briefing_turn(scope, prompt)
    turn = _Turn(prompt, row["previous"], follows_stop=row["follows_stop"])
    if turn.previous is not None:
        # Older captures show a queued prompt only by its lack of an id, where the one before it has one.
        turn.is_queued = said.queued or (said.made_up_id and _has_own_id(row["previous_body"], said.source))
        turn.offer = _text(row["last_body"]) if row["last_speaker"] and not turn.is_queued else ""
    turn.stands_alone = stands_alone(prompt.text, turn.offer)
    turn.needs_sequel = turn.is_bare_command or bool(turn.offer and not turn.stands_alone)
    return turn


async def _briefing_turn(scope: Scope, prompt: Prompt) -> _Turn:
    found = _BRIEFED_SESSION.search(prompt.text)
    rows = await scope.fetch(SQL["last_prompt"], session=found[1], before=prompt.at) if found else []
    text = f"Take up the work of {f'session {found[1]}' if found else 'an earlier session'}."
    return _Turn(prompt._replace(text=text), rows[0]["position"] if rows else None)


def _has_own_id(body: bytes, source: str) -> bool:
    said = decode_said(body)
    return said.source == source and bool(said.prompt_id) and not said.made_up_id


def _text(body: bytes | None) -> str:
    return decode_said(body).content if body else ""


async def _explanations(
    scope: Scope, changes: Sequence[StoredChange], prompts: Sequence[Prompt | None]
) -> list[str | None]:
    """The last words before each edit, of the agent that made it, since the edit's prompt."""
    found: list[str | None] = [None] * len(changes)
    asked = defaultdict(list)
    for index, (change, prompt) in enumerate(zip(changes, prompts, strict=True)):
        if prompt:
            edit = change.edit
            asked[prompt.session is None].append(
                (index, change.session, edit.terminal, edit.agent_id, prompt.at, change.at, change.position)
            )
    for by_terminal, rows in asked.items():
        names = "indexes", "sessions", "terminals", "agents", "sinces", "times", "positions"
        columns = dict(zip(names, zip(*rows, strict=True), strict=True))
        # Each element costs time to send, and `unnest` fills a short array up with nulls.
        columns |= {name: () for name in ("terminals", "agents") if not any(columns[name])}
        for index, body in await scope.fetch(SQL["explanations"], by_terminal=by_terminal or None, **columns):
            found[index] = _text(body) or None
    return found


async def _decisions(scope: Scope, sessions: set[str]) -> defaultdict[str | None, list[asyncpg.Record]]:
    found: defaultdict[str | None, list[asyncpg.Record]] = defaultdict(list)
    for row in await scope.fetch(SQL["decisions"], sessions=list(sessions)) if sessions else ():
        found[row["session"]].append(row)
    return found


def _with_decisions(reason: Reason, decisions: list[asyncpg.Record], until: datetime) -> Reason:
    """Adds what the user answered between the request and the edit. An approved plan is a proposal."""
    if not (decisions and reason.request and reason.prompt):
        return reason
    proposal, answers = reason.proposal, []
    for _, at, event_type, body in decisions:
        if not reason.request.at <= at <= until:
            continue
        if event_type != PLAN_APPROVED:
            question, answer = question_and_answer(_text(body))
            answers.append(Reply(excerpt(question, 300), without_middle(answer, 1000)))
        elif at >= reason.prompt.at or not reason.proposal:
            proposal = _text(body)
    return reason._replace(proposal=proposal, answers=answers[-_MOST_ANSWERS:])


class ExchangeQuestion(Question, kw_only=True):
    change_id: ChangeId


async def get_exchange(scope: Scope, question: ExchangeQuestion) -> Exchange:
    """Get what the user and the agent said around an edit, from its request to the end of its turn."""
    change = await change_by_id(scope, question.change_id)
    [reason] = await reasons_behind(scope, [change])
    if not (start := reason.request or reason.prompt):
        return Exchange(before=[], left_out=0, after=[])
    rows = await scope.fetch(
        SQL["around"],
        sessions=[start.session, change.session],
        terminal=None if start.session else change.edit.terminal,
        agent=change.edit.agent_id,
        decisions=[ANSWER, INTERRUPTION, PLAN_APPROVED, PLAN_REJECTED],
        since=start.at,
        edited_at=change.at,
    )
    count = sum((row["at"], row["position"]) < (change.at, change.position) for row in rows)
    # Of a long conversation, keep all that the user said, what each of those answered, and the last replies.
    before = [
        row
        for index, row in enumerate(rows[:count])
        if index >= count - _REPLIES_BEFORE
        or row["speaker"] != "assistant"
        or rows[index + 1]["speaker"] != "assistant"
    ]
    after = rows[count : count + 1] + rows[count + 1 :][-1:]  # the next words, and the turn's last
    return Exchange(
        before=list(map(log_entry, before)), left_out=count - len(before), after=list(map(log_entry, after))
    )
