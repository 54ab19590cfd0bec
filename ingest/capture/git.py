"""Running git from the hook, for which `subprocess` loads too slowly."""

import os
import time
from io import FileIO
from select import select

from ingest.capture.private_files import read_line
from sql.errors import BackstoryError

# Git sets these for its own hooks, and they would point every call at that one repository.
_INHERITED = frozenset({"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"})
_SIGTERM = 15


class GitError(BackstoryError):
    pass


class GitTooSlowError(GitError):
    pass


def git_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _INHERITED}


def git(
    folder: str,
    *arguments: str,
    stdin: bytes = b"",
    index: str | None = None,
    timeout: float = 10,
    accept: tuple[int, ...] = (0,),
) -> bytes:
    """What the command prints. `index` stands in for the repository's own index file."""
    environment = git_environment()
    if store := jj_store(folder):
        environment |= {"GIT_DIR": store, "GIT_WORK_TREE": folder}
    if index:
        environment["GIT_INDEX_FILE"] = index
    (its_input, feed), (drain, its_output) = os.pipe(), os.pipe()
    streams = [
        (os.POSIX_SPAWN_DUP2, its_input, 0),
        (os.POSIX_SPAWN_DUP2, its_output, 1),
        (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
    ]
    with open(feed, "wb", 0) as writer, open(drain, "rb", 0):
        try:
            process = os.posix_spawnp(
                "git", ["git", "-C", folder, *arguments], environment, file_actions=streams
            )
        except FileNotFoundError:
            raise GitError("git is not installed, or not on PATH.") from None
        finally:
            os.close(its_input)
            os.close(its_output)
        output = _exchange(writer, memoryview(stdin), drain, time.monotonic() + timeout)
    if output is None:
        os.kill(process, _SIGTERM)
    code = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    command = " ".join(arguments)[:100]
    if output is None:
        raise GitTooSlowError(f"`git {command}` took more than {timeout:g} s in {folder}.")
    if code not in accept:
        raise GitError(f"`git {command}` failed in {folder}; run it there to see why.")
    return output


def jj_folder(root: str) -> str:
    """Where jj keeps the repository of the workspace at `root`. In a second workspace a file points to it."""
    own = f"{root}/.jj/repo"
    return os.path.join(f"{root}/.jj", read_line(own)) if os.path.isfile(own) else own


def jj_store(root: str) -> str | None:
    """The git repository behind a jj workspace that has no `.git`, where git would not find it."""
    if not os.path.isdir(f"{root}/.jj") or os.path.lexists(f"{root}/.git"):
        return None
    store = f"{jj_folder(root)}/store"
    return os.path.realpath(os.path.join(store, read_line(f"{store}/git_target")))


def _exchange(writer: FileIO, unsent: memoryview, drain: int, deadline: float) -> bytes | None:
    os.set_blocking(writer.fileno(), False)
    chunks = []
    while True:
        if not unsent:
            writer.close()
        left = max(deadline - time.monotonic(), 0)
        readable, writable, _ = select([drain], [writer] if unsent else [], [], left)
        if not readable and not writable:
            return None
        if readable:
            chunks.append(os.read(drain, 1 << 20))
            if not chunks[-1]:
                return b"".join(chunks)
        else:
            try:
                unsent = unsent[writer.write(unsent) or 0 :]
            except BrokenPipeError:
                unsent = unsent[:0]


def fields(output: bytes) -> list[str]:
    """The items that a command printed under `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def nul_ended(items: list[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


def read_blobs(folder: str, names: list[str], largest: int) -> dict[str, bytes]:
    """The content of each object that exists and is no larger than `largest`."""
    if not names:
        return {}
    sizes = git(folder, "cat-file", "--batch-check=%(objectsize)", stdin="\n".join(names).encode())
    wanted = {
        name: int(size)
        for name, size in zip(names, sizes.splitlines(), strict=True)
        if size.isdigit() and int(size) <= largest
    }
    output = git(folder, "cat-file", "--batch=", stdin="\n".join(wanted).encode())
    blobs, start = {}, 1
    for name, size in wanted.items():
        blobs[name] = output[start : start + size]
        start += size + 2
    return blobs
