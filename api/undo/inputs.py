"""Whether what a command read is still there. If not, what the command made of it may be its only copy."""

import os
from collections import defaultdict
from collections.abc import Mapping

from api.undo.tree import Tree
from ingest.capture.hook.shell.unrecorded import content_fingerprint, fingerprint_of
from ingest.capture.hook.versions import read_version
from ingest.content.paths import folders_above
from ingest.events.files import Input
from projections.queries.undo.work import FileWork, Step


def lost_inputs(tree: Tree, files: list[FileWork], inputs: Mapping[str, list[Input]]) -> dict[str, str]:
    """By command, an input that is neither on disk nor among the versions that the undo goes through."""
    versions: dict[str, list[bytes]] = defaultdict(list)
    restored: dict[str, int] = defaultdict(int)  # files in each folder
    for step in (step for file in files for step in file.steps):
        for path, state in ((step.old_path, step.before), (step.path, step.after)):
            versions[path] += [state.content] if state else []
        for folder in folders_above(step.old_path) if not step.after or step.path != step.old_path else ():
            restored[folder] += 1

    made: dict[str, list[Step]] = defaultdict(list)
    for file in files:
        for command in file.commands:
            made[command] += file.steps

    def is_kept(given: Input, command: str) -> bool:
        path = os.path.join(tree.root, given.path)
        if not given.fingerprint:
            return os.path.lexists(path) or given.path in versions or given.path in restored
        now = fingerprint_of(path) if os.path.exists(path) else ""
        if given.fingerprint.endswith(" files"):
            return _count(now) + restored[given.path] >= _count(given.fingerprint)
        if given.fingerprint in (now, *map(content_fingerprint, versions.get(given.path, ()))):
            return True
        # An input that has only grown still holds every line of its copy.
        texts = (step.after.content for step in made[command] if step.after)
        copy = next((text for text in texts if content_fingerprint(text) == given.fingerprint), None)
        return copy is not None and {*copy.splitlines()} <= {
            *(read_version(path).content or b"").splitlines()
        }

    missing = {
        command: [one for one in inputs.get(command, ()) if not is_kept(one, command)] for command in made
    }
    return {command: lost[0].path for command, lost in missing.items() if lost}


def _count(fingerprint: str) -> int:
    number, _, unit = fingerprint.partition(" ")
    return int(number) if unit == "files" and number.isdecimal() else 0
