"""The secrets that this machine knows by value: those in a project's secret files and in the environment.

They are read anew each time and are kept nowhere. The hook imports this, so it imports nothing slow.
"""

import marshal
import os
from binascii import b2a_base64

from ingest.capture.ignoring import IGNORE_FILE, decoded
from ingest.capture.private_files import digest, read_bytes, signature, spool_path, status_of, write_private
from ingest.content.paths import is_secret_file, is_template
from ingest.masking.judging import ANY_LITERAL, MASK, NOT_A_WORD, RANDOM, demand_of, is_harmless, is_secret

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

Listing = tuple[int, list[str], list[str]]  # when a folder changed, its files of interest and its folders

_MOST_FOLDERS = 1500
_LARGEST_FILE = 256 * 1024
_OTHER_PEOPLES = frozenset({".git", "node_modules", "site-packages", "vendor", "target", "__pycache__"})
# A value would be masked here only by chance, and that would detach the event from its file or session.
_NAMING_FIELDS = frozenset(
    {"kind", "source", "event_type", "ai_tool", "place", "path", "moved_from", "files"}
)
_PIECE_BREAKS = str.maketrans(dict.fromkeys("\"'`,;&?<>{}[]", " "))


class KnownSecrets:
    """The secret values of one project and of the environment.

    `is_shared` says that events go to a team's server, which gets no file that holds one.
    """

    def __init__(self, folder: str, *, is_shared: bool, skip_subfolders: bool = False) -> None:
        self._is_shared = is_shared
        files = settings_files(folder, skip_subfolders=skip_subfolders)
        contents = [_content_of(path) for path in files if is_secret_file(path)]
        # What a template such as `.env.example` shows is in the repository anyway, and so is a folder's name.
        public = "\n".join(
            [folder, *(decoded(_content_of(path)) for path in files if not is_secret_file(path))]
        )
        values = {value for setting in os.environ.items() for value in _secrets_of(*setting, in_file=False)}
        values.update(value for content in contents for value in _secrets_in(decoded(content)))
        self._values = sorted(
            {form for value in values if value not in public for form in _spellings(value)},
            key=len,
            reverse=True,
        )
        self._encoded = list(map(os.fsencode, self._values))
        self._files = [_lines_of(content) for content in contents]
        self.is_empty = not (self._values or self._files)
        self._public_lines = _lines_of(os.fsencode(public))

    def is_in(self, content: bytes) -> bool:
        return any(map(content.__contains__, self._encoded))

    def forbids(self, content: bytes | None) -> bool:
        """Whether a file with this content is recorded like a secret file: as changed, and no more."""
        if not content:
            return False
        return (self._is_shared and self.is_in(content.replace(b"\0", b""))) or self._is_copy(content)

    def _is_copy(self, content: bytes) -> bool:
        """A copy and a secret file have most of their text in common, and more than a template shows."""
        lines = _lines_of(content) if self._files and len(content) <= _LARGEST_FILE else set()
        return any(
            2 * _size(lines & own) > max(_size(lines), _size(own)) and (lines & own) - self._public_lines
            for own in self._files
        )

    def masked(self, value: "Any") -> "Any":
        """Plain data with the secrets in its strings masked."""
        if isinstance(value, str):
            for secret in self._values:
                value = value.replace(secret, MASK)
        elif isinstance(value, dict):
            return {
                name: part if name in _NAMING_FIELDS else self.masked(part) for name, part in value.items()
            }
        elif isinstance(value, list | tuple):
            return list(map(self.masked, value))
        return value


def settings_files(folder: str, *, skip_subfolders: bool = False) -> list[str]:
    """The secret files, their templates and the `.backstoryignore` files in and below a folder.

    Only folders that have changed since the last time are listed again. With `skip_subfolders`, the last
    answer stands if the top folder is unchanged.
    """
    cache, top = spool_path("listings", digest("files", folder)), signature(status_of(f"{folder}/."))
    saved = read_bytes(cache) or b""
    last_top, files, packed = marshal.loads(saved) if saved else (None, [], marshal.dumps({}))
    if top and not (skip_subfolders and top == last_top):
        known = marshal.loads(packed)
        listings = _listings(folder, known)
        files = [path for _, found, _ in listings.values() for path in found]
        if listings != known:
            write_private(cache, marshal.dumps((top, files, marshal.dumps(listings))))
    return list(files) if top else []


