"""What each file of a session would have to become, to be as it was before that session."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from ingest.refusals import NotFoundError
from projections.queries.authorship import is_bystander, judge
from projections.queries.changes import SQL, StoredChange, change_of, change_rows
from projections.queries.files import copies_of
from projections.queries.originals import Known, Touched, originals, text_fields, touched_files
from projections.queries.replies import Change
from projections.queries.scope import Scope
from projections.queries.sessions import sessions_by_id, sessions_in_terminal
from projections.queries.undo.obstacles import gaps_in_calls
from projections.views.files import File

_MOST_LATER_CHANGES = 100


class FileRevert(Struct, kw_only=True):
    file_path: str
    action: Literal["restore", "delete", "unavailable"]
    content: str | None
    content_base64: bytes | UnsetType = UNSET  # stands in for content that is not UTF-8
    exact: bool
    git_ref: str | None
    later_changes: list[Change]  # by other sessions, which restoring the file would take back too


async def plan_revert(scope: Scope, session: str | None, terminal: str | None) -> list[FileRevert]:
    touched = await touched_files(scope, session, terminal)
    own = [session] if session else await sessions_in_terminal(scope, terminal)
    if not touched and not await sessions_by_id(scope, own):
        raise NotFoundError(f"nothing is recorded for {session or terminal!r}")
    bystanders, partial = await _doubtful_files(scope, session, terminal)
    touched = [entry for entry in touched if entry.file not in bystanders]
    known = await originals(
        scope, [entry for entry in touched if not entry.created and entry.file not in partial]
    )
    later = await _later_changes(scope, touched, own, None if session else terminal)
    return [
        _revert(entry, known.get(entry.file, Known()), since, entry.created and entry.file not in partial)
        for entry, since in zip(touched, later, strict=True)
    ]


async def _doubtful_files(
    scope: Scope, session: str | None, terminal: str | None
) -> tuple[set[File], set[File]]:
    """The files that only changed while a command ran, and those of commands that are recorded in part."""
    rows = await change_rows(scope, "oldest_first", session=session, terminal=terminal, outlines=True)
    changes = [StoredChange.of(row) for row in rows]
    await judge(scope, changes)
    own = [change for change in changes if not is_bystander(change.edit)]
    gaps = gaps_in_calls(changes)
    inexact = (change for change in own if change.edit.inferred and change.edit.patch is None)
    broken = {change.edit.tool_use_id for change in inexact if change.edit.change_type == "deleted"}
    partial = {
        change.file
        for change in own
        if change.id in gaps or change.edit.evidence == "mixed" or change.edit.tool_use_id in broken
    }
    return {change.file for change in changes} - {change.file for change in own}, partial


def _revert(entry: Touched, known: Known, later: list[Change], is_deleted: bool) -> FileRevert:
    content, content_base64 = text_fields(None if known.masked else known.content)
    restorable = known.content is not None and not known.masked
    return FileRevert(
        file_path=entry.path,
        action="delete" if is_deleted else "restore" if restorable else "unavailable",
        content=content,
        content_base64=content_base64,
        exact=is_deleted or known.exact,
        git_ref=known.checkpoint.git_ref if known.checkpoint else None,
        later_changes=later,
    )


async def _later_changes(
    scope: Scope, touched: list[Touched], own_sessions: list[str], own_terminal: str | None
) -> list[list[Change]]:
    later: list[list[Change]] = [[] for _ in touched]
    # Through a symlink, what looks like another clone is the very same file.
    copies = await copies_of(scope, [entry.file for entry in touched])
    asked = [(number, file.id) for number, files in enumerate(copies) for file in files]
    for row in await scope.fetch(
        SQL["by_others_since"],
        numbers=[number for number, _ in asked],
        files=[file for _, file in asked],
        times=[touched[number].first.at for number, _ in asked],
        positions=[touched[number].first.position for number, _ in asked],
        own_sessions=own_sessions,
        own_terminal=own_terminal,
        outlines=True,
        limit=_MOST_LATER_CHANGES,
    ):
        if len(changes := later[row["number"]]) < _MOST_LATER_CHANGES:
            changes.append(change_of(StoredChange.of(row)))
    return later
