"""The agents' share of a clone's lines, and how much of what they wrote still stands."""

import os
from collections import Counter
from collections.abc import Callable, Iterator

from msgspec import Struct

from api.client.connection import connect_in
from api.client.file_history import where_searched
from api.client.revisions import required_worktree
from api.client.working_file import is_binary, masking_in, read_file
from ingest.capture.git import fields, git
from ingest.capture.ignoring import kept_private
from ingest.capture.worktree import Worktree, place_fields
from ingest.content.patches import count_lines
from ingest.content.paths import is_secret_file
from ingest.limits import MAX_BLAMED_LINES, MAX_FILE_BYTES
from projections.queries.replies import Survival, Survivals
from sql.errors import BackstoryError

_BATCH_BYTES = 4 * 2**20


class SurvivalRow(Survival):
    survival: float  # from 0 to 1


class CodeStats(Struct):
    path: str
    files: int
    lines: int
    agent_lines: int
    agent_share: float  # from 0 to 1
    rows: list[SurvivalRow]


def code_stats(typed: str | None) -> tuple[CodeStats, str]:
    """Of a file or folder, by default the clone that holds the current folder; and where it was sought."""
    path = os.path.realpath(typed or required_worktree(os.getcwd()).root)
    if not os.path.exists(path):
        raise BackstoryError(f"There is no file or folder {typed}; name one in a clone.")
    worktree = required_worktree(path)
    question = {"path": path, "place": place_fields(worktree.root, worktree)}
    standing = Counter[tuple[str | None, str | None]]()
    files = lines = 0
    with connect_in(path) as client:
        for batch in _batches(_files_under(worktree, path), masking_in(worktree.root)):
            reply = client.post_as(Survivals, "/api/v1/stats/code", question | {"contents": batch})
            found = reply.rows
            standing.update({(row.agent, row.model): row.lines_surviving for row in found})
            files, lines = files + len(batch), lines + sum(map(count_lines, batch.values()))
    # A line that was moved in from elsewhere was written too, though not under this path.
    written = standing | Counter({(row.agent, row.model): row.lines_written for row in found})
    rows = [SurvivalRow(*who, count, standing[who], standing[who] / count) for who, count in written.items()]
    rows.sort(key=lambda row: (-row.lines_surviving, -row.lines_written))
    stats = CodeStats(path, files, lines, standing.total(), standing.total() / (lines or 1), rows)
    return stats, where_searched(client, reply.space, reply.unlinked_folders)


def _files_under(worktree: Worktree, path: str) -> list[str]:
    """The files that git tracks or would add, less those whose content Backstory never records."""
    listing = ("--literal-pathspecs", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = fields(git(worktree.root, *listing, "--", os.path.relpath(path, worktree.root)))
    files = [os.path.join(worktree.root, name) for name in sorted(set(names)) if name.isprintable()]
    private = kept_private(files)
    return [
        file
        for file in files
        if os.path.isfile(file)
        and not (os.path.islink(file) or is_secret_file(file) or file in private)
        and os.path.getsize(file) <= MAX_FILE_BYTES
    ]


def _batches(files: list[str], masked: Callable[[bytes], bytes]) -> Iterator[dict[str, bytes]]:
    """The text files' contents, in at least one batch."""
    batch: dict[str, bytes] = {}
    size = 0
    for file in files:
        content = read_file(file)
        if content and not is_binary(content) and count_lines(content) <= MAX_BLAMED_LINES:
            if size > _BATCH_BYTES:
                yield batch
                batch, size = {}, 0
            batch[file] = masked(content)
            size += len(file) + len(content)
    yield batch
