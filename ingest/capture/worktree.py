"""Which git worktree a folder is in, and its `Place`. The hook imports this, so it imports nothing slow."""

import os

from ingest.capture.git import GitError, GitTooSlowError, fields, git
from ingest.capture.hook.events import Place
from ingest.capture.private_files import digest, load, read_line, save, signature, spool_path, status_of
from ingest.capture.quick_json import Json
from ingest.content.paths import folders_above


class Worktree:
    """`root` is spelled as the caller spelled the folder. Sibling worktrees share `common_dir`."""

    def __init__(self, root: str, git_dir: str) -> None:
        self.root, self.git_dir = root, git_dir
        self.real_root = os.path.realpath(root)
        self.common_dir = os.path.realpath(os.path.join(git_dir, read_line(f"{git_dir}/commondir")))
        self._identity_file = spool_path("repositories", digest(self.common_dir))

    def relative(self, path: str) -> str:
        return path[len(self.root) :].lstrip("/")

    def branch(self) -> str | None:
        head = read_line(f"{self.git_dir}/HEAD")
        if head.endswith("/.invalid"):  # the references are in a reftable
            head = "ref: " + os.fsdecode(git(self.root, "symbolic-ref", "-q", "HEAD", accept=(0, 1))).strip()
        return head.partition("ref: refs/heads/")[2] or None

    def identity(self, refresh: bool = False) -> Json:
        """The remotes and the root commit. Git is asked again only when its configuration has changed."""
        stamp = [signature(status_of(f"{self.common_dir}/{name}")) for name in ("config", "shallow")]
        known = load(self._identity_file)
        if known.get("stamp") == stamp and not refresh:
            return {"remotes": known["remotes"], "root_commit": known["root_commit"]}
        found: Json = {"remotes": [], "root_commit": None}
        try:
            found["remotes"] = self._remotes()
            if not stamp[1]:  # a shallow clone's oldest commit is not the root
                search = ("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
                found["root_commit"] = git(self.root, *search, timeout=2).decode().strip()
        except GitTooSlowError:
            found["root_commit"] = known.get("root_commit")
        except GitError:  # there is no commit yet
            return found
        save(self._identity_file, {**found, "stamp": stamp})
        return found

    def _remotes(self) -> list[str]:
        settings = fields(git(self.root, "config", "-z", "--get-regexp", r"^remote\..*\.url$", accept=(0, 1)))
        return [without_credentials(url) for entry in settings if (url := entry.partition("\n")[2])]


def without_credentials(url: str) -> str:
    scheme, found, rest = url.partition("://")
    return f"{scheme}://{rest.partition('?')[0].rpartition('@')[2]}" if found else url


def find_worktree(path: str) -> Worktree | None:
    """The worktree that holds a file or folder, which need not exist."""
    path = os.path.abspath(path)
    real = os.path.realpath(path)
    actual = _nearest(real)
    if actual is None or real == path:
        return actual
    spelled = _nearest(path)
    return spelled if spelled and spelled.real_root == actual.real_root else actual


def _nearest(path: str) -> Worktree | None:
    for folder in reversed([*folders_above(path), path]):
        git_dir = os.path.join(folder, ".git")
        if os.path.isfile(git_dir):
            git_dir = os.path.join(folder, read_line(git_dir).removeprefix("gitdir: "))
        if os.path.isfile(f"{git_dir}/HEAD"):
            return Worktree(folder, git_dir)
    return None


def place_fields(cwd: str, worktree: Worktree | None) -> Place:
    host = os.uname().nodename or None
    if worktree is None:
        return Place(host=host, cwd=cwd)
    return Place(host=host, cwd=cwd, root=worktree.root, **worktree.identity())
