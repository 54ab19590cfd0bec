"""Rebuilds a file's latest content from fragments. Lines that none of them shows stay unknown."""

from collections.abc import Sequence

from ingest.content.patches import PatchMismatchError, apply_patch, content_hash, split_lines
from ingest.events.files import Edit, Hunk
from ingest.limits import MAX_BLAMED_LINES
from projections.queries.blame.fragments import Piece, pieces_of
from projections.queries.blame.lines import Line, content_of
from projections.queries.blame.record import Record
from projections.queries.changes import StoredChange
from projections.queries.scope import Scope

UNKNOWN = b"\0\0\n"


async def rebuilt_content(
    scope: Scope, record: Record, path: str, seen: tuple[str | None, list[Line]] | None
) -> tuple[bytes, bool]:
    """The content, and whether it is whole. `seen` is the last version that is known whole."""
    changes = [change for change in record.changes if change.file.path == path]
    start, content = _after_whole_version(changes, seen)
    for guess in reversed(record.checkpoints):
        first = next((index for index, each in enumerate(changes) if each.session == guess.session), -1)
        if (
            not guess.change_id
            and guess.file.path == path
            and (first > start or (first == 0 and not content))
        ):
            start, content = first, await guess.content(scope) or b""
            break
    is_whole = bool(content)
    for change in changes[start:]:
        applied = _applied(content, change.edit)
        if applied is None or (is_whole and not content_hash(applied).startswith(change.edit.after or "")):
            applied, is_whole = _applied(b"", change.edit), False
        content = applied or b""
        is_whole = is_whole or content_hash(content).startswith(change.edit.after or "unknown")
    return content, is_whole


def _after_whole_version(
    changes: Sequence[StoredChange], seen: tuple[str | None, list[Line]] | None
) -> tuple[int, bytes]:
    for index in reversed(range(len(changes))) if seen and seen[0] else ():
        edit = changes[index].edit
        if seen and seen[0] in (edit.before, edit.after):
            return index + (seen[0] == edit.after), content_of(seen[1])
    return 0, b""


def _applied(content: bytes, edit: Edit) -> bytes | None:
    pieces = pieces_of(edit)
    if len(pieces) == 1 and not pieces[0].old and pieces[0].start is None:
        return b"".join(pieces[0].new) if edit.tool_name == "Write" or edit.change_type == "added" else None
    for piece in pieces:
        changed = _replaced(content, piece) if piece.start is None else _placed(content, piece, piece.start)
        if changed is None:
            return None
        content = changed
    return content if pieces else None


def _replaced(content: bytes, piece: Piece) -> bytes | None:
    old, new = (b"".join(lines).removesuffix(b"\n") for lines in (piece.old, piece.new))
    if not old or content.count(old) != 1:
        return None
    return content.replace(old if piece.new else old + b"\n" * (old + b"\n" in content), new)


def _placed(content: bytes, piece: Piece, start: int) -> bytes | None:
    lines, end = split_lines(content), start + len(piece.old)
    if end > MAX_BLAMED_LINES:
        return None
    lines += [UNKNOWN] * (end - len(lines))
    for index, old in enumerate(piece.old, start):
        if lines[index] == UNKNOWN or lines[index].rstrip() == old.rstrip():
            lines[index] = old
    try:
        apply_patch(lines, [Hunk(start, b"".join(piece.old), b"".join(piece.new))])
    except PatchMismatchError:
        return None
    return b"".join(lines)
