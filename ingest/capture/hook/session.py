"""A session's prompts and replies, and what the hook remembers of it from one run to the next."""

import marshal
import os

from ingest.capture.hook import steps
from ingest.capture.hook.aliases import is_any_awaited
from ingest.capture.hook.events import Deliverable, Log, SessionDescribed, SessionEnded
from ingest.capture.hook.outbox import Outbox, Source
from ingest.capture.hook.steps import Step, ToolCall
from ingest.capture.private_files import (
    digest,
    load,
    random_id,
    save,
    spool_path,
    write_private,
)
from ingest.capture.quick_json import Json
from ingest.capture.worktree import Worktree, find_worktree

UNSEEN_PROMPT = "[given while capture was paused]"
_TURNS_KEPT = 100


class Session:
    def __init__(self, step: Step, session_id: str, outbox: Outbox) -> None:
        self.id, self.step, self.outbox = session_id, step, outbox
        self.cwd = os.path.abspath(step.cwd or os.getcwd())
        self.worktree = find_worktree(self.cwd)
        self._file = spool_path("sessions", digest(session_id))
        self.memory = load(self._file) or {"numbers_calls": True}
        self._sources: dict[str | None, Source] = {}

    def remember(self, **facts: object) -> None:
        self.memory.update(facts)
        save(self._file, self.memory)

    @property
    def prompt_id(self) -> str | None:
        """The id of the current prompt: the agent's own, or ours if it gave none or gave two prompts one."""
        is_current = self.step.prompt_id in (None, self.memory.get("turn"))
        is_trusted = self.step.kind == steps.PROMPT or not os.path.exists(f"{self._file}.unsaved")
        return self.memory.get("prompt_id") if is_current and is_trusted else self.step.prompt_id

    @property
    def is_prompt_lost(self) -> bool:
        """Whether the hook failed on the present prompt, or never ran for it."""
        turn, known = self.step.prompt_id, self.memory.get("turns")
        is_unknown = bool(turn and known and not self.step.agent_id and turn not in known)
        return is_unknown or os.path.exists(f"{self._file}.unsaved")

    def note_prompt(self, is_saved: bool) -> None:
        """Notes whether the latest prompt reached the spool.

        The note is the name of an empty file, because a full disk still lets a file be renamed.
        """
        old, new = ("unsaved", "saved") if is_saved else ("saved", "unsaved")
        try:
            os.rename(f"{self._file}.{old}", f"{self._file}.{new}")
        except FileNotFoundError:
            write_private(f"{self._file}.{new}", b"")

    def source(self, worktree: Worktree | None) -> Source:
        root = worktree.root if worktree else None
        if root not in self._sources:
            is_inside = root is None or f"{self.cwd}/".startswith(f"{root}/")
            source = self._sources[root] = Source(self.cwd if is_inside else root or "", worktree, self.id)
            source.shared.ai_tool, source.shared.agent_id = self.step.ai_tool, self.step.agent_id
            source.shared.model = self.step.model or self.memory.get("model")
            source.shared.prompt_id = self.prompt_id
        return self._sources[root]

    def record(self, event_id: str, event: Deliverable, at: float | None = None) -> None:
        self.outbox.add(self.source(self.worktree), f"{digest(self.id)}:{event_id}", event, at)

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, path))


def has_reported(session_id: str) -> bool:
    """Whether the hook has had a prompt of this session in the last weeks."""
    return os.path.exists(spool_path("sessions", digest(session_id)))


class OpenCall:
    """What was seen before a tool ran, kept until the agent says that it has."""

    def __init__(self, session: Session, call: ToolCall) -> None:
        self.key = digest(
            session.id, call.pairing or call.command or "\0".join(map(session.absolute, call.paths))
        )
        self._file = spool_path("calls", self.key)
        self._step, self._call = session.step, call

    def open(self, seen: Json) -> None:
        write_private(self._file, marshal.dumps({"id": self._call.id, **seen} if self._call.id else seen))

    def close(self) -> Json | None:
        """What `open` was given, if anything, and the call's `id`. None if another run of the hook has it."""
        closed = f"{self._file}.closed"
        try:
            os.rename(self._file, closed)
        except FileNotFoundError:
            is_taken = self._call.pairing is not None and os.path.exists(closed)
            return None if is_taken else {"id": self._id()}
        with open(closed, "r+b") as file:
            seen: Json = marshal.loads(file.read())
            file.truncate(0)
        return {"id": self._id(), **seen}

    def _id(self) -> str:
        """The call's id. Where the agent tells none, it is the call's fingerprint and a count of repeats.

        The importer makes up the same id. Each that has been used leaves an empty file.
        """
        if not self._step.numbers_calls or self._call.failed:
            return self._call.id or random_id()
        fingerprint, count = self._call.fingerprint(self._step.agent_id or self._step.session_id or ""), 1
        while os.path.exists(used := spool_path("sessions", f"{fingerprint}-{count}")):
            count += 1
        write_private(used, b"")
        return f"{fingerprint}-{count}"


def has_unnumbered_calls(session_id: str) -> bool:
    """Whether the hook of version 0.1 recorded the session. An import cannot match its Gemini edits' ids."""
    memory = load(spool_path("sessions", digest(session_id)))
    return bool(memory) and "numbers_calls" not in memory


def record_conversation(session: Session) -> None:
    step = session.step
    if step.kind == steps.PROMPT and step.text:
        session.note_prompt(is_saved=False)
    if step.kind == steps.PROMPT and step.prompt_id:
        session.remember(turns=[*session.memory.get("turns", [])[-_TURNS_KEPT:], step.prompt_id])
    if step.model and step.model != session.memory.get("model"):
        session.remember(model=step.model)
    if step.kind == steps.START:
        if session.id != step.session_id or not is_any_awaited():
            session.record(random_id(), SessionDescribed())
    elif step.kind == steps.END:
        session.record(random_id(), SessionEnded(reason=step.text))
    elif step.text:
        (record_prompt if step.kind == steps.PROMPT else _record_reply)(session, step.text)


def record_prompt(session: Session, prompt: str) -> None:
    # A turn can take a second prompt, and an agent with the hook in two settings files reports each twice.
    turn = session.step.prompt_id
    is_same_turn = turn is not None and turn == session.memory.get("turn")
    if not (is_same_turn and digest(prompt) == session.memory.get("prompt")):
        # Two hooks that report it at the same moment must make the same id, from something that both know.
        shared = session.step.moment or (is_same_turn and session.memory.get("prompt_id"))
        prompt_id = turn if turn and not is_same_turn else digest(shared or random_id(), prompt)
        session.remember(
            turn=turn, prompt_id=prompt_id, prompt=digest(prompt), reply=None, has_unseen_prompt=False
        )
    event = Log(event_type="user_prompt", content=prompt, made_up_id=session.prompt_id != turn)
    session.record(f"prompt:{session.prompt_id}", event)


def _record_reply(session: Session, reply: str) -> None:
    if digest(reply) != session.memory.get("reply"):
        # Two hooks may report it at the same moment. Both know the reply before it, and so make the same id.
        reply_id = digest(session.memory.get("reply_id", ""), session.prompt_id or "", reply)
        session.remember(reply=digest(reply), reply_id=reply_id)
    session.record(session.memory["reply_id"], Log(event_type="assistant_output", content=reply))
