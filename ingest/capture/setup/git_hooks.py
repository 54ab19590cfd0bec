"""Adding Backstory to git's post-commit and post-rewrite hooks, beside whatever runs there already."""

import os
import re
from pathlib import Path

from ingest.capture.git import git
from ingest.capture.preferences import KEY_FILE
from ingest.capture.setup.scope import (
    Scope,
    block,
    ended,
    find_block,
    hook_command,
    original_text,
    read_text,
    replace_text,
    without_block,
)
from ingest.capture.worktree import Worktree

NAMES = ("post-commit", "post-rewrite")
_SHEBANG = "#!/bin/sh\n"
_SHELL_SCRIPT = re.compile(r"#![^\n]*\b(ba|da|k|z)?sh\b[^\n]*\n")
_KEPT_SUFFIX = ".before-backstory"
_MANAGERS_ENDINGS = (".legacy", ".old")  # pre-commit and lefthook rename the hook that they find


def hooks_folder(worktree: Worktree) -> Path:
    answer = git(worktree.root, "rev-parse", "--git-path", "hooks")
    folder = Path(os.path.normpath(os.path.join(worktree.root, os.fsdecode(answer).rstrip("\n"))))
    return folder.parent if folder.name == "_" and _is_husky(folder.parent) else folder


def _is_husky(folder: Path) -> bool:
    """Husky rewrites its `_` folder at will. The scripts there run those in this folder, which last."""
    return (folder / "_" / "h").exists()


def user_hooks_folder() -> Path | None:
    answer = git("/", "config", "--global", "--includes", "--path", "core.hooksPath", accept=(0, 1))
    folder = Path(os.fsdecode(answer).rstrip("\n"))
    return folder if folder.is_absolute() else None


class GitHooks:
    """The hooks in one folder.

    If other repositories use the folder too, `owner` is the key of the one whose commits are to be recorded.
    """

    def __init__(self, folder: Path, scope: Scope, owner: str = "") -> None:
        self.folder, self._scope, self._owner = folder, scope, owner

    def installed_block(self, name: str) -> str:
        return find_block(read_text(self.folder / name) or "", self._owner)

    def will_run(self) -> bool:
        return _is_husky(self.folder) or all(os.access(self.folder / name, os.X_OK) for name in NAMES)

    def install(self) -> list[Path]:
        for name in NAMES:
            self._install(self.folder / name)
        return [self.folder / name for name in NAMES]

    def uninstall(self) -> list[Path]:
        names = [name + ending for name in NAMES for ending in ("", *_MANAGERS_ENDINGS)]
        paths = [self.folder / name for name in names if self.installed_block(name)]
        for path in paths:
            rest = without_block(read_text(path) or "", self._owner)
            if rest == _chain(path.stem) and os.path.lexists(_kept(path)):
                self._scope.restore(path, None)
                _bring_back(path)
            else:
                original = original_text(path)
                is_all_ours = rest == _SHEBANG and original != rest
                self._scope.restore(path, None if is_all_ours else rest)
        return paths

    def _install(self, path: Path) -> None:
        text = read_text(path)
        lines = block(self._body(path), self._owner)
        if text and (earlier := find_block(text, self._owner)):
            replace_text(path, text.replace(earlier, lines))
            path.chmod(path.stat().st_mode | (0 if self.will_run() else 0o100))
            return
        if os.path.lexists(path) and not self._can_extend(path, text or ""):
            _set_aside(path)
            text = _chain(path.name)
        # At the top, since the script may end with `exit` or `exec`.
        text = _SHEBANG if text is None else text
        shebang = ended(text.partition("\n")[0]) if text.startswith("#!") else ""
        self._scope.write(path, shebang + lines + text[len(shebang) :], 0o755)

    def _can_extend(self, path: Path, text: str) -> bool:
        if _is_husky(self.folder):
            return True
        is_shell = _SHELL_SCRIPT.match(text) or not (text.startswith("#!") or "\0" in text)
        return bool(is_shell) and not path.is_symlink() and os.access(path, os.X_OK)

    def _body(self, path: Path) -> str:
        call = f"{{ {hook_command(f'git {path.name}', self._scope.is_shared(path))}; }} 2>/dev/null"
        if path.name == "post-rewrite":
            call = f"printf '%s\\n' \"$backstory_input\" | {call}"
        if self._owner:
            call = f'grep -qs {self._owner} "$(git rev-parse --git-common-dir)/{KEY_FILE}" && {call}'
        if path.name == "post-commit":
            return f"{call} || true"
        return f"backstory_input=$(cat)\n{call} || true\nexec <<END\n$backstory_input\nEND"


def _kept(path: Path) -> Path:
    """Where a hook goes that cannot take more lines. It keeps its name and depth, which it may rely on."""
    return Path(f"{path.parent}{_KEPT_SUFFIX}", path.stem)


def _set_aside(path: Path) -> None:
    """Moves a hook to where it is kept, with links to its neighbours in case it loads one."""
    kept = _kept(path)
    kept.parent.mkdir(exist_ok=True)
    path.replace(kept)
    for neighbour in path.parent.iterdir():
        link = kept.with_name(neighbour.name)
        if neighbour.name not in NAMES and neighbour.suffix != ".sample" and not os.path.lexists(link):
            link.symlink_to(Path("..", path.parent.name, neighbour.name))


def _bring_back(path: Path) -> None:
    _kept(path).replace(path)
    others = list(_kept(path).parent.iterdir())
    if all(other.is_symlink() and other.name not in NAMES for other in others):
        for other in others:
            other.unlink()
        _kept(path).parent.rmdir()


def _chain(name: str) -> str:
    """A script that runs the hook which was set aside."""
    kept = f'"$(cd "$(dirname "$0")" && pwd){_KEPT_SUFFIX}/{name}"'
    return f'{_SHEBANG}[ -x {kept} ] || exit 0\nexec {kept} "$@"\n'
