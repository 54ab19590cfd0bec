"""An agent's edit tools: the files are read just before the call and just after it."""

import os
import stat

from ingest.capture.hook.activity import EDITING, Activity
from ingest.capture.hook.session import OpenCall, Session
from ingest.capture.hook.steps import ToolCall
from ingest.capture.hook.versions import Version, read_version, stat_version
from ingest.capture.ignoring import ignored
from ingest.capture.preferences import is_paused
from ingest.capture.private_files import digest
from ingest.capture.worktree import Worktree, find_worktree
from ingest.content.paths import is_secret_file
from sql.system import spelled_on_disk

Replacement = tuple[bytes, bytes, bool]


def before_edit(session: Session, call: ToolCall) -> None:
    files = {path: vars(_version(path, named)) for path, named in _wanted_files(session, call).items()}
    OpenCall(session, call).open({"files": files, "asked": list(map(session.absolute, call.paths))})
    for path in files:
        if worktree := find_worktree(path):
            Activity(worktree, session.id).announce(EDITING, digest(path), {"path": path})


def after_edit(session: Session, call: ToolCall) -> None:
    from ingest.capture.hook.changes import Change, record_change

    seen = OpenCall(session, call).close()
    if seen is None or call.failed:
        return
    if "asked" in seen and seen["asked"] != list(map(session.absolute, call.paths)):
        del seen["files"]  # the agent corrected the path, so another file was read beforehand
    if call.is_unfamiliar and "files" not in seen:
        return
    names = {path: named for named in call.paths for path in files_behind(session.absolute(named))}
    for path in seen["files"] if "files" in seen else _wanted_files(session, call):
        worktree, named = find_worktree(path), names.get(path, path)
        after = _version(path, named)
        snapshot = Version(**seen["files"][path]) if "files" in seen else None
        before = snapshot or Version(after.mode or stat.S_IFREG)
        if not stat.S_ISLNK(after.mode):
            before = _best_before(call, snapshot, after) or before
        change = Change(worktree, path, before, after)
        is_repeat = not snapshot and change.ledger.entry_of(session.id).get("stamp") == after.stamp
        if before.is_same(after) or is_repeat or (not snapshot and stat.S_ISLNK(after.mode)):
            continue
        if not before.is_known and after.is_known:
            change.edit.diff = _fragment(call)
        if named in call.moved_from and not before.mode:
            change.edit.moved_from = _canonical(session.absolute(call.moved_from[named]))
        record_change(session, change, seen["id"], call.name)
        if worktree:
            Activity(worktree, session.id).withdraw(EDITING, digest(path))


def _wanted_files(session: Session, call: ToolCall) -> dict[str, str]:
    """Each file that the call may change and that may be recorded, with the name that the agent used."""
    wanted: dict[str, str] = {}
    for named in call.paths:
        files = files_behind(session.absolute(named))
        if not any(_is_left_out(path, find_worktree(path)) for path in files):
            wanted |= dict.fromkeys(files, named)
    return wanted


def _is_left_out(path: str, worktree: Worktree | None) -> bool:
    return is_paused(os.path.dirname(path), worktree) or bool(ignored([path], worktree))


def files_behind(path: str) -> list[str]:
    """A tool may write through a symlink, or replace or delete the link itself."""
    own = _canonical(path)
    return [own, os.path.realpath(path)] if os.path.islink(own) else [own]


def _canonical(path: str) -> str:
    """The path in the file system's own letter case, and past any linked folder inside the worktree."""
    path = spelled_on_disk(path)
    folder, name = os.path.split(path)
    real, worktree = os.path.realpath(folder), find_worktree(folder)
    if worktree is None or real == folder:
        return path
    return os.path.normpath(os.path.join(worktree.root, os.path.relpath(real, worktree.real_root), name))


def _version(path: str, named: str) -> Version:
    return stat_version(path) if is_secret_file(named) else read_version(path)


def _best_before(call: ToolCall, snapshot: Version | None, after: Version) -> Version | None:
    """The file before the edit: the snapshot if it fits the edit, else what the agent's account implies."""
    if snapshot is None and call.created:
        return Version()
    if after.content is None or (snapshot and snapshot.content is None):
        return snapshot
    if not call.replacements:
        is_stated = snapshot is None and call.original is not None
        return Version(after.mode, _encoded(call.original or "", False)) if is_stated else snapshot
    if snapshot and _applied(_unix(snapshot.content or b""), _replacements(call, False)) == _unix(
        after.content
    ):
        return snapshot
    # Agents quote a CRLF file with plain line feeds.
    for crlf in (True, False) if after.content.count(b"\r\n") == after.content.count(b"\n") > 0 else (False,):
        replacements = _replacements(call, crlf)
        stated = None if call.original is None else _encoded(call.original, crlf)
        for content in (stated, _reversed(after.content, replacements)):
            if content is not None and _applied(content, replacements) == after.content:
                return Version(snapshot.mode if snapshot else after.mode, content)
    return snapshot


def _fragment(call: ToolCall) -> bytes | None:
    lines = [
        sign + line + b"\n"
        for old, new, _ in _replacements(call, False)
        for sign, text in ((b"-", old), (b"+", new))
        for line in text.splitlines()
    ]
    return b"".join(lines) or None


def _replacements(call: ToolCall, crlf: bool) -> list[Replacement]:
    return [(_encoded(old, crlf), _encoded(new, crlf), all_) for old, new, all_ in call.replacements]


def _applied(content: bytes, replacements: list[Replacement]) -> bytes:
    for old, new, everywhere in replacements:
        content = content.replace(old, new, -1 if everywhere and old else 1)
    return content


def _reversed(content: bytes, replacements: list[Replacement]) -> bytes | None:
    """None unless there is just one way back."""
    for old, new, _ in reversed(replacements):
        if not old or not new or content.find(new) != content.rfind(new):
            return None
        content = content.replace(new, old)
    return content


def _encoded(text: str, crlf: bool) -> bytes:
    content = text.encode(errors="replace")
    return _unix(content).replace(b"\n", b"\r\n") if crlf else content


def _unix(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")
