"""Loads the edits that bear on one file: its own, its copies', and those of files its lines came from."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import accumulate, chain, groupby
from math import sqrt
from operator import attrgetter
from typing import NamedTuple

import asyncpg
from msgspec import Struct

from ingest.content.paths import normal_path
from ingest.events.files import ABSENT, UNDO_TOOLS, Edit
from projections.queries.authorship import authorless, is_unjudged
from projections.queries.blame.lines import Line, first_form
from projections.queries.blame.moves import begins_definition, shortest_move
from projections.queries.blame.pacing import paced, paced_if_many, pause
from projections.queries.changes import StoredChange, change_rows
from projections.queries.contents import StoredCheckpoint, contents_by_hash, find_checkpoints
from projections.queries.files import Repository
from projections.queries.scope import END, Scope, queries_beside
from projections.views.files import file_at
from projections.views.provenance import (
    CHECKPOINT_HEAD,
    SHORTEST_SAMPLED,
    fingerprint_of,
    is_import,
    keys_of,
    turn_of,
)

SQL = queries_beside(__file__)
_WHEN = attrgetter("at", "position")
_MOST_RENAMES = 50
_MOST_KEPT_BYTES = 8 << 20
_MOST_SOURCES = 8
_COMMON = 6  # a line that so many files have says nothing of where it came from
_LINES_PER_HIT = 4  # of a moved paragraph, about one line in so many has a fingerprint, or more
_MOST_HITS = 3  # because a very large edit has fewer
_QUOTED_PATH = re.compile(rb"""\s*(?:\w+ )?["'][\w@./-]+["'],?\s*""")  # as in a list of imports
_ENOUGH = 14  # characters in common, from which a file is worth replaying


class _Read:
    """What one request has read. The files of a review share many of their sources."""

    def __init__(self) -> None:
        self.changes: dict[int, list[StoredChange]] = {}  # by the file's id, oldest first
        self.keys: dict[int, bytes] = {}  # of all that those edits added, joined
        self.size = 0


async def _changes_of(scope: Scope, files: list[int]) -> dict[int, list[StoredChange]]:
    read = scope.memo(_Read)
    found = {file: read.changes[file] for file in files if file in read.changes}
    if unread := [file for file in files if file not in found]:
        rows = await change_rows(scope, "oldest_first", files=unread)
        found |= {file: [] for file in unread} | await paced_if_many(len(rows), _by_file, rows)
        if read.size > _MOST_KEPT_BYTES:
            read.changes, read.keys, read.size = {}, {}, 0
        read.changes |= found
        read.size += sum(len(row["body"]) for row in rows)
    return found


def _by_file(rows: list[asyncpg.Record]) -> dict[int, list[StoredChange]]:
    changes = defaultdict(list)
    for change in map(StoredChange.of, rows):
        pause()
        changes[change.file.id].append(change)
    return changes


class Record:
    def __init__(self, scope: Scope, repository: Repository, until: tuple[datetime, int] | None) -> None:
        """Edits after the time and position `until` are left out."""
        self._scope, self.repository, self.until = scope, repository, until
        self.files: dict[str, str] = {}  # for each path, the one within the repository
        self.recorded: dict[str, str] = {}  # the same, without the path of a clone that only asks
        self.changes: list[StoredChange] = []  # oldest first
        self.is_cut_short = False  # by `until`
        self.checkpoints: list[StoredCheckpoint] = []
        self.senders: set[str] = set()  # of the edits and checkpoints
        self.starts: dict[str, StoredCheckpoint] = {}  # by hash, the versions that no recorded edit led to
        self.lacking: set[str] = set()  # hashes of such versions that have no checkpoint
        self.revisited: set[str | None] = set()  # hashes of versions that a file leaves and returns to
        self.renamed_away: set[tuple[str | None, str]] = set()  # the tool call and old path of each rename
        self.authorless: set[str] = set()  # the ids of edits that only happened while a command ran
        self.rests_on_commands = False  # whether that had to be judged from the commands' logs
        self.sought: dict[str, frozenset[bytes]] = {}  # in each source file, the keys that matter
        self._loaded: set[str] = set()

    async def add(self, files: dict[str, str]) -> None:
        """Names the files and their copies. `load` reads them."""
        copies = await self.repository.copies(self._scope, set(files.values()))
        self.files, self.recorded = files | copies | self.files, copies | self.recorded

    async def has_more_edits(self, most: int) -> bool:
        """Asked before `load`, without reading them."""
        ids = [file_at(path).id for path in self.files]
        return bool(await self._scope.fetch(SQL["has_more_edits"], files=ids, most=most))

    async def load(self) -> None:
        """Reads the files that were added, and those that they were renamed from."""
        for _ in range(_MOST_RENAMES):
            ids = [file_at(path).id for path in self.files if path not in self._loaded]
            self._loaded.update(self.files)
            changes = self._in_time(list(chain(*(await _changes_of(self._scope, ids)).values())))
            self.changes += changes
            self.rests_on_commands |= any(is_unjudged(change.edit) for change in changes)
            self.authorless |= await authorless(self._scope, changes)
            self.checkpoints += await find_checkpoints(self._scope, files=ids)
            sources = {normal_path(each.edit.moved_from) for each in changes if each.edit.moved_from}
            if not (sources := sources - self.files.keys()):
                break
            await self.add(
                {path: path for path in sources} | await self.repository.names(self._scope, sources)
            )
        await paced_if_many(len(self.changes), self._arrange)

    async def tail(self, after: tuple[datetime, int]) -> "Record":
        """A record of just the edits after this time and position."""
        ids = [file_at(path).id for path in self.files]
        rows = await change_rows(self._scope, "oldest_first", files=ids, since=after[0])
        tail = Record(self._scope, self.repository, self.until)
        tail.files, tail.recorded = self.files, self.recorded
        tail.changes = tail._in_time(
            [StoredChange.of(row) for row in rows if (row["at"], row["position"]) > after]
        )
        tail.senders = {change.actor for change in tail.changes}
        return tail

    async def all_changes(self) -> list[StoredChange]:
        """Also those that a `tail` lacks."""
        ids = [file_at(path).id for path in self.files]
        return self._in_time(list(chain(*(await _changes_of(self._scope, ids)).values())))

    def _in_time(self, changes: list[StoredChange]) -> list[StoredChange]:
        """Those up to `until`, oldest first."""
        changes.sort(key=_WHEN)
        end = bisect_right(changes, self.until, key=_WHEN) if self.until else len(changes)
        self.is_cut_short |= end < len(changes)
        return changes[:end]

    async def contents_before(self, changes: Iterable[StoredChange]) -> dict[str, bytes]:
        """By hash, those of `starts` that these edits begin with."""
        wanted = self.starts.keys() & {change.edit.before for change in changes}
        return await contents_by_hash(self._scope, [self.starts[each] for each in wanted])

    def _arrange(self) -> None:
        """Puts the edits in order, and notes what a replay must know before it begins."""
        self.changes, self.starts, self.revisited, self.lacking = _in_order(self.changes), {}, set(), set()
        self.senders = {change.actor for change in self.changes} | {each.actor for each in self.checkpoints}
        checkpoints = {checkpoint.hash: checkpoint for checkpoint in self.checkpoints}
        reached: set[tuple[str, str | None]] = set()
        left: dict[str, str | None] = {}
        for change in self.changes:
            edit, file = change.edit, self.files[change.file.path]
            if left.get(edit.path) != edit.before:
                self.revisited.add(edit.before)
            if may_restore(edit):
                self.revisited.add(edit.after)
            if edit.moved_from:
                self.renamed_away.add((edit.tool_use_id, normal_path(edit.moved_from)))
            left[edit.path] = edit.after
            if (file, edit.before) not in reached and edit.before != ABSENT:
                if not edit.before:
                    continue
                if edit.before not in checkpoints:
                    self.lacking.add(edit.before)
                    continue
                self.starts[edit.before] = checkpoints[edit.before]
            if edit.patch is not None:
                reached.add((file, edit.after))


def may_restore(edit: Edit) -> bool:
    return edit.inferred or edit.tool_name in UNDO_TOOLS


def _in_order(changes: list[StoredChange]) -> list[StoredChange]:
    """Within one tool call deletions come first, so that a move finds what was moved."""
    changes.sort(key=_WHEN)
    if not any(change.edit.moved_from for change in changes):
        return changes
    calls = groupby(changes, key=lambda change: change.edit.tool_use_id or change.id)
    return [each for _, call in calls for each in sorted(call, key=lambda each: each.edit.after != ABSENT)]


class _Paragraph(Struct, eq=False):
    lines: list[Line]  # those that are worth looking up
    enough: int  # how many of them another file must have a fingerprint of
    is_proof: bool = False  # whether those fingerprints are reason enough to replay that file

    def is_mostly_in(self, keys: bytes) -> bool:
        """`keys` are joined, so that it does not matter where lines were wrapped."""
        return sum(len(line.key) * (1 if line.key in keys else -1) for line in self.lines) >= 0


class _Clue(NamedTuple):
    weight: int
    seen: datetime  # a file that got the line only after this time is not its source
    paragraph: _Paragraph


class Sources:
    """Finds the other files in which a file's lines were written, or from which they were cut."""

    def __init__(self, scope: Scope, record: Record) -> None:
        self._scope, self._record = scope, record
        self._asked: set[int] = set()

    async def find(self, lines: list[Line]) -> tuple[dict[str, str], frozenset[bytes]]:
        """The likeliest of those files that the record lacks, and the keys to look for in them."""
        known = [file_at(path).id for path in self._record.files]
        firsts = [first_form(line) for line in lines]
        clues = await paced_if_many(sum(not line.by for line in firsts), _clues, firsts)
        cut = _Clue(_COMMON * _ENOUGH, END, _Paragraph([], 1, is_proof=True))
        pasted = await self._fingerprints_if_cut(firsts, known)
        clues |= {fingerprint: [cut] for fingerprint in pasted}
        if not (fingerprints := sorted(clues.keys() - self._asked)):
            return {}, frozenset()
        self._asked.update(fingerprints)
        rows = await self._scope.fetch(SQL["holders"], fingerprints=fingerprints, known=known)
        hits = [(clue, holders) for fingerprint, holders in rows for clue in clues[fingerprint]]
        keys = frozenset([*pasted.values(), *(line.key for line in firsts if not line.by)])
        return await self._likeliest(hits), keys

    async def add_for(self, lines: list[Line]) -> bool:
        """Loads those files into the record. False if there is none."""
        record = self._record
        files, keys = await self.find(lines)
        if files:
            before = set(record.files.values())
            await record.add(files)
            await record.load()
            record.sought |= dict.fromkeys(set(record.files.values()) - before, keys)
        return bool(files)

    async def _likeliest(self, hits: list[tuple[_Clue, list[tuple[str, datetime]]]]) -> dict[str, str]:
        """For each path, the one within the repository. A clue counts for less the more files hold it."""
        paths = {path for _, holders in hits for path, _ in holders if path}
        names = await self._record.repository.names(self._scope, paths)
        shared: dict[tuple[str, _Paragraph], list[tuple[int, int]]] = defaultdict(list)
        for clue, holders in hits:
            if (count := len({names[path] for path, _ in holders if path in names})) < _COMMON:
                for file in {names[path] for path, since in holders if path in names and since <= clue.seen}:
                    shared[file, clue.paragraph].append((clue.weight, count))
        scores: dict[str, float] = defaultdict(float)
        paragraphs: dict[str, list[_Paragraph]] = defaultdict(list)
        for (file, paragraph), found in shared.items():
            if len(found) >= paragraph.enough:
                scores[file] += sum(weight / sqrt(count) for weight, count in found)
                paragraphs[file].append(paragraph)
        ranked = sorted(scores, key=lambda file: (-scores[file], file))[:_MOST_SOURCES]
        sources: dict[str, str] = {}
        for file in (file for file in ranked if scores[file] >= _ENOUGH):
            copies = sorted(path for path in names if names[path] == file)
            if await self._has_written(copies, paragraphs[file]):
                sources |= dict.fromkeys(copies, file)
        return sources

    async def _has_written(self, paths: list[str], paragraphs: list[_Paragraph]) -> bool:
        """Whether a file's edits hold most of one of the paragraphs. This costs far less than a replay."""
        if any(paragraph.is_proof for paragraph in paragraphs):
            return True
        changes = await _changes_of(self._scope, [file_at(path).id for path in paths])
        keys = await paced(_joined_keys, changes, self._scope.memo(_Read).keys)
        return any(paragraph.is_mostly_in(keys) for paragraph in paragraphs)

    async def _fingerprints_if_cut(self, lines: list[Line], known: list[int]) -> dict[int, bytes]:
        """The fingerprints, with their keys, that the lines' edits would have left by cutting their text."""
        turns: dict[str, list[Edit]] = defaultdict(list)
        for change in {id(line.by): line.by for line in lines if line.by}.values():
            turns[turn_of(change.session, change.edit)].append(change.edit)
        if not (cutting := {fingerprint_of(b"", turn): turn for turn in turns}):
            return {}
        rows = await self._scope.fetch(SQL["held_elsewhere"], fingerprints=list(cutting), known=known)
        # Only a sample has fingerprints, so even the lines that are gone by now are looked up.
        return {
            fingerprint_of(key, turn): key
            for turn in (cutting[fingerprint] for (fingerprint,) in rows)
            for edit in turns[turn]
            for hunk in edit.patch or ()
            for key in filter(_is_searchable, keys_of(hunk.added))
        }


def _joined_keys(changes: dict[int, list[StoredChange]], known: dict[int, bytes]) -> bytes:
    for file in changes.keys() - known.keys():
        edits = [change.edit for change in changes[file]]
        texts = [edit.diff or b"".join(hunk.added for hunk in edit.patch or ()) for edit in edits]
        known[file] = b"".join(keys_of(b"".join(texts)))
    return b"".join(known[file] for file in sorted(changes))


def _is_searchable(key: bytes) -> bool:
    return len(key) >= SHORTEST_SAMPLED and not is_import(key)


def _clues(lines: list[Line]) -> dict[int, list[_Clue]]:
    clues: dict[int, list[_Clue]] = {}
    for paragraph in _unexplained_paragraphs(lines):
        for key, line in {line.key: line for line in paragraph.lines}.items():
            clues.setdefault(fingerprint_of(key), []).append(
                _Clue(len(key), line.first_seen or END, paragraph)
            )
    return clues


def _unexplained_paragraphs(lines: list[Line]) -> Iterator[_Paragraph]:
    """The paragraphs that no edit of this file wrote, and that are long enough to show a move."""
    # A file that was renamed by hand is known by the few fingerprints of its head.
    head = lines[: bisect_right(list(accumulate(len(line.text) for line in lines)), CHECKPOINT_HEAD)]
    head = [line for line in head if not line.by and not _QUOTED_PATH.fullmatch(line.text)]
    yield _Paragraph([line for line in head if _is_searchable(line.key)], 2, is_proof=True)
    for paragraph in _authorless_paragraphs(lines):
        if sum(len(line.key) for line in paragraph) >= shortest_move(paragraph[0]):
            searchable = [line for line in paragraph if _is_searchable(line.key)]
            yield _Paragraph(searchable, min(max(1, (len(searchable) + 2) // _LINES_PER_HIT), _MOST_HITS))


def _authorless_paragraphs(lines: list[Line]) -> list[list[Line]]:
    """Lines that came into the file together. A blank line or a definition begins a new paragraph."""
    paragraphs: list[list[Line]] = []
    for index in [index for index, line in enumerate(lines) if not line.by]:
        above, line = lines[index - 1], lines[index]
        is_apart = not index or above.by or above.first_seen != line.first_seen
        if is_apart or not above.text.strip() or begins_definition(line):
            paragraphs.append([])
        paragraphs[-1].append(line)
    return paragraphs
