"""Choosing the edits that an undo takes back. The machine that holds the files does the merging."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from ingest.events.base import Place
from ingest.events.fields import FilePath, Id
from ingest.events.files import Input
from ingest.refusals import InvalidError, NotFoundError
from projections.queries.authorship import is_bystander, judge
from projections.queries.changes import StoredChange, change_rows
from projections.queries.listing import Question
from projections.queries.prompts import Prompt, numbered_prompts, prompts_behind
from projections.queries.reasons import requests_behind
from projections.queries.replies import Answer
from projections.queries.scope import END, Scope, queries_beside
from projections.queries.sessions import session_starting_with, sessions_by_id
from projections.queries.undo.locating import Asker, Located, by_file, locate
from projections.queries.undo.obstacles import (
    NOT_ITS_WORK,
    command_of,
    gaps_in_calls,
    is_agents_own_file,
    obstacle_of,
    unrecorded_edits,
)
from projections.queries.undo.steps import (
    NotExactError,
    first_page,
    is_page_full,
    later_paths,
    runs_of,
    steps_of,
)
from projections.queries.undo.work import FileWork, LeftAlone, Subject, Work
from projections.views.files import file_at

SQL = queries_beside(__file__)
_MOST_FILES_A_PAGE = 5000


class UndoQuestion(Question, kw_only=True):
    roots: Annotated[
        list[FilePath],
        Meta(min_length=1, max_length=8, description="The worktree's real path, then its other names."),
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
    skip: Annotated[int, Meta(ge=0, description="The `next_skip` of the reply before, for large work.")] = 0


class UndoAnswer(Answer, kw_only=True):
    work: Work


async def plan_undo(scope: Scope, question: UndoQuestion) -> UndoAnswer:
    """The exact versions of each file before and after a session's or a prompt's work. It changes nothing."""
    asker = Asker(question.place, question.roots)
    if question.session_id:
        session = await session_starting_with(scope, question.session_id)
        return UndoAnswer(work=await _named_work(scope, asker, question, session))
    tried: set[str] = set()
    bystanders = None  # the last prompt during which files changed, if none was its work
    async for change in _standing_edits(scope, asker, question.paths):
        if change.id in tried or change.session is None:
            continue
        if question.prompt and is_bystander(change.edit):
            continue
        if question.prompt:
            return UndoAnswer(work=await _named_work(scope, asker, question, change.session))
        [prompt] = await prompts_behind(scope, [change])
        chosen = await _edits_of_prompt(scope, await _edits_of(scope, change.session), prompt)
        work, ids = await _work(scope, asker, question, await _subject(scope, change.session, prompt), chosen)
        is_blocked = any(file.is_work for file in work.left_alone) and not work.already_undone
        if ids - question.passed_over or is_blocked:
            return UndoAnswer(work=work)
        if work.left_alone and not work.already_undone and not ids:
            bystanders = bystanders or work
        tried.update(change.id for change in chosen)
    if bystanders:
        return UndoAnswer(work=bystanders)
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
    work, _ = await _work(scope, asker, question, await _subject(scope, session, prompt), chosen)
    return work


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
    rows = await change_rows(scope, "oldest_first", session=session, outlines=True)
    changes = [StoredChange.of(row) for row in rows]
    changes += await unrecorded_edits(scope, session, changes)
    return sorted(changes, key=lambda change: (change.at, change.position))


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
        request=(await requests_behind(scope, [prompt]))[0].text if prompt else None,
    )


async def _work(
    scope: Scope, asker: Asker, question: UndoQuestion, subject: Subject, chosen: list[StoredChange]
) -> tuple[Work, set[str]]:
    """One page of the work, and the ids of all the edits in it that can be taken back."""
    await judge(scope, chosen)
    gaps, everything = gaps_in_calls(chosen), await locate(scope, asker, chosen)
    wanted = [located for edits in _named_files(by_file(everything), question.paths) for located in edits]
    ids = [located.change.id for located in wanted]
    undone = {row[0] for row in await scope.fetch(SQL["undone"], ids=ids, **_worktree(scope, asker))}
    standing = [located for located in wanted if located.change.id not in undone]
    work = Work(subject=subject, files=[], left_alone=[], already_undone=len(undone), edit_count=len(chosen))
    files = _sort_out(work, standing, gaps, question.paths)
    if not question.skip:
        work.inputs = _inputs(asker, everything, {located.change.id for located in wanted})
    await _add_steps(scope, asker, work, files[question.skip :])
    work.next_skip = work.next_skip and question.skip + work.next_skip
    return work, {located.change.id for edits in files for located in edits}


def _sort_out(
    work: Work, standing: list[Located], gaps: dict[str, str], paths: Sequence[str]
) -> list[list[Located]]:
    """The edits of each file that has something to take back. Files that must stay are noted in `work`."""
    named = {path for edits in by_file(standing) if _is_named(edits, paths) for path in _names(edits)}
    own = [each for each in standing if not is_bystander(each.change.edit) or each.path in named]
    strays = dict.fromkeys(each.path for each in standing if is_bystander(each.change.edit))
    work.left_alone += (LeftAlone(path, NOT_ITS_WORK, is_work=False) for path in strays if path not in named)
    files = []
    for edits in by_file(own):
        reasons = (
            each.obstacle or obstacle_of(each.change.edit, gaps.get(each.change.id), each.path in named)
            for each in edits
        )
        if reason := next(filter(None, reasons), None):
            work.left_alone += _left_alone(edits, reason)
        elif runs_of(edits):
            files.append(edits)
    return files


async def _add_steps(scope: Scope, asker: Asker, work: Work, files: list[list[Located]]) -> None:
    runs = [runs_of(edits) for edits in files[:_MOST_FILES_A_PAGE]]
    count, starts = await first_page(scope, runs)
    moved = await later_paths(scope, [each.change.file.id for edits in files[:count] for each in edits])
    done = size = 0
    while done < count and not is_page_full(size):
        edits = files[done]
        try:
            steps = await steps_of(scope, runs[done], starts)
        except NotExactError as obstacle:
            work.left_alone += _left_alone(edits, str(obstacle))
        else:
            names = ((each.path, asker.relative(moved.get(each.change.file.id, ""))) for each in edits)
            later = {path: name for path, name in names if name}
            ids = [each.change.id for each in edits]
            work.files.append(
                FileWork(steps=steps, change_ids=ids, later_names=later, commands=_commands(edits))
            )
            size += sum(step.size for step in steps)
        done += 1
    work.next_skip = done if done < len(files) else None


def _left_alone(edits: list[Located], reason: str) -> Iterator[LeftAlone]:
    is_new = edits[0].change.edit.change_type == "added" and len(_names(edits)) == 1
    is_new &= not edits[0].change.edit.unseen
    ids = [each.change.id for each in edits]
    for name in _names(edits):
        is_work = not (edits[0].obstacle and is_agents_own_file(name))
        yield LeftAlone(name, reason, is_work, is_new, _commands(edits), ids)


def _inputs(asker: Asker, edits: list[Located], wanted: set[str]) -> dict[str, list[Input]]:
    """What each command read. A file that it deleted counts too, unless undo is to restore that file."""
    inputs, moved_away = defaultdict(list), {located.change.edit.moved_from for located in edits}
    for change, path, _ in edits:
        if command := command_of(change.edit):
            root = change.edit.path.removesuffix(path)  # in another clone too
            for given in change.edit.inputs:
                name = asker.relative(given.path) or (given.path.removeprefix(root) if root else given.path)
                inputs[command].append(Input(name, given.fingerprint))
            is_lost = change.edit.change_type == "deleted" and not is_bystander(change.edit)
            if is_lost and change.id not in wanted and change.edit.path not in moved_away:
                inputs[command].append(Input(path))
    return dict(inputs)


def _names(edits: list[Located]) -> list[str]:
    return list(dict.fromkeys(located.path for located in edits))


def _commands(edits: list[Located]) -> list[str]:
    return sorted({command for located in edits if (command := command_of(located.change.edit))})


def _is_named(edits: list[Located], paths: Sequence[str]) -> bool:
    return any(located.path in paths for located in edits)


def _named_files(files: list[list[Located]], paths: Sequence[str]) -> list[list[Located]]:
    def holds(path: str, edits: list[Located]) -> bool:
        return any(f"{located.path}/".startswith(f"{path}/") for located in edits)

    for path in paths:
        if not any(holds(path, edits) for edits in files):
            raise NotFoundError(f"That work did not change {path}; leave out --file to see what it changed.")
    return [edits for edits in files if not paths or any(holds(path, edits) for path in paths)]


def _worktree(scope: Scope, asker: Asker) -> dict[str, object]:
    return {"worktrees": [file_at(root).id for root in asker.roots], "actor": scope.reader}
