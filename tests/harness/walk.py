"""Asks every operation about one recorded story. A route that needs a new kind of id adds it to `fields`."""

import base64
import re
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec import inspect

from api.handlers import PATH_PARAMETER
from api.routes import OPERATIONS
from ingest.events.base import Place
from ingest.events.conversation import (
    ERROR,
    Command,
    Log,
    SessionDescribed,
    SessionEnded,
    Todo,
    TodoList,
    Usage,
)
from ingest.events.files import Checkpoint, Commit, change_id_of
from ingest.log.sink import Sink
from projections.queries.scope import Scope
from projections.views.chronicles import chronicle_id
from tests.harness.history import Recording
from tests.harness.kinds import filled

PATH = "/work/app.py"
KEY = "ghp_" + "k" * 36
READS = [operation for operation in OPERATIONS if Scope in operation.needs]
PURE_READS = [operation for operation in READS if Sink not in operation.needs]
_PLAIN_LINE = b"total = add_up_every_order(orders)\n"
_POSITION_CURSOR = re.compile(r'"next_cursor":"[^"]*"')


class Story:
    """One session's work on PATH. Its texts hold `marker`, and its ids do not."""

    def __init__(self, session, marker, hours_ago):
        self.session, self.marker = session, marker
        start = datetime.now(UTC) - timedelta(hours=hours_ago)
        self.before = f"token = {KEY}\nfirst_line = '{marker} before'\n".encode()
        self.after = (
            self.before + f"second_line = compute('{marker} after', '{KEY}')\n".encode() + _PLAIN_LINE
        )
        place = Place(root="/work", remotes=("example.com/work",))
        self.work = work = Recording(
            session, start=start, place=place, branch="main", terminal=f"t-{session}"
        )
        work.add(SessionDescribed, title=f"{marker} title")
        work.prompt(f"please {marker}", prompt_id=f"p-{session}")
        work.edit(PATH, self.before, self.after, tool_use_id=session)
        work.edit(
            f"/work/{marker}/app.txt", None, self.after, tool_use_id=session, agent_id="helper", model=marker
        )
        work.add(Checkpoint, path=PATH, content=self.before)
        work.reply(f"please see {marker}")
        work.add(Command, command=f"echo {marker}", output=marker, exit_code=1)
        work.add(Log, event_type=ERROR, content=f"{marker} failed")
        work.add(TodoList, items=[Todo(f"finish {marker}")])
        work.add(Usage, message_id=session, output_tokens=7, cost="0.5")
        work.add(Commit, hash=session.encode().hex().ljust(40, "0"), message=marker, files=("app.py",))
        work.add(SessionEnded, reason=marker)

    def send(self, api):
        return api.deliver(*self.work.deliveries)

    @property
    def fields(self):
        """A value for each field by which a request can point at this story."""
        return {
            "session_id": self.session,
            "immorterm_id": f"t-{self.session}",
            "change_id": change_id_of(self.session, PATH),
            "chronicle_id": chronicle_id(self.session, 0),
            "file_path": PATH,
            "file_paths": [PATH],
            "file": PATH,
            "path_substring": "app",
            "path": "/work",
            "contents": {PATH: _PLAIN_LINE},
            "by": "model",
            "query": "please",
            "text": "add_up_every_order",
            "change_ids": [change_id_of(self.session, PATH)],
            "files": [{"file_path": PATH, "content_base64": _PLAIN_LINE, "added": [1]}],
            "line_number": 3,
            "content_base64": base64.b64encode(_PLAIN_LINE).decode(),
            "hours_ago": 700,
            "start_date": "2000-01-01",
            "start": "2000-01-01",
            "end": "2100-01-01",
            "since_timestamp": "2000-01-01",
        }


def questions(operation, story):
    """The required fields alone, and then with each other field that points at the story."""
    known, shape = story.fields, inspect.type_info(operation.fields_type)
    required = {
        field.name: known.get(field.name) or filled(field.type, "x")
        for field in shape.fields
        if field.required
    }
    optional = [field.name for field in shape.fields if not field.required and field.name in known]
    wide = {"hours_ago": known["hours_ago"]} if "hours_ago" in optional else {}
    return [required | wide, *(required | wide | {name: known[name]} for name in optional)]


def ask(api, operation, values, path=None):
    path = PATH_PARAMETER.sub(lambda found: values[found[1]], path or operation.paths[0])
    if operation.method in ("POST", "PATCH"):
        return api.request(operation.method, path, content=msgspec.json.encode(values))
    return api.request(operation.method, path, values)


def answers(api, story):
    """Each question with its status and reply, less what tells the space's name or positions in the log."""
    own_name = f'"space":"{api.space}"'
    return {
        f"{operation.name} {values}": (
            reply.status_code,
            _POSITION_CURSOR.sub("", reply.text).replace(own_name, ""),
        )
        for operation in PURE_READS
        for values in questions(operation, story)
        for reply in [ask(api, operation, values)]
    }
