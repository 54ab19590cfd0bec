"""Writing Backstory's lines into the files of a repository or of the user, so that it can be undone."""

import os
import re
import shlex
import sys
import sysconfig
from pathlib import Path

from ingest.capture.git import git
from ingest.capture.private_files import digest, read_bytes, remove, spool_path, write_private
from ingest.capture.worktree import Worktree
from sql.errors import BackstoryError

HOOK = "backstory-hook"


class Scope:
    """Where settings are written: in a repository or, with None, in the user's home."""

    def __init__(self, worktree: Worktree | None) -> None:
        self.worktree = worktree

    def path(self, choices: tuple[str, str]) -> Path:
        """Of a file's names in a repository and for the user, the one that applies."""
        return Path(self.worktree.root, choices[0]) if self.worktree else Path(choices[1]).expanduser()

    def is_shared(self, path: Path) -> bool:
        """Whether git tracks the file, so that teammates will get whatever is put in it."""
        if not (self.worktree and (name := self._name_in_worktree(path))):
            return False
        return bool(git(self.worktree.root, "--literal-pathspecs", "ls-files", "--", name))

    def write(self, path: Path, text: str, mode: int = 0o644) -> None:
        """Writes the file, and keeps a copy of what it held.

        A new file is kept out of git's sight, because it names this machine's paths.
        """
        if not path.exists():
            self._exclude(path, True)
        elif original_text(path) is None:
            write_private(_original_file(path), path.read_bytes())
        replace_text(path, text, mode)

    def restore(self, path: Path, text: str | None) -> None:
        """Put back the text from which Backstory's part has been taken. None removes the file."""
        if text is None:
            path.resolve().unlink()
            self._exclude(path, False)
            _remove_empty_settings_folders(path)
        else:
            replace_text(path, text)
        remove(_original_file(path))

    def _name_in_worktree(self, path: Path) -> str | None:
        if not self.worktree or not path.is_relative_to(self.worktree.root):
            return None
        name = path.relative_to(self.worktree.root)
        return None if {".git", ".."} & set(name.parts) else name.as_posix()

    def _exclude(self, path: Path, wanted: bool) -> None:
        if self.worktree and (name := self._name_in_worktree(path)):
            exclude = Path(self.worktree.common_dir, "info", "exclude")
            entry, text = f"# backstory\n/{name}\n", read_text(exclude) or ""
            if not wanted:
                replace_text(exclude, text.replace(entry, "", 1))
            else:  # once for each sibling worktree that has the file
                replace_text(exclude, ended(text) + entry)


def _remove_empty_settings_folders(path: Path) -> None:
    """Up to the nearest whose name begins with a dot. Git's own folders stay."""
    near = path.parents[:3]
    last = next((index for index, folder in enumerate(near) if folder.name.startswith(".")), None)
    for folder in () if last is None or near[last].name == ".git" else near[: last + 1]:
        if any(folder.iterdir()):
            return
        folder.resolve().rmdir()


def read_text(path: Path) -> str | None:
    content = read_bytes(str(path))
    return None if content is None else os.fsdecode(content)


def original_text(path: Path) -> str | None:
    """The file before Backstory first changed it. None if Backstory made it, or has not touched it."""
    return read_text(Path(_original_file(path)))


def ended(text: str) -> str:
    """The text with a line feed at its end, unless it is empty."""
    return text if text.endswith("\n") or not text else f"{text}\n"


def replace_text(path: Path, text: str, mode: int = 0o644) -> None:
    """Replaces a file's text in one step. It follows a symlink, and keeps the file's permissions."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        permissions = target.stat().st_mode & 0o777 if target.exists() else mode
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        draft.touch(0o600)
        draft.write_bytes(os.fsencode(text))
        draft.chmod(permissions)
        draft.replace(target)
    except OSError as error:
        raise BackstoryError(f"{path} cannot be written: {error.strerror}.") from error


def _original_file(path: Path) -> str:
    return spool_path("originals", digest(str(path.resolve())))  # settings may hold credentials


def block(body: str, owner: str = "") -> str:
    """Backstory's own lines, marked off inside someone else's script or TOML file."""
    label = f"backstory {owner}".strip()
    return f"# >>> {label}\n{body}\n# <<< {label}\n"


def find_block(text: str, owner: str = "") -> str:
    label = re.escape(f"backstory {owner}".strip())
    found = re.search(rf"^# >>> {label}\r?\n.*?^# <<< {label}(\r?\n|\Z)", text, re.MULTILINE | re.DOTALL)
    return found[0] if found else ""


def without_block(text: str, owner: str = "") -> str:
    return text.replace(find_block(text, owner), "", 1)


def program(name: str) -> str:
    """The whole path of one of Backstory's programs, since an editor's PATH often lacks their folder."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    paths = [os.path.join(sysconfig.get_path("scripts", scheme), name) for scheme in schemes]
    return next(filter(os.path.exists, paths), paths[0])


def hook_command(arguments: str, shared: bool) -> str:
    """In a file that is `shared` with teammates, the command names no path and tolerates its absence."""
    if shared:
        return f"if command -v {HOOK} >/dev/null; then {HOOK} {arguments}; fi"
    interpreter = [sys.executable] if " " in sys.executable else []  # a #! line cannot hold a space
    return f"{shlex.join([*interpreter, program(HOOK)])} {arguments}"
