"""Whether a file that changed while a command ran is the command's work. Timing alone is no evidence."""

import os
import re
from collections import Counter, defaultdict
from functools import cached_property

from ingest.content.paths import folders_above
from ingest.shell.reach import ANY, COPY, FIXES, LITERAL, UNPACKED, Reach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ingest.events.files import Evidence

_WORD = re.compile(rb"[^\W_]+")
_TOKEN = re.compile(r"[\w.~/@+\[\]-]+")
_WROTE = re.compile(
    r"(?i)(?<![\w./-])(?:(?:re|over)?(?:wrote|writ(?:e|ing|ten))|(?:re)?(?:generat|creat|updat|sav)(?:e|ed|ing)"
    r"|(?:fix|patch|emitt|extract|inflat|convert|bump)(?:ed|ing)|removed|renamed|moved|copied)(?![\w/-]|\.\w)"
)
_ONLY_READ = re.compile(
    r"(?i)(?<![\w./-])(?:\w*error|fail\w*|pass(?:ed)?|ok|warn\w*|traceback|skip\w*|unchanged|read(?:ing)?"
    r"|load\w+|check\w+|test(?:ing|ed)|running|compil\w+|re(?:load|start)\w*|watch\w*|hmr)(?![\w/-]|\.\w)"
    r'|File "|\.\w+[:(]\d|::|\[ *\d+%\]'
)
_SAYS_GENERATED = re.compile(rb"(?i)@generated|auto-?generated|generated (?:by|from|with|code|file)")
_IMPORT = re.compile(rb'\s*(?:import|from|use|#include|")')
_IMPORT_WORDS = frozenset({b"import", b"from", b"use", b"as", b"f"})  # a formatter may repeat these
_PREFIX_LETTERS = frozenset(b"bfru")
# What a linter's fixes put in.
_KEYWORDS = _IMPORT_WORDS | {
    *b"all and any const contextlib dict else false for if in is isinstance let list next none".split(),
    *b"not null or pass readonly return set str super suppress true tuple type undefined with yield".split(),
}
_MOST_WORDS = 200
_HEADER_BYTES = 600
_MOST_COMPARED = 1024 * 1024


