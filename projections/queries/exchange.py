"""The conversation around one edit."""

from ingest.events.conversation import ANSWER, INTERRUPTION, PLAN_APPROVED, PLAN_REJECTED
from projections.queries.changes import ChangeId, change_by_id
from projections.queries.listing import Question
from projections.queries.logs import log_entry
from projections.queries.reasons import reasons_behind
from projections.queries.replies import Exchange
from projections.queries.scope import Scope, queries_beside

SQL = queries_beside(__file__)

_REPLIES_BEFORE = 8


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
