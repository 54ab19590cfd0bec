"""What a shell command and its output reveal: the commits it made, and whether files may have changed."""

import re
from collections.abc import Iterator

from ingest.capture.hook.shell.script import Script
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

_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""")
_OPERATOR = re.compile(r"[;|&(){}<>\n]")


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


def only_reads(command: str) -> bool:
    """Whether the command is sure to leave every working file alone. Unlike the hook, this heeds quotes."""
    if "`" in command or "$(" in command:
        return False
    return Script(_QUOTED.sub(lambda quoted: _OPERATOR.sub("_", quoted[0]), command)).only_reads
