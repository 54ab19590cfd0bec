"""What the user chose on this machine: logins, enrolments and pauses.

They are kept in Backstory's home. A repository holds only a random key to its own entry, inside `.git`, so
the entry follows a repository that is moved, and nothing that is cloned or unpacked can claim one.
"""

import os
import time

from ingest.capture.private_files import (
    home_folder,
    open_private,
    random_id,
    read_bytes,
    read_line,
    save,
    write_private,
)
from ingest.capture.quick_json import Json, decode_object
from ingest.capture.worktree import Worktree
from ingest.content.paths import folders_above
from sql.errors import BackstoryError

KEY_FILE = "backstory-key"
IF_INSTALLED = "--if-installed"  # tells the hook to record only where `is_installed`
FOREVER = float("inf")


def _file() -> str:
    return os.path.join(home_folder(), "capture.json")


def read_preferences() -> Json:
    try:
        saved = decode_object(read_bytes(_file()) or b"{}")
    except ValueError:  # to go on without them could record what is paused
        raise BackstoryError(f"{_file()} is not valid JSON; repair it, or delete it to start anew.") from None
    return {"logins": {}, "repositories": {}, "pauses": [], **saved}


class ChangingPreferences:
    """A context that gives the preferences, and saves them if it ends well."""

    def __enter__(self) -> Json:
        import fcntl

        self._lock = open_private(f"{_file()}.lock", os.O_CREAT | os.O_WRONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._preferences = read_preferences()
        return self._preferences

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            save(_file(), self._preferences)
        os.close(self._lock)


def repository_key(worktree: Worktree) -> str:
    return read_line(f"{worktree.common_dir}/{KEY_FILE}")


def entry_of(preferences: Json, worktree: Worktree | None) -> Json:
    entry: Json = preferences["repositories"].get(repository_key(worktree), {}) if worktree else {}
    return entry


def ensure_entry(preferences: Json, worktree: Worktree) -> Json:
    if not repository_key(worktree):
        write_private(f"{worktree.common_dir}/{KEY_FILE}", random_id().encode())
    entry: Json = preferences["repositories"].setdefault(repository_key(worktree), {})
    return entry


def is_installed(agent: str, worktree: Worktree | None) -> bool:
    """Whether `backstory install` set the agent up in any worktree of this repository."""
    return agent in entry_of(read_preferences(), worktree).get("agents", ())


def pauses_at(folder: str, worktree: Worktree | None) -> list[tuple[float, float]]:
    """The start and end of every pause that covers the folder, even if its repository is gone."""
    preferences = read_preferences()
    own = entry_of(preferences, worktree)
    pauses = [*preferences["pauses"], *own.get("pauses", [])]
    others = [entry for entry in preferences["repositories"].values() if entry.get("pauses")]
    if others and not own:
        real = os.path.realpath(folder)
        above = [real, *folders_above(real)]
        pauses += [pause for entry in others for pause in entry["pauses"] if pause["root"] in above]
    return [(pause["start"], pause["end"] or FOREVER) for pause in pauses]


def is_paused(folder: str, worktree: Worktree | None) -> bool:
    return any(end == FOREVER for _, end in pauses_at(folder, worktree))


def pause(worktree: Worktree | None) -> None:
    """Suspend capture in a repository or, with None, everywhere. The pause is kept for later imports."""
    with ChangingPreferences() as preferences:
        pauses = _pauses_of(preferences, worktree)
        if all(earlier["end"] for earlier in pauses):
            pauses.append({"start": time.time(), "end": None, "root": worktree and worktree.real_root})


def resume(worktree: Worktree | None) -> None:
    with ChangingPreferences() as preferences:
        for earlier in _pauses_of(preferences, worktree):
            earlier["end"] = earlier["end"] or time.time()


def _pauses_of(preferences: Json, worktree: Worktree | None) -> list[Json]:
    scope = ensure_entry(preferences, worktree) if worktree else preferences
    pauses: list[Json] = scope.setdefault("pauses", [])
    return pauses
