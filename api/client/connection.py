"""How a command reaches the server."""

import os
import socket
import sys
from urllib.parse import urlencode, urlsplit

from ingest.capture.client import Client, ServerRefusedError
from ingest.capture.clones.arrival import link_on_arrival
from ingest.capture.hook.commits import spool_new_commits
from ingest.capture.preferences import Destination, destination_of
from ingest.capture.spool import deliver_spool
from sql.errors import BackstoryError


def connect(destination: Destination | None = None) -> Client:
    """A client of the current folder's server, which has first been sent whatever waits in the spool.

    The local server is started if it is down.
    """
    destination = destination or destination_of(os.getcwd())
    client = Client(destination.url, destination.token, destination.space)
    if destination.is_local and not _listening(client.url):
        from api.serving.plan import Plan, start_detached
        from api.settings import load_settings

        print("Starting Backstory in the background; `backstory stop` ends it.", file=sys.stderr)
        start_detached(Plan.of(load_settings(), detach=True))
    spool_new_commits(os.getcwd())
    deliver_spool(destination.url)
    return client


def whole_session_id(client: Client, start: str) -> str:
    """The id that a person means by its start. One that no session has comes back as it is."""
    if not start.strip():
        raise BackstoryError("The session's id is empty; give one that `backstory sessions` lists.")
    try:
        return str(client.get("/api/v1/sessions/id", session_id=start.strip())["session_id"])
    except ServerRefusedError as error:
        if error.status != 404:
            raise
        return start


def connect_in(path: str = ".") -> Client:
    """A client for a question about the clone that holds the path, to which recorded work is linked first."""
    client = connect(destination_of(path))
    link_on_arrival(client, path)
    return client


def page_of_edit(client: Client, session: str, change_id: str) -> str:
    """The address of the session's page, opened at the edit."""
    query = {"space": client.space, "id": session, "event": change_id}
    return f"{client.url}/session?{urlencode({name: value for name, value in query.items() if value})}"


def _listening(url: str) -> bool:
    address = urlsplit(url)
    with socket.socket() as probe:
        return probe.connect_ex((address.hostname, address.port)) == 0
