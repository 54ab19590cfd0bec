"""Settles what imported transcripts leave in doubt, by the commit that git names for each line.

Transcripts lack most of what commands, people and other branches did to a file, so a replay of them can lose
a line or mistake it for an equal one. The record says which sessions' edits each commit holds. Where a line's
author is not among them, it goes to an edit of theirs that added this text to this file.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise, takewhile
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ingest.content.diffs import REDACTION_MARK
from ingest.events.files import Commit
from projections.queries.blame.fragments import pieces_of
from projections.queries.blame.lines import DISTINCTIVE, Line, is_imported
from projections.queries.blame.moves import shortest_move
from projections.queries.blame.pacing import paced, pause
from projections.queries.changes import StoredChange, changes_by_id
from projections.queries.files import Repository
from projections.queries.replies import CommittedLines
from projections.queries.scope import END, Scope, queries_beside
from projections.views.files import file_at
from projections.views.provenance import key_of

SQL = queries_beside(__file__)
_CLOCK_SKEW = timedelta(minutes=1)
_LONGEST_RUN = 30  # lines
_REDACTED = key_of(REDACTION_MARK.encode())
_decode = msgspec.msgpack.Decoder(Commit).decode


class _Commit(NamedTuple):
    at: datetime
    sessions: frozenset[str]

    def may_hold(self, change: StoredChange) -> bool:
        return change.session in self.sessions and change.at <= self.at


class Doubt(NamedTuple):
    """Lines whose author is in doubt, and the edits of their file that may have written them."""

    places: list[int]
    edits: list[StoredChange]
    committed_by: datetime = END


class _Addition(NamedTuple):
    """What an edit added, by the `_wording` of its lines."""

    change: StoredChange
    times: Counter[bytes]
    adjacent: set[tuple[bytes, bytes]]  # the lines that it left next to each other
    redacted: list[bytes]  # those of which a publisher hid a part


async def settle_by_commits(
    scope: Scope, repository: Repository, lines: list[Line], committed: Sequence[CommittedLines]
) -> dict[str, str]:
    """Changes `lines` in place. Gives the name in the repository of each path whose edits it used."""
    commits = await _commits_on_record(scope, [each.commit for each in committed]) if committed else {}
    doubted = [
        (places, each.file_path, commit)
        for each in committed
        if (commit := commits.get(each.commit))
        and (places := await paced(_in_doubt, lines, each.lines, commit))
    ]
    if not doubted:
        return {}
    names = await repository.copies(scope, {name for _, name, _ in doubted})
    sessions = [*{session for _, _, commit in doubted for session in commit.sessions}]
    rows = await scope.fetch(SQL["edits"], files=[file_at(path).id for path in names], sessions=sessions)
    edits: dict[str, list[StoredChange]] = defaultdict(list)
    for change in (await changes_by_id(scope, [row["id"] for row in rows])).values():
        edits[names[change.file.path]].append(change)
    doubts = [
        Doubt(places, [*filter(commit.may_hold, edits[name])], commit.at) for places, name, commit in doubted
    ]
    await paced(settle, lines, doubts)
    return names


async def _commits_on_record(scope: Scope, hashes: list[str]) -> dict[str, _Commit]:
    """Those whose lines an import has compared with the edits."""
    return {
        event.hash: _Commit(row["at"], frozenset(event.contributing_sessions))
        for row in await scope.fetch(SQL["commits"], hashes=hashes)
        if (event := _decode(row["body"])).source == "git"
    }


def _in_doubt(lines: list[Line], numbers: list[int], commit: _Commit) -> list[int]:
    places = (number - 1 for number in numbers if 0 < number <= len(lines))
    return [place for place in places if _is_in_doubt(lines, place, commit)]


def _is_in_doubt(lines: list[Line], place: int, commit: _Commit) -> bool:
    pause()
    line = lines[place]
    if not (author := line.author):
        return bool(line.text.strip())
    if not is_imported(author) or commit.may_hold(author) or not line.text.strip():
        return False
    # Git names the commit that moved or reformatted a line, and that is no reason to doubt its first author.
    form = _last_recorded(line)
    is_chance = form.action == "moved" and not _is_clear_move(lines, place, form.by)
    return form.action == "written" or is_chance or author.at > commit.at


def _last_recorded(line: Line) -> Line:
    """The latest of its forms that an edit gave it."""
    while line.action != "written" and not line.by:
        line = line.earlier[0]
    return line


def _is_clear_move(lines: list[Line], place: int, by: StoredChange | None) -> bool:
    """Whether the lines that the edit moved along with this one are too many to be retyped boilerplate."""

    def is_moved(other: int) -> bool:
        form = _last_recorded(lines[other])
        return not form.key or (form.action == "moved" and form.by == by)

    above = [*takewhile(is_moved, range(place, max(place - _LONGEST_RUN, -1), -1))]
    below = takewhile(is_moved, range(place + 1, min(place + _LONGEST_RUN, len(lines))))
    run = [lines[each] for each in (*reversed(above), *below) if lines[each].key]
    return bool(run) and sum(len(line.key) for line in run) >= shortest_move(run[0])


def settle(lines: list[Line], doubts: list[Doubt]) -> None:
    """Gives each line in doubt to an imported edit that added its text, if one fits. Changes `lines`."""
    file = _File(lines.copy())
    additions: dict[str, _Addition] = {}
    for places, edits, committed_by in doubts:
        adding: dict[bytes, list[_Addition]] = defaultdict(list)
        redacted: list[bytes] = []
        for change in filter(is_imported, edits):
            pause()
            addition = additions[change.id] = additions.get(change.id) or _addition(change)
            for wording in addition.times:
                adding[wording].append(addition)
            redacted += addition.redacted
        for place in places:
            pause()
            line = lines[place]
            wording = _wording(line.text)
            if wording not in adding and not line.author:
                wording = next((each for each in redacted if _may_hide(each, wording)), wording)
            author = file.likeliest(place, wording, adding.get(wording, []))
            was_there_before = line.author and line.author.at - _CLOCK_SKEW > committed_by
            if author or (was_there_before and len(line.key) >= DISTINCTIVE):
                lines[place] = replace(
                    line, author=author, by=author, exact=False, action="written", earlier=()
                )


def _addition(change: StoredChange) -> _Addition:
    times: Counter[bytes] = Counter()
    adjacent: set[tuple[bytes, bytes]] = set()
    redacted: set[bytes] = set()
    for piece in pieces_of(change.edit):
        redacted.update(_wording(text) for text in piece.new if REDACTION_MARK.encode() in text)
        new = list(filter(None, map(_wording, piece.new)))
        times.update(new)
        times.subtract(map(_wording, piece.old))
        adjacent.update(pairwise(new))
    times = +times
    return _Addition(change, times, adjacent, sorted(redacted.intersection(times) - {_REDACTED}))


def _wording(text: bytes) -> bytes:
    """A line without its layout. Unlike its key, it is empty only if the line is blank."""
    return key_of(text) or text.strip()


def _may_hide(redacted: bytes, wording: bytes) -> bool:
    """Whether a published transcript may have shown this wording so."""
    first, *middle, last = redacted.split(_REDACTED)
    rest = wording[len(first) : len(wording) - len(last)]
    return wording.startswith(first) and wording.endswith(last) and all(map(rest.__contains__, middle))


class _File:
    """The lines as the replay left them."""

    def __init__(self, lines: list[Line]) -> None:
        self._lines = lines
        self._wordings = [line.key or line.text.strip() for line in lines]
        self._filled = [place for place, wording in enumerate(self._wordings) if wording]
        self._credited = Counter(
            (line.author.id, wording)
            for line, wording in zip(lines, self._wordings, strict=True)
            if line.author
        )

    def likeliest(self, place: int, wording: bytes, additions: list[_Addition]) -> StoredChange | None:
        """Of the edits that added a line as `wording`, the one that its neighbours fit, or the latest."""
        found = []
        for addition in additions:
            change = addition.change
            # Once all that an edit added is accounted for, another such line is somebody's copy.
            has_spare = addition.times[wording] > self._credited[change.id, wording]
            support = sum(self._support(place, wording, addition))
            is_clear = support or len(wording.replace(_REDACTED, b"")) >= DISTINCTIVE
            if (has_spare or self._lines[place].author) and is_clear:
                found.append(((support, has_spare, change.at, change.position), change))
        return max(found, key=lambda each: each[0])[1] if found else None

    def _support(self, place: int, wording: bytes, addition: _Addition) -> Iterator[bool]:
        """For the line above and the line below: whether the edit left it there, and whether it wrote it."""
        for index in (bisect_left(self._filled, place) - 1, bisect_right(self._filled, place)):
            if 0 <= index < len(self._filled):
                other = self._filled[index]
                pair = wording, self._wordings[other]
                yield (pair if place < other else pair[::-1]) in addition.adjacent
                yield (author := self._lines[other].author) is not None and author.id == addition.change.id
