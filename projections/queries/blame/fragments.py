"""Attributes lines to edits that are known only as diffs, by finding their text in a whole file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from ingest.content.diffs import ReportedHunk, parse_hunks
from ingest.content.patches import PatchMismatchError, apply_patch, content_hash, split_lines, unified_diff
from ingest.events.files import Edit, Hunk
from ingest.limits import MAX_BLAMED_LINES
from projections.queries.blame.alignment import Pair, Version, align
from projections.queries.blame.lines import DISTINCTIVE, Line, content_of, restyled, written
from projections.queries.blame.record import Record
from projections.queries.changes import StoredChange
from projections.queries.scope import Scope

_SHORTEST = 4
_SHORTEST_PART = 8
_MOST_PLACES = 20
UNKNOWN = b"\0\0\n"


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


def repeats_earlier_work(edit: Edit) -> bool:
    """A hook reports a Write as the whole file, or as all that changed since the last commit."""
    return edit.source == "api" and edit.tool_name == "Write"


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
            version = Version(written(piece.new, change), set(range(len(piece.new))), change)
            gone = [
                self._withdraw(line, turn)
                for start, end in align(old, range(len(old)), version, range(len(piece.new)), trusting=True)
                for line in old[start:end]
            ]
            for place in version.untraced:
                version.lines[place].earlier = gone
            claims.append(_Claim(version.lines, version.untraced, piece.start is None and bool(old)))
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

    def settle(self, version: Version) -> None:
        """Gives untraced lines to the fragment that fits them best, if it fits nowhere else as well."""
        self._claims = [claim for claim in self._claims if claim.added]
        places: dict[bytes, list[int]] = defaultdict(list)
        for place, line in enumerate(version.lines if self._claims else ()):
            places[line.key].append(place)
        content = content_of(version.lines)
        anywhere = Version(version.lines, set(range(len(version.lines))), None)
        bids: dict[int, list[tuple[int, _Claim, Pair]]] = defaultdict(list)
        for claim in self._claims:
            for weight, pair in (
                *_whole_lines(claim, anywhere, places, version.untraced),
                *_parts(claim, version, content),
            ):
                bids[min(pair[1])].append((weight, claim, pair))
        for rivals in bids.values():
            best = max(weight for weight, _, _ in rivals)
            (claim, (indexes, found)), *others = (bid[1:] for bid in rivals if bid[0] == best)
            lines = [claim.lines[index] for index in indexes if index in claim.added]
            if lines and all(other is claim for other, _ in others) and version.untraced.issuperset(found):
                if len(found) == len(indexes) == 1:
                    lines[0].text, lines[0].key = version.lines[found[0]].text, version.lines[found[0]].key
                version.trace(lines, found)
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
    claim: _Claim, file: Version, places: dict[bytes, list[int]], untraced: set[int]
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


def _parts(claim: _Claim, version: Version, content: bytes) -> Iterator[tuple[int, Pair]]:
    """The first and last line of a replacement, which may begin and end in the middle of a line."""
    for index in claim.added & {0, len(claim.lines) - 1} if claim.has_parts else ():
        part = claim.lines[index]
        if len(part.key) >= _SHORTEST_PART:
            above, _, below = content.partition(text := part.text.strip())
            if len(above) < len(content) and text not in below:
                place = above.count(b"\n")
                if place < len(version.lines) and version.lines[place].key != part.key:
                    yield len(part.key), ([index], [place])


async def rebuilt_content(
    scope: Scope, record: Record, path: str, seen: tuple[str | None, list[Line]] | None
) -> tuple[bytes, bool]:
    """The content, and whether it is whole. `seen` is the last version that is known whole."""
    changes = [change for change in record.changes if change.file.path == path]
    start, content = _after_whole_version(changes, seen)
    for guess in reversed(record.checkpoints):
        first = next((index for index, each in enumerate(changes) if each.session == guess.session), -1)
        if (
            not guess.change_id
            and guess.file.path == path
            and (first > start or (first == 0 and not content))
        ):
            start, content = first, await guess.content(scope) or b""
            break
    is_whole = bool(content)
    for change in changes[start:]:
        applied = _applied(content, change.edit)
        if applied is None or (is_whole and not content_hash(applied).startswith(change.edit.after or "")):
            applied, is_whole = _applied(b"", change.edit), False
        content = applied or b""
        is_whole = is_whole or content_hash(content).startswith(change.edit.after or "unknown")
    return content, is_whole


def _after_whole_version(
    changes: Sequence[StoredChange], seen: tuple[str | None, list[Line]] | None
) -> tuple[int, bytes]:
    for index in reversed(range(len(changes))) if seen and seen[0] else ():
        edit = changes[index].edit
        if seen and seen[0] in (edit.before, edit.after):
            return index + (seen[0] == edit.after), content_of(seen[1])
    return 0, b""


def _applied(content: bytes, edit: Edit) -> bytes | None:
    pieces = pieces_of(edit)
    if len(pieces) == 1 and not pieces[0].old and pieces[0].start is None:
        return b"".join(pieces[0].new) if edit.tool_name == "Write" or edit.change_type == "added" else None
    for piece in pieces:
        changed = _replaced(content, piece) if piece.start is None else _placed(content, piece, piece.start)
        if changed is None:
            return None
        content = changed
    return content if pieces else None


def _replaced(content: bytes, piece: Piece) -> bytes | None:
    old, new = (b"".join(lines).removesuffix(b"\n") for lines in (piece.old, piece.new))
    if not old or content.count(old) != 1:
        return None
    return content.replace(old if piece.new else old + b"\n" * (old + b"\n" in content), new)


def _placed(content: bytes, piece: Piece, start: int) -> bytes | None:
    lines, end = split_lines(content), start + len(piece.old)
    if end > MAX_BLAMED_LINES:
        return None
    lines += [UNKNOWN] * (end - len(lines))
    for index, old in enumerate(piece.old, start):
        if lines[index] == UNKNOWN or lines[index].rstrip() == old.rstrip():
            lines[index] = old
    try:
        apply_patch(lines, [Hunk(start, b"".join(piece.old), b"".join(piece.new))])
    except PatchMismatchError:
        return None
    return b"".join(lines)