def _listings(top: str, known: dict[str, Listing]) -> dict[str, Listing]:
    listings, folders = {}, [top]
    most = 1 if top in ("/", os.path.expanduser("~")) else _MOST_FOLDERS  # neither is a project
    for folder in folders:
        try:
            changed, last = os.stat(folder).st_ctime_ns, known.get(folder)
            listings[folder] = listing = last if last and last[0] == changed else _listing(folder, changed)
        except OSError:
            continue
        folders += listing[2][: most - len(folders)]
    return listings


def _listing(folder: str, changed: int) -> Listing:
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    if any(entry.name in ("CACHEDIR.TAG", "pyvenv.cfg") for entry in entries):
        return changed, [], []
    files = [
        e.path for e in entries if is_secret_file(e.path) or is_template(e.name) or e.name == IGNORE_FILE
    ]
    below = [e.path for e in entries if e.is_dir(follow_symlinks=False) and e.name not in _OTHER_PEOPLES]
    return changed, files, below


def _content_of(path: str) -> bytes:
    try:
        return (os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_FILE and read_bytes(path)) or b""
    except OSError:
        return b""


def _lines_of(content: bytes) -> set[bytes]:
    return set(map(bytes.strip, content.splitlines()))


def _size(lines: set[bytes]) -> int:
    return sum(map(len, lines))


def _secrets_in(text: str) -> "Iterator[str]":
    """Reads `NAME=value` and `name: value` in any dialect, `.netrc`, `.pgpass` and a lone token."""
    if "\0" in text or text.startswith("-----BEGIN"):  # a key is known by its shape
        return
    if len(text.split()) == 1 and not {":", "="} & set(text.strip().rstrip("=")):
        yield from _secrets_of("password", text.strip(), in_file=True)
    for line in text.replace('","', '",\n"').replace('", "', '",\n"').splitlines():
        cut, words = min((at for at in map(line.find, "=:") if at > 0), default=0), line.split()
        if cut:
            yield from _secrets_of(line[:cut], _unquoted(line[cut + 1 :].strip()), in_file=True)
        if "password" in words[:-1]:
            yield from _secrets_of("password", words[words.index("password") + 1], in_file=True)
        if line.count(":") == 4 and len(words) == 1 and "=" not in line.rstrip("="):
            yield from _secrets_of("password", words[0].rpartition(":")[2], in_file=True)
        yield from _url_passwords(line)


def _unquoted(value: str) -> str:
    if value[:1] in ('"', "'", "`"):
        return value[1:].rpartition(value[0])[0] or value[1:]
    return value.partition(" #")[0].strip()


def _secrets_of(name: str, value: str, *, in_file: bool) -> "Iterator[str]":
    """The secrets in one setting: its value, or parts of it such as the password in a URL.

    A secret is masked everywhere, so it must be too odd to stand in other text by chance. In a secret file, a
    random value is a secret under any name that does not say otherwise.
    """
    demand = demand_of(name[-100:])
    if demand is None and in_file and not is_harmless(name):
        demand = RANDOM
    if demand == ANY_LITERAL and len(value) < 12:
        demand = NOT_A_WORD
    if demand is not None and len(value) > 6 and is_secret(value[:200], demand):
        yield value
    yield from _url_passwords(value)
    if ";" in value or "?" in value:  # a connection string or a query
        for inner, _, part in (piece.partition("=") for piece in value.translate(_PIECE_BREAKS).split()):
            yield from _secrets_of(inner, part, in_file=False)


def _url_passwords(text: str) -> "Iterator[str]":
    login = text.partition("://")[2].partition(" ")[0].rpartition("@")[0]
    if password := login.partition(":")[2]:
        yield from _secrets_of("password", password, in_file=False)


def _spellings(value: str) -> set[str]:
    """As it is, and as a URL, a quoted string and base64 spell it."""
    encoded = os.fsencode(value)
    in_url = "".join(chr(b) if bytes([b]).isalnum() or b in b"-._~" else f"%{b:02X}" for b in encoded)
    whole_groups = b2a_base64(encoded[: len(encoded) // 3 * 3], newline=False).decode()
    return {value, in_url, value.replace("\\", "\\\\").replace('"', '\\"'), whole_groups}
