import os
import sys
from dataclasses import asdict
from getpass import getpass

from api.access.caller import Caller
from api.cli.terminal import JsonFlag, Switch, plain, print_json
from ingest.capture.client import Client, ServerRefusedError
from ingest.capture.destination import Destination, keep_token, normal_url
from ingest.capture.spool import Queue, all_queues, deliver_spool
from projections.queries.wording import counted
from sql.errors import BackstoryError


def login(
    url: str,
    /,
    *,
    token: str | None = None,
    adopt: Switch = False,
    json: JsonFlag = False,
) -> None:
    """Keep a token for a team server, in a file that only you can read.

    Example: backstory login https://backstory.example.com

    Parameters
    ----------
    url
        The server's address.
    token
        By default BACKSTORY_TOKEN, else what you type or pipe in, which keeps it out of the shell's history.
    adopt
        Send events that wait under a refused token, and name no space, to your own.
    """
    url = server_url(url)
    token = (token or os.environ.get("BACKSTORY_TOKEN") or _asked(url)).strip()
    if not (token.isascii() and token.isprintable() and token):
        raise BackstoryError(
            "That is not a token; ask the server's admin to run `backstory token create NAME`."
        )
    identity = who_am_i(Destination(url, token))
    keep_token(url, token)
    Queue(Destination(url, token)).bind_to(identity.actor)
    earlier = [
        queue for queue in all_queues() if queue.destination.url == url and queue.destination.token != token
    ]
    if adopt:
        for queue in filter(len, earlier):
            queue.bind_to(identity.actor)
    deliver_spool(url)
    if json:
        print_json({"url": url, **asdict(identity), "waiting": sum(map(len, earlier))})
        return
    print(plain(f"Logged in to {url} as {identity.actor} ({identity.role})."))
    print(plain(f"To record a repository there, run in it: backstory install --server {url} --space NAME"))
    for queue in filter(len, earlier):
        print(plain(f"The spool keeps {counted(len(queue), 'event')} {_way_out(queue)}"))


def _way_out(queue: Queue) -> str:
    if space := queue.destination.space:
        return f"for the space {space}. To send them, log in with a token that writes there."
    return "from before this login, perhaps another person's. To send them to your space, add --adopt."


def server_url(typed: str) -> str:
    url = normal_url(typed)
    if not url.startswith(("http://", "https://")) or "@" in url:
        raise BackstoryError(
            f"{typed!r} is not a server address; write it like https://backstory.example.com."
        )
    return url


def who_am_i(destination: Destination) -> Caller:
    url = destination.url
    try:
        with Client(url, destination.token, patience=10) as client:
            return client.get_as(Caller, "/api/v1/whoami")
    except ServerRefusedError as error:
        if error.status != 401:
            raise
        problem = "does not accept the token" if destination.token else "needs a token"
        raise BackstoryError(f"{url} {problem}; run `backstory login {url}` with a valid one.") from error


def _asked(url: str) -> str:
    return getpass(f"Token for {url}: ") if sys.stdin.isatty() else sys.stdin.readline()
