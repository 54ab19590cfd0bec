"""The id under which an agent's session is recorded. It is the agent's own, with two exceptions.

BACKSTORY_SESSION names another. And `backstory reforge` starts an agent for a session that it has made: the
first of the agent's sessions to bring that id or that briefing takes it, and no other can. The environment
alone would not do, because Codex runs the hooks of all its sessions in one daemon.
"""

import time

from ingest.capture.agents.prompts import typed_text
from ingest.capture.private_files import digest, load, names_in, save, spool_path
from ingest.capture.quick_json import Json

_STARTING_SECONDS = 600


def recorded_id(agents_id: str, given: str | None = None, prompt: str = "", at: float | None = None) -> str:
    """The id to record an agent's session under.

    `given` is the value of BACKSTORY_SESSION. `prompt` is what the user has just said, or said at the time
    `at`.
    """
    known: str | None = load(_alias_file(agents_id)).get("session_id")
    if not known and prompt.startswith("#"):  # as every briefing does
        briefing, at = _fingerprint(prompt), at or time.time()
        fitting = [each for each in _awaited(at) if each["briefing"] == briefing]
        if fitting and given not in [each["session_id"] for each in fitting]:
            given = max(fitting, key=lambda each: each["at"])["session_id"]
    if not given or given == known:
        return known or agents_id
    if reforge := load(_reforge_file(given)):
        if known or reforge["is_taken"]:
            return known or agents_id
        save(_reforge_file(given), reforge | {"is_taken": True})
    add_alias(agents_id, given)
    return given


def add_alias(agents_id: str, session_id: str) -> None:
    save(_alias_file(agents_id), {"session_id": session_id})


def await_session(session_id: str, briefing: str) -> None:
    """Notes a reforged session, so that the agent which starts on its briefing is recorded under its id."""
    reforge = {"session_id": session_id, "briefing": _fingerprint(briefing), "at": time.time()}
    save(_reforge_file(session_id), reforge | {"is_taken": False})


def is_any_awaited() -> bool:
    """Whether a session that starts now may turn out, by its first prompt, to be a reforged one."""
    return any(each["at"] > time.time() - _STARTING_SECONDS for each in _awaited(time.time()))


def _awaited(at: float) -> list[Json]:
    """The reforged sessions that were made by that time, and that no agent has taken yet."""
    reforges = (load(spool_path("reforges", name)) for name in names_in(spool_path("reforges")))
    return [each for each in reforges if each and not each["is_taken"] and each["at"] <= at + 1]


def _fingerprint(briefing: str) -> str:
    return digest("".join(filter(str.isalnum, typed_text([briefing]))))


def _alias_file(agents_id: str) -> str:
    return spool_path("aliases", digest(agents_id))


def _reforge_file(session_id: str) -> str:
    return spool_path("reforges", digest(session_id))
