"""How many forms of credentials are masked, and which lines of real text are.

python -m tests.bench.masking [FOLDER...]
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

from ingest.masking.credentials import mask_content
from tests.harness.credentials import masked_share

_LARGEST_SOURCE = 1 << 20


def texts_in(folder):
    """Each distinct string of the transcripts in a folder, and each other text file."""
    seen = set()
    for path in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
        for text in _strings_of(path) if path.suffix == ".jsonl" else [path.read_bytes()[:_LARGEST_SOURCE]]:
            if b"\0" not in text and hash(text) not in seen:
                seen.add(hash(text))
                yield text


def _strings_of(transcript):
    strings = []

    def collect(record):
        strings.extend(value for value in record.values() if isinstance(value, str) and " " in value)

    for line in transcript.read_bytes().splitlines():
        with suppress(ValueError):
            json.loads(line, object_hook=collect)
    return [string.encode(errors="replace") for string in strings]


def masked_lines(folder):
    """The number of lines that are not blank, and each masked line before and after."""
    count, changed = 0, []
    for text in texts_in(folder):
        lines = text.split(b"\n")
        count += sum(map(bool, map(bytes.strip, lines)))
        if (masked := mask_content(text)) != text:
            changed += [pair for pair in zip(lines, masked.split(b"\n"), strict=True) if pair[0] != pair[1]]
    return count, changed


def main(folders):
    for name in ("forms.txt", "unseen_forms.txt"):
        print(f"{name}: {masked_share(name, seeds=40):.1%} masked")
    for folder in folders:
        count, changed = masked_lines(folder)
        print(f"\n{folder}: {len(changed):,} of {count:,} lines masked")
        for before, after in dict.fromkeys(changed):
            first = next(
                at
                for at, pair in enumerate(zip(before + b"\n", after + b"\0", strict=False))
                if len({*pair}) > 1
            )
            print("   ", before[max(first - 60, 0) : first + 60].strip().decode(errors="replace"))


if __name__ == "__main__":
    main(sys.argv[1:])
