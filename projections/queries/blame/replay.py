"""Follows every line through the recorded edits of some files, and through the changes between them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from datetime import datetime
from functools import cache
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

from ingest.content.patches import split_lines
from ingest.events.files import ABSENT, UNDO_TOOLS
from projections.queries.blame.alignment import compare, stretches_lacking
from projections.queries.blame.fragments import Claims
from projections.queries.blame.lines import DISTINCTIVE, Line, restyled
from projections.queries.blame.moves import Passage, Passages, Sighting, find_moves, passages_at
from projections.queries.blame.pacing import pause
from projections.queries.blame.record import Record, may_restore
from projections.queries.blame.turns import Turn, fits, patched_texts
from projections.queries.changes import StoredChange
from projections.queries.replies import EarlierName
from projections.queries.scope import BEGINNING, END
from projections.views.files import file_at
from projections.views.provenance import key_of, turn_of

_MOST_COPIES = 12
_TURNS_LEFT_OPEN = 3
_key, _text = attrgetter("key"), attrgetter("text")


class Replayed(NamedTuple):
    lines: list[Line] | None  # None for a version that was neither seen nor given
    last_seen: tuple[str | None, list[Line]] | None
    standing: dict[int, str]  # by a line's serial, the other file that the record still has it in
    earlier_names: list[EarlierName]


class Replay:
    """A file is named by what `record.files` gives for its path, which all copies of it share."""

    def __init__(self, record: Record) -> None:
        self.played: list[StoredChange] = []
        self._files = record.files.copy()
        self._recorded, self._sought = record.recorded.copy(), record.sought.copy()
        # In each source file, the keys that it would have traced if they had been sought.
        self._untraced: dict[str, set[bytes]] = {file: set() for file in record.sought}
        self._starts: set[str] = set()
        self._authorless: set[str] = set()
        self._renamed_away = record.renamed_away.copy()
        self._latest: dict[str, tuple[str | None, list[Line]]] = {}  # by path, the last edited last
        self._deleted: dict[str, list[Line]] = {}
        self._renamed: set[str] = set()
        self._earlier_names: dict[str, list[EarlierName]] = {}
        self._kept: dict[tuple[Hashable, str | None], list[Line]] = {}
        self._revisited: set[str | None] = set()  # the hashes of the versions that are kept
        self._passed: dict[str | None, str] = {}  # for each version that it has met, the last path to hold it
        self._passages = Passages()
        self._turns: dict[Hashable, Turn] = {}
        self._forgotten_turns: set[Hashable] = set()
        self._claims: dict[Hashable, Claims] = defaultdict(Claims)
        self._turn = Turn(self._passages)
        self._now = BEGINNING

    def can_go_on(self, record: Record, wanted: str | None) -> bool:
        """Whether playing the rest gives what playing all would. The record must begin with `played`."""
        if (self._recorded, self._sought.keys()) != (record.recorded, record.sought.keys()):
            return False
        if any((keys ^ record.sought[file]) & self._untraced[file] for file, keys in self._sought.items()):
            return False
        latest = {each for path, (each, _) in self._latest.items() if self._passed.get(each) == path}
        at_hand = {None, ABSENT, *self._revisited, *latest}
        return (
            self._renamed_away == record.renamed_away
            and (self._authorless ^ record.authorless).isdisjoint(change.id for change in self.played)
            and self._starts == record.starts.keys() & {change.edit.before for change in self.played}
            and self._passed.keys().isdisjoint((record.revisited | {wanted}) - at_hand)
        )

    def without_past(self, record: Record) -> "Replay":
        """The latest versions and the last few turns. It goes on with a record's `tail`."""
        rest = Replay(record)
        rest._latest, rest._now = self._latest, self._now
        for change in reversed(self.played):
            if len(rest._turns) == _TURNS_LEFT_OPEN:
                break
            turn = turn_of(change.session, change.edit)
            rest._turns[turn] = self._turns[turn].with_history(rest._passages)
        rest._forgotten_turns = self._turns.keys() - rest._turns.keys()
        return rest

    def needs_no_past(self, tail: Record, wanted: str | None) -> bool:
        """Whether exact edits alone lead from the latest versions to the wanted one."""
        left = {path: content_hash for path, (content_hash, _) in self._latest.items()}
        for change in tail.changes:
            edit, path = change.edit, change.file.path
            is_plain = edit.patch is not None and not (may_restore(edit) or edit.moved_from)
            if not (is_plain and edit.before and edit.before == left.pop(path, None)):
                return False
            if turn_of(change.session, edit) in self._forgotten_turns:
                return False
            left[path] = edit.after
        return wanted == next(reversed(left.values()), None)

    def play(
        self, record: Record, changes: list[StoredChange], contents: Mapping[str, bytes], wanted: str | None
    ) -> None:
        """Plays the record's next edits. `wanted` is the hash of the content that will be asked about."""
        self._files, self._starts = record.files.copy(), set(record.starts)
        self._authorless, self._sought = record.authorless.copy(), record.sought.copy()
        self._revisited |= (newly_revisited := (record.revisited | {wanted}) - self._revisited)
        for path, (content_hash, lines) in self._latest.items():
            if content_hash in newly_revisited:
                self._keep(path, content_hash, lines)
        for change in changes:
            pause()
            turn = turn_of(change.session, change.edit)
            self._turn = self._turns.get(turn) or self._turns.setdefault(turn, Turn(self._passages))
            self._now = max(self._now, change.at)
            self._play(change, contents.get(change.edit.before or ""))
            self.played.append(change)

    def answer(self, path: str, content_hash: str | None, content: bytes | None) -> Replayed:
        """Traces that version of the file at `path`, and leaves the replay as it was."""
        file, last_seen = self._files[path], self._latest.get(path)
        trial = copy(self)
        trial._latest, trial._kept, trial._renamed = (
            self._latest.copy(),
            self._kept.copy(),
            self._renamed.copy(),
        )
        trial._earlier_names, trial._passages = self._earlier_names.copy(), Passages(earlier=self._passages)
        trial._claims = copy(self._claims)
        trial._claims[file] = trial._claims[file].copy()
        trial._turn, trial._passed = Turn(trial._passages), {}
        lines = trial.lines_of(path, content_hash, content, END)
        passed = trial._renamed | {file}
        standing = {
            line.serial: self._files[other]
            for other, (_, others) in self._latest.items()
            if self._files[other] not in passed
            for line in others
        }
        last_seen = last_seen and (last_seen[0], last_seen[1].copy())
        return Replayed(copy(lines), last_seen, standing, trial._earlier_names.get(file, []))

    def lines_of(
        self, path: str, content_hash: str | None, content: bytes | None, at: datetime
    ) -> list[Line] | None:
        """That version of the file at `path`. Without `content`, None unless it was seen."""
        if content_hash and (latest := self._latest.get(path)) and latest[0] == content_hash:
            return latest[1]
        lines = self._return_to(path, content_hash)
        if lines is None and content is not None:
            lines = self._changed_unseen(path, split_lines(content), at, None)
        if lines is not None:
            self._arrive(path, content_hash, lines)
        return lines

    def _play(self, change: StoredChange, content_before: bytes | None) -> None:
        edit, path = change.edit, file_at(change.edit.path).path
        file = self._files[path]
        is_authorless = change.id in self._authorless
        is_undo = is_authorless or edit.tool_name in UNDO_TOOLS
        if edit.moved_from:
            self._move(change, file_at(edit.moved_from).path, path)
        lines: list[Line] | None = None
        if edit.moved_from and edit.before == ABSENT:
            lines = []
        elif edit.before:
            lines = self.lines_of(path, edit.before, content_before, change.at)
        if lines is None or edit.patch is None or not fits(lines, edit.patch):
            if not is_undo and not (edit.moved_from and edit.before == ABSENT):
                self._claims[file].note(change, self._turn)
            return
        if edit.after == ABSENT:
            self._deleted[path] = lines.copy()
        is_move = edit.moved_from and not lines
        if edit.after == ABSENT and (edit.tool_use_id, path) in self._renamed_away:
            lines = []  # nothing was cut, so the same text that the turn writes later is a copy
        elif may_restore(edit) and edit.after != ABSENT and not is_move and (file, edit.after) in self._kept:
            left, lines = lines, self._return_to(path, edit.after) or []
            if not is_undo:
                self._turn.restore(left, lines, file)
        elif is_undo or is_move:
            is_known = edit.moved_from and file_at(edit.moved_from).path in self._deleted
            author = change if is_known and not is_undo else None
            lines = self._changed_unseen(
                path, patched_texts(lines, edit.patch), change.at, None if is_authorless else change, author
            )
        else:
            lines = self._turn.apply(lines, change, file)
        self._arrive(path, edit.after, lines)

    def _arrive(self, path: str, content_hash: str | None, lines: list[Line]) -> None:
        self._latest.pop(path, None)
        self._latest[path] = content_hash, lines
        self._passed[content_hash] = path
        self._keep(path, content_hash, lines)

    def _keep(self, path: str, content_hash: str | None, lines: list[Line]) -> None:
        if content_hash and content_hash in self._revisited:
            self._kept[self._files[path], content_hash] = lines.copy()

    def _move(self, change: StoredChange, source: str, path: str) -> None:
        lines = self._latest.get(source, (None, []))[1] or self._deleted.get(source, [])
        self._latest[path] = None, [restyled(line, line.text, "moved", change) for line in lines]
        self._note_rename(source, path, inferred=False)

    def _note_rename(self, source: str, path: str, *, inferred: bool) -> None:
        old, new = self._files.get(source, source), self._files[path]
        if old != new and old in self._claims:
            self._claims[new].take_over(self._claims[old])
        earlier = self._earlier_names.get(old, [])
        self._earlier_names[new] = [EarlierName(source, old, self._now, inferred), *earlier]

    def _return_to(self, path: str, content_hash: str | None) -> list[Line] | None:
        """A version that was seen before. The lines that it lacks may live on in another branch."""
        file = self._files[path]
        if (kept := [] if content_hash == ABSENT else self._kept.get((file, content_hash))) is None:
            return None
        _, left = self._latest.get(path, (None, []))
        self._passages.add(passages_at(left, stretches_lacking(left, kept), file, None))
        return kept.copy()

    def _changed_unseen(
        self,
        path: str,
        texts: list[bytes],
        at: datetime,
        by: StoredChange | None,
        author: StoredChange | None = None,
    ) -> list[Line]:
        """A version that a person, git or an undo made: any line in it may be an old one."""
        file, turn = self._files[path], object()
        old = self._starting_point(path, texts)
        version, dropped = compare(old, texts, author, by)
        self._passages.add(passages_at(old, dropped, file, turn))
        if version.untraced and file in self._claims:
            self._claims[file].settle(old, version, author)
        keys = {version.lines[place].key for place in version.untraced} - {b""}
        if file in self._untraced:
            self._untraced[file] |= keys
        if keys := keys & self._sought.get(file, keys):
            elsewhere = self._elsewhere(path, keys)

            @cache
            def holding(key: bytes) -> list[Sighting]:
                # What this very prompt put into another file, it copied from here.
                found = self._passages.holding(key) + elsewhere[key] if key in keys else []
                return [
                    (passage, index)
                    for passage, index in found
                    if passage.file == file or not self._turn.wrote(passage.lines[index])
                ]

            if any(map(holding, keys)):
                find_moves(version, holding, file, turn, {line.serial for line in version.lines})
        version.adopt_parentheses()
        for place in version.untraced:
            version.lines[place].first_seen = at
        return version.lines

    def _starting_point(self, path: str, texts: Sequence[bytes]) -> list[Line]:
        """The file as last seen here, else in another clone, else under the name that it had."""
        files = self._files
        versions = [(other, lines) for other, (_, lines) in reversed(self._latest.items())]
        versions = [(other, lines or self._deleted.get(other, [])) for other, lines in versions]
        if copies := [(other, lines) for other, lines in versions if files[other] == files[path] and lines]:
            return _closest(sorted(copies[:_MOST_COPIES], key=lambda each: each[0] != path), texts)
        keys = set(map(key_of, texts if versions else ()))
        for other, lines in sorted(versions, key=lambda version: -_shared(keys, version[1]))[:1]:
            if _shared(keys, [line for line in lines if not self._turn.wrote(line)]) > 0.5:
                self._renamed.add(files[other])
                self._note_rename(other, path, inferred=True)
                return [restyled(line, line.text, "moved", None) for line in lines]
        return []

    def _elsewhere(self, path: str, keys: set[bytes]) -> Mapping[bytes, list[Sighting]]:
        """Where other clones, other files and their fragments have lines with these keys."""
        passages = [
            Passage(lines, range(len(lines)), self._files[other], None)
            for other, (_, lines) in list(self._latest.items())[-_MOST_COPIES:]
            if other != path
        ]
        for file, claims in self._claims.items():
            passages += claims.passages(file, keys) if file != self._files[path] else ()
        sightings: dict[bytes, list[Sighting]] = defaultdict(list)
        for passage in passages:
            lines, core = passage.lines, passage.core
            for index in compress(core, map(keys.__contains__, map(_key, lines[core.start : core.stop]))):
                if len(found := sightings[lines[index].key]) < _MOST_COPIES:
                    found.append((passage, index))
        return sightings


def _closest(copies: list[tuple[str, list[Line]]], texts: Sequence[bytes]) -> list[Line]:
    """The copy that has most in common with the texts. The first wins unless another is clearly closer."""
    if len(copies) == 1:
        return copies[0][1]
    wanted = set(texts)
    distances = [len(wanted.symmetric_difference(map(_text, lines))) for _, lines in copies]
    nearest = min(distances)
    return copies[0 if distances[0] <= 2 * nearest else distances.index(nearest)][1]


def _shared(keys: set[bytes], lines: list[Line]) -> float:
    """How much of the larger of two files is in both."""
    others = {line.key for line in lines}
    common, *sizes = (sum(map(len, each)) for each in (keys & others, keys, others))
    return common / max(sizes) if common >= DISTINCTIVE else 0
