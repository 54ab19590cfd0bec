"""What the record says against taking an edit back. Each reason completes "The file is left alone: …"."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ingest.content.diffs import ReportedHunk, parse_hunks
from ingest.content.paths import normal_path
from ingest.events.conversation import Command
from ingest.events.files import Edit
from ingest.masking.credentials import MASK
from ingest.shell.programs import only_reads
from ingest.shell.reach import ANY, COPY, LITERAL, reach_of
from projections.queries.authorship import is_bystander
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


def command_of(edit: Edit) -> str | None:
    """The tool call whose effects are undone together: a shell command's."""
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
    """For each edit of a call that the record holds only in part, what is missing. Give it whole calls."""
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
    """Naming a file settles whose work it is. It never makes undo delete what may be the only copy."""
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
