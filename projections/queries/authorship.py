"""Whether an edit is the agent's work, or only happened while one of its commands ran."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from ingest.events.conversation import Command
from ingest.events.files import Edit, Evidence
from ingest.shell.evidence import Witness
from ingest.shell.reach import Reach, reach_of
from projections.queries.changes import StoredChange
from projections.queries.scope import Scope, queries_beside
from projections.views.changes import WITHOUT_AUTHOR

SQL = queries_beside(__file__)
_decode = msgspec.msgpack.Decoder(Command).decode


async def authorless(scope: Scope, changes: Iterable[StoredChange]) -> set[str]:
    """The ids of the edits whose lines nothing shows to be an agent's."""
    changes = [change for change in changes if change.edit.inferred]
    await judge(scope, changes)
    return {change.id for change in changes if change.edit.evidence in WITHOUT_AUTHOR}


async def judge(scope: Scope, changes: Iterable[StoredChange]) -> list[tuple[Reach, list[Edit]]]:
    """Gives `evidence` to the edits that the first release's hook stored, from their commands and output.

    Returns what each of those commands could reach, with its edits.
    """
    calls: dict[tuple[str | None, str | None], list[StoredChange]] = defaultdict(list)
    for change in changes:
        edit = change.edit
        if edit.inferred and edit.evidence is None and edit.source == "hook":
            calls[change.session, edit.tool_use_id].append(change)
    if not calls:
        return []
    sessions, ids = zip(*calls, strict=True)
    times = [own[0].at for own in calls.values()]
    rows = await scope.fetch(SQL["commands"], sessions=sessions, ids=ids, times=times)
    commands = {(session, call): _decode(body) for session, call, body in rows}
    judged = []
    for call, own in calls.items():
        edits, command = [change.edit for change in own], commands.get(call, Command(command=""))
        reaches = [reach_of(command.command, folder) for folder in _folders_of(edits[0])]
        witnesses = [Witness(reach, command.output) for reach in reaches]
        for edit in edits:
            edit.evidence = _best(_evidence_of(witness, edit) for witness in witnesses)
        _join_moves(edits)
        judged.append((reaches[0], edits))
    return judged


def _folders_of(edit: Edit) -> list[str]:
    """The folder that was recorded is the one where the command ended, so it may have begun at the root."""
    folders = (edit.place.cwd, edit.place.root) if edit.place else ()
    return [folder for folder in dict.fromkeys(folders) if folder] or ["/"]


def _evidence_of(witness: Witness, edit: Edit) -> Evidence:
    hunks = edit.patch or []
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
