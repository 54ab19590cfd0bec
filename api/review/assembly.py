"""Divides a diff among the requests that made it, by asking the server about its lines."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct, field

from api.client.working_file import copied_lines, read_file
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


class ReviewedRequest(Request, kw_only=True):
    earlier: bool = False  # its work was in the base already, and some lines of it only moved
    added_lines: int = 0
    removed_lines: int = 0
    hunks: list[Hunk] = field(default_factory=list)
    removed: list[Hunk] = field(default_factory=list)  # numbered as in the base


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
    binary_files: list[str]


def line_count(hunks: Sequence[Hunk]) -> int:
    return sum(hunk.end_line - hunk.start_line + 1 for hunk in hunks)


def changed_files(worktree: Worktree, span: Span) -> list[FileDiff]:
    if files := [file for file in file_diffs(worktree, span) if file.added or file.removed or file.is_binary]:
        return files
    base, head = (end.hash[:7] if end else "" for end in span)
    where = f"between {base or 'the start'} and {head}" if head else "on this branch or in the working tree"
    raise BackstoryError(f"No line changed {where}; name a commit or a range, as in `backstory review HEAD`.")


def review_of(client: Client, worktree: Worktree, span: Span, files: list[FileDiff]) -> Review:
    paths = {file.name: os.path.join(worktree.root, file.name) for file in files}
    private = kept_private(list(paths.values())) | set(filter(is_secret_file, paths.values()))
    asked = [file for file in files if paths[file.name] not in private and _can_be_traced(file)]
    traces = dict(zip(map(id, asked), _traced(client, worktree, span, asked), strict=True))
    written = [line for trace in traces.values() for line in trace.added]
    recent = {line.change_id for line in written if not line.is_earlier}
    recent.update(edit for trace in traces.values() for passage in trace.removed for edit in passage if edit)
    edits = recent | {line.change_id for line in written}
    requests = client.post_as(
        _ReviewedRequests, "/api/v1/review/requests", {"change_ids": list(edits)}
    ).requests
    number_of = {edit: number for number, request in enumerate(requests) for edit in request.change_ids}

    unattributed: list[Hunk] = []
    unattributed_removed: list[Hunk] = []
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
    for request in requests:
        request.added_lines, request.removed_lines = line_count(request.hunks), line_count(request.removed)
        if recent.isdisjoint(request.change_ids):  # its tests and its cost belong to another change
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
        binary_files=[file.name for file in files if file.is_binary],
    )


def _can_be_traced(file: FileDiff) -> bool:
    return file.content is not None and not file.is_binary and file.content.count(b"\n") < MAX_BLAMED_LINES


def _traced(client: Client, worktree: Worktree, span: Span, files: list[FileDiff]) -> Iterator[TracedFile]:
    question = {
        "place": place_fields(os.getcwd(), worktree),
        "since": span.base.made_at if span.base else None,
        "as_of": span.head.made_by if span.head else None,
    }
    read = span.head.read if span.head else read_file
    for batch in _batches(files):
        asked = [
            ChangedFile(
                file_path=os.path.join(worktree.root, file.name),
                content_base64=file.content or b"",
                added=[line for start, lines in file.added for line in range(start, start + len(lines))],
                removed=[passage.lines for passage in file.removed],
            )
            for file in batch
        ]
        reply = client.post_as(TracedDiff, "/api/v1/review/lines", question | {"files": asked})
        for file, trace in zip(batch, reply.files, strict=True):
            copies: set[int] = set()
            for _, run in groupby(enumerate(trace.added), lambda each: each[1].line - each[0]):
                copies |= copied_lines([line for _, line in run], file.content or b"", worktree.root, read)
            yield TracedFile(
                file.name, [line for line in trace.added if line.line not in copies], trace.removed
            )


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
