"""From the words of a command to the paths that they may stand for, as far as the text alone tells."""

import os
import re
from collections.abc import Iterable
from itertools import islice

from ingest.shell.programs import git_arguments, program_name
from ingest.shell.syntax import SUBSTITUTION

MOST_NAMES = 5000
_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}|([A-Za-z_]\w*|[\d@*]))")


class Expander:
    """Follows `cd`, variables and what programs such as `find` print. The rest becomes wildcards."""

    def __init__(self, folder: str) -> None:
        self.folders = [folder]  # more than one after a `cd` to a place that is computed
        self.listed: list[str] = []  # the paths that the last `find` or the like may have printed
        self.variables: dict[str, list[str]] = {"HOME": ["~"]}

    def assign(self, prefix: list[str], words: list[str]) -> None:
        """Notes the variables that a call sets. `prefix` holds the words before its program."""
        if words[:1] == ["for"] and words[2:3] == ["in"]:
            self.bind(words[1], words[3:])
        elif words[:1] == ["read"]:
            self.variables |= dict.fromkeys(operands_of(words), self.listed)
        for word in words[1:] if words[:1] in (["export"], ["local"]) else prefix:
            name, found, value = word.partition("=")
            if found and name.isidentifier():
                self.bind(name, [value])

    def bind(self, variable: str, words: list[str]) -> None:
        self.variables[variable] = [name for word in words for name in self._expanded(word)][:MOST_NAMES]

    def enter(self, word: str, script: str | None) -> None:
        """Follows a `cd`. A computed folder is taken to be the script's own, or the one above it."""
        values = (self._values_of(braced or bare) for braced, bare in _VARIABLE.findall(word))
        if any(not value or value[0].startswith("/**") for value in values):
            near = [os.path.dirname(script), os.path.dirname(os.path.dirname(script))] if script else []
            self.folders = [*self.folders[:1], *near]
        else:
            self.folders = self.paths([word])[:3] or self.folders

    def paths(self, words: Iterable[str]) -> list[str]:
        paths = (
            os.path.normpath(os.path.join(folder, os.path.expanduser(name)))
            for word in words
            for name in self._expanded(word)
            for folder in self.folders
            if 0 < len(name) < 1024 and "\0" not in name
        )
        return list(dict.fromkeys(paths))

    def _values_of(self, variable: str) -> list[str] | None:
        return self.folders if variable == "PWD" else self.variables.get(variable)

    def _expanded(self, word: str) -> list[str]:
        if word == "{}":
            return self.listed
        if not (found := _VARIABLE.search(word)):
            return _without_braces(word)
        head, tail = word[: found.start()], word[found.end() :]
        is_listing = found[0] == SUBSTITUTION and not head and not tail.startswith("/")
        values = self.listed if is_listing else self._values_of(found[1] or found[2])
        if not values and not re.search(r"\w", _VARIABLE.sub("", word)):
            return []  # it could be anything, so it names nothing
        values = values or ["*" if head else "/**" if tail.startswith("/") else "**"]
        rests = self._expanded(tail if tail.count("$") < 4 else _VARIABLE.sub("*", tail).replace("$", ""))
        return list(islice((head + value + rest for value in values for rest in rests or ["*"]), MOST_NAMES))


def _without_braces(word: str) -> list[str]:
    word = re.sub(r"\{\w+\.\.\w+\}", "*", word) if "{" in word else word
    if word.count("{") > 3 or not (found := re.search(r"\{([^{}]*,[^{}]*)\}", word)):
        return [word]
    choices = (word[: found.start()] + choice + word[found.end() :] for choice in found[1].split(",")[:20])
    return [name for choice in choices for name in _without_braces(choice)]


def operands_of(words: list[str]) -> list[str]:
    """The arguments that are not options, and the values of those written as `--name=value`."""
    values = (word.partition("=")[2] if word.startswith(("-", "of=", "if=")) else word for word in words[1:])
    return [value for value in values if value]


def listing_of(words: list[str]) -> list[str]:
    """The files that a program such as `find`, `ls` or `grep -l` may print."""
    words = git_arguments(words) or words
    name, operands = program_name(words[0]), operands_of(words)
    if name == "find":
        roots = words[1 : next((at for at, word in enumerate(words) if word[:1] in "-!("), None)]
        triples = zip(words, words[1:], words[2:], strict=False)
        names = [
            value for before, test, value in triples if test[-4:] == "name" and before not in ("!", "-not")
        ]
        names = (names if "-prune" not in words else []) or ["*"] * ("f" in words)
    elif name in ("ls", "echo", "printf", "cat"):
        return [] if name == "cat" else operands or ["*"] * (name == "ls")
    else:
        names = [word for word in operands if word.startswith("*")]
        roots = [word for word in operands if word not in names][name in ("grep", "rg", "fd") :]
        roots = [] if name in ("diff", "status") else roots
    return [f"{root}/**/{name}" if name else root for root in roots or ["."] for name in names or [""]]
