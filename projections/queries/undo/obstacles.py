"""What the record says against taking edits back. Only the machine with the files can find a conflict.

Each reason completes the sentence "The file is left alone: …".
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ingest.content.diffs import ReportedHunk, parse_hunks
from ingest.content.paths import normal_path
from ingest.events.conversation import Command
from ingest.events.files import Edit
from ingest.masking.credentials import MASK
from ingest.shell.programs import only_reads
from ingest.shell.reach import ANY, COPY, LITERAL, reach_of
from projections.queries.authorship import is_bystander, judge
from projections.queries.changes import StoredChange
from projections.queries.logs import decode_log
from projections.queries.scope import Scope, queries_beside

SQL = queries_beside(__file__)
NO_RECORD = "there is no exact record of what it held before"
NOT_ITS_WORK = "it changed while a command ran, but nothing shows that the command changed it"
_BY_NAME = "name it with --file to undo it anyway"
# Other tools' hooks report a Write against git's version, which may hold a person's work too.
_TRUSTED_FRAGMENTS = ("Edit", "MultiEdit")
_AGENTS_FOLDER = re.compile(r"/\.(?:claude|codex|copilot|cursor|gemini)/(?!worktrees/)")
_SOURCE_NAME = re.compile(r"[\w*]\.(?!(?:log|out|tmp|bak|test|pid|prof)$)[a-z]\w{0,5}$")
_CHANGE_TYPES = {"m": "modified", "am": "added", "d": "deleted"}
_SIGNS_OF_LOSS = ("\n...", "\n\\", "REDACTED", "\ufffd", MASK.decode())
_OUTSIDE = "it is outside the repository"


def command_of(edit: Edit) -> str | None:
    """The id of the shell command that made the edit, if one did. Its edits are undone together."""
    return edit.tool_use_id if edit.inferred else None


def is_agents_own_file(path: str) -> bool:
    """A plan or a note that an agent keeps in its own folder. Outside the project, that is not its work."""
    return bool(_AGENTS_FOLDER.search(path))


async def unrecorded_edits(scope: Scope, session: str, changes: Sequence[StoredChange]) -> list[StoredChange]:
    """Stand-ins for what commands such as `sed -i` and `rm` did in a session that no hook watched."""
    if not changes or any(change.edit.source != "transcript" for change in changes):
        return []
    recorded = {(change.edit.tool_use_id, change.edit.path) for change in changes}
    found = []
    for position, at, body in await scope.fetch(SQL["commands"], session=session):
        command = decode_log(body)
        if not isinstance(command, Command) or command.source != "transcript" or not command.place:
            continue
        for path, change_type in _plainly_written(
            command, command.place.root or command.place.cwd or ""
        ).items():
            if (command.tool_use_id, path) not in recorded:
                edit = Edit(path=path, change_type=change_type, inferred=True, evidence="command")
                edit.tool_use_id, edit.prompt_id, edit.place = (
                    command.tool_use_id,
                    command.prompt_id,
                    command.place,
                )
                found.append(
                    StoredChange(f"{position}:{path}", position, at, at, changes[0].actor, session, edit)
                )
    return found


def _plainly_written(command: Command, project: str) -> dict[str, str]:
    """The project's files that a command's text is sure to change, and how. Formatters do not count."""
    if only_reads(command.command):
        return {}
    folder = os.path.join((command.place and command.place.cwd) or project, command.folder or "")
    written: dict[str, str] = {}
    for path, kinds, text in reach_of(command.command, os.path.normpath(folder)).targets:
        is_source = _SOURCE_NAME.search(path) and path.startswith(f"{project}/")
        if is_source and kinds in _CHANGE_TYPES and text in (ANY, COPY, LITERAL):
            written.setdefault(path, _CHANGE_TYPES[kinds])
    return written


def gaps_in_calls(changes: Iterable[StoredChange]) -> dict[str, str]:
    """For each edit of a call that the record holds only in part, what is missing.

    `changes` must hold every recorded edit of each call.
    """
    calls: dict[str | None, list[StoredChange]] = defaultdict(list)
    for change in changes:
        calls[change.edit.tool_use_id].append(change)
    gaps = {}
    for call in calls.values():
        own = [change for change in call if not is_bystander(change.edit)]
        size = max((change.edit.call_size or 0 for change in own), default=0)
        gap = next((change.edit.unseen for change in own if change.edit.unseen), None)
        if not gap and len(own) < size:
            gap = f"changed {size:,} files, of which the record has {len(own):,}"
        deleted = {change.file.path for change in call if change.edit.change_type == "deleted"}
        for change in own:
            origin = change.edit.moved_from
            if gap:
                gaps[change.id] = f"its command {gap}"
            elif origin and normal_path(origin) not in deleted:
                gaps[change.id] = f"it was moved from {origin}, and the record lacks that file"
    return gaps


def obstacle_of(edit: Edit, gap: str | None, is_named: bool = False) -> str | None:
    """Why the edit cannot be taken back, or None.

    Naming the file with --file settles whose work it is. It never makes undo delete what may be the only
    copy.
    """
    if edit.withheld:
        return "its content is kept out of the record"
    if gap and (not is_named or edit.change_type == "added" or edit.patch is None):
        return gap
    is_exact = edit.patch is not None and edit.before and edit.after
    if MASK.decode() in edit.path or not (is_exact or fragment_of(edit)):
        return NO_RECORD
    if edit.evidence == "mixed" and not is_named:
        return f"someone else seems to have written to it while the command ran; {_BY_NAME}"
    if edit.overlapped and not is_named:
        return f"a command changed it while other work on it was under way; {_BY_NAME}"
    return None


def fragment_of(edit: Edit) -> list[ReportedHunk]:
    """The hunks of an edit that is known only by its diff, if they say in full what it replaced by what."""
    is_trusted = edit.source != "api" or edit.tool_name in _TRUSTED_FRAGMENTS
    if edit.patch is not None or edit.change_type != "modified" or edit.moved_from or not is_trusted:
        return []
    diff = (edit.diff or b"").decode(errors="replace")
    hunks = [] if any(sign in f"\n{diff}" for sign in _SIGNS_OF_LOSS) else parse_hunks(diff)
    return hunks if all(hunk.old_lines and hunk.new_lines for hunk in hunks) else []


class Outlook(NamedTuple):
    """What an undo of some edits would find, for the page to show."""

    edits: int
    standing: int  # those that no undo has taken back
    obstacles: dict[str, str]  # by path, why a file cannot be taken back
    has_some: bool  # there is a file with no obstacle
    has_fragments: bool  # one of those has an edit that is known only in part


@dataclass(frozen=True)
class Prospects:
    """What is known about undoing a session's edits. `of` gives the outlook for any of them."""

    undone: set[str]
    unrecorded: list[StoredChange]

    def of(self, changes: Sequence[StoredChange]) -> Outlook:
        prompts = {change.edit.prompt_id for change in changes}
        own = [change for change in changes if _is_work(change.edit)]
        standing = [change for change in own if change.id not in self.undone]
        unrecorded = [change for change in self.unrecorded if standing and change.edit.prompt_id in prompts]
        gaps = gaps_in_calls(changes)
        obstacles = {
            change.edit.path: reason
            for change in (*standing, *unrecorded)
            if (
                reason := _OUTSIDE
                if _is_outside(change.edit)
                else obstacle_of(change.edit, gaps.get(change.id))
            )
        }
        broken = {command_of(change.edit) for change in standing if change.edit.path in obstacles} - {None}
        stuck = {*obstacles, *(change.edit.path for change in standing if command_of(change.edit) in broken)}
        free = [change.edit for change in standing if change.edit.path not in stuck]
        has_fragments = any(edit.patch is None for edit in free)
        return Outlook(len(own), len(standing), obstacles, bool(free), has_fragments)