class Witness:
    """Judges the changes that were seen around one command."""

    def __init__(self, reach: Reach, output: str) -> None:
        self._reach, self._output = reach, output
        paths = defaultdict(list)
        for path, kinds, text in reach.targets:
            paths[kinds, text].append(path)
        self._targets = {key: PathSet(own) for key, own in paths.items()}

    def may_write(self, path: str, kind: str) -> set[str]:
        """What the command can put into this file, as `reach` names it: ANY, COPY and so on.

        It is empty if the command cannot touch the file. `kind` is `added`, `modified` or `deleted`.
        """
        return {text for (kinds, text), paths in self._targets.items() if kind[0] in kinds and path in paths}

    def may_write_anyhow(self, path: str) -> bool:
        """Whether the command may have changed a file in any way, for one whose change was not looked at."""
        return self._reach.is_opaque or any(path in paths for paths in self._targets.values())

    def may_write_within(self, folder: str) -> bool:
        starts = (path.partition("*")[0] for path, _, _ in self._reach.targets)
        return any(start.startswith(f"{folder}/") or f"{folder}/".startswith(start) for start in starts)

    def evidence(
        self,
        path: str,
        kind: str,
        removed: bytes,
        added: bytes,
        *,
        start: bytes,
        predates_command: bool = False,
    ) -> "Evidence":
        """What ties a change to the command.

        `start` is how the file begins. `predates_command` says that the file's time is older than the
        command, as after unpacking an archive.
        """
        texts = self.may_write(path, kind)
        if ANY in texts or COPY in texts or (UNPACKED in texts and predates_command):
            return "command"
        if texts - {UNPACKED} and (len(added) > _MOST_COMPARED or self._explains(texts, removed, added)):
            return "command"
        if self._reach.is_opaque and _SAYS_GENERATED.search(start[:_HEADER_BYTES]):
            return "header"
        if self._is_in_output(path):
            return "output"
        is_named = any(path in paths.named for paths in self._targets.values())
        return "mixed" if LITERAL in texts and (is_named or self._shows_own_words(removed, added)) else "none"

    def _explains(self, texts: set[str], removed: bytes, added: bytes) -> bool:
        """Whether the command could have made every word that is new in the file."""
        old, new = _words(removed), _words(added)
        if FIXES in texts:
            lines = (_words(line) for line in added.splitlines() if not _IMPORT.match(line))
            unknown = new.keys() - old.keys() - _KEYWORDS - (self._own_words if LITERAL in texts else set())
            return not any(words and 2 * len(unknown & words.keys()) >= len(words) for words in lines)
        if LITERAL in texts:
            known = b" ".join([b"".join(_WORD.findall(_plain(removed))), *self._own_words])
            strange = [word for word in new if word not in old and word not in self._own_words]
            return all(
                self._is_made_of(word, known) for word in strange[:_MOST_WORDS] + strange[-_MOST_WORDS:]
            )
        # A formatter may also join or split strings, and respell a prefix such as `br`.
        gained, lost = (_letters(words) for words in (new - old, old - new))
        return not gained or ((gained - lost).keys() | (lost - gained).keys()) <= _PREFIX_LETTERS

    def _is_made_of(self, word: bytes, known: bytes) -> bool:
        """Whether a new word is made of known text. `sed` can replace part of a word, or join two."""
        splits = [word.split(own) for own in self._own_words if own in word]
        return any(all(piece in known for piece in pieces) for pieces in ([word], *splits))

    def _shows_own_words(self, removed: bytes, added: bytes) -> bool:
        old, new = _words(removed), _words(added)
        return not self._own_words.isdisjoint((new - old) + (old - new))

    @cached_property
    def _own_words(self) -> set[bytes]:
        text = self._reach.text.encode(errors="replace")
        return {*_words(text), *_words(re.sub(rb"\\[ntr]", b" ", text))}

    def _is_in_output(self, path: str) -> bool:
        files, folders = self._named_in_output
        return path in files or not folders.isdisjoint(folders_above(path))

    @cached_property
    def _named_in_output(self) -> tuple[set[str], set[str]]:
        """The files that the output may say were written, and the folders of which it does say so."""
        files: set[str] = set()
        folders: set[str] = set()
        bases = self._reach.folders
        for line in self._output.splitlines() if self._reach.is_opaque else ():
            line = re.sub(r"\x1b\[[\d;]*m", "", line[:1000])
            says_so = _WROTE.search(line)
            if _ONLY_READ.search(line) or (self._reach.lists_files and not says_so):
                continue
            names = [line[says_so.end() if says_so else 0 :].strip(" :'\""), *_TOKEN.findall(line)]
            paths = {os.path.normpath(os.path.join(base, n.rstrip("."))) for n in names for base in bases}
            files |= paths
            if says_so:
                folders |= {path for path in paths if not f"{bases[0]}/".startswith(f"{path.rstrip('/')}/")}
        return files, folders


class PathSet:
    """Absolute paths with the shell's wildcards. It also holds whatever is in a folder that it holds."""

    def __init__(self, patterns: list[str]) -> None:
        self.named = set(patterns)  # also for names such as `[id].tsx`
        wild = [_translated(pattern) for pattern in patterns if has_wildcard(pattern)]
        self._wild = re.compile(f"(?s:{'|'.join(wild)})(?:/|$)") if wild else None

    def __contains__(self, path: str) -> bool:
        holders = [path, *folders_above(path)[1:]]  # to name `/` is no evidence about any one file
        return not self.named.isdisjoint(holders) or bool(self._wild and self._wild.match(path))


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def _translated(pattern: str) -> str:
    if pattern.count("*") > 8:  # matching would take too long
        return "(?!)"
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/?|[*?]|\[[^\]/]+\])", pattern)
    return "".join(
        wildcards.get(part, "[^/]") if index % 2 else re.escape(part) for index, part in enumerate(parts)
    )


def _words(text: bytes) -> Counter[bytes]:
    return Counter(_WORD.findall(_plain(text)))


def _letters(words: Counter[bytes]) -> Counter[int]:
    return Counter(b"".join(word for word in words.elements() if word not in _IMPORT_WORDS))


def _plain(text: bytes) -> bytes:
    """Letter case and zeros are left out, because formatters change them in numbers."""
    return text.lower().replace(b"0", b"")
