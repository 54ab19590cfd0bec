"""Commits, with the sessions that contributed to them."""

import asyncpg
import msgspec

from ingest.content.paths import file_name, is_absolute, normal_path, path_matches
from ingest.events.fields import Label
from ingest.events.files import Commit
from projections.queries.files import Identity, identities
from projections.queries.listing import Limit, Listing, SessionId, TerminalId, WantedPath
from projections.queries.replies import CommitEntry, PageOf
from projections.queries.scope import Scope, queries_beside
from projections.queries.sessions import sessions_in_terminal
from projections.views.commits import link
from projections.views.files import repository_ids

SQL = queries_beside(__file__)
_decode = msgspec.msgpack.Decoder(Commit).decode


class CommitsQuestion(Listing, kw_only=True):
    limit: Limit = 20
    session_id: SessionId | None = None
    immorterm_id: TerminalId | None = None
    branch: Label | None = None
    file_path: WantedPath | None = None


class Commits(PageOf, kw_only=True):
    commits: list[CommitEntry]


async def list_git_commits(scope: Scope, question: CommitsQuestion) -> Commits:
    """List commits with the sessions that contributed to them, newest first. Use it to go from a commit to
    the conversation behind it."""
    path = question.file_path and normal_path(question.file_path)
    wanted = (await identities(scope, [path]))[0] if path else None
    values = {
        **question.bounds(scope),
        "owners": await _owners(scope, question),
        "branch": question.branch,
        "file": [link(scope.space, "file", file_name(path))] if path else None,
    }
    rows: list[asyncpg.Record] = []
    # The index knows only a file's name, so some of the commits that it gives are turned away.
    while len(rows) <= question.limit:
        found = await scope.fetch(SQL["list"], **values)
        rows += (
            row for row in found if not (path and wanted) or _touches(_decode(row["body"]), path, wanted)
        )
        if len(found) < values["limit"]:
            break
        values.update(
            before=found[-1]["at"], before_position=found[-1]["position"], limit=values["limit"] * 4
        )
    page, next_cursor = question.page(rows)
    return Commits(commits=[_entry(row) for row in page], count=len(page), next_cursor=next_cursor)


async def _owners(scope: Scope, question: CommitsQuestion) -> list[int] | None:
    terminal = question.immorterm_id
    sessions = [question.session_id, *await sessions_in_terminal(scope, terminal)]
    links = [link(scope.space, "session", session) for session in sessions if session]
    return [*links, link(scope.space, "terminal", terminal)] if terminal else links or None


def _touches(commit: Commit, path: str, wanted: Identity) -> bool:
    files = [normal_path(file) for file in commit.files]
    if not is_absolute(path):
        return any(path_matches(file, path) for file in files)
    if place := commit.place:
        if place.root and any(f"{normal_path(place.root)}/{file}" == path for file in files):
            return True
        if ids := repository_ids(place) if wanted.ids else None:
            return any(wanted.agrees_with(Identity(ids, file)) for file in files)
        if place.root:
            return False
    return any(file == wanted.path if wanted.ids else path_matches(path, file) for file in files)


def _entry(row: asyncpg.Record) -> CommitEntry:
    commit = _decode(row["body"])
    contributors = [*commit.contributing_sessions, row["reporting_session"]]
    last_contributor = next(reversed(commit.contributing_sessions), None)
    return CommitEntry(
        id=commit.hash,
        message=commit.message,
        author=commit.author,
        branch=commit.branch,
        session_id=row["session"]
        or row["reporting_session"]
        or (last_contributor if commit.source == "git" else None),
        immorterm_id=commit.terminal,
        timestamp=row["at"],
        files_changed=list(commit.files),
        files_count=len(commit.files) if commit.files_count is None else commit.files_count,
        insertions=commit.insertions,
        deletions=commit.deletions,
        is_merge=commit.is_merge,
        parent_hashes=list(commit.parents),
        replaces=list(commit.replaces),
        contributing_sessions=[session for session in dict.fromkeys(contributors) if session],
        contributing_immorterm_ids=list(commit.contributing_terminals),
    )
