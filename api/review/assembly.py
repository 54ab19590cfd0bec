"""Divides a diff among the requests that made it, by asking the server about its lines."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct, field

from api.client.working_file import copied_lines, masking_in, read_file
from api.review.diff import FileDiff, Passage, Span, current_commit, file_diffs
from ingest.capture.client import Client
from ingest.capture.git import git
from ingest.capture.ignoring import kept_private
from ingest.capture.worktree import Worktree, place_fields
from ingest.content.paths import is_secret_file
from ingest.limits import MAX_BLAMED_LINES
from projections.queries.review.replies import ChangedFile, Request, TracedDiff, TracedFile
from sql.errors import BackstoryError

_BYTES_A_CALL = 4 << 20
_FILES_A_CALL = 200


class Hunk(Struct):
    file_path: str  # within the repository
    start_line: int
    end_line: int
    lines: list[str]  # empty for a file whose content is private


class Rename(Struct):
    old_file_path: str
    file_path: str


class ModeChange(Struct):
    file_path: str
    old_mode: str  # as git writes it, such as 100644
    mode: str


class ReviewedRequest(Request, kw_only=True):
    earlier: bool = False  # its work was in the base already, and some lines of it only moved
    added_lines: int = 0
    removed_lines: int = 0
    hunks: list[Hunk] = field(default_factory=list)
    removed: list[Hunk] = field(default_factory=list)  # numbered as in the base
    renamed: list[Rename] = field(default_factory=list)


class _ReviewedRequests(Struct):
    requests: list[ReviewedRequest]


class Review(Struct, kw_only=True):
    base: str | None
    head: str | None
    uncommitted: bool  # it also has work that no commit holds
    added_lines: int
    agent_lines: int
    removed_lines: int
    requests: list[ReviewedRequest]
    unattributed: list[Hunk]
    unattributed_removed: list[Hunk]
    unattributed_renamed: list[Rename]
    binary_files: list[str]
    changed_modes: list[ModeChange]
    space: str = ""  # empty if no file could be traced
    unlinked_folders: list[str] = field(default_factory=list)


def line_count(hunks: Sequence[Hunk]) -> int:
    return sum(hunk.end_line - hunk.start_line + 1 for hunk in hunks)


def changed_files(worktree: Worktree, span: Span) -> list[FileDiff]:
    if files := file_diffs(worktree, span):
        return files
    base, head = (end.hash[:7] if end else "" for end in span)
    where = f"between {base or 'the start'} and {head}" if head else "on this branch or in the working tree"
    raise BackstoryError(f"No line changed {where}; name a commit or a range, as in `backstory review HEAD`.")


def review_of(client: Client, worktree: Worktree, span: Span, files: list[FileDiff]) -> Review:
    names = [name for file in files for name in (file.name, file.old_name) if name]
    paths = {name: os.path.join(worktree.root, name) for name in names}
    private = kept_private(list(paths.values())) | set(filter(is_secret_file, paths.values()))
    private.update([paths[file.name] for file in files if file.old_name and paths[file.old_name] in private])
    asked = [file for file in files if paths[file.name] not in private and _can_be_traced(file)]
    answer = _traced(client, worktree, span, asked)
    traces = dict(zip(map(id, asked), answer.files, strict=True))
    written = [line for trace in traces.values() for line in trace.added]
    recent = {line.change_id for line in written if not line.is_earlier}
    recent.update(edit for trace in traces.values() for passage in trace.removed for edit in passage if edit)
    recent.update(trace.renamed_by for trace in traces.values() if trace.renamed_by)
    edits = (recent | {line.change_id for line in written}).difference(answer.command_ids)
    question = {"change_ids": list(edits), "command_ids": answer.command_ids}
    requests = client.post_as(_ReviewedRequests, "/api/v1/review/requests", question).requests
    number_of = {
        cause: number
        for number, request in enumerate(requests)
        for cause in request.change_ids + request.command_ids
    }

    unattributed: list[Hunk] = []
    unattributed_removed: list[Hunk] = []
    unattributed_renamed: list[Rename] = []
    for file in files:
        trace, is_shown = traces.get(id(file), TracedFile(file.name, [], [])), paths[file.name] not in private
        writers = {line.line: number_of.get(line.change_id) for line in trace.added}
        removers = {
            line: number_of.get(edit or "")
            for passage, edits_of_lines in zip(file.removed, trace.removed, strict=False)
            for line, edit in enumerate(edits_of_lines, passage.start)
        }
        for number, hunk in _divided(file.name, file.added, writers, is_shown):
            (unattributed if number is None else requests[number].hunks).append(hunk)
        for number, hunk in _divided(file.name, file.removed, removers, is_shown):
            (unattributed_removed if number is None else requests[number].removed).append(hunk)
        if file.old_name:
            number = number_of.get(trace.renamed_by or "")
            renames = unattributed_renamed if number is None else requests[number].renamed
            renames.append(Rename(file.old_name, file.name))
    for request in requests:
        request.added_lines, request.removed_lines = line_count(request.hunks), line_count(request.removed)
        if recent.isdisjoint(request.change_ids + request.command_ids):  # its tests and cost lie elsewhere
            request.earlier, request.tests, request.unfinished = True, [], []
            request.tokens, request.cost = 0, None
    head = span.head or current_commit(worktree)
    agent_lines = sum(request.added_lines for request in requests)
    return Review(
        base=span.base.hash if span.base else None,
        head=head.hash if head else None,
        uncommitted=not span.head
        and bool(git(worktree.root, "--no-optional-locks", "status", "--porcelain")),
        added_lines=agent_lines + line_count(unattributed),
        agent_lines=agent_lines,
        removed_lines=sum(len(passage.lines) for file in files for passage in file.removed),
        requests=sorted(requests, key=lambda request: request.earlier),
        unattributed=unattributed,
        unattributed_removed=unattributed_removed,
        unattributed_renamed=unattributed_renamed,
        binary_files=[file.name for file in files if file.is_binary],
        changed_modes=[ModeChange(file.name, *file.modes) for file in files if file.modes],
        space=answer.space,
        unlinked_folders=[] if requests else answer.unlinked_folders,
    )


def _can_be_traced(file: FileDiff) -> bool:
    if file.is_binary or not (file.added or file.removed or file.old_name):
        return False
    return file.content is not None and file.content.count(b"\n") < MAX_BLAMED_LINES


def _traced(client: Client, worktree: Worktree, span: Span, files: list[FileDiff]) -> TracedDiff:
    question = {
        "place": place_fields(os.getcwd(), worktree),
        "since": span.began_at,
        "as_of": span.head.made_by if span.head else None,
    }
    read = span.head.read if span.head else read_file
    masked, answer = masking_in(worktree.root), TracedDiff(files=[], command_ids=[])
    for batch in _batches(files):
        asked = [
            ChangedFile(
                file_path=os.path.join(worktree.root, file.name),
                old_file_path=file.old_name and os.path.join(worktree.root, file.old_name),
                is_deleted=file.is_deleted,
                content_base64=masked(file.content or b""),
                added=[line for start, lines in file.added for line in range(start, start + len(lines))],
                removed=[masked("\n".join(lines).encode()).decode().split("\n") for _, lines in file.removed],
            )
            for file in batch
        ]
        reply = client.post_as(TracedDiff, "/api/v1/review/lines", question | {"files": asked})
        for file, trace in zip(batch, reply.files, strict=True):
            copies: set[int] = set()
            for _, run in groupby(enumerate(trace.added), lambda each: each[1].line - each[0]):
                copies |= copied_lines([line for _, line in run], file.content or b"", worktree.root, read)
            trace.added = [line for line in trace.added if line.line not in copies]
        answer.files += reply.files
        answer.command_ids += reply.command_ids
        answer.space, answer.unlinked_folders = reply.space, answer.unlinked_folders or reply.unlinked_folders
    return answer


def _batches(files: list[FileDiff]) -> Iterator[list[FileDiff]]:
    batch: list[FileDiff] = []
    size = 0
    for file in files:
        batch.append(file)
        size += len(file.content or b"") + sum(
            len(line) for passage in file.removed for line in passage.lines
        )
        if size > _BYTES_A_CALL or len(batch) == _FILES_A_CALL or file is files[-1]:
            yield batch
            batch, size = [], 0


def _divided(
    name: str, passages: list[Passage], owners: dict[int, int | None], is_shown: bool
) -> Iterator[tuple[int | None, Hunk]]:
    """The passages, cut wherever their lines' request changes."""
    for start, lines in passages:
        for owner, group in groupby(range(start, start + len(lines)), owners.get):
            numbers = list(group)
            first, last = numbers[0], numbers[-1]
            yield owner, Hunk(name, first, last, lines[first - start : last - start + 1] if is_shown else [])
