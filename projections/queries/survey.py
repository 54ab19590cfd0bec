"""Recorded work, for a clone that looks for its own among it and completes it from git."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from ingest.capture.clones.survey import MOST_PATHS, LooseFile, RecordedEdit, RecordedWork, Survey
from ingest.content.paths import file_name, normal_path
from ingest.events.base import Place
from ingest.events.conversation import Command
from ingest.events.fields import FilePath
from ingest.events.files import Commit
from projections.queries.changes import StoredChange
from projections.queries.files import matching_files
from projections.queries.listing import Limit, Question
from projections.queries.originals import known_by_hash
from projections.queries.repositories import checkouts_of, folders_of_repository
from projections.queries.scope import END, Scope, queries_beside
from projections.queries.work import commit_rows
from projections.views.files import repository_ids

SQL = queries_beside(__file__)
_decode_commit = msgspec.msgpack.Decoder(Commit).decode
_decode_command = msgspec.msgpack.Decoder(Command).decode
_SHOWN_BLOB = re.compile(r"^diff --git a/.+ b/(.+)\n(?:\w+ .*mode \d+\n)*index \w+\.\.(\w{7,})", re.MULTILINE)


class SurveyQuestion(Question, kw_only=True):
    place: Annotated[Place, Meta(description="The clone that asks.")]
    cursor: Annotated[str, Meta(pattern="^[0-9]{1,18}$", description="From an earlier survey.")] = "0"


async def survey_files(scope: Scope, question: SurveyQuestion) -> Survey:
    """List the edited files whose repository only a clone can tell, such as those in transcripts."""
    ids, root = repository_ids(question.place), normal_path(question.place.root or "/")
    rows = await scope.fetch(SQL["loose_files"], after=int(question.cursor))
    checkouts = await checkouts_of(scope, [root, *(row["path"] for row in rows)])
    files = []
    for path, since, _ in rows:
        files.append(file := LooseFile(path=path, since=since))
        if checkout := checkouts.get(path):
            file.folder, file.is_root = checkout.folder, checkout.is_root
            file.is_ours = not ids.isdisjoint(checkout.ids)
            file.is_refused = not ids.isdisjoint(checkout.refused)
    own = checkouts.get(root)
    is_known = bool(own and own.folder == root and own.is_root and ids <= own.ids | own.refused)
    return Survey(
        next_cursor=str(max((row["loose_position"] for row in rows), default=question.cursor)),
        is_known=is_known,
        copy=root if is_known else next(iter(await folders_of_repository(scope, ids)), None),
        files=files,
    )


class EditsQuestion(Question, kw_only=True):
    file_paths: Annotated[list[FilePath], Meta(max_length=MOST_PATHS, description="As they were recorded.")]
    latest: Annotated[Limit, Meta(description="Only so many edits of each, and no content.")] | None = None


async def recorded_edits(scope: Scope, question: EditsQuestion) -> RecordedWork:
    """Get the edits of some files as they are stored, and the commits of their sessions."""
    files = [file.id for file in await matching_files(scope, *question.file_paths)]
    by_path = defaultdict(list)
    for row in await scope.fetch(SQL["latest_edits"], files=files, latest=question.latest):
        change = StoredChange.of(row)
        by_path[change.file.path].append(change)
    before_fragments = [
        (change, change.edit.after)
        for changes in by_path.values()
        for change, following in pairwise([*changes, *changes[-1:]])
        if not question.latest and change.edit.after and None in (change.edit.patch, following.edit.patch)
    ]
    known = zip(before_fragments, await known_by_hash(scope, before_fragments), strict=True)
    contents = {change.id: version.content for (change, _), version in known if version.exact}
    sessions = list({change.session for changes in by_path.values() for change in changes if change.session})
    commits: dict[str, dict[str, str | None]] = defaultdict(dict)
    for number, _, _, body in await commit_rows(scope, sessions, [END] * len(sessions)):
        commit = _decode_commit(body)
        commits[sessions[number]][commit.hash] = commit.branch
    edits = {
        path: [_recorded(scope, change, contents.get(change.id)) for change in changes]
        for path, changes in by_path.items()
    }
    if not question.latest:
        await _add_blobs_shown(scope, edits)
    return RecordedWork(edits=edits, commits=commits)


def _recorded(scope: Scope, change: StoredChange, content: bytes | None) -> RecordedEdit:
    edit, is_own = change.edit, change.actor == scope.reader
    if not is_own:  # a short credential could be guessed from the file's hash
        edit = replace(edit, patch=None, diff=(change.diff(scope) or "").encode(), before=None, after=None)
    return RecordedEdit(
        edit=edit, session_id=change.session, timestamp=change.at, is_own=is_own, content=content
    )


async def _add_blobs_shown(scope: Scope, edits: dict[str, list[RecordedEdit]]) -> None:
    """Adds the ids that git showed a fragment's session for its file, until the file's next edit."""
    fragments = [
        (path, recorded, following.timestamp if following else END)
        for path, own in edits.items()
        for recorded, following in zip(own, [*own[1:], None], strict=True)
        if recorded.edit.patch is None and recorded.is_own
    ]
    sessions = list({recorded.session_id for _, recorded, _ in fragments})
    shown = defaultdict(list)
    for session, at, body in await scope.fetch(SQL["git_diffs"], sessions=sessions):
        for name, blob in _SHOWN_BLOB.findall(_decode_command(body).output):
            shown[session, file_name(name)].append((at, name, blob))
    for path, recorded, end in fragments:
        recorded.blobs_shown = [
            blob
            for at, name, blob in shown[recorded.session_id, file_name(path)]
            if recorded.timestamp <= at < end and path.endswith(f"/{name}")
        ]


async def count_within(scope: Scope, folder: str) -> tuple[int, int]:
    """How many files, and how many sessions, are recorded in a folder or below it."""
    [(files, sessions)] = await scope.fetch(SQL["count_within"], folder=folder)
    return files, sessions
