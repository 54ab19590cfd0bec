"""The event types as the hook builds them.

To the type checker they are the structs of `ingest.events`, so it checks every field. At run time they are
plain objects, because loading msgspec takes five times as long as starting Python.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ingest.events.base import Observation, Place
    from ingest.events.conversation import Command, Log, SessionDescribed, SessionEnded, Todo, TodoList
    from ingest.events.delivery import Deliverable
    from ingest.events.files import Checkpoint, Commit, Edit, Hunk, Input, Undo
else:

    class Observation:
        def __init__(self, **fields):
            vars(self).update(fields)

        def __getattr__(self, _):
            """A field that was not set."""

    def _kind(tag):
        return lambda **fields: Observation(kind=tag, **fields)

    Deliverable = Observation
    Place = Todo = dict
    Checkpoint, Edit, Commit, Undo = map(_kind, ("checkpoint", "edit", "commit", "undo"))
    Command, Log, TodoList = map(_kind, ("command", "log", "todo_list"))
    SessionDescribed, SessionEnded = map(_kind, ("session_described", "session_ended"))

    def Hunk(*fields):  # noqa: N802
        return fields

    Input = Hunk


__all__ = [
    "Checkpoint", "Command", "Commit", "Deliverable", "Edit", "Hunk", "Input", "Log", "Observation",
    "Place", "SessionDescribed", "SessionEnded", "Todo", "TodoList", "Undo",
]  # fmt: skip
