"""Paths as other machines wrote them. The hook imports this, so it imports nothing slow."""

import codecs
import posixpath
from itertools import accumulate

_SECRET_NAMES = frozenset(
    {".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".dockercfg"}
    | {".my.cnf", ".mylogin.cnf", ".pg_service.conf", ".s3cfg", ".boto", ".terraformrc", "rclone.conf"}
    | {".vault-token", ".vault_pass", ".vault_password", ".databrickscfg", ".sentryclirc", ".secrets"}
    | {"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk", "local.settings.json"}
    | {f"env.{use}" for use in ("local", "dev", "development", "test", "staging", "prod", "production")}
)
_SECRET_STARTS = (".env.", ".env-", ".env_", ".envrc.", ".dev.vars.")
_SECRET_ENDINGS = (
    *(".env", ".envrc", ".dev.vars", ".tfvars", ".tfvars.json", ".tfstate", "kubeconfig", ".tfrc.json"),
    *(".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".keytab", ".kdbx", ".ovpn"),
)
# These are secret as settings, such as `secrets.yaml`, and not as code, such as `secrets.py`.
_SECRET_STEMS = (
    "secrets",
    "credentials",
    "kubeconfig",
    "client_secret",
    "service-account-key",
    "serviceaccountkey",
)
_SETTINGS_ENDINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".conf", ".cfg", ".properties")
_SECRET_PATHS = (
    *(".aws/credentials", ".gem/credentials", ".cargo/credentials", ".docker/config.json", ".kube/config"),
    *("gh/hosts.yml", ".m2/settings.xml", "composer/auth.json", ".codex/auth.json", "service-account.json"),
)
_SECRET_FOLDERS = frozenset(path.partition("/")[0] for path in _SECRET_PATHS)
_TEMPLATE_WORDS = frozenset({"example", "sample", "template", "dist", "schema"})
_COPY_ENDINGS = (".bak", ".backup", ".old", ".orig", ".save", ".copy", " copy", ".tmp", ".swp", "~")
_NO_FILES = ("process.env", "import.meta.env")


def normal_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def folders_above(path: str) -> list[str]:
    """The folders that hold a path, outermost first. For an absolute path that is `/`."""
    return [folder or "/" for folder in accumulate(path[:-1].split("/")[:-1], "{}/{}".format)]


def is_absolute(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/"


def is_utf8(name: str) -> bool:
    """False for a name of raw bytes, which Python spells with surrogates and which no event can hold."""
    return name == name.encode(errors="replace").decode()


def path_matches(path: str, wanted: str) -> bool:
    """Whether `wanted` is `path` or, being relative, its end. Both are normal paths."""
    return path == wanted or (not is_absolute(wanted) and path.endswith("/" + wanted))


def is_secret_file(path: str) -> bool:
    """A file in which a common tool keeps credentials, or a backup of one."""
    path = path.replace("\\", "/").lower()
    name = path.rpartition("/")[2]
    if name.endswith(_COPY_ENDINGS):
        ending = next(filter(name.endswith, _COPY_ENDINGS))
        return name == f"env{ending}" or is_secret_file(path.removesuffix(ending))
    return (_has_secret_name(name) and not _is_example(name)) or path.endswith(_SECRET_PATHS)


def has_secret_folder(path: str) -> bool:
    """Whether a file with an ordinary name, such as `config.json`, can be a secret file on this path."""
    return not _SECRET_FOLDERS.isdisjoint(path.lower().split("/"))


def is_template(name: str) -> bool:
    """A file such as `.env.example`, which shows what belongs in a secret file."""
    return _is_example(name) and (_has_secret_name(name) or _has_secret_name(name.rpartition(".")[0]))


def _has_secret_name(name: str) -> bool:
    if name.endswith(_SETTINGS_ENDINGS):
        stem = name.lstrip(".").partition(".")[0]
        if stem.endswith(_SECRET_STEMS) or stem.startswith("client_secret_") or ".secrets." in name:
            return True
    is_secret = name in _SECRET_NAMES or name.startswith(_SECRET_STARTS) or name.endswith(_SECRET_ENDINGS)
    return is_secret and name not in _NO_FILES


def _is_example(name: str) -> bool:
    """Not a key that is named after its host, such as `example.com.key`."""
    words = name.replace("-", ".").replace("_", ".").split(".")
    return not _TEMPLATE_WORDS.isdisjoint(words[-1:] if name.endswith((".key", ".pem")) else words[-2:])


def unquote_name(name: str) -> str:
    """A file name as git prints it, which is in C quotes when it holds unusual bytes."""
    if len(name) < 2 or name[0] != '"' or name[-1] != '"':
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
