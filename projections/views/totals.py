"""Prompts, tokens, cost and lines, summed for each session and model over spans from a day to a minute."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from ingest.events.chronicles import TimelineMark, UsageReport
from ingest.events.conversation import Log, Usage
from ingest.events.fields import digest
from ingest.events.files import UNDO_TOOLS, Edit
from ingest.log.reader import Recorded
from projections.views import Events, View, Write, logs
from projections.views.changes import WITHOUT_AUTHOR, id_of, rank_of


class _Amount(Struct, gc=False):
    """What an event adds to the totals. The fields are the columns of `sent` in the SQL."""

    space: str
    session: str
    actor: str
    model: str
    minute: int  # since 1970
    events: int = 1
    reported: bool = False
    tokens: int = 0
    cost: str | None = None
    lines_added: int = 0
    lines_removed: int = 0
    fact: int | None = None  # the same in every report of one reply, edit or prompt
    rank: int = 0  # of those reports, the last with the highest rank counts


def project(events: Events) -> Iterator[Write]:
    amounts: dict[tuple[Any, ...], _Amount] = {}
    prompts, sightings = [], []
    for recorded in events:
        event = recorded.event
        if not recorded.session and event.source != "api":
            continue  # a copy of someone else's session
        if isinstance(event, Log):
            if event.speaker == "user" and event.content and not event.corrects:
                fact, prompt = logs.turn_keys(event, recorded.session)
                sighting = recorded.position, fact, prompt, event.source == "transcript"
                sightings.append((recorded.space, *sighting))
                prompts.append((*astuple(_nothing(recorded))[:5], *sighting))
        elif amount := _amount(recorded):
            _merge(amounts, amount, recorded.position)
    yield Write("write_amounts", map(astuple, amounts.values()))
    yield Write("find_ends", {(amount.space,) for amount in amounts.values() if amount.fact})
    yield Write("write_sightings", sightings)
    yield Write("write_prompts", prompts)


def _merge(amounts: dict[tuple[Any, ...], _Amount], amount: _Amount, position: int) -> None:
    """Keeps a batch's best report of each fact, and sums the edits that cannot be reported again."""
    if amount.fact or amount.tokens or amount.cost:
        key = amount.space, amount.fact or position
        if amount.rank >= amounts.setdefault(key, amount).rank:
            amounts[key] = amount
    elif (same := amounts.setdefault(astuple(amount)[:5], amount)) is not amount:
        same.events += 1
        same.lines_added += amount.lines_added
        same.lines_removed += amount.lines_removed


def _nothing(recorded: Recorded[Any]) -> _Amount:
    minute = int(recorded.dated.timestamp()) // 60
    return _Amount(recorded.space, recorded.session or "", recorded.actor, recorded.event.model or "", minute)


def _amount(recorded: Recorded[Any]) -> _Amount | None:
    event, amount = recorded.event, _nothing(recorded)
    if isinstance(event, Edit):
        if event.evidence in WITHOUT_AUTHOR or event.tool_name in UNDO_TOOLS:
            return None
        amount.lines_added, amount.lines_removed = event.lines_added, event.lines_removed
        if event.tool_use_id or event.source != "api":  # the log itself drops a repeat of any other
            amount.fact, amount.rank = digest(f"{recorded.actor}\0{id_of(recorded)}"), rank_of(event)
        return amount
    if not event.tokens and not getattr(event, "cost", None):
        return None
    if isinstance(event, TimelineMark):
        amount.tokens = event.tokens or 0
        return amount if event.type == "message" else None
    amount.tokens, amount.cost, amount.reported = event.tokens, event.cost, isinstance(event, UsageReport)
    if isinstance(event, Usage):
        amount.fact, amount.rank = digest(f"{recorded.session}\0{event.message_id}"), event.tokens
    return amount


VIEW = View(
    "totals",
    __file__,
    version=5,
    kinds=(Log, Edit, Usage, UsageReport, TimelineMark),
    project=project,
    is_first_report=logs.VIEW.sql["is_first_report"],
)
