"""Choosing the edits that an undo takes back. The machine that holds the files does the merging."""

from collections.abc import AsyncIterator, Sequence
from typing import Annotated

from msgspec import Meta

from ingest.events.base import Place
from ingest.events.fields import FilePath, Id
from ingest.refusals import InvalidError, NotFoundError
from projections.queries.changes import StoredChange, change_rows
from projections.queries.listing import Question
from projections.queries.prompts import Prompt, numbered_prompts, prompts_behind
from projections.queries.replies import Answer
from projections.queries.scope import END, Scope, queries_beside
from projections.queries.sessions import session_starting_with, sessions_by_id
from projections.queries.undo.locating import Asker, Located, by_file, locate
from projections.queries.undo.steps import NotExactError, checkpointed_starts, later_paths, steps_of
from projections.queries.undo.work import FileWork, LeftAlone, Subject, Work
from projections.views.files import file_at

SQL = queries_beside(__file__)
_OVERLAPPED = "a shell command changed it while other work ran; name it with --file to undo it anyway"


class UndoQuestion(Question, kw_only=True):
    roots: Annotated[
        list[FilePath],
        Meta(min_length=1, max_length=8, description="The worktree's real path, then other spellings of it."),
    ]
    place: Annotated[Place, Meta(description="Its remotes and root commit tell its other clones.")] = Place()
    session_id: (
        Annotated[Id, Meta(description="An id or its start. Else the last prompt is chosen.")] | None
    ) = None
    prompt: Annotated[int, Meta(ge=1, description="Which of the session's prompts, from 1.")] | None = None
    paths: Annotated[
        tuple[FilePath, ...],
        Meta(max_length=1000, description="Only these files and folders, relative to the root."),
    ] = ()
    passed_over: Annotated[
        frozenset[Id], Meta(description="Edits that the files no longer hold, of prompts that are undone.")
    ] = frozenset()


class UndoAnswer(Answer, kw_only=True):
    work: Work


async def plan_undo(scope: Scope, question: UndoQuestion) -> UndoAnswer:
    """The exact versions of each file before and after a session's or a prompt's work. It changes nothing."""
    asker = Asker(question.place, question.roots)
    if question.session_id:
        session = await session_starting_with(scope, question.session_id)
        return UndoAnswer(work=await _named_work(scope, asker, question, session))
    tried: set[str] = set()
    async for change in _standing_edits(scope, asker, question.paths):
        if change.id in tried or change.session is None:
            continue
        if question.prompt:
            return UndoAnswer(work=await _named_work(scope, asker, question, change.session))
        [prompt] = await prompts_behind(scope, [change])
        chosen = await _edits_of_prompt(scope, await _edits_of(scope, change.session), prompt)
        work = await _work(scope, asker, question, await _subject(scope, change.session, prompt), chosen)
        has_more = any(not question.passed_over.issuperset(file.change_ids) for file in work.files)
        if has_more or (work.left_alone and not work.already_undone):
            return UndoAnswer(work=work)
        tried.update(change.id for change in chosen)
    where = ", ".join(question.paths) or asker.roots[0]
    raise NotFoundError(
        f"No recorded work in {where} is left to undo; "
        "for work from another clone, name a session that `backstory sessions` lists."
    )


async def _named_work(scope: Scope, asker: Asker, question: UndoQuestion, session: str) -> Work:
    chosen, prompt = await _edits_of(scope, session), None
    if question.prompt:
        prompts = await numbered_prompts(scope, session)
        if not (prompt := prompts.get(question.prompt)):
            known = f"its prompts are 1 to {len(prompts)}" if prompts else "none of its prompts is recorded"
            raise InvalidError(f"Session {session} has no prompt {question.prompt}; {known}.")
        chosen = await _edits_of_prompt(scope, chosen, prompt)
    return await _work(scope, asker, question, await _subject(scope, session, prompt), chosen)


