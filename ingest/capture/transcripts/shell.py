"""The commits that a shell command made, as its output shows them."""

import re
from collections.abc import Iterator

from ingest.events.commits import Commit

_COMMITTING = re.compile(r"\b(?:commit|cherry-pick|revert|rebase|merge)\b")
_COMMIT = re.compile(
    r"^\[(?P<branch>detached HEAD|[^\s\]]+)(?: \(root-commit\))? (?P<hash>[0-9a-f]{7,64})\] (?P<subject>.*)"
    r"(?P<details>(?:\n .*)*)",
    re.MULTILINE,
)
_TOTALS = re.compile(
    r"^ (\d{1,9}) files? changed(?:, (\d{1,9}) insertions?\(\+\))?(?:, (\d{1,9}) deletions?)?", re.MULTILINE
)
_CREATED_OR_DELETED = re.compile(r'^ (?:create|delete) mode \d+ ([^"\r\n]+)', re.MULTILINE)


def commits_made(command: str, output: str) -> Iterator[Commit]:
    if "git" not in command or not _COMMITTING.search(command):
        return
    for found in _COMMIT.finditer(output):
        branch = None if found["branch"] == "detached HEAD" else found["branch"]
        commit = Commit(hash=found["hash"], message=found["subject"].rstrip(), branch=branch)
        if totals := _TOTALS.search(found["details"]):
            commit.files_count, commit.insertions, commit.deletions = map(int, totals.groups("0"))
            # git names only the files that it created or deleted.
            if len(files := _CREATED_OR_DELETED.findall(found["details"])) == commit.files_count:
                commit.files = tuple(files)
        yield commit
