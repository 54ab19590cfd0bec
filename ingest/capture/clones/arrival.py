"""Linking before a question is answered in a clone, so that it does not matter where `import` ran."""

import os
from contextlib import suppress
from http import HTTPStatus

from msgspec import Struct, convert, to_builtins

from ingest.capture.client import Client, ServerRefusedError
from ingest.capture.clones.clone import Clone
from ingest.capture.clones.survey import Survey, survey
from ingest.capture.git import GitError
from ingest.capture.private_files import digest, home_folder, load, save
from ingest.capture.worktree import find_worktree
from ingest.events.base import Place

_MOST_COMMITS = 2000
_PAST_THE_END = "9" * 18  # a cursor that asks for no files


class _LastLook(Struct):
    """How far the record and the clone had come when they were last compared."""

    cursor: str | None = None
    head: str = ""
    is_known: bool = False


def link_on_arrival(client: Client, path: str) -> None:
    """Links what is new to the clone that holds the path. Usually nothing is, and that costs little."""
    if not (worktree := find_worktree(path)):
        return
    # A question is still answered where git refuses the clone, or its name cannot be sent.
    with suppress(GitError, UnicodeEncodeError), Clone(worktree) as clone:
        place, head = clone.place(), clone.head()
        if not (place.remotes or place.root_commit):
            return
        asker = (client.get("/ready")["log_id"], client.identity, clone.root, repr(place))
        note = os.path.join(home_folder(), "imports", "clones", digest(*asker))
        last = convert(load(note), _LastLook)
        found = survey(client, place, last.cursor if head == last.head else None)
        if last.is_known and not found.is_known:  # the links were erased, or have passed out of sight
            last, found = _LastLook(), survey(client, place)
        is_known = found.is_known
        if found.files or (found.copy and not is_known):
            beyond = [last.head] if last.head and found.next_cursor == last.cursor else []
            is_known |= clone.root in _link(client, clone, place, found, beyond)
        if (now := _LastLook(found.next_cursor, head, is_known)) != last:
            with suppress(OSError):
                save(note, to_builtins(now))


def known_spelling(client: Client, path: str) -> str:
    """The same file in a linked folder, if its own clone is not one, as with a reader's token."""
    if worktree := find_worktree(path):
        found = survey(client, Clone(worktree).place(), _PAST_THE_END)
        if found.copy and not found.is_known:
            return f"{found.copy}/{worktree.relative(path)}"
    return path


def _link(client: Client, clone: Clone, place: Place, found: Survey, beyond: list[str]) -> list[str]:
    from ingest.capture.clones.linking import history_for, link  # slow to load, and seldom needed

    try:
        return link(client, place, found, history_for(clone, found, _MOST_COMMITS, beyond))
    except ServerRefusedError as refusal:
        if refusal.status != HTTPStatus.FORBIDDEN:  # a reader's token cannot link
            raise
        return []
