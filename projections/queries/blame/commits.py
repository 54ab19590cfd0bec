"""Which recorded commit took in an edit, after any amend, rebase or squash that was recorded too."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from operator import attrgetter

from projections.queries.changes import StoredChange
from projections.queries.commits import CommitsQuestion, list_git_commits
from projections.queries.listing import MAX_LIMIT
from projections.queries.replies import CommitEntry
from projections.queries.scope import Scope

_ROUNDING = timedelta(seconds=1)  # git keeps whole seconds


async def commits_holding(
    scope: Scope, changes: Iterable[StoredChange], files: Mapping[str, str]
) -> dict[str, str]:
    """A commit's hash for the id of each change that has one. `files` names each path's file."""
    by_file: dict[str, list[StoredChange]] = defaultdict(list)
    for change in sorted(changes, key=attrgetter("at")):
        if change.session:
            by_file[files[change.file.path]].append(change)
    found = {}
    for edits in by_file.values():
        commits = await _commits_since(scope, edits[-1].edit.path, edits[0])
        successors = {old: commit.id for commit in commits for old in commit.replaces}
        by_session: dict[str | None, list[CommitEntry]] = defaultdict(list)
        for commit in commits:
            for session in {commit.session_id, *commit.contributing_sessions}:
                by_session[session].append(commit)
        for change in edits:
            if first := next(
                (c for c in by_session.get(change.session, ()) if _end_of(c) >= change.at), None
            ):
                found[change.id] = _rewritten(first.id, successors)
    return found


async def _commits_since(scope: Scope, path: str, first: StoredChange) -> list[CommitEntry]:
    question = CommitsQuestion(file_path=path, start_date=(first.at - _ROUNDING).isoformat(), limit=MAX_LIMIT)
    commits: list[CommitEntry] = []
    while True:
        page = await list_git_commits(scope, question)
        commits += page.commits
        if not page.next_cursor:
            return commits[::-1]
        question.cursor = page.next_cursor


def _end_of(commit: CommitEntry) -> datetime:
    return commit.timestamp if commit.timestamp.microsecond else commit.timestamp + _ROUNDING


def _rewritten(commit: str, successors: dict[str, str]) -> str:
    seen = set()
    while commit in successors and commit not in seen:
        seen.add(commit)
        commit = successors[commit]
    return commit
