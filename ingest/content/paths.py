"""Paths as other machines wrote them. The hook imports this, so it imports nothing slow."""

import codecs
import posixpath

_SECRET_NAMES = frozenset(
    {".env", ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials"}
    | {"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk", "credentials.json"}
)
_SECRET_ENDINGS = (".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore")
_SECRET_PATHS = (".aws/credentials", ".docker/config.json", ".kube/config")
_TEMPLATE_ENDINGS = (".example", ".sample", ".template", ".dist")


def normal_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def folders_above(path: str) -> list[str]:
    """The folders that hold a path, outermost first. For an absolute path that is `/`."""
    return [path[:index] or "/" for index, character in enumerate(path[:-1]) if character == "/"]


def is_absolute(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/"


def path_matches(path: str, wanted: str) -> bool:
    """Whether `wanted` is `path` or, being relative, its end. Both are normal paths."""
    return path == wanted or (not is_absolute(wanted) and path.endswith("/" + wanted))


def is_secret_file(path: str) -> bool:
    lowered = path.replace("\\", "/").lower()
    name = file_name(lowered)
    return (
        name in _SECRET_NAMES
        or name.endswith(_SECRET_ENDINGS)
        or lowered.endswith(_SECRET_PATHS)
        or (name.startswith(".env.") and not name.endswith(_TEMPLATE_ENDINGS))
    )


def unquote_name(name: str) -> str:
    """A file name as git prints it, which is in C quotes when it holds unusual bytes."""
    if len(name) < 2 or name[0] != '"' or name[-1] != '"':
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
