"""Which git worktree a folder is in, and its `Place`. The hook imports this, so it imports nothing slow."""

import os

from ingest.capture.git import GitError, GitTooSlowError, fields, git, jj_folder, jj_store
from ingest.capture.hook.events import Place
from ingest.capture.private_files import digest, load, read_line, save, signature, spool_path, status_of
from ingest.capture.quick_json import Json
from ingest.content.paths import folders_above

_DEEPEST_REPOSITORY = 2
_MOST_FOLDERS = 200
_MOST_ROOTS = 6


class Worktree:
    """`root` is spelled as the caller spelled the folder. Sibling worktrees share `common_dir`."""

    def __init__(self, root: str, git_dir: str) -> None:
        self.root, self.git_dir = root, git_dir
        self.real_root = os.path.realpath(root)
        self.common_dir = os.path.realpath(os.path.join(git_dir, read_line(f"{git_dir}/commondir")))
        self._identity_file = spool_path("repositories", digest(self.common_dir))

    @property
    def jj_dir(self) -> str:
        return jj_folder(self.root)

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
        git_dir = jj_store(folder) or os.path.join(folder, ".git")
        if os.path.isfile(git_dir):
            git_dir = os.path.join(folder, read_line(git_dir).removeprefix("gitdir: "))
        if os.path.isfile(f"{git_dir}/HEAD"):
            return Worktree(folder, git_dir)
    return None


def submodules_of(worktree: Worktree) -> list[Worktree]:
    """Those that are checked out, and theirs in turn."""
    if not os.path.isfile(f"{worktree.root}/.gitmodules"):
        return []
    question = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    names = [entry.partition("\n")[2] for entry in fields(git(worktree.root, *question, accept=(0, 1, 128)))]
    roots = (os.path.normpath(f"{worktree.root}/{name}") for name in names)
    inner = [found for root in roots if (found := worktree_at(root)) and _is_inside(found, worktree)]
    return [each for submodule in inner for each in (submodule, *submodules_of(submodule))]


def _is_inside(inner: Worktree, outer: Worktree) -> bool:
    return inner.real_root.startswith(f"{outer.real_root}/")


def worktree_at(root: str) -> Worktree | None:
    """The worktree that begins at just this folder."""
    has_marker = os.path.lexists(f"{root}/.git") or os.path.isdir(f"{root}/.jj")
    return found if has_marker and (found := _nearest(root)) and found.root == root else None


def worktrees_at(folder: str, around: Worktree | None) -> list[Worktree]:
    """The worktree around a folder, or else the repositories in it, each followed by its submodules."""
    found = [around] if around else []
    outer = [] if around else [folder]
    for _ in range(_DEEPEST_REPOSITORY):
        inner = [path for parent in outer for path in _folders_in(parent)][:_MOST_FOLDERS]
        found += filter(None, map(worktree_at, inner))
        outer = [path for path in inner if not os.path.lexists(f"{path}/.git")]
    return [each for worktree in found for each in (worktree, *submodules_of(worktree))]


def _folders_in(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(e.path for e in entries if e.is_dir(follow_symlinks=False) and e.name[0] != ".")
    except OSError:
        return []


def earlier_roots(root: str, worktree: Worktree | None) -> list[str]:
    """The paths that this project had before its folder was renamed, the latest first.

    Each call also notes the present path, which is how a later rename is noticed.
    """
    if not (key := _lasting_key(root, worktree)):
        return []
    known = load(file := spool_path("folders", key))
    roots: list[str] = known.get("roots", [])
    names = [] if worktree else sorted(os.listdir(root))[:_MOST_FOLDERS]
    if roots[:1] != [root] or names != known["names"]:
        # A new folder can be given the inode of a deleted one, but hardly with the same things in it.
        is_alike = 2 * len({*names} & {*known.get("names", ())}) > len(known.get("names", ()))
        is_same = worktree or is_alike or roots[:1] == [root]
        roots = [root, *(other for other in roots if is_same and other != root)][:_MOST_ROOTS]
        save(file, {"roots": roots, "names": names})
    return [other for other in roots[1:] if _lasting_key(other, worktree_at(other)) != key]


def _lasting_key(root: str, worktree: Worktree | None) -> str | None:
    """A name that survives a move: the time of a file that git writes only once, else the inode."""
    for name in ("commondir", "description") if worktree else ():
        if worktree and (status := status_of(f"{worktree.git_dir}/{name}")):
            return f"made-{status.st_mtime_ns}"
    status = status_of(root)
    return (
        f"inode-{status.st_dev}-{status.st_ino}"
        if status and os.path.isdir(root) and os.access(root, os.R_OK)
        else None
    )


def place_fields(cwd: str, worktree: Worktree | None) -> Place:
    host = os.uname().nodename or None
    if worktree is None:
        return Place(host=host, cwd=cwd)
    return Place(host=host, cwd=cwd, root=worktree.root, **worktree.identity())
