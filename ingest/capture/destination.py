"""Which server, token and space a folder uses. The hook imports this, so it imports nothing slow."""

import os

from ingest.capture.preferences import ChangingPreferences, ensure_entry, entry_of, read_preferences
from ingest.capture.worktree import Worktree, find_worktree

DEFAULT_PORT = 8765


class Destination:
    """Without a `space`, the server picks the token's own, or its default."""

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
    """Where commands run in this folder connect: BACKSTORY_URL, else its enrolment, else the local server."""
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