async def _standing_edits(scope: Scope, asker: Asker, paths: Sequence[str]) -> AsyncIterator[StoredChange]:
    """The edits made in this worktree that are not taken back, newest first."""
    targets = [f"{root}/{path}" for root in asker.roots for path in paths] or asker.roots
    files = await scope.fetch(SQL["files_within"], paths=[file_at(target).path for target in targets])
    values = {"files": [file for (file,) in files], **_worktree(scope, asker)}
    before, position = END, 0
    while rows := await scope.fetch(SQL["standing"], **values, before=before, before_position=position):
        for change in map(StoredChange.of, rows):
            # A teammate's clone may have the same path on another machine.
            is_mine = change.actor == scope.reader or (change.edit.place or Place()).host == asker.place.host
            if is_mine and asker.is_own(change):
                yield change
        before, position = rows[-1]["at"], rows[-1]["position"]


async def _edits_of(scope: Scope, session: str) -> list[StoredChange]:
    return [StoredChange.of(row) for row in await change_rows(scope, "oldest_first", session=session)]


async def _edits_of_prompt(
    scope: Scope, edits: list[StoredChange], prompt: Prompt | None
) -> list[StoredChange]:
    causes = await prompts_behind(scope, edits)
    return [change for change, cause in zip(edits, causes, strict=True) if cause == prompt]


async def _subject(scope: Scope, session_id: str, prompt: Prompt | None) -> Subject:
    session = (await sessions_by_id(scope, [session_id])).get(session_id)
    prompts = await numbered_prompts(scope, session_id)
    return Subject(
        session_id=session_id,
        title=session.title if session else None,
        ai_tool=session.ai_tool if session else None,
        prompt_count=len(prompts),
        is_partly_hidden=bool(session and scope.horizon and session.started_at < scope.horizon),
        prompt_number=next((number for number, own in prompts.items() if own == prompt), None),
        prompt=prompt.text if prompt else None,
    )


async def _work(
    scope: Scope, asker: Asker, question: UndoQuestion, subject: Subject, chosen: list[StoredChange]
) -> Work:
    files = _named_files(by_file(await locate(scope, asker, chosen)), question.paths)
    ids = [located.change.id for edits in files for located in edits]
    undone = {row[0] for row in await scope.fetch(SQL["undone"], ids=ids, **_worktree(scope, asker))}
    standing = [located for edits in files for located in edits if located.change.id not in undone]
    starts = await checkpointed_starts(scope, [located for located in standing if not located.obstacle])
    moved = await later_paths(scope, [located.change.file.id for located in standing])
    work = Work(subject=subject, files=[], left_alone=[], already_undone=len(undone))
    for edits in by_file(standing):
        names = list(dict.fromkeys(located.path for located in edits))
        try:
            _check_allowed(edits, is_named=not set(names).isdisjoint(question.paths))
            steps = await steps_of(scope, edits, starts)
        except NotExactError as obstacle:
            work.left_alone += [LeftAlone(name, str(obstacle)) for name in names]
            continue
        later = {
            located.path: name
            for located in edits
            if (name := asker.relative(moved.get(located.change.file.id, "")))
        }
        if steps:
            own_ids = [located.change.id for located in edits]
            work.files.append(FileWork(steps=steps, change_ids=own_ids, later_names=later))
    return work


def _named_files(files: list[list[Located]], paths: Sequence[str]) -> list[list[Located]]:
    def holds(path: str, edits: list[Located]) -> bool:
        return any(f"{located.path}/".startswith(f"{path}/") for located in edits)

    for path in paths:
        if not any(holds(path, edits) for edits in files):
            raise NotFoundError(f"That work did not change {path}; leave out --file to see what it changed.")
    return [edits for edits in files if not paths or any(holds(path, edits) for path in paths)]


def _check_allowed(edits: list[Located], is_named: bool) -> None:
    for located in edits:
        if located.obstacle:
            raise NotExactError(located.obstacle)
        if (located.change.edit.overlapped or located.change.edit.evidence == "none") and not is_named:
            raise NotExactError(_OVERLAPPED)


def _worktree(scope: Scope, asker: Asker) -> dict[str, object]:
    return {"worktree": file_at(asker.roots[0]).id, "actor": scope.reader}
