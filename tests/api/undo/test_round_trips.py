"""Random histories of two sessions and a person, in which every line says who wrote it."""

import random
import shutil
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.harness.history import Recording


class History:
    def __init__(self, desk, seed):
        self.desk, self.random, self.written = desk, random.Random(seed), 0
        self.folder = desk.root / f"round-{seed}"
        self.folder.mkdir()
        self.endings = {f"{name}.txt": self.random.choice([b"\n", b"\r\n"]) for name in "abc"}
        for name in ("a.txt", "b.txt"):
            (self.folder / name).write_bytes(b"".join(self.line("start", name) for _ in range(12)))
        start = datetime.now(UTC) - timedelta(hours=1)
        self.sessions = {author: Recording(start=start) for author in ("chosen", "other")}
        self.removed = {author: set() for author in ("chosen", "other", "person")}

    def line(self, author, name):
        self.written += 1
        return b"%b \xff %d%b" % (author.encode(), self.written, self.endings[name])

    def change(self, author):
        name = self.random.choice(list(self.endings))
        path = self.folder / name
        before = path.read_bytes() if path.exists() else None
        lines = (before or b"").splitlines(keepends=True)
        at = self.random.randint(0, len(lines))
        replaced = slice(at, at + self.random.randint(0, 2))
        is_deletion = before is not None and self.random.random() < 0.05
        self.removed[author].update(lines if is_deletion else lines[replaced])
        lines[replaced] = [self.line(author, name) for _ in range(self.random.randint(0, 2))]
        after = None if is_deletion else b"".join(lines)
        path.unlink() if after is None else path.write_bytes(after)
        if author in self.sessions:
            self.sessions[author].edit(str(path), before, after)

    def lines(self):
        return [line for path in sorted(self.folder.glob("*")) for line in path.read_bytes().splitlines(True)]


@pytest.mark.parametrize(("authors", "rounds"), [(["chosen"], 10), (["chosen", "other", "person"], 30)])
def test_undo_and_redo_return_every_byte_and_never_drop_a_later_change(desk, live, authors, rounds):
    clean = 0
    for seed in range(rounds):
        history = History(desk, seed)
        start = desk.snapshot()
        for author in ["chosen", *history.random.choices(authors, k=6)]:
            history.change(author)
        for session in history.sessions.values():
            session.send(live)
        chosen = SimpleNamespace(session_id=history.sessions["chosen"].session)
        worked, lines = desk.snapshot(), history.lines()
        others = [line for line in lines if not line.startswith(b"chosen")]

        report = desk.undo(chosen, partial=True)
        if report["conflicts"]:
            assert desk.snapshot() == worked
            report = desk.undo(chosen, markers=True, partial=True)
        elif not report["left_alone"]:
            clean += 1
            back = {line for line in history.removed["chosen"] if not line.startswith(b"chosen")}
            assert sorted(history.lines()) == sorted([*others, *back]), seed
        assert [line for line in history.lines() if line in others] == others, seed
        if authors == ["chosen"]:
            assert desk.snapshot() == start, seed

        if report["applied"]:
            desk.redo()
        assert desk.snapshot() == worked, seed
        shutil.rmtree(history.folder, ignore_errors=True)
    assert clean > rounds / 2
