"""The imported commands that deleted, renamed or cut into a file. A transcript has no edit for these."""

from datetime import datetime, timedelta
from itertools import product
from posixpath import join
from typing import NamedTuple

from ingest.content.paths import file_name, folders_above, normal_path
from ingest.events.conversation import Command
from ingest.events.files import Edit
from ingest.shell.evidence import PathSet
from ingest.shell.reach import LAYOUT, reach_of
from projections.queries.blame.lines import is_imported
from projections.queries.changes import StoredChange
from projections.queries.files import Repository
from projections.queries.logs import decode_log
from projections.queries.review.replies import ChangedFile, TracedFile
from projections.queries.scope import BEGINNING, END, Scope, queries_beside
from projections.queries.sessions import sessions_by_id

SQL = queries_beside(__file__)
_MOST_COMMANDS = 2000
_BEFORE_BASE = timedelta(days=7)  # a branch that was rebased or merged late is older than its base
_QUOTED = 24  # the characters of a line that a command must hold


class _Run(NamedTuple):
    """One run of a command that may have changed files."""

    id: str
    at: datetime
    text: str
    folders: list[str]  # where it ran, and those above, one of which is the repository's
    deleted: PathSet
    emptied: PathSet  # the paths that it deleted or moved away from
    written: PathSet

    def quotes(self, passage: list[str], removers: list[str | None]) -> bool:
        """Whether it holds the start of a removed line that has no remover yet."""
        starts = (
            line.strip()[:_QUOTED] for line, remover in zip(passage, removers, strict=True) if not remover
        )
        return any(len(start) == _QUOTED and start in self.text for start in starts)


class Gap(NamedTuple):
    """A changed file, and the answer that its edits give."""

    file: ChangedFile
    repository: Repository
    answer: TracedFile

    @property
    def name(self) -> str:
        """Within the repository, before the change."""
        return self.repository.name_of(normal_path(self.file.old_file_path or self.file.file_path))

    @property
    def lacks_remover(self) -> bool:
        return any(None in passage for passage in self.answer.removed)

    @property
    def lacks_mover(self) -> bool:
        """Nothing explains that the file is gone from where it was."""
        return (
            not self.answer.renamed_by
            if self.file.old_file_path
            else self.file.is_deleted and self.lacks_remover
        )


async def credit_commands(
    scope: Scope, gaps: list[Gap], edits: list[StoredChange], since: datetime, until: datetime
) -> list[str]:
    """Fills the gaps in the answers with the ids of commands, and gives those. `edits` made the diff."""
    since = min([since, *(change.at for change in edits)])
    sessions = [*{change.session for change in edits if change.session and is_imported(change)}]
    used = []
    if gone := [gap for gap in gaps if gap.lacks_mover]:
        start = max(since, BEGINNING + _BEFORE_BASE) - _BEFORE_BASE
        for run, gap in product(await _runs_holding(scope, ["rm ", "mv "], start, until), gone):
            if gap.lacks_mover and await _reaches(scope, run, run.emptied, gap.repository, gap.name):
                used.append(run.id)
                if gap.file.old_file_path:
                    gap.answer.renamed_by = run.id
                else:
                    gap.answer.removed = [[each or run.id for each in ids] for ids in gap.answer.removed]
    if sessions and (cut := [gap for gap in gaps if gap.lacks_remover]):
        runs = await _runs_holding(scope, [*{file_name(gap.name) for gap in cut}], since, until, sessions)
        for run, gap in product(runs, cut):
            quoted = [
                ids
                for texts, ids in zip(gap.file.removed, gap.answer.removed, strict=True)
                if run.quotes(texts, ids)
            ]
            if quoted and await _reaches(scope, run, run.written, gap.repository, gap.name):
                used.append(run.id)
                for ids in quoted:
                    ids[:] = [each or run.id for each in ids]
    return list(dict.fromkeys(used))


async def deletions_after(scope: Scope, changes: list[StoredChange]) -> dict[str, StoredChange]:
    """By an edit's id, the first command after it that deleted its file by name, as an edit of that file."""
    if not changes:
        return {}
    names = [*{file_name(change.file.path) for change in changes}]
    runs = await _runs_holding(scope, names, min(change.at for change in changes), END)
    deleting = [run for run in reversed(runs) if run.deleted.named]
    deletions = {}
    for change in changes if deleting else ():
        repository = await Repository.around(scope, change.file.path, change.edit.place)
        name = repository.name_of(change.file.path)
        for run in deleting:
            if run.at > change.at and await _reaches(scope, run, run.deleted, repository, name):
                for deletion in await runs_as_changes(scope, [run.id]):
                    deletion.edit.path, deletion.edit.change_type = change.edit.path, "deleted"
                    deletions[change.id] = deletion
                break
    return deletions


async def _runs_holding(
    scope: Scope, words: list[str], since: datetime, until: datetime, sessions: list[str] | None = None
) -> list[_Run]:
    """The imported commands that have one of the words, newest first."""
    hints = [word.encode() for word in words]
    values = {"since": since, "until": until, "sessions": sessions, "most": _MOST_COMMANDS}
    runs = []
    for session, position, at, body in await scope.fetch(SQL["holding"], hints=hints, **values):
        command = decode_log(body)
        if not (isinstance(command, Command) and command.source == "transcript" and command.place):
            continue
        if command.place.cwd and any(word in command.command for word in words):
            folder = join(normal_path(command.place.cwd), normal_path(command.folder or ".")).removesuffix(
                "/."
            )
            runs.append(_run(f"{position}@{session}", at, command.command, folder))
    return [run for run in runs if run.emptied.named or run.written.named]


def _run(run_id: str, at: datetime, command: str, folder: str) -> _Run:
    reach = reach_of(command, folder)
    is_cleaning = any(call[0] == "clean" for call in reach.git_calls)  # which takes no file that git tracks
    emptied = [path for path, kinds, _ in reach.targets if kinds == "d" and not is_cleaning]
    written = [path for path, kinds, effect in reach.targets if "m" in kinds and effect != LAYOUT]
    folders = [*{above for each in reach.folders for above in folders_above(f"{each}/.")}]
    return _Run(run_id, at, command, folders, PathSet(reach.removed), PathSet(emptied), PathSet(written))


async def _reaches(scope: Scope, run: _Run, paths: PathSet, repository: Repository, name: str) -> bool:
    """Whether `paths`, which are the run's, hold the file of that name in some copy of the repository."""
    found = [path for folder in run.folders if (path := join(folder, name)) in paths]
    return bool(found) and name in (await repository.names(scope, found)).values()


async def runs_as_changes(scope: Scope, ids: list[str]) -> list[StoredChange]:
    """Each run as an edit of no file, by which its request is found as any edit's is."""
    asked = [each.partition("@") for each in ids]
    sessions = await sessions_by_id(scope, (session for _, _, session in asked))
    positions = [int(position) for position, _, _ in asked]
    changes = []
    for session, position, at, body in await scope.fetch(
        SQL["by_position"], sessions=list(sessions), positions=positions
    ):
        command = decode_log(body)
        context = {name: getattr(command, name) for name in ("prompt_id", "agent_id", "ai_tool", "model")}
        edit = Edit(path="", change_type="modified", tool_name="shell", **context)
        changes.append(
            StoredChange(f"{position}@{session}", position, at, at, sessions[session].actor, session, edit)
        )
    return changes
