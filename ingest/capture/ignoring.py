"""Which files stay out of the record. Git reads `.backstoryignore` too, so the syntax is exactly its own."""

import os

from ingest.capture.git import GitError, fields, git, nul_ended
from ingest.capture.private_files import digest, make_folder, read_bytes, spool_path, write_private
from ingest.capture.worktree import Worktree
from ingest.content.paths import folders_above

IGNORE_FILE = ".backstoryignore"


def ignored(paths: list[str], worktree: Worktree | None) -> set[str]:
    """Of absolute paths in one worktree, those that git or a `.backstoryignore` ignores."""
    return kept_private(paths) | (_ignored_by_git(paths, worktree) if worktree else set())


def kept_private(paths: list[str]) -> set[str]:
    """The paths that a `.backstoryignore` in any folder above them matches."""
    matched = set()
    for folder in {above for path in paths for above in folders_above(path)}:
        rules, prefix = os.path.join(folder, IGNORE_FILE), os.path.join(folder, "")
        if os.path.isfile(rules):
            names = [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
            setting = ("-c", f"core.excludesFile={_in_utf_8(rules)}")
            matches = _matches(_empty_repository(), names, "--no-index", setting=setting)
            matched |= {prefix + name for name in matches}
    return matched


def decoded(content: bytes) -> str:
    """The text of a settings file, which PowerShell and Notepad may have saved as UTF-16."""
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    return content.decode("utf-16" if is_wide else "utf-8", errors="replace").removeprefix("\ufeff")


def _in_utf_8(rules: str) -> str:
    """The file, or a copy that git can read."""
    content = read_bytes(rules) or b""
    if b"\0" not in content:
        return rules
    copy = spool_path("listings", digest(rules))
    write_private(copy, decoded(content).replace("\0", "").encode())
    return copy


def has_private_rules(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(above, IGNORE_FILE)) for above in (folder, *folders_above(folder)))


def _ignored_by_git(paths: list[str], worktree: Worktree) -> set[str]:
    names = set(map(worktree.relative, paths))
    internal = [name for name in names if ".git" in name.split("/")]
    others = [name for name in names if name not in internal]
    try:
        # A tracked file is never ignored, but reading the index is slow, so only a match pays for it.
        matches = _matches(worktree.root, _matches(worktree.root, others, "--no-index"))
    except GitError:  # git distrusts another user's repository, whose .gitignore files still count
        stand_in = ("--git-dir", f"{_empty_repository()}/.git", "--work-tree", worktree.root)
        matches = _matches(worktree.root, others, "--no-index", setting=stand_in)
    found = {*internal, *matches}
    return {path for path in paths if worktree.relative(path) in found}


def _matches(root: str, names: list[str], *options: str, setting: tuple[str, ...] = ()) -> list[str]:
    if not names:
        return []
    literal = nul_ended([f"./{name}" for name in names])  # a leading colon would be pathspec magic
    output = git(root, *setting, "check-ignore", "-z", "--stdin", *options, stdin=literal, accept=(0, 1))
    return [name.removeprefix("./") for name in fields(output)]


def _empty_repository() -> str:
    """A place where git applies no rules but the ones that it is given."""
    folder = spool_path("empty")
    if not os.path.exists(f"{folder}/.git/HEAD"):
        make_folder(folder)
        git(folder, "init", "--quiet", "--template=", accept=(0, 128, 255))  # another hook may be at it too
    return folder
