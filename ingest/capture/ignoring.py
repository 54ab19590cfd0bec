"""What stays out of the record: ignored files, and the output of commands that name private ones.

Git reads `.backstoryignore` for us, so its syntax is exactly git's. The hook imports this, so it imports
nothing slow.
"""

import os

from ingest.capture.git import GitError, fields, git, nul_ended
from ingest.capture.private_files import digest, make_folder, read_bytes, spool_path, write_private
from ingest.capture.worktree import Worktree
from ingest.content.paths import folders_above, is_secret_file

IGNORE_FILE = ".backstoryignore"

HEAD_CHARS = TAIL_CHARS = 2000
WITHHELD = "[output left out: the command names a secret file]"
PRIVATE_OUTPUT = "[output left out: the command names a file in .backstoryignore]"

_AROUND_NAMES = str.maketrans(dict.fromkeys("\"'`;|&<>(){}[]=,:*?", " "))
_MOST_NAMES, _MOST_FOLDERS = 200, 5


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


def kept_output(command: str, output: str) -> str:
    """The output to store, going by the command's text alone. `withheld_output` looks at the files too."""
    return WITHHELD if output and any(map(is_secret_file, names_in_text(command))) else head_and_tail(output)


def names_in_text(text: str) -> set[str]:
    """Whatever could be a file's name, also in an option or a script, as in `python -c "open('.env')"`."""
    return set(text.translate(_AROUND_NAMES).split())


def withheld_output(command: str, folder: str) -> str | None:
    """The remark to store in place of the output, if the command names a secret or private file."""
    paths = _named_paths(command, folder)
    if kept_private([f"{path}/" if os.path.isdir(path) else path for path in paths]):
        return PRIVATE_OUTPUT
    return (
        WITHHELD
        if any(map(is_secret_file, [*paths, *map(os.path.realpath, filter(os.path.islink, paths))]))
        else None
    )


def _named_paths(command: str, folder: str) -> list[str]:
    """The paths that a command names. A word that looks like a file or a pattern need not exist to count."""
    from ingest.shell.syntax import parse  # an edit's hook has no need of it

    folders, words = [os.path.normpath(folder)], []
    for call in parse(command):
        words += call.every_word()
        if call.words[:1] == ["cd"] and len(folders) < _MOST_FOLDERS:
            folders.append(os.path.normpath(os.path.join(folders[-1], os.path.expanduser(call.words[-1]))))
    names = [name for name in (*dict.fromkeys(words), *sorted(names_in_text(command))) if 0 < len(name) < 256]
    paths = {
        os.path.normpath(os.path.join(base, os.path.expanduser(name)))
        for name in filter(str.isprintable, names[:_MOST_NAMES])
        for base in folders
    }
    return [
        path for path in {*folders, *paths} if os.path.exists(path) or {".", "*"} & {*os.path.basename(path)}
    ]


def head_and_tail(text: str) -> str:
    if len(text) <= HEAD_CHARS + TAIL_CHARS:
        return text
    # Half a credential is no longer recognised and masked, so the cuts fall between lines or words.
    head, tail = text[:HEAD_CHARS], text[-TAIL_CHARS:]
    head = head.rpartition("\n")[0] or head.rpartition(" ")[0]
    tail = tail.partition("\n")[2] or tail.partition(" ")[2]
    before_key_end, key_ends, rest = tail.partition("-----END ")
    if key_ends and "-----BEGIN " not in before_key_end:  # the cut fell inside a key
        tail = key_ends + rest
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"
