"""Backstory's home on this machine, and the spool folder in it.

Only its owner can open the spool, so it is the one place that may hold credentials unmasked.
"""

import os
import time
from hashlib import blake2b

from ingest.capture.quick_json import Json, decode_object, encode

_PROBLEMS_KEPT = 50


def home_folder() -> str:
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return os.path.abspath(os.path.expanduser(os.environ.get("BACKSTORY_HOME") or f"{data}/backstory"))


def spool_path(*names: str) -> str:
    return os.path.join(home_folder(), "spool", *names)


def digest(*parts: str) -> str:
    """A file name that stands for any text."""
    return blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=12).hexdigest()


def random_id() -> str:
    return os.urandom(16).hex()


def make_folder(path: str) -> None:
    """Unlike `os.makedirs`, this keeps every new parent private too."""
    if not os.path.isdir(path):
        make_folder(os.path.dirname(path))
        os.makedirs(path, 0o700, exist_ok=True)


def open_private(path: str, flags: int) -> int:
    make_folder(os.path.dirname(path))
    return os.open(path, flags, 0o600)


def write_private(path: str, content: bytes, modified_ns: int | None = None) -> None:
    """Readers see all of the content or none of it."""
    draft = f"{path}.{os.getpid()}.draft"
    with open(draft, "wb", opener=open_private) as file:
        file.write(content)
    if modified_ns:
        os.utime(draft, ns=(modified_ns, modified_ns))
    os.replace(draft, path)


def read_bytes(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def read_line(path: str) -> str:
    return os.fsdecode(read_bytes(path) or b"").strip()


def save(path: str, record: Json) -> None:
    write_private(path, encode(record))


def load(path: str) -> Json:
    """A working record. One that is missing, or that a crash cut short, is empty."""
    try:
        return decode_object(read_bytes(path) or b"{}")
    except ValueError:
        return {}


def names_in(folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if not name.endswith(".draft")]
    except FileNotFoundError:
        return []


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        return


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def signature(status: os.stat_result | None) -> str:
    """Text that changes whenever the file does."""
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}" if status else ""


def note_problem(text: str) -> None:
    """The hook may not speak to the agent, so it notes its failures for `backstory doctor`."""
    line = f"{time.time():.0f} {' '.join(text[:500].split())}".encode(errors="replace")
    write_private(spool_path("problems"), b"\n".join([*_problem_lines()[-_PROBLEMS_KEPT:], line]))


def problems_since(moment: float) -> list[str]:
    noted = (line.decode().partition(" ") for line in _problem_lines())
    return [text for at, _, text in noted if at.isdecimal() and int(at) >= int(moment)]


def _problem_lines() -> list[bytes]:
    return (read_bytes(spool_path("problems")) or b"").splitlines()
