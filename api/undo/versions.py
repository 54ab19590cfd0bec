"""Taking one step out of one file, given its three versions."""

import stat

from api.undo.line_merge import Clash
from api.undo.text_merge import has_same_lines, is_binary, without_change
from api.undo.tree import LINK_MODE, is_link
from projections.queries.undo.work import FileState

_USUAL_MODE = 0o644


class UnmergeableError(Exception):
    """A conflict that markers cannot show."""


def restored(before: FileState) -> FileState:
    if is_link(before):
        return FileState(before.content, LINK_MODE)
    return FileState(before.content, stat.S_IFREG | stat.S_IMODE(before.mode or _USUAL_MODE))


def is_unchanged(current: FileState, left: FileState) -> bool:
    """Other clones have other line endings and another umask, which nobody would call a change."""
    is_mode_kept = not left.mode or not (left.mode ^ (current.mode or 0)) & stat.S_IXUSR
    return (
        is_link(current) == is_link(left) and is_mode_kept and has_same_lines(current.content, left.content)
    )


def without_step(current: FileState, before: FileState, after: FileState) -> tuple[FileState, list[Clash]]:
    now, old, left = ((state.content, is_link(state)) for state in (current, before, after))
    clashes: list[Clash] = []
    if now == left and is_link(before) != is_link(current):
        return restored(before), clashes
    if now == left:
        content = before.content
    elif old in (now, left):
        content = current.content
    elif any(is_link(state) or is_binary(state.content) for state in (current, before, after)):
        raise UnmergeableError("it has changed since, and it is not text")
    else:
        content, clashes = without_change(current.content, before.content, after.content)
    return FileState(content, _mode(current, before, after)), clashes


def _mode(current: FileState, before: FileState, after: FileState) -> int | None:
    """Only the bits that the step changed go back."""
    if not (current.mode and before.mode and after.mode) or any(map(is_link, (current, before, after))):
        return current.mode
    changed = stat.S_IMODE(before.mode ^ after.mode)
    return current.mode & ~changed | before.mode & changed
