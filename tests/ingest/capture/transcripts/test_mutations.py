"""Transcripts with random damage: each line is either read or counted, and the rest still arrives."""

import json
import random

import pytest

from tests.ingest.capture.transcripts.builders import (
    Claude,
    Codex,
    Copilot,
    Gemini,
    OpenCode,
    busy_claude,
    busy_codex,
    busy_copilot,
    busy_gemini,
    busy_opencode,
)

ODD_VALUES = [
    *(None, True, 0, -1, 2**70, 1e308, "", [], {}, [[]], [{}], [""], {"type": 1}),
    *("\0", "\ud83d", "x" * 5000, "@@ -0,0 +1 @@\n", "Exit code 99999999999999999999", "Script running"),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "2026-03-01T10:00:00"),
]


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from slots(value[key])


def damaged(text, chance):
    """The lines with some values, bytes and places changed, and how many are no longer JSON."""
    first, *records = map(json.loads, text.splitlines())
    for _ in range(8):
        holder, key = chance.choice(list(slots(records)))
        if chance.random() < 0.3:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(chance.choice(ODD_VALUES)))
    records.insert(chance.randrange(len(records)), chance.choice(records))
    lines = [json.dumps(record).encode() for record in records]
    cut = [index for index in chance.sample(range(len(lines)), 2) if lines[index].startswith(b'{"')]
    for index in cut:
        lines[index] = lines[index][: chance.randrange(1, len(lines[index]))]
    return b"\n".join([json.dumps(first).encode(), *lines, b""]), len(cut)


@pytest.mark.parametrize(
    ("build", "ending"),
    [
        (busy_claude, lambda: Claude().user("intact")),
        (busy_codex, lambda: Codex().turn("intact")),
        (busy_gemini, lambda: Gemini().user("intact")),
        (busy_copilot, lambda: Copilot().user("intact")),
        (busy_opencode, lambda: OpenCode().user("intact")),
    ],
    ids=["claude-code", "codex", "gemini", "copilot", "opencode"],
)
def test_damage_is_counted_and_never_stops_an_import(run_import, api, tmp_path, build, ending):
    chance, files, broken = random.Random(7), 150, 0
    for number in range(files):
        content, cut = damaged(build().text(), chance)
        (tmp_path / f"{number}.jsonl").write_bytes(content + ending().text().encode())
        broken += cut
    report = run_import(tmp_path)
    assert broken <= report.skipped_lines <= broken + files * 9
    found = api.get("/terminal-logs/search", query="intact", start_date="2026-01-01", limit=1000)
    assert found["count"] == files
