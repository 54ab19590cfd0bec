"""Whether an edit is the agent's work, or only happened while one of its commands ran."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from ingest.events.conversation import Command
from ingest.events.files import Edit, Evidence, Input
from ingest.shell.evidence import PathSet, Witness, has_wildcard
from ingest.shell.reach import Reach, reach_of
from projections.queries.changes import StoredChange
from projections.queries.scope import Scope, queries_beside
from projections.views.changes import WITHOUT_AUTHOR, has_large_patch

SQL = queries_beside(__file__)
_OLD_LIMIT = 5000  # the first release recorded no more of a command's changes
_decode = msgspec.msgpack.Decoder(Command).decode


async def authorless(scope: Scope, changes: Iterable[StoredChange]) -> set[str]:
    """The ids of the edits whose lines nothing shows to be an agent's."""
    changes = [change for change in changes if change.edit.inferred]
    await judge(scope, changes)
    return {change.id for change in changes if change.edit.evidence in WITHOUT_AUTHOR}


def is_bystander(edit: Edit) -> bool:
    """Whether the file merely changed while a command ran. Call `judge` first."""
    return edit.evidence == "none"


def is_unjudged(edit: Edit) -> bool:
    return edit.inferred and edit.evidence is None and edit.source == "hook"


async def judge(scope: Scope, changes: Iterable[StoredChange]) -> None:
    """Fills in what the first release's hook did not record of its edits, from their commands and output."""
    calls: dict[tuple[str | None, str | None], list[StoredChange]] = defaultdict(list)
    for change in changes:
        if is_unjudged(change.edit):
            calls[change.session, change.edit.tool_use_id].append(change)
    if not calls:
        return
    sessions, ids = zip(*calls, strict=True)
    times = [own[0].at for own in calls.values()]
    rows = await scope.fetch(SQL["commands"], sessions=sessions, ids=ids, times=times)
    commands = {(session, call): _decode(body) for session, call, body in rows}
    for call, own in calls.items():
        edits, command = [change.edit for change in own], commands.get(call, Command(command=""))
        reaches = [reach_of(command.command, folder) for folder in _folders_of(edits[0])]
        witnesses = [Witness(reach, command.output) for reach in reaches]
        for edit in edits:
            edit.evidence = _best(_evidence_of(witness, edit) for witness in witnesses)
        _join_moves(edits)
        _note_gaps(reaches[0], edits)


def _folders_of(edit: Edit) -> list[str]:
    """The folder that was recorded is the one where the command ended, so it may have begun at the root."""
    folders = (edit.place.cwd, edit.place.root) if edit.place else ()
    return [folder for folder in dict.fromkeys(folders) if folder] or ["/"]


def _evidence_of(witness: Witness, edit: Edit) -> Evidence:
    hunks = [] if has_large_patch(edit) else edit.patch or []  # an outline must get the same verdict
    removed, added = b"".join(hunk.removed for hunk in hunks), b"".join(hunk.added for hunk in hunks)
    start = hunks[0].above + hunks[0].added[:1000] if hunks else b""
    return witness.evidence(edit.path, edit.change_type, removed, added, start=start)


def _best(found: Iterator[Evidence]) -> Evidence:
    return min(found, key=lambda evidence: (evidence == "none", evidence == "mixed"))


def _join_moves(edits: list[Edit]) -> None:
    """Evidence for one end of a move is evidence for the other."""
    deletions = {edit.path: edit for edit in edits if edit.change_type == "deleted"}
    for edit in edits:
        if origin := deletions.get(edit.moved_from or ""):
            edit.evidence = origin.evidence = _best(end.evidence or "none" for end in (edit, origin))


def _note_gaps(reach: Reach, edits: list[Edit]) -> None:
    """A command that moves or removes a file, and has no edit of it, took something outside the record."""
    if not (own := [edit for edit in edits if edit.evidence != "none"]):
        return
    made = PathSet([path for path, kinds, _ in reach.targets if kinds == "am"])
    taken = PathSet([path for path, kinds, _ in reach.targets if "d" in kinds])
    sources = [path for path, is_converted in reach.inputs.items() if is_converted and path not in made.named]
    paths = [edit.path for edit in edits]
    unrecorded = [path for path in sources if not any(map(PathSet([path]).__contains__, paths))]
    if len(edits) >= _OLD_LIMIT:
        own[0].unseen = f"changed more than the {_OLD_LIMIT:,} files that were recorded"
    elif gone := next((path for path in unrecorded if path in taken), None):
        own[0].unseen = f"moved or removed {gone}, which is not in the record"
    # Words that are not files are read as files too, so only those that look like one count.
    own[0].inputs = tuple(
        Input(path) for path in unrecorded if re.search(r"\w\.\w+$", path) and not has_wildcard(path)
    )
