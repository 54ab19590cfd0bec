"""A seeded history of a team, with events in about the proportions and sizes of real transcripts."""

import random
import uuid
from datetime import UTC, datetime, timedelta

from ingest.content.patches import content_hash
from ingest.events.base import Place
from ingest.events.conversation import (
    PROMPT,
    REPLY,
    Command,
    Log,
    SessionDescribed,
    SessionEnded,
    Todo,
    TodoList,
    Usage,
)
from ingest.events.delivery import Delivery
from ingest.events.files import Checkpoint, Commit, Edit, Hunk
from tests.bench import text

PEOPLE, REPOSITORIES, FILES = 50, 10, 20_000
MODEL = "claude-sonnet-4-5"


class History:
    """An endless stream of deliveries from 50 people at once, each in a clone of one of 10 repositories."""

    def __init__(self, seed, expected_events):
        self._chance = random.Random(seed)
        self._step = timedelta(days=90) / expected_events
        self._now = datetime.now(UTC) - timedelta(days=91)
        self._contents = {}
        self._people = [self._sessions(person) for person in range(PEOPLE)]

    def take(self, count):
        deliveries = []
        for person in self._chance.choices(self._people, k=count):
            session, event = next(person)
            self._now += self._step
            deliveries.append(Delivery(event=event, id=self._id(), session_id=session, timestamp=self._now))
        return deliveries

    def _id(self):
        return f"{self._chance.getrandbits(96):024x}"

    def _sessions(self, person):
        repository = person % REPOSITORIES
        root = f"/home/person{person}/project{repository}"
        place = Place(
            host=f"laptop{person}", root=root, remotes=(f"git@example.com:team/project{repository}.git",)
        )
        while True:
            session = str(uuid.UUID(int=self._chance.getrandbits(128), version=4))
            seen = {"source": "hook", "ai_tool": "claude-code", "model": MODEL, "branch": "main"}
            yield session, SessionDescribed(place=place, terminal=f"terminal{person}", **seen)
            for event in self._work(repository, place, seen):
                yield session, event
            yield session, SessionEnded(source="hook")

    def _work(self, repository, place, seen):
        chance = self._chance
        # Low numbers are drawn more often: some files are edited all the time.
        numbers = [int(chance.random() ** 3 * FILES / REPOSITORIES) for _ in range(3)]
        names = [f"src/package{number % 40}/module_{repository}_{number}.py" for number in numbers]
        left = {}
        for _ in range(chance.randint(1, 12)):
            seen = seen | {"prompt_id": self._id()}
            yield Log(event_type=PROMPT, content=text.turn(chance), **seen)
            for step in chance.choices(
                ["reply", "command", "edit", "todo", "commit"], [18, 25, 9, 2.5, 1.2], k=20
            ):
                if chance.random() < 0.7:
                    tokens = {
                        "output_tokens": chance.randrange(2000),
                        "cache_read_tokens": chance.randrange(90_000),
                    }
                    yield Usage(message_id=self._id(), input_tokens=chance.randrange(50), **tokens, **seen)
                if step == "edit":
                    yield from self._edit(chance.choice(names), left, seen | {"place": place})
                else:
                    yield self._other(step, names, place, seen)

    def _other(self, step, names, place, seen):
        chance = self._chance
        if step == "reply":
            return Log(event_type=REPLY, content=text.turn(chance), **seen)
        if step == "command":
            command, failed = f"pytest {chance.choice(names)}", chance.random() < 0.1
            return Command(
                command=command,
                output=text.output(chance),
                exit_code=int(failed),
                tool_use_id=self._id(),
                **seen,
            )
        if step == "todo":
            return TodoList(
                items=[Todo(text.turn(chance)[:60], chance.random() < 0.5) for _ in range(4)], **seen
            )
        message = text.turn(chance)[:200]
        return Commit(
            hash=f"{chance.getrandbits(160):040x}", message=message, files=tuple(names), place=place, **seen
        )

    def _edit(self, name, left, seen):
        chance = self._chance
        lines = self._contents.get(name) or self._contents.setdefault(name, text.lines(chance, 110))
        path, tool_use_id, before = f"{seen['place'].root}/{name}", self._id(), b"".join(lines)
        is_as_left = left.get(name) == before
        start = chance.randrange(len(lines))
        added = text.lines(chance, 7)
        end = min(start + chance.randint(0, 2 * len(added)), len(lines))
        parts = (lines[start:end], added, lines[max(start - 3, 0) : start], lines[end : end + 3])
        lines[start:end] = added
        left[name] = b"".join(lines)
        if not is_as_left:
            yield Checkpoint(path=path, content=before, tool_use_id=tool_use_id, **seen)
        yield Edit(
            path=path,
            change_type="modified",
            tool_name="Edit",
            tool_use_id=tool_use_id,
            before=content_hash(before),
            after=content_hash(left[name]),
            patch=[Hunk(start, *map(b"".join, parts))],
            lines_added=len(added),
            lines_removed=end - start,
            **seen,
        )
