"""Attributes lines to edits that are known only as diffs, by finding their text in a whole file.

The fragments are taken back out of the file one by one, the newest first. Each is therefore looked for in
the text as it was just after its edit, however much later fragments changed it.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from heapq import heappop, heappush
from itertools import compress, count, pairwise
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ingest.content.diffs import ReportedHunk, parse_hunks
from ingest.content.patches import repeated_runs, unified_diff
from ingest.events.files import Edit
from projections.queries.blame.alignment import Pair, Version, align, compare, stretches, walk
from projections.queries.blame.lines import DISTINCTIVE, Line, become, content_of, written
from projections.queries.blame.moves import Passage, Passages, find_moves, passages_at
from projections.queries.blame.pacing import pause
from projections.queries.changes import StoredChange

_SHORTEST = 4  # characters of keys, as are the next two
_SHORTEST_PART = 8
_CONVINCING = 4 * DISTINCTIVE
_MOST_PLACES = 8  # a line that stands more often is no place to start looking
_MOST_TRIED = 200
_NEARBY = 25  # lines
_EFFORT_PER_LINE = 20
_CONFLICT = b"<<<<<<< "


class Piece(NamedTuple):
    """Lines before and after. Without a `start`, the first and the last may be parts of lines."""

    old: list[bytes]
    new: list[bytes]
    start: int | None  # of `new`, from 0


def pieces_of(edit: Edit) -> list[Piece]:
    diff = (edit.diff or b"") if edit.patch is None else unified_diff(edit.patch)
    return [_piece(hunk) for hunk in parse_hunks(diff.decode("latin-1"))]  # which keeps every byte


def _piece(hunk: ReportedHunk) -> Piece:
    old, new = ([f"{line}\n".encode("latin-1") for line in hunk.side(sign)] for sign in "-+")
    return Piece(old, new, max(0, hunk.new_start - bool(new)) if hunk.is_placed else None)


class Claim(Struct, eq=False):
    """One piece of a fragment, and what of it has not been found yet."""

    change: StoredChange
    turn: Hashable
    piece: Piece
    lines: list[Line]  # the piece after the edit
    added: set[int]  # the other lines were there already
    removed: dict[int, list[Line]]  # by the index of the line that they stood before
    keys: frozenset[bytes]  # of all the lines that it added
    is_tried: bool = False

    @property
    def is_bare(self) -> bool:
        """It has neither line numbers nor neighbouring lines."""
        return self.piece.start is None and len(self.added) == len(self.lines)

    def is_much_among(self, keys: set[bytes]) -> bool:
        """Whether a good part of what it added has these keys."""
        return sum(map(len, self.keys & keys)) >= min(sum(map(len, self.keys)) / 2, 2 * _CONVINCING)

    def weight(self, indexes: Iterable[int]) -> int:
        return sum(len(self.lines[index].key) for index in indexes)


def _claim(piece: Piece, change: StoredChange, turn: Hashable) -> Claim:
    old = written(piece.old, None)
    version = Version(written(piece.new, change), set(range(len(piece.new))), change)
    gone = align(old, range(len(old)), version, range(len(piece.new)), trusting=True)
    if any(text.startswith(_CONFLICT) for text in piece.old):
        gone = _resolved(old, gone, version)
    places = {line.serial: place for place, line in enumerate(version.lines)}
    removed: dict[int, list[Line]] = defaultdict(list)
    for start, end in gone:
        removed[places.get(old[start - 1].serial, -1) + 1 if start else 0] += old[start:end]
    keys = frozenset(version.lines[place].key for place in version.untraced) - {b""}
    return Claim(change, turn, piece, version.lines, version.untraced, removed, keys)


def _resolved(old: list[Line], gone: list[tuple[int, int]], version: Version) -> list[tuple[int, int]]:
    """Whoever resolves a conflict does not write the lines that they take from one of its sides."""
    free = {index for start, end in gone for index in range(start, end)}
    sides = {old[index].key: index for index in free if old[index].key}
    for place in sorted(version.untraced):
        index = sides.pop(version.lines[place].key, None)
        if index is not None and version.trace([old[index]], [place]):
            free.remove(index)
    return stretches(free)


class Claims:
    """What the fragments of one file say that they added, until a whole version shows where."""

    def __init__(self) -> None:
        self._waiting: list[Claim] = []

    def copy(self) -> "Claims":
        """Claims that can be settled without using these up."""
        other = Claims()
        for claim in self._waiting:
            twins = {id(line): replace(line) for lines in claim.removed.values() for line in lines}
            removed = {index: [twins[id(line)] for line in lines] for index, lines in claim.removed.items()}
            replaced = {id(line.earlier): line.earlier for line in claim.lines}
            replaced = {key: [twins.get(id(line), line) for line in lines] for key, lines in replaced.items()}
            lines = [replace(line, earlier=replaced[id(line.earlier)]) for line in claim.lines]
            other._waiting.append(replace(claim, lines=lines, added=claim.added.copy(), removed=removed))
        return other

    def passages(self, file: Hashable, keys: set[bytes]) -> Iterator[Passage]:
        """What the waiting claims with any of these keys added, in case it has moved to another file."""
        for claim in self._waiting:
            if not keys.isdisjoint(claim.keys):
                yield from passages_at(claim.lines, stretches(claim.added), file, None)

    def take_over(self, earlier: "Claims") -> None:
        """Adds the claims of the file that this one was renamed from."""
        own = {id(claim.piece) for claim in self._waiting}
        self._waiting[:0] = [claim for claim in earlier.copy()._waiting if id(claim.piece) not in own]

    def note(self, change: StoredChange, turn: Hashable) -> None:
        claims = [_claim(piece, change, turn) for piece in pieces_of(change.edit)]
        if change.edit.source == "api" and change.edit.tool_name == "Write":
            # Other tools' hooks report it as the whole file, or as all that changed since the last commit.
            earlier = {key for claim in self._waiting for key in claim.keys}
            for claim in claims:
                claim.added = {index for index in claim.added if claim.lines[index].key not in earlier}
        self._waiting += claims

    def settle(self, old: list[Line], version: Version, author: StoredChange | None) -> None:
        """Traces lines of `version`, which was compared with `old`, to the fragments that fit there.

        A fragment that fits nowhere waits for a later version: it may belong to another branch.
        """
        rewound = _Rewound(version)
        twins = Counter((id(claim.change), *claim.piece.new) for claim in self._waiting)
        contested = self._contested()
        for claim in reversed(self._waiting):
            pause()
            if not claim.is_tried or claim.is_much_among(rewound.new_keys):
                twin = id(claim.change), *claim.piece.new
                if rewound.take_back(claim, twins[twin], tuple(claim.piece.new) not in contested):
                    twins[twin] -= 1
            claim.is_tried = True
        self._waiting = [claim for claim in self._waiting if claim.weight(claim.added) >= _SHORTEST]
        rewound.finish(old, author)

    def _contested(self) -> set[tuple[bytes, ...]]:
        """Texts that two edits wrote in place of different ones, with no context to tell them apart."""
        replaced: dict[tuple[bytes, ...], set[tuple[bytes, ...]]] = defaultdict(set)
        for claim in self._waiting:
            if claim.is_bare:
                replaced.pop(tuple(claim.piece.old), None)
                replaced[tuple(claim.piece.new)].add(tuple(claim.piece.old))
        return {new for new, olds in replaced.items() if len(olds) > 1}


class _Run(NamedTuple):
    """Lines of a claim that stand together in the file. The heaviest run sorts first."""

    lightness: int  # the characters of its keys, negated
    start: int  # in the claim
    at: int  # in the file
    pairs: list[Pair]


class _Rewound:
    """A version of a file, with the fragments that were found in it taken back."""

    def __init__(self, version: Version) -> None:
        self._version = version
        self._lines = version.lines.copy()
        self._keys = [line.key for line in self._lines]
        self._places: list[int | None] = list(range(len(self._lines)))  # None for a line that was put back
        self._taken: dict[Hashable, set[int]] = defaultdict(set)  # places, by the turn that wrote them
        self._cuts: dict[Hashable, list[Passage]] = defaultdict(list)
        self._is_changed = False
        self.new_keys = {self._keys[place] for place in version.untraced}

    def take_back(self, claim: Claim, twins: int, is_author: bool) -> bool:
        """`twins` counts the pieces of its edit that read the same, and so may fill as many places."""
        pairs = self._fit(claim, twins)
        pairs += self._parts(claim, pairs)
        if claim.is_bare and not pairs:  # its text may be there twice, and what it cut may still be pasted
            self._note_cuts(claim, claim.removed.values())
        is_bare_removal = not any(line.key for line in claim.lines)
        if not is_author or not (pairs or is_bare_removal):
            return False
        found = {index: at for indexes, places in pairs for at in places for index in indexes}
        gone: set[int] = set()
        for indexes, places in pairs:
            if claim.added.issuperset(indexes) and (claim.piece.old or all(map(self._is_new, places))):
                self._attribute(claim, indexes, places)
                gone.update(places)
        self._rewind(claim, found, gone, is_bare_removal)
        return True

    def _rewind(self, claim: Claim, found: dict[int, int], gone: set[int], is_bare_removal: bool) -> None:
        """Takes out the lines at `gone`, and puts back those that the claim removed."""
        put_back: dict[int, list[Line]] = defaultdict(list)
        for index in list(claim.removed):
            # Nothing says where a bare removal was, so its lines go back at the end.
            at = len(self._lines) if is_bare_removal else _gap_before(index, found, gone)
            if at is None:
                continue
            put_back[at] += (lines := claim.removed.pop(index))
            self.new_keys.update(line.key for line in lines)
        self._note_cuts(claim, put_back.values())
        for at in sorted(gone | put_back.keys(), reverse=True):
            span, lines = slice(at, at + (at in gone)), put_back.get(at, [])
            self._lines[span], self._places[span] = lines, [None] * len(lines)
            self._keys[span] = [line.key for line in lines]
            self._is_changed = True

    def finish(self, old: list[Line], author: StoredChange | None) -> None:
        """What is left is the file before the fragments, so it is compared with the old version again."""
        if not self._is_changed:
            return
        version = self._version
        rest, _ = compare(old, [line.text for line in self._lines], author, version.by)
        for at, place in enumerate(self._places):
            if place is None:
                become(self._lines[at], rest.lines[at])
            else:
                version.lines[place] = rest.lines[at]
                (version.untraced.add if at in rest.untraced else version.untraced.discard)(place)
        for turn in self._cuts.keys() & self._taken.keys():
            for change in {id(by): by for at in self._taken[turn] if (by := version.lines[at].by)}.values():
                own = {place for place in self._taken[turn] if version.lines[place].by is change}
                find_moves(
                    Version(version.lines, own, change), Passages(self._cuts[turn]).holding, None, None, set()
                )

    def _note_cuts(self, claim: Claim, cuts: Iterable[list[Line]]) -> None:
        self._cuts[claim.turn] += (Passage(lines, range(len(lines)), None, None) for lines in cuts)

    def _is_new(self, at: int) -> bool:
        return (place := self._places[at]) is None or place in self._version.untraced

    def _attribute(self, claim: Claim, indexes: list[int], positions: list[int]) -> None:
        claim.added.difference_update(indexes)
        lines, here = [claim.lines[index] for index in indexes], [self._lines[at] for at in positions]
        if len(lines) == len(here) == 1:  # a fragment may lack its indentation, or the rest of its line
            lines[0].text, lines[0].key = here[0].text, here[0].key
        traced = Version(here.copy(), set(), None)
        traced.trace(lines, range(len(here)))
        self._version.is_restyled |= traced.is_restyled
        for at, line in zip(positions, traced.lines, strict=True):
            if (place := self._places[at]) is None:
                become(self._lines[at], line)
            else:
                self._version.lines[place] = line
                self._version.untraced.discard(place)
                self._taken[claim.turn].add(place)

    def _fit(self, claim: Claim, twins: int) -> list[Pair]:
        """Where the claim's lines stand: its heaviest run, then others that do not overlap it."""
        runs = sorted(self._runs(claim))  # and so a heap
        repeats = Counter((run.lightness, run.at) for run in runs)
        enough = max(_SHORTEST, min(claim.weight(range(len(claim.lines))) // 2, _CONVINCING))
        chosen: list[Pair] = []
        used: tuple[set[int], set[int]] = set(), set()
        shift = claim.piece.start  # how much lower than in the claim its lines are expected in the file
        while runs:
            pause()
            rivals = [heappop(runs)]
            while runs and runs[0][:2] == rivals[0][:2]:
                rivals.append(heappop(runs))
            run = min(rivals, key=lambda run: abs(run.at - run.start - (shift or 0)))
            rivals.remove(run)
            free = [pair for pair in run.pairs if all(map(set.isdisjoint, used, pair))]
            is_near = chosen and abs(run.at - run.start - (shift or 0)) <= _NEARBY
            is_clear = shift is not None or len(rivals) < twins * repeats[run.lightness, run.at]
            if len(free) < len(run.pairs):
                for rest in [_run(claim, free), *rivals] if free else rivals:
                    heappush(runs, rest)
            elif is_clear and -run.lightness >= (_SHORTEST if is_near else enough):
                chosen += run.pairs
                shift = run.at - run.start
                for indexes, places in run.pairs:
                    used[0].update(indexes)
                    used[1].update(places)
            elif not chosen:
                break
        return self._with_gaps_filled(claim, sorted(chosen))

    def _runs(self, claim: Claim) -> Iterator[_Run]:
        wanted = {line.key for line in claim.lines} - {b""}
        found: dict[bytes, list[int]] = defaultdict(list)
        for at in compress(count(), map(wanted.__contains__, self._keys)):
            found[self._keys[at]].append(at)
        most = max(_MOST_PLACES, min(min(map(len, found.values()), default=0), _MOST_TRIED))
        seen: set[tuple[int, int]] = set()
        sides = claim.lines, range(len(claim.lines)), self._lines, range(len(self._lines))
        effort = _EFFORT_PER_LINE * (len(claim.lines) + _MOST_TRIED)  # rows that repeat would take forever
        seeds = [(len(found[line.key]), index) for index, line in enumerate(claim.lines) if line.key in found]
        covered: set[int] = set()  # by a run too long to be chance, so they need no search of their own
        for times, index in sorted(seeds):
            pause()
            for at in found[claim.lines[index].key] if times <= most and index not in covered else ():
                if len(seen) > effort:
                    return
                if (index, at) not in seen:
                    pairs = [*walk(*sides, index - 1, at - 1, -1)][::-1]
                    pairs += walk(*sides, index, at, 1)
                    seen.update((indexes[0], places[0]) for indexes, places in pairs)
                    if self._may_be_own(claim, run := _run(claim, pairs)):
                        covered.update(each[0][0] for each in pairs if -run.lightness >= 2 * _CONVINCING)
                        yield run

    def _may_be_own(self, claim: Claim, run: _Run) -> bool:
        """Whether most of what the claim added there is new in this version."""
        weights = {True: 0, False: 0}
        for indexes, places in run.pairs:
            if indexes[0] in claim.added:
                weights[self._is_new(places[0])] += len(claim.lines[indexes[0]].key)
        return weights[True] >= weights[False] or (not claim.piece.old and weights[True] > 0)

    def _with_gaps_filled(self, claim: Claim, pairs: list[Pair]) -> list[Pair]:
        """Adds common lines, such as `}`, that stand between two runs both in the claim and in the file."""
        filled, used = pairs.copy(), {at for _, places in pairs for at in places}
        for (indexes, places), (next_indexes, next_places) in pairwise(pairs):
            index, at = indexes[-1] + 1, places[-1] + 1
            if index < next_indexes[0] and at < next_places[0]:
                keys = [line.key for line in claim.lines[index : next_indexes[0]]]
                filled += (
                    ([index + start + offset], [at + place + offset])
                    for start, place, size in repeated_runs(keys, self._keys[at : next_places[0]])
                    for offset in range(size)
                    if at + place + offset not in used and self._is_new(at + place + offset)
                )
                used.update(range(at, next_places[0]))
        return filled

    def _parts(self, claim: Claim, pairs: list[Pair]) -> list[Pair]:
        """The first and last line of a replacement, which may begin and end in the middle of a line."""
        if claim.piece.start is not None or not claim.piece.old:
            return []
        parts: list[Pair] = []
        for index in claim.added & {0, len(claim.lines) - 1} - {indexes[0] for indexes, _ in pairs}:
            if len((part := claim.lines[index]).key) >= _SHORTEST_PART:
                above, text, below = content_of(self._lines).partition(part.text.strip())
                at = above.count(b"\n")
                is_free = all(at not in places for _, places in (*pairs, *parts))
                if text and text not in below and is_free and self._is_new(at):
                    parts.append(([index], [at]))
        return parts


def _gap_before(index: int, found: dict[int, int], gone: set[int]) -> int | None:
    """Where the lines that were removed before `index` stood, if the file shows that they are gone."""
    above, below = found.get(index - 1), found.get(index)
    if below is not None and (below in gone or below - 1 == above):
        return below
    return above + 1 if above is not None and above in gone else None


def _run(claim: Claim, pairs: list[Pair]) -> _Run:
    weight = claim.weight(index for indexes, _ in pairs for index in indexes)
    return _Run(-weight, pairs[0][0][0], pairs[0][1][0], pairs)
