"""What is kept of a shell command's output. The hook imports this, so it imports nothing slow."""

import os

from ingest.capture.ignoring import kept_private
from ingest.content.paths import is_secret_file

HEAD_CHARS = TAIL_CHARS = 2000
WITHHELD = "[output left out: the command names a secret file]"
PRIVATE_OUTPUT = "[output left out: the command names a file in .backstoryignore]"

_AROUND_NAMES = str.maketrans(dict.fromkeys("\"'`;|&<>(){}[]=,:*?", " "))
_MOST_NAMES, _MOST_FOLDERS = 200, 5


def kept_output(command: str, output: str) -> str:
    """This goes by the command's text alone. `withheld_output` asks the file system too."""
    return WITHHELD if output and any(map(is_secret_file, names_in_text(command))) else head_and_tail(output)


def names_in_text(text: str) -> set[str]:
    """Whatever could be a file's name, also in an option or a script, as in `python -c "open('.env')"`."""
    return set(text.translate(_AROUND_NAMES).split())


def withheld_output(command: str, folder: str) -> str | None:
    """What stands for the output of a command, run in `folder`, that names a file that is kept out."""
    paths = _named_paths(command, folder)
    if kept_private([f"{path}/" if os.path.isdir(path) else path for path in paths]):
        return PRIVATE_OUTPUT
    return (
        WITHHELD
        if any(map(is_secret_file, [*paths, *map(os.path.realpath, filter(os.path.islink, paths))]))
        else None
    )


def _named_paths(command: str, folder: str) -> list[str]:
    """A word that looks like a file or a pattern counts even if there is no such file now."""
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
