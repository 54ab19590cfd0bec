"""What the user chose on this machine (logins, enrolments and pauses), and so where a folder's work goes.

The choices are kept in Backstory's home. A repository holds only a random key to its own entry, inside
`.git`, so the entry follows a repository that is moved, and nothing that is cloned or unpacked can claim one.
The hook imports this, so it imports nothing slow.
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
from ingest.capture.worktree import Worktree, find_worktree
from ingest.content.paths import folders_above
from sql.errors import BackstoryError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

KEY_FILE = "backstory-key"
IF_INSTALLED = "--if-installed"  # tells the hook to record only where `is_installed`
FOREVER = float("inf")

DEFAULT_PORT = 8765

# The types in the file, which a person may edit. `*` stands for any name.
_PAUSES = [{"start": float | int, "end": float | int | None, "root": str | None}]
_REPOSITORY = {"enrolment": {"url": str, "space": str | None}, "agents": [str], "pauses": _PAUSES}
_SHAPE = {"logins": {"*": str}, "repositories": {"*": _REPOSITORY}, "pauses": _PAUSES, "followed": dict}


def _file() -> str:
    return os.path.join(home_folder(), "capture.json")


def read_preferences() -> Json:
    """A broken file stops every command and the hook, since going on could record what is paused."""
    try:
        saved = decode_object(read_bytes(_file()) or b"{}", alone=True)
    except ValueError:
        raise BackstoryError(f"{_file()} is not valid JSON; repair it, or delete it to start anew.") from None
    for name, shape in _SHAPE.items():
        if name in saved and not _fits(saved[name], shape):
            raise BackstoryError(f"{_file()} has a wrong value in `{name}`; repair it, or take `{name}` out.")
    return {"logins": {}, "repositories": {}, "pauses": [], **saved}


def _fits(value: object, shape: "Any") -> bool:
    """An object may lack fields, unless it is an item of a list."""
    if isinstance(shape, list):
        fields = shape[0] if isinstance(shape[0], dict) else ()
        return isinstance(value, list) and all(
            _fits(item, shape[0]) and all(name in item for name in fields) for item in value
        )
    if isinstance(shape, dict):
        other = shape.get("*", object)
        return isinstance(value, dict) and all(_fits(value[name], shape.get(name, other)) for name in value)
    return isinstance(value, shape)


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


class Destination:
    """A server, with the token and space to use there. Without a space, the server chooses the default."""

    def __init__(self, url: str, token: str | None = None, space: str | None = None) -> None:
        self.url, self.token, self.space = url, token, space

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Destination) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.url, self.token, self.space))

    def __str__(self) -> str:
        return f"{self.url}, space {self.space}" if self.space else self.url

    @property
    def is_local(self) -> bool:
        """Whether this is the server that `backstory serve` starts, and nothing names another."""
        return self.url == local_url() and not named_url()

    @property
    def is_shared(self) -> bool:
        """Whether other people may read what is sent there."""
        return bool(self.token) or self.is_remote

    @property
    def is_remote(self) -> bool:
        return loopback_address(self.url) is None


def loopback_address(url: str) -> tuple[str, int] | None:
    """The address and port, if the URL names this machine."""
    authority = url.partition("://")[2].partition("/")[0].lower()
    host, colon, port = authority.rpartition(":")
    if not colon or authority.endswith("]"):
        host, port = authority, "80"
    address = {"localhost": "127.0.0.1", "[::1]": "::1"}.get(host, host)
    is_loopback = address == "::1" or (address.startswith("127.") and address.replace(".", "").isdecimal())
    return (address, int(port)) if is_loopback and port.isdecimal() else None


def normal_url(url: str) -> str:
    scheme, found, rest = url.strip().rstrip("/").partition("://")
    authority, slash, path = rest.partition("/")
    return f"{scheme.lower()}://{authority.lower()}{slash}{path}" if found else scheme


def local_url() -> str:
    return f"http://127.0.0.1:{os.environ.get('BACKSTORY_PORT') or DEFAULT_PORT}"


def named_url() -> str:
    return normal_url(os.environ.get("BACKSTORY_URL", ""))


def token_for(url: str) -> str | None:
    """BACKSTORY_TOKEN goes only to the server that the environment names; others get their login's."""
    given = os.environ.get("BACKSTORY_TOKEN", "").strip() if url == (named_url() or local_url()) else None
    return given or read_preferences()["logins"].get(url)


def destination_of(folder: str) -> Destination:
    """Where commands in this folder connect: BACKSTORY_URL, else its enrolment, else the local server."""
    return _chosen(find_worktree(folder), enrolled_only=False)


def capture_destination(worktree: Worktree | None) -> Destination:
    """Where work is recorded. It is `destination_of`, except that only enrolled work leaves the machine."""
    return _chosen(worktree, enrolled_only=True)


def _chosen(worktree: Worktree | None, enrolled_only: bool) -> Destination:
    enrolment = entry_of(read_preferences(), worktree).get("enrolment", {})
    url = named_url()
    if not url or (enrolled_only and loopback_address(url) is None):
        url = enrolment.get("url") or local_url()
    return Destination(url, token_for(url), enrolment.get("space") if url == enrolment.get("url") else None)


def enrol(worktree: Worktree, destination: Destination | None) -> None:
    """Send this repository's work to `destination`; with None, to the local server again."""
    with ChangingPreferences() as preferences:
        if destination:
            enrolment = {"url": destination.url, "space": destination.space}
            ensure_entry(preferences, worktree)["enrolment"] = enrolment
        else:
            entry_of(preferences, worktree).pop("enrolment", None)


def keep_token(url: str, token: str) -> None:
    with ChangingPreferences() as preferences:
        preferences["logins"][url] = token
