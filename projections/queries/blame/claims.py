"""What fragments say that their edits added to a file, until a whole version of it shows where."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from projections.queries.blame.alignment import align
from projections.queries.blame.draft import Draft, Pair
from projections.queries.blame.fragments import pieces_of, repeats_earlier_work
from projections.queries.blame.lines import DISTINCTIVE, Line, content_of, restyled, written
from projections.queries.changes import StoredChange

_SHORTEST = 4
_SHORTEST_PART = 8
_MOST_PLACES = 20


class _Claim(Struct):
    lines: list[Line]
    added: set[int]  # the other lines were there already
    has_parts: bool


class Claims:
    def __init__(self) -> None:
        self._claims: list[_Claim] = []
        self._standing: dict[bytes, list[tuple[_Claim, int]]] = defaultdict(list)
        self._cut: dict[tuple[object, bytes], Line] = {}

    def note(self, change: StoredChange, turn: object) -> None:
        claims = []
        for piece in pieces_of(change.edit):
            old = written(piece.old, None)
            draft = Draft(written(piece.new, change), set(range(len(piece.new))), change)
            gone = [
                self._withdraw(line, turn)
                for start, end in align(old, range(len(old)), draft, range(len(piece.new)), trusting=True)
                for line in old[start:end]
            ]
            for place in draft.untraced:
                draft.lines[place].earlier = gone
            claims.append(_Claim(draft.lines, draft.untraced, piece.start is None and bool(old)))
        if repeats_earlier_work(change.edit):
            for claim in claims:
                claim.added = {
                    index for index in claim.added if not self._standing.get(claim.lines[index].key)
                }
        for claim in claims:
            for index in claim.added:
                line = claim.lines[index]
                if cut := self._cut.pop((turn, line.key), None):
                    claim.lines[index] = restyled(cut, line.text, "moved", change)
                self._standing[line.key].append((claim, index))
        self._claims += claims

    def settle(self, draft: Draft) -> None:
        """Gives untraced lines to the fragment that fits them best, if it fits nowhere else as well."""
        self._claims = [claim for claim in self._claims if claim.added]
        places: dict[bytes, list[int]] = defaultdict(list)
        for place, line in enumerate(draft.lines if self._claims else ()):
            places[line.key].append(place)
        content = content_of(draft.lines)
        anywhere = Draft(draft.lines, set(range(len(draft.lines))), None)
        bids: dict[int, list[tuple[int, _Claim, Pair]]] = defaultdict(list)
        for claim in self._claims:
            for weight, pair in (
                *_whole_lines(claim, anywhere, places, draft.untraced),
                *_parts(claim, draft, content),
            ):
                bids[min(pair[1])].append((weight, claim, pair))
        for rivals in bids.values():
            best = max(weight for weight, _, _ in rivals)
            (claim, (indexes, found)), *others = (bid[1:] for bid in rivals if bid[0] == best)
            lines = [claim.lines[index] for index in indexes if index in claim.added]
            if lines and all(other is claim for other, _ in others) and draft.untraced.issuperset(found):
                if len(found) == len(indexes) == 1:
                    lines[0].text, lines[0].key = draft.lines[found[0]].text, draft.lines[found[0]].key
                draft.trace(lines, found)
                claim.added.difference_update(indexes)

    def _withdraw(self, line: Line, turn: object) -> Line:
        """The removed line, with its author if just one fragment added it."""
        standing = self._standing.pop(line.key, []) if line.key else []
        if len(standing) == 1:
            claim, index = standing[0]
            claim.added.discard(index)
            line = claim.lines[index]
        elif standing:
            self._standing[line.key] = standing
        if len(line.key) >= DISTINCTIVE:
            self._cut[turn, line.key] = line
        return line


def _whole_lines(
    claim: _Claim, file: Draft, places: dict[bytes, list[int]], untraced: set[int]
) -> Iterator[tuple[int, Pair]]:
    every = range(len(claim.lines))
    fits: dict[int, dict[int, tuple[int, Pair]]] = defaultdict(dict)
    for index, line in enumerate(claim.lines):
        found = places.get(line.key, []) if line.key else []
        for place in found if len(found) <= _MOST_PLACES else ():
            if place not in fits[index]:
                pairs = [
                    *file.walk(claim.lines, every, index - 1, place - 1, -1),
                    *file.walk(claim.lines, every, index, place, 1),
                ]
                weight = sum(len(claim.lines[each].key) for indexes, _ in pairs for each in indexes)
                for pair in pairs:
                    fits[min(pair[0])][min(pair[1])] = weight, pair
    whole = sum(len(line.key) for line in claim.lines)
    for index in claim.added:
        ranked = sorted((fit for place, fit in fits[index].items() if place in untraced), reverse=True)
        is_clear = len(ranked) == 1 or (len(ranked) > 1 and ranked[0][0] > ranked[1][0])
        if is_clear and ranked[0][0] >= max(_SHORTEST, min(whole // 2, DISTINCTIVE)):
            yield ranked[0]


def _parts(claim: _Claim, draft: Draft, content: bytes) -> Iterator[tuple[int, Pair]]:
    """The first and last line of a replacement, which may begin and end in the middle of a line."""
    for index in claim.added & {0, len(claim.lines) - 1} if claim.has_parts else ():
        part = claim.lines[index]
        if len(part.key) >= _SHORTEST_PART:
            above, _, below = content.partition(text := part.text.strip())
            if len(above) < len(content) and text not in below:
                place = above.count(b"\n")
                if place < len(draft.lines) and draft.lines[place].key != part.key:
                    yield len(part.key), ([index], [place])
