"""Edits: reading them for other queries, listing them, and the diff of one."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import asyncpg
import msgspec
from msgspec import Meta
from msgspec.structs import replace

from ingest.content.diffs import parse_hunks
from ingest.content.patches import unified_diff
from ingest.events.fields import Id
from ingest.events.files import Edit
from ingest.events.times import parse_time
from ingest.masking.credentials import mask_diff
from ingest.refusals import InvalidError, NotFoundError
from projections.queries.files import matching_ids, one_file
from projections.queries.listing import Listing, Question, SessionId, TerminalId, Time, WantedPath
from projections.queries.replies import Answer, Change, Diff, PageOf
from projections.queries.scope import BEGINNING, END, Scope, queries_beside
from projections.queries.sessions import terminal_filter
from projections.views.files import File, file_at

SQL = queries_beside(__file__)
_decode = msgspec.msgpack.Decoder(Edit).decode


class StoredChange(msgspec.Struct, gc=False):
    id: str
    position: int
    at: datetime
    until: datetime
    actor: str
    session: str | None
    edit: Edit

    @classmethod
    def of(cls, row: asyncpg.Record) -> "StoredChange":
        """From the columns of `change_columns`, in their order."""
        return cls(row[0], row[1], row[2], row[3], row[4], row[5], _decode(row[6]))

    @property
    def file(self) -> File:
        return file_at(self.edit.path)

    @property
    def is_outline(self) -> bool:
        """Whether its patch was left out for its size. `with_patch` reads it."""
        return self.edit.patch == [] and bool(self.edit.lines_added or self.edit.lines_removed)

    def diff(self, scope: Scope) -> str | None:
        diff = self.edit.diff if self.edit.patch is None else unified_diff(self.edit.patch)
        if diff is None:
            return None
        return (diff if self.actor == scope.reader else mask_diff(diff)).decode(errors="replace")

    def sides(self, scope: Scope, *, with_neighbours: bool = False) -> tuple[bytes, bytes]:
        """The lines that the edit added and those that it removed, as the reader may see them."""
        if self.edit.patch is None or self.actor != scope.reader:
            hunks = parse_hunks(self.diff(scope) or "")
            lines = [line.encode() for hunk in hunks for line in hunk.lines]
            signs = (b"+ ", b"- ") if with_neighbours else (b"+", b"-")
            sides = [b"".join(line[1:] + b"\n" for line in lines if line[0] in own) for own in signs]
        else:
            patch = (
                self.edit.patch
                if with_neighbours
                else [replace(h, above=b"", below=b"") for h in self.edit.patch]
            )
            sides = [
                b"".join(hunk.above + hunk.added + hunk.below for hunk in patch),
                b"".join(hunk.above + hunk.removed + hunk.below for hunk in patch),
            ]
        added, removed = (side.replace(b"\r\n", b"\n") for side in sides)
        return added, removed


async def changes_by_id(scope: Scope, ids: Sequence[str], outlines: bool = False) -> dict[str, StoredChange]:
    rows = await scope.fetch(SQL["by_id"], ids=ids, outlines=outlines) if ids else ()
    return {row["id"]: StoredChange.of(row) for row in rows}


async def with_patch(scope: Scope, change: StoredChange) -> StoredChange:
    return (await changes_by_id(scope, [change.id])).get(change.id, change) if change.is_outline else change


async def change_rows(
    scope: Scope,
    query: str,
    *,
    files: Sequence[int] | None = None,
    session: str | None = None,
    terminal: str | None = None,
    since: datetime = BEGINNING,
    before: datetime = END,
    before_position: int = 2**63 - 1,
    limit: int | None = None,
    outlines: bool = False,
) -> list[asyncpg.Record]:
    """Runs `newest_first`, `oldest_first`, `first_of_each_file` or `last_of_each_file`.

    With `outlines`, large patches are left out. Ask for that unless you need every patch.
    """
    is_by_file = query == "newest_first" and files and not (session or terminal)
    return await scope.fetch(
        SQL["newest_of_files" if is_by_file else query],
        **await terminal_filter(scope, terminal),
        files=files,
        session=session,
        since=since,
        before=before,
        before_position=before_position,
        limit=limit,
        outlines=outlines,
    )


ChangeId = Annotated[Id, Meta(description="An edit's id, as lists of changes give it.")]


def change_of(stored: StoredChange) -> Change:
    edit = stored.edit
    return Change(
        id=stored.id,
        file_path=edit.path,
        change_type=edit.change_type,
        file_action=edit.change_type,
        line_count=edit.lines_added + edit.lines_removed if edit.line_count is None else edit.line_count,
        lines_added=edit.lines_added,
        lines_removed=edit.lines_removed,
        tool_name=edit.tool_name,
        session_id=stored.session,
        immorterm_id=edit.terminal,
        branch=edit.branch,
        timestamp=stored.at,
        actor=stored.actor,
    )


class ChangesQuestion(Listing, kw_only=True):
    session_id: SessionId | None = None
    immorterm_id: TerminalId | None = None
    file_path: WantedPath | None = None


class Changes(PageOf, kw_only=True):
    changes: list[Change]


async def list_code_changes(scope: Scope, question: ChangesQuestion) -> Changes:
    """List the edits that agents made, newest first. Use it to see what changed in a file or a session."""
    rows = await change_rows(
        scope,
        "newest_first",
        files=await matching_ids(scope, question.file_path),
        session=question.session_id,
        terminal=question.immorterm_id,
        outlines=True,
        **question.bounds(scope),
    )
    page, next_cursor = question.page(rows)
    changes = [change_of(StoredChange.of(row)) for row in page]
    return Changes(changes=changes, count=len(changes), next_cursor=next_cursor)


class WindowQuestion(Question, kw_only=True):
    start: Time
    end: Time
    session_id: SessionId | None = None
    immorterm_id: TerminalId | None = None


class Window(Answer, kw_only=True):
    changes: list[Change]
    count: int


async def changes_in_window(scope: Scope, question: WindowQuestion) -> Window:
    """List every edit of a session or terminal from `start` to `end`, both included, oldest first."""
    if not question.session_id and not question.immorterm_id:
        raise InvalidError("`session_id` or `immorterm_id` is required")
    rows = await change_rows(
        scope,
        "oldest_first",
        session=question.session_id,
        terminal=question.immorterm_id,
        since=parse_time(question.start, "start"),
        before=parse_time(question.end, "end", whole_day=True),
        outlines=True,
    )
    return Window(changes=[change_of(StoredChange.of(row)) for row in rows], count=len(rows))


class DiffQuestion(Question, kw_only=True):
    change_id: ChangeId | None = None
    file_path: WantedPath | None = None
    session_id: SessionId | None = None
    immorterm_id: TerminalId | None = None


async def get_code_diff(scope: Scope, question: DiffQuestion) -> Diff:
    """Get one edit's diff: by `change_id`, else a file's latest. Use it to see exactly what changed."""
    if question.change_id:
        change = await change_by_id(scope, question.change_id)
    else:
        change = await _latest_change(scope, question)
    return Diff(diff=change.diff(scope), metadata=change_of(change))


async def change_by_id(scope: Scope, change_id: str) -> StoredChange:
    if not (change := (await changes_by_id(scope, [change_id])).get(change_id)):
        raise NotFoundError(f"no change has the id {change_id!r}")
    return change


async def _latest_change(scope: Scope, question: DiffQuestion) -> StoredChange:
    path, session, terminal = question.file_path, question.session_id, question.immorterm_id
    if not (path or session or terminal):
        raise InvalidError("`change_id`, `file_path` or `session_id` is required")
    files = await matching_ids(scope, path)
    query = "last_of_each_file" if files and len(files) > 1 else "newest_first"
    rows = await change_rows(scope, query, files=files, session=session, terminal=terminal, limit=1)
    changes = [StoredChange.of(row) for row in rows]
    if not changes:
        raise NotFoundError("no recorded change matches")
    copies = await one_file(scope, path or "", (change.file for change in changes))
    return max(
        (change for change in changes if change.file in copies),
        key=lambda change: (change.at, change.position),
    )
