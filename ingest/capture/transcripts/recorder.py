"""Writing down what one agent or subagent did, in terms that are the same for every agent."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from operator import itemgetter

from ingest.capture.ignoring import head_and_tail, kept_output
from ingest.events.base import Place
from ingest.events.conversation import (
    ANSWER,
    ERROR,
    INTERRUPTION,
    PROMPT,
    REPLY,
    SUBAGENT_TASK,
    Command,
    Log,
    Usage,
    with_answer,
)
from ingest.events.delivery import Delivery, Observed
from ingest.events.files import Commit, Edit

_DISORDER = timedelta(seconds=2)  # by which the records of a transcript can be out of order anyway
_TICK = timedelta(milliseconds=1)
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)

_COMMITTING = re.compile(r"\b(?:commit|cherry-pick|revert|rebase|merge)\b")
_COMMIT = re.compile(
    r"^\[(?P<branch>detached HEAD|[^\s\]]+)(?: \(root-commit\))? (?P<hash>[0-9a-f]{7,64})\] (?P<subject>.*)"
    r"(?P<details>(?:\n .*)*)",
    re.MULTILINE,
)
_TOTALS = re.compile(
    r"^ (\d{1,9}) files? changed(?:, (\d{1,9}) insertions?\(\+\))?(?:, (\d{1,9}) deletions?)?", re.MULTILINE
)
_CREATED_OR_DELETED = re.compile(r'^ (?:create|delete) mode \d+ ([^"\r\n]+)', re.MULTILINE)


class Prompts:
    """A session's prompts in time, by which a subagent's work finds the one that caused it."""

    def __init__(self) -> None:
        self._recent: deque[tuple[datetime, str]] = deque(maxlen=10_000)

    def add(self, time: datetime, prompt_id: str) -> None:
        self._recent.append((time, prompt_id))

    def current_at(self, time: datetime) -> str | None:
        index = bisect_right(self._recent, time, key=itemgetter(0))
        return self._recent[index - 1][1] if index else None


class Recorder:
    """Stamps each event with the circumstances that the adapter keeps up to date here."""

    def __init__(
        self, out: list[Delivery], ai_tool: str, session_id: str, now: datetime, agent_id: str | None
    ) -> None:
        self._out, self._ai_tool = out, ai_tool
        self.session_id, self.now, self.agent_id = session_id, now, agent_id
        self._latest, self._is_behind = _LONG_AGO, False
        self.place: Place | None = None
        self.branch: str | None = None
        self.model: str | None = None
        self.prompt_id: str | None = None

    def move_to(self, cwd: str | None, remotes: tuple[str, ...] = ()) -> None:
        if cwd and (self.place is None or self.place.cwd != cwd):
            self.place = Place(cwd=cwd, remotes=remotes)

    def stamped(self, delivery_id: str, event: Observed) -> Delivery:
        event.source, event.ai_tool, event.agent_id = "transcript", self._ai_tool, self.agent_id
        event.place, event.model, event.prompt_id = self.place, self.model, self.prompt_id
        event.branch = event.branch or self.branch
        return Delivery(event=event, id=delivery_id, session_id=self.session_id, timestamp=self._time(event))

    def _time(self, event: Observed) -> datetime:
        """After the agent's clock was set back, events follow the last prompt or edit until it catches up."""
        if isinstance(event, Log) and event.queued:  # it has the time at which it was typed
            return self.now
        if self.now < self._latest - _DISORDER or (self._is_behind and self.now <= self._latest):
            self._latest, self._is_behind = self._latest + _TICK, True

            return self._latest
        self._is_behind = False
        if isinstance(event, Edit) or (isinstance(event, Log) and event.event_type == PROMPT):
            self._latest = max(self._latest, self.now)
        return self.now

    def stamped_usage(self, usage: Usage, model: str | None = None) -> Delivery:
        """A count that has grown is delivered again. `model` is the billed one, if not the agent's."""
        delivery = self.stamped(f"{usage.message_id}:{usage.tokens}", usage)
        usage.model = model or usage.model
        return delivery

    def add(self, delivery_id: str, event: Observed) -> None:
        self._out.append(self.stamped(delivery_id, event))

    def prompt(
        self, delivery_id: str, agents_id: str | None, text: str, prompts: Prompts, *, queued: bool = False
    ) -> None:
        self.prompt_id = agents_id or delivery_id
        prompts.add(self.now, self.prompt_id)
        self.add(delivery_id, Log(event_type=PROMPT, content=text, made_up_id=not agents_id, queued=queued))

    def task(self, delivery_id: str, text: str, prompts: Prompts) -> None:
        """A subagent was given work, on behalf of the session's present prompt."""
        self.prompt_id = prompts.current_at(self.now)
        if text:
            self.add(delivery_id, Log(event_type=SUBAGENT_TASK, content=head_and_tail(text)))

    def reply(self, delivery_id: str, text: str) -> None:
        if text.strip():
            self.add(delivery_id, Log(event_type=REPLY, content=text.strip()))

    def interruption(self, delivery_id: str) -> None:
        self.add(f"{delivery_id}:interruption", Log(event_type=INTERRUPTION, content="Stopped by the user"))

    def answers(self, call_id: str, by_question: Mapping[str, str]) -> None:
        for number, (question, answer) in enumerate(by_question.items()):
            if answer:
                log = Log(event_type=ANSWER, content=with_answer(question, answer))
                self.add(f"{call_id}:answer:{number}", log)

    def failure(self, call_id: str, tool: str, subject: str, reason: str) -> None:
        content = f"{tool} failed: {subject}\n{kept_output(subject, reason)}"
        self.add(call_id, Log(event_type=ERROR, content=content))

    def command(self, call_id: str, event: Command) -> None:
        """`event` has the whole output."""
        commits = list(commits_made(event.command, event.output))
        event.output, event.tool_use_id = kept_output(event.command, event.output), call_id
        self.add(call_id, event)
        for commit in commits:
            self.add(f"{call_id}:{commit.hash}", commit)


def commits_made(command: str, output: str) -> Iterator[Commit]:
    """The commits that a shell command made, as its output shows them."""
    if "git" not in command or not _COMMITTING.search(command):
        return
    for found in _COMMIT.finditer(output):
        branch = None if found["branch"] == "detached HEAD" else found["branch"]
        commit = Commit(hash=found["hash"], message=found["subject"].rstrip(), branch=branch)
        if totals := _TOTALS.search(found["details"]):
            commit.files_count, commit.insertions, commit.deletions = map(int, totals.groups("0"))
            # git names only the files that it created or deleted.
            if len(files := _CREATED_OR_DELETED.findall(found["details"])) == commit.files_count:
                commit.files = tuple(files)
        yield commit
