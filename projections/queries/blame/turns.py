"""Applies the exact edits of one prompt. Lines that they only move or reformat keep their author."""

from collections.abc import Hashable
from itertools import repeat
from operator import attrgetter

from ingest.content.patches import apply_patch, count_lines, split_lines
from ingest.events.files import Hunk
from projections.queries.blame.alignment import (
    LONGEST_SLIDE,
    Version,
    align,
    compare,
    slide,
    stretches,
    stretches_lacking,
)
from projections.queries.blame.lines import Line, become, content_of, written
from projections.queries.blame.moves import Passage, Passages, find_moves, passage_at, passages_at
from projections.queries.changes import StoredChange

_QUICKLY_COMPARED = 400
_key = attrgetter("key")


class Turn:
    """The edits of one prompt. An agent moves code by cutting and pasting it, in either order."""

    def __init__(self, history: Passages) -> None:
        self._history, self._cut, self._pasted = history, Passages(), Passages()
        self._cut_keys: set[bytes] = set()
        self._pasted_keys: set[bytes] = set()
        self._own: set[str] = set()  # the ids of its edits
        self._token = object()  # passages are not garbage-collected, so they must not refer to their turn

    def with_history(self, history: Passages) -> "Turn":
        twin = Turn(history)
        vars(twin).update(vars(self), _history=history)
        return twin

    def wrote(self, line: Line) -> bool:
        return line.author is not None and line.author.id in self._own

    def apply(self, lines: list[Line], change: StoredChange, file: Hashable) -> list[Line]:
        """`lines` may be changed in place."""
        self._own.add(change.id)
        version, cuts = (self._compared if change.edit.inferred else self._patched)(lines, change, file)
        keys = {version.lines[place].key for place in version.untraced}
        cut_keys = self._note_cuts(cuts)
        if not keys.isdisjoint(self._cut_keys):
            find_moves(version, self._cut.holding, file, self._token, set())
        version.adopt_parentheses()
        if change.edit.inferred:
            _disown_formatting(version, lines)
        if pasted_before := cut_keys & self._pasted_keys:
            self._finish_moves(pasted_before, cuts, version.lines)
        self._pasted_keys |= keys
        pasted = passages_at(version.lines, stretches(version.untraced), file, self._token)
        self._pasted.add(pasted)
        self._history.add(pasted)
        return version.lines

    def restore(self, lines: list[Line], restored: list[Line], file: Hashable) -> None:
        """A command that happens to bring back an earlier version still cuts what that version lacks."""
        cuts = passages_at(lines, stretches_lacking(lines, restored), file, self._token)
        if pasted_before := self._note_cuts(cuts) & self._pasted_keys:
            self._finish_moves(pasted_before, cuts, restored)

    def _note_cuts(self, cuts: list[Passage]) -> set[bytes]:
        """Gives their keys."""
        keys = {cut.lines[index].key for cut in cuts for index in cut.core}
        keys.discard(b"")
        self._cut_keys |= keys
        self._cut.add(cuts)
        self._history.add(cuts)
        return keys

    def _patched(
        self, lines: list[Line], change: StoredChange, file: Hashable
    ) -> tuple[Version, list[Passage]]:
        version, shift, done = Version(lines, set(), change), 0, 0
        cuts: list[Passage] = []
        for hunk in change.edit.patch or ():
            texts, start = split_lines(hunk.added), hunk.line + shift
            end = start + count_lines(hunk.removed)
            if bool(hunk.added) != bool(hunk.removed):
                above = [line.text for line in lines[max(done, start - LONGEST_SLIDE) : start]]
                if up := slide(above, texts or split_lines(hunk.removed)):
                    start, end, texts = start - up, end - up, texts and above[-up:] + texts[:-up]
            added, done = written(texts, change, exact=True), start + len(texts)
            cut = passage_at(lines, start, end, file, self._token)
            removed, lines[start:end] = lines[start:end], added
            shift += len(added) - len(removed)
            places = range(start, done)
            version.untraced.update(places)
            if removed and added and _may_share_text(removed, added):
                gone = align(cut.lines, cut.core, version, places, trusting=True)
                cuts += passages_at(cut.lines, gone, file, self._token)
            elif removed:
                cuts.append(cut)
                for line in added:
                    line.earlier = removed
        return version, cuts

    def _compared(
        self, lines: list[Line], change: StoredChange, file: Hashable
    ) -> tuple[Version, list[Passage]]:
        """A formatter's hunks can begin in the middle of a statement, so the whole file is compared."""
        version, gone = compare(lines, patched_texts(lines, change.edit.patch or []), change, change)
        return version, passages_at(lines, gone, file, self._token)

    def _finish_moves(self, keys: set[bytes], cuts: list[Passage], remaining: list[Line]) -> None:
        """Lines that were pasted before they were cut get their author back, wherever they now are."""
        used = {line.serial for line in remaining}
        own = {line.serial for cut in cuts for line in cut.lines if self.wrote(line)}
        sources = Passages(cuts)
        copies = {id(passage): passage for key in keys for passage, _ in self._pasted.holding(key)}
        for copy in copies.values():
            fresh = {index for index in copy.core if copy.lines[index].action == "written"}
            if not fresh:
                continue
            first = copy.lines[min(fresh)]
            version = Version(copy.lines.copy(), fresh, first.by)
            later = {serial for serial in own if serial >= first.serial}
            find_moves(version, sources.holding, copy.file, self._token, used | later)
            for line, traced in zip(copy.lines, version.lines, strict=True):
                if traced is not line:
                    become(line, traced)


def fits(lines: list[Line], patch: list[Hunk]) -> bool:
    end = 0
    for hunk in patch:
        if hunk.line < end:
            return False
        end = hunk.line + count_lines(hunk.removed)
        if end > len(lines) or content_of(lines[hunk.line : end]) != hunk.removed:
            return False
    return True


def patched_texts(lines: list[Line], patch: list[Hunk]) -> list[bytes]:
    texts = [line.text for line in lines]
    apply_patch(texts, patch)
    return texts


def _may_share_text(removed: list[Line], added: list[Line]) -> bool:
    if len(removed) * len(added) > _QUICKLY_COMPARED:
        return True
    olds, news = tuple(filter(None, map(_key, removed))), tuple(filter(None, map(_key, added)))
    if len(olds) < len(removed) and len(news) < len(added):  # both have blank lines
        return True
    return any(map(bytes.startswith, news, repeat(olds))) or any(map(bytes.startswith, olds, repeat(news)))


def _disown_formatting(version: Version, before: list[Line]) -> None:
    """What else a formatter's run changed, such as blank lines or `1.` to `1.0`, nobody wrote."""
    new = [version.lines[place] for place in version.untraced]
    if version.reformatted < sum(bool(line.key and line.earlier) for line in new):
        return
    # Text that the file already had is part of a statement that was wrapped anew, and not traced.
    known = b"".join([line.key for line in before]) if version.reformatted else b""
    own = {line.serial for line in new if line.key and not line.earlier and line.key not in known}
    for line in new:
        if line.serial not in own if line.key else not own:
            line.author = line.by = None
