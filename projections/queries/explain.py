"""A file's edits with their prompts, its commits, and what was written down about it."""

import msgspec

from ingest.refusals import InvalidError, NotFoundError
from projections.queries.authorship import is_bystander, judge
from projections.queries.blame.answer import BlameQuestion, LineNumber, blame_file
from projections.queries.changes import StoredChange, change_of, change_rows
from projections.queries.commits import CommitsQuestion, list_git_commits
from projections.queries.files import files_named, unlinked_folders
from projections.queries.listing import Hours, Limit, Question, WantedPath, WithCopies, hours_back
from projections.queries.reasons import requests_served
from projections.queries.recall import memories_of_file
from projections.queries.replies import BlamedLine, EditGroup, Explanation, PromptedChange, Session
from projections.queries.scope import Scope
from projections.queries.sessions import sessions_by_id


class ExplainQuestion(Question, kw_only=True):
    file_path: WantedPath
    line_number: LineNumber | None = None
    with_copies: WithCopies = True
    hours_ago: Hours = 0
    limit: Limit = 200


async def explain_change(scope: Scope, question: ExplainQuestion) -> Explanation:
    """Get a file's edits, their prompts and its commits. Use it to learn why code is as it is."""
    files = await files_named(scope, question.file_path, question.with_copies)
    since = hours_back(scope, question.hours_ago)
    rows = await change_rows(
        scope,
        "newest_first",
        files=[file.id for file in files],
        since=since,
        limit=question.limit + 1,
        outlines=True,
    )
    changes = [StoredChange.of(row) for row in rows[: question.limit]]
    path = changes[0].edit.path if changes else question.file_path
    commits = await list_git_commits(
        scope, CommitsQuestion(file_path=path, hours_ago=question.hours_ago, limit=question.limit)
    )
    sessions = await sessions_by_id(scope, (change.session for change in changes))
    decisions = await memories_of_file(
        scope, question.file_path, [file.id for file in files], list(sessions.values()), since
    )
    return Explanation(
        file_path=question.file_path,
        code_changes_by_terminal=await _grouped(scope, changes, sessions),
        git_commits=commits.commits,
        line=await _line(scope, question),
        related_decisions=decisions,
        has_more=len(rows) > question.limit,
        unlinked_folders=[] if rows else await unlinked_folders(scope, question.file_path),
    )


async def _line(scope: Scope, question: ExplainQuestion) -> BlamedLine | None:
    if question.line_number is None:
        return None
    try:
        blame = await blame_file(
            scope, BlameQuestion(file_path=question.file_path, line_number=question.line_number)
        )
    except (NotFoundError, InvalidError):  # the record does not show that line, but the rest still helps
        return None
    return next(iter(blame.lines), None)


async def _grouped(
    scope: Scope, changes: list[StoredChange], sessions: dict[str, Session]
) -> list[EditGroup]:
    groups: dict[str | None, EditGroup] = {}
    await judge(scope, changes)
    for change, reason in zip(changes, await requests_served(scope, changes), strict=True):
        prompt, request = (None, None) if is_bystander(change.edit) else (reason.prompt, reason.request)
        session = sessions.get(change.session or "")
        group = EditGroup(
            session_id=change.session,
            immorterm_id=change.edit.terminal or (session.immorterm_id if session else None),
            title=session.title if session else None,
            ai_tool=session.ai_tool if session else change.edit.ai_tool,
            edits=[],
        )
        groups.setdefault(change.session or change.edit.terminal, group).edits.append(
            PromptedChange(
                **msgspec.structs.asdict(change_of(change)),
                prompt=prompt.text if prompt else None,
                prompted_at=prompt.at if prompt else None,
                request=request.text if request else None,
            )
        )
    return list(groups.values())
