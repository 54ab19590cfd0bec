"""Finding the recorded folders that are copies of a clone's repository, and telling the server."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from ingest.capture.client import Client
from ingest.capture.clones.clone import Clone
from ingest.capture.clones.evidence import Evidence
from ingest.capture.clones.history import History
from ingest.capture.clones.survey import LooseFile, RecordedEdit, Survey, recorded_work
from ingest.capture.private_files import digest
from ingest.content.paths import folders_above, is_absolute
from ingest.events.base import Place

LINKS = "/api/v1/repository/links"

_SAMPLED_FILES = 40
_SAMPLED_EDITS = 5


def history_for(clone: Clone, found: Survey, most: int, beyond: Collection[str] = ()) -> History | None:
    """None if no file calls for it."""
    return History(clone, min(file.since for file in found.files), most, beyond) if found.files else None


def link(
    client: Client, place: Place, found: Survey, history: History | None, kept_sessions: Collection[str] = ()
) -> list[str]:
    """Gives the folders that were linked, which may include the clone's own."""
    root = place.root or ""
    folders = _Search(client, history, place, kept_sessions).copies(found.files) if history else []
    if not found.is_known and root not in folders and (folders or found.copy):
        folders.append(root)
    for folder in folders:
        client.post(LINKS, {"folder": folder, "place": place, "by_hand": False})
    return folders


class _Search:
    """A folder is tried as a root if a recorded path is that folder and then a name that the clone has."""

    def __init__(
        self, client: Client, history: History, place: Place, kept_sessions: Collection[str]
    ) -> None:
        self._client, self._history, self._kept_sessions = client, history, kept_sessions
        self._own_roots = {history.clone.root, history.clone.worktree.real_root}
        self._knows_root_commit = bool(place.root_commit)

    def copies(self, files: list[LooseFile]) -> list[str]:
        waiting = {file.path: file for file in files if not self._is_settled(file)}
        roots = {path: self._possible_roots(file) for path, file in waiting.items()}
        within = defaultdict(list)
        for path in waiting:
            for folder in folders_above(path):
                within[folder].append(path)
        linked = []
        # Outer folders go first, so that one of their subfolders does not pass for a root.
        for root in sorted(
            {root for own in roots.values() for root in own}, key=lambda root: (len(root), root)
        ):
            matched = [waiting[path] for path in within[root] if path in waiting and root in roots[path]]
            unmatched = [path for path in within[root] if path in waiting and not roots[path]]
            if matched and self._is_copy(root, matched, unmatched):
                linked.append(root)
                for file in matched:
                    del waiting[file.path]
        return linked

    def _is_settled(self, file: LooseFile) -> bool:
        return file.is_refused or (file.is_root and file.is_ours and self._fits(file.path, file.folder or ""))

    def _possible_roots(self, file: LooseFile) -> list[str]:
        folders = [
            folder for folder in reversed(folders_above(file.path)) if folder != "/" and is_absolute(folder)
        ]
        if file.is_root:  # only a checkout that is nested in that one is left to find
            may_be_ours = not file.is_ours and not self._knows_root_commit
            folders = [each for each in folders if len(each) + may_be_ours > len(file.folder or "")]
        roots = [folder for folder in folders if self._fits(file.path, folder)]
        # In the clone itself, and where an agent named its remote, a file need not be committed yet.
        return (
            roots
            or [
                each for each in folders if each in self._own_roots or (file.is_ours and each == file.folder)
            ][:1]
        )

    def _fits(self, path: str, root: str) -> bool:
        return path[len(root) + 1 :] in self._history

    def _is_copy(self, root: str, matched: list[LooseFile], unmatched: list[str]) -> bool:
        if any(self._is_named_by_remote(root, file) for file in matched):
            return True
        evidence = self._evidence(root, [*(file.path for file in matched), *unmatched])
        # Another machine, or an earlier project, may have used the clone's own path.
        return not evidence.is_against() if root in self._own_roots else evidence.is_for(self._kept_sessions)

    def _is_named_by_remote(self, root: str, file: LooseFile) -> bool:
        """Whether an agent named this repository's remote, while it ran in `root` or a folder below."""
        if not file.is_ours or file.is_root or not file.folder:
            return False
        if root == file.folder:
            return self._fits(file.path, root)
        return file.folder.startswith(f"{root}/") and not self._fits(file.path, file.folder)

    def _evidence(self, root: str, paths: Iterable[str]) -> Evidence:
        files: dict[str, list[RecordedEdit]] = {}
        commits: dict[str, dict[str, str | None]] = {}
        for work in recorded_work(self._client, sorted(paths, key=digest)[:_SAMPLED_FILES], _SAMPLED_EDITS):
            files |= {path[len(root) + 1 :]: edits for path, edits in work.edits.items()}
            commits |= work.commits
        return Evidence(self._history, files, commits)
