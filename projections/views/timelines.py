"""What a timeline needs that no other view holds: token usage, to-do lists and posted events."""

from collections.abc import Iterator
from typing import Any

from ingest.events.chronicles import TimelineMark, UsageReport
from ingest.events.conversation import TodoList, Usage
from ingest.events.fields import digest
from ingest.log.reader import Recorded
from projections.views import Events, View, Write


def project(events: Events) -> Iterator[Write]:
    usage: dict[tuple[str, str, int], tuple[Any, ...]] = {}
    marks, todo_lists = [], []
    for recorded in events:
        event = recorded.event
        if not recorded.session:
            continue
        if isinstance(event, TimelineMark):
            marks.append((recorded.position, event.t, event.type, event.tokens))
        elif not isinstance(event, TodoList):
            # A reply's count only grows, so its largest report is its last, whenever that arrives.
            row = _usage(recorded)
            key = recorded.space, recorded.session, row[0]
            if row[1] >= usage.setdefault(key, row)[1]:
                usage[key] = row
        else:
            todo_lists.append((recorded.position, event.agent_id))
    yield Write("write_usage", usage.values())
    yield Write("write_marks", marks)
    yield Write("write_todo_lists", todo_lists)


def _usage(recorded: Recorded[Usage | UsageReport]) -> tuple[Any, ...]:
    event = recorded.event
    message = digest(event.message_id if isinstance(event, Usage) else str(recorded.key))
    return message, event.tokens, event.cost, isinstance(event, UsageReport), event.model, recorded.position


VIEW = View(
    "timelines", __file__, version=2, kinds=(Usage, UsageReport, TimelineMark, TodoList), project=project
)