async def undo_prospects(scope: Scope, changes: Sequence[StoredChange]) -> Prospects:
    """The prospects for edits of one session.

    An edit counts as undone once the reader, or whoever made it, has taken it back in any clone.
    """
    if not changes:
        return Prospects(set(), [])
    await judge(scope, changes)
    actors = {change.id: change.actor for change in changes}
    rows = await scope.fetch(SQL["undone"], ids=list(actors))
    undone = {change_id for change_id, actor in rows if actor in (scope.reader, actors[change_id])}
    unrecorded = await unrecorded_edits(scope, changes[0].session or "", changes)
    # A file that a command made may be long gone, and only the machine can tell.
    return Prospects(undone, [change for change in unrecorded if change.edit.change_type != "added"])


def _is_work(edit: Edit) -> bool:
    return not is_bystander(edit) and not (_is_outside(edit) and is_agents_own_file(edit.path))


def _is_outside(edit: Edit) -> bool:
    """The hook names the worktree of each file that has one. A transcript knows only the session's folder."""
    folder = edit.place and (edit.place.root or edit.place.cwd)
    is_within = not folder or edit.path.startswith(f"{folder}/")
    return not is_within and (
        edit.source == "hook" or edit.path.startswith("/tmp/") or is_agents_own_file(edit.path)
    )
