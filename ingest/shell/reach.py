"""Reads a command, and the scripts that it runs, for the files that it may write and those that it reads."""

import os
import re
from collections.abc import Callable
from itertools import pairwise

from ingest.content.paths import folders_above
from ingest.shell import programs
from ingest.shell.expansion import MOST_NAMES, Expander, listing_of, operands_of
from ingest.shell.programs import git_arguments, invocation, is_reader, located, program_name, second_file
from ingest.shell.scripts import make_recipe, names_in_source, package_script
from ingest.shell.syntax import SUBSTITUTION, Call, parse

# What a program can do to a file. With any but the first, someone else's change can be told from its own.
ANY = "any"
COPY = "copy"  # it becomes just what one of the inputs was
LITERAL = "literal"  # it adds only words that stand in the command, as `echo` and `sed` do
LAYOUT = "layout"  # it adds no words, as a formatter
FIXES = "fixes"  # it changes a word here and there, as a linter
UNPACKED = "unpacked"  # the file keeps the time that it had in an archive
# The first letters of `added`, `modified` and `deleted`.
ALL_KINDS = "amd"

_COMPUTED_REPLACEMENT = re.compile(r"\\[\dULul]|&|^y|^-f$|\$[\w{]")
# A script that only finds the real program and hands over to it, as a version manager's shim does.
_LAUNCHER = re.compile(r'\bexec (?:.|\\\n)*"\$@"')
_ENVIRONMENT = re.compile(r"^[~$/]|activate$|env$")  # a script that is read to set up the shell
_INLINE_OPTIONS = {True: re.compile("-[a-z]*c"), False: re.compile("-[ce]")}  # of a shell, and of any other
_PACKING = re.compile(r"--create|-?[a-zA-Z]*[cru]")
_OUTPUT_OPTION = re.compile(r"-[bdfgnruV]*o|-out|--output")  # the letters are those of `sort`
_AWK_OUTPUT = re.compile(r'\bprintf?\b[^;{}\n]{0,500}>\s*"([^"]+)"\s*(?:[;})\n]|$)')
_OWN_FOLDER = re.compile(r"\$PWD\b|\$\{PWD\}")
_MAKEFILE_OPTIONS = ("-f", "--file", "--makefile", "--justfile")
_ARCHIVE = re.compile(r"\.(tar|t.z|zip|tar\.\w+)$")
_LISTERS = frozenset({"find", "fd", "ls", "grep", "rg", "git", "echo", "printf", "cat", "pwd"})
_GIT_EDITORS = frozenset({"apply", "clean", "mv", "rm"})
_TOOLS = {*programs.CHECKERS, *programs.FORMATTERS, *programs.PACKAGE_MANAGERS, *programs.GENERATORS}
_MOST_CALLS, _DEEPEST_SCRIPT = 2000, 4


class Reach:
    """What a command may do to files.

    Paths here are absolute and may hold wildcards. A folder stands for all that is in it.
    """

    def __init__(self) -> None:
        self.folders: list[str] = []  # where its programs run
        # What it may write: a path, the kinds of change, and what it can do to the file. The order is kept.
        self.targets: dict[tuple[str, str, str], None] = {}
        self.inputs: dict[str, bool] = {}  # and whether all of an input may end up in a target
        self.removed: list[str] = []
        self.scripts: list[str] = []
        self.git_calls: list[list[str]] = []  # the arguments of each use of git, and each use of jj whole
        self.text = ""  # all of the shell text that was read
        self.is_opaque = False  # it may also write files that it does not name
        self.lists_files = False  # its output names files that it only read
        self.installs = False  # a package manager runs
        self.only_uses_git = True  # to move through history, and writes no file itself
        self.leaves_a_process = False

    @classmethod
    def of(cls, fields: dict[str, object]) -> "Reach":
        reach = cls()
        vars(reach).update(fields)
        return reach


def reach_of(
    command: str,
    folder: str,
    read: Callable[[str], str | None] = lambda _: None,
    is_folder: Callable[[str], bool] = lambda _: False,
) -> Reach:
    """The reach of a command that runs in `folder`.

    `read` gives a script's text, by its path or by its name on PATH. The server has no files to look at, and
    so leaves out `read` and `is_folder`.
    """
    reader = _Reader(read, is_folder, folder)
    reader.shell_text(command)
    return reader.reach


class _Reader:
    """Goes through the calls of a command, and fills in `reach` by what each program is known to do."""

    def __init__(
        self, read: Callable[[str], str | None], is_folder: Callable[[str], bool], folder: str
    ) -> None:
        self.reach, self._read_file, self._is_folder = Reach(), read, is_folder
        self.reach.folders.append(folder)
        self._written: dict[str, str] = {}  # here-documents that were saved to files
        self._words = Expander(folder)
        self._last_folders = [folder]  # where `cd -` goes
        self._pushed: list[list[str]] = []  # and where each `popd` does
        self._calls_left, self._depth = _MOST_CALLS, 0

    def shell_text(self, text: str) -> None:
        if self._depth > _DEEPEST_SCRIPT:
            return
        self.reach.text += f"{text}\n"
        self._depth += 1
        outer = self._words.folders
        folders: dict[tuple[int, ...], list[str]] = {(): outer}  # a `cd` lasts until its parenthesis closes
        piped: Call | None = None
        for call in parse(text)[: max(self._calls_left, 0)]:
            self._calls_left -= 1
            around = (call.scope[:depth] for depth in range(call.depth, -1, -1))
            self._words.folders = next(folders[scope] for scope in around if scope in folders)
            self._call(call, piped)
            folders[call.scope] = self._words.folders
            piped = call if call.ending.startswith("|") and call.ending != "||" else None
        self._words.folders = outer
        self._depth -= 1

    def _call(self, call: Call, piped: Call | None) -> None:
        words = invocation(call)
        self._words.assign(call.words[: len(call.words) - len(words)], words)
        name = program_name(words[0]) if words else ""
        text = (
            LITERAL if _prints_own_words(call) or (name == "tee" and _is_fed_literally(call, piped)) else ANY
        )
        for _, file in call.outputs:
            self._target([file], "am", text)
            self._written |= dict.fromkeys(self._words.paths([file]) if call.here else (), call.here or "")
        is_history = name in ("git", "jj") and _GIT_EDITORS.isdisjoint(git_arguments(words)[:1])
        self.reach.only_uses_git &= not call.outputs and (is_history or is_reader(words))
        if call.ending == "&" or name in ("wait", "kill"):
            self.reach.leaves_a_process = call.ending == "&"
        passes_on = bool(call.outputs or call.ending == "|" or call.depth) or not is_reader(words)
        if passes_on:
            self._input(call.inputs, is_converted=name in programs.CONVERTERS)
        if name in ("cd", "pushd", "popd"):
            self._change_folder(name, words)
            return
        outer = self._words.folders
        words = self._follow_options(call.words, call)
        if name == "tee":
            self._target(operands_of(words), "am", text)
        elif is_reader(words):
            self._reader(name, words, passes_on, piped)
        else:
            here = call.here or (piped and (piped.here or " ".join(piped.words[1:])))
            self._writer([*words, SUBSTITUTION] if "xargs" in call.words else words, call, here or "")
        self._words.folders = outer

    def _follow_options(self, words: list[str], call: Call) -> list[str]:
        """Enters the folder of `make -C` or the like, and gives the other words. The caller leaves it."""
        folders, words = located(words)
        if folders:  # the shell has settled these before the program moves
            call.inputs, here = self._words.paths(call.inputs), self._words.folders[0]
            words = [_OWN_FOLDER.sub(lambda _: here, word) for word in words]
        for folder in folders:
            self._enter(folder)
        return words

    def _change_folder(self, name: str, words: list[str]) -> None:
        left = self._words.folders
        if name == "popd":
            self._words.folders = self._pushed.pop() if self._pushed else left
        elif words[1:] == ["-"]:
            self._words.folders = self._last_folders
        else:
            self._enter("".join(operands_of(words)[:1]))
            self._pushed += [left] if name == "pushd" else []
        self._last_folders = left

    def _enter(self, word: str) -> None:
        self._words.enter(word, self.reach.scripts[-1] if self.reach.scripts else None)
        self.reach.folders += (folder for folder in self._words.folders if folder not in self.reach.folders)

    def _reader(self, name: str, words: list[str], passes_on: bool, piped: Call | None) -> None:
        if not piped and name != "read":  # a filter passes on some of what was listed
            self._words.listed = (
                self._words.paths(listing_of(words)) if passes_on and name in _LISTERS else []
            )
        if name in _LISTERS:
            self.reach.lists_files |= not passes_on and name not in ("echo", "printf", "pwd")
        if passes_on and (name in programs.CONVERTERS or name == "grep"):
            self._input(operands_of(words), is_converted=True)

    def _writer(self, words: list[str], call: Call, here: str) -> None:
        name, operands = program_name(words[0]), operands_of(words)
        if name == "git":
            self._git(words, call, here)
        elif name in ("find", "fd"):
            self._find(words, call)
        elif name in ("rm", "unlink", "shred", "trash"):
            self._target(operands, "d")
            self.reach.removed += self._words.paths(operands)
        elif name in ("cp", "mv", "ln", "install", "rsync", "scp"):
            self._copy(words)
        elif name in ("chmod", "touch", "truncate", ":"):
            self._target(operands, "am" if name == "touch" else "m", LITERAL)
        elif name in ("sed", "perl") and any(re.match(r"-[a-zA-Z0]*i|--in-place", word) for word in words):
            is_plain = name == "sed" and not any(map(_COMPUTED_REPLACEMENT.search, words[1:-1]))
            suffixes = [word[2:] for word in words if word.startswith("-i.")]
            self._target(operands[1:], "m", LITERAL if is_plain else ANY)
            self._target([f"{file}{suffix}" for file in operands[1:] for suffix in suffixes], "a")
        elif name == "patch":
            self._patch([*operands, *call.inputs], here)
        elif name in programs.CONVERTERS:
            self._convert(name, words, call)
        elif name == "jj":
            self.reach.git_calls.append(["jj", *(word for word in words[1:] if word[:2] != "--")])
        elif name not in ("mkdir", "rmdir", "kill") and not self._script(words, call, here):
            self._tool(words)

    def _git(self, words: list[str], call: Call, here: str) -> None:
        if not (arguments := git_arguments(words)):
            return
        self.reach.git_calls.append(arguments)
        self.reach.lists_files = True
        if arguments[0] in ("mv", "rm"):
            self._writer(arguments, call, here)
        elif arguments[0] == "clean":
            self._target(operands_of(arguments) or ["."], "d")
        elif arguments[0] == "apply":
            self._patch([*operands_of(arguments), *call.inputs], here)
        elif arguments[0] == "commit":  # its hooks may format what is committed
            self._target(["."], "m", LAYOUT)

    def _find(self, words: list[str], call: Call) -> None:
        start = next(
            (at for at, word in enumerate(words) if word.startswith(("-exec", "-x", "-X", "--exec"))), None
        )
        self._words.listed = self._words.paths(listing_of(words[:start]))
        if "-delete" in words:
            self._writer(["rm", SUBSTITUTION], call, "")
        action = [word.replace("{}", SUBSTITUTION) for word in words[start + 1 :]] if start else []
        if action := self._follow_options([word for word in action if word not in ";+"], call):
            self._writer(action, call, "")

    def _copy(self, words: list[str]) -> None:
        if words[0] == "install":  # its mode, owner and group are no files
            words = [word for last, word in pairwise(["", *words]) if last not in ("-m", "-o", "-g")]
        operands = operands_of([word for word in words if word != SUBSTITUTION or "{}" not in words])
        if "-t" in words[:-1] and (folder := words[words.index("-t") + 1]) in operands:
            operands = [*(word for word in operands if word != folder), folder]
        sources = self._words.paths(operands[:-1])
        is_first = not self.reach.is_opaque and all(
            text == COPY or kinds == "d" for _, kinds, text in self.reach.targets
        )
        self._input(operands[:-1], is_converted=words[0] != "ln")
        if program_name(words[0]) == "mv" or "--remove-source-files" in words:
            self._target(operands[:-1], "d")
        takes_contents = words[0] == "rsync" or "-T" in words or any(word.endswith("/.") for word in operands)
        for target in self._words.paths(operands[-1:]):
            is_folder = self._is_folder(target) or operands[-1] == "." or len(operands) > 2
            is_into = is_folder and not takes_contents
            inner = [f"{target}/{os.path.basename(source)}" for source in sources]
            self._target(
                inner if is_into else [target], "am", COPY if is_first and words[0] in ("cp", "mv") else ANY
            )
            self._target([target] if "--delete" in words else [], "d")

    def _convert(self, name: str, words: list[str], call: Call) -> None:
        operands = operands_of(words)
        is_packing = name == "zip" or (name == "tar" and _PACKING.match("".join(words[1:2])))
        archive = ([word for word in operands if _ARCHIVE.search(word)] or operands)[:1] if is_packing else []
        self._input([word for word in operands if word not in archive], is_converted=True)
        if is_packing:
            self._target([*archive, *(f"{word}.zip" for word in archive)], "am")
            self._target(operands if {"-m", "-rm", "--remove-files"} & {*words} else [], "d")
        elif name == "split":
            self._target([f"{prefix}*" for prefix in operands[1:]] + ["x??"], "a")
        elif name in ("tar", "unzip", "7z"):
            into = _values_of(words, ("-C", "-d", "--directory"))
            self.reach.is_opaque = True
            # A folder that is there already may hold a person's files too.
            new = [word for word in into if word.strip("./") and not self._holds_folder(word)]
            self._target(new if into else operands[1:], "am")
            self._target(into or ["."], "am", UNPACKED)
        elif name == "awk" and "inplace" in operands:
            self._target(operands, "m")
        elif name in programs.FILTERS or call.outputs or call.ending == "|":
            self._target(_named_outputs(name, words), "am")
        else:
            self._target(operands, ALL_KINDS)
            for path in self._words.paths(operands):  # gzip and its like add an ending, or take one off
                self._target([f"{path}.*", os.path.splitext(path)[0]], "a")

    def _patch(self, files: list[str], here: str) -> None:
        for text in (here, *map(self._read, files)):
            names = re.findall(
                r"(?m)^(?:---|\+\+\+|rename from|rename to) (?:[ab]/)?([^\t\r\n]+)", text or ""
            )
            self._target(names, ALL_KINDS)
        self.reach.is_opaque = True

    def _script(self, words: list[str], call: Call, here: str) -> bool:
        """Reads the script that the program runs. False if the program is a tool and runs none."""
        name, operands = program_name(words[0]), operands_of(words)
        if name in ("make", "gmake", "just"):
            file, named = "justfile" if name == "just" else "Makefile", _values_of(words, _MAKEFILE_OPTIONS)
            texts = map(self._read, named or (file, file.capitalize(), file.lower()))
            goals = [word for word in operands if word not in named]
            return self._recipe(make_recipe(next(filter(None, texts), ""), goals))
        if name in ("npm", "pnpm", "yarn", "bun"):
            return self._recipe(package_script(self._read("package.json") or "", words))
        if name == "python" and "-m" in words[1:-1]:
            module = words[words.index("-m") + 1 :]
            files = [f"{module[0].replace('.', '/')}{end}" for end in (".py", "/__main__.py")]
            if source := next(filter(None, map(self._read, files)), None):
                self._source(source, operands_of(module))
            else:
                self._tool(module)
            return True
        is_shell = name in programs.SHELLS or name == "eval"
        if is_shell or name in programs.INTERPRETERS:
            first, *arguments = operands or call.inputs or [""]
            options = words[: words.index(first)] if first in words else []
            has_inline = name == "eval" or any(map(_INLINE_OPTIONS[is_shell].fullmatch, options))
            if name in ("source", ".") and _ENVIRONMENT.search(first):
                return True
            text = first if has_inline else self._read(first) if first else here
            if has_inline and is_shell:
                del arguments[:1]  # in `sh -c TEXT NAME ARGUMENT`, the name is `$0`
        else:
            text, arguments = self._read(words[0]) if "/" in words[0] else self._read_file(name), operands
            is_shell = bool(text) and not re.match(r"#!(?!.*sh\b)", text or "")
            if text is None or (name in _TOOLS and not is_shell) or _LAUNCHER.search(text):
                return False
        is_tool = name in _TOOLS or not _TOOLS.isdisjoint(arguments[:1])
        if text and is_shell:
            self._words.bind("@", arguments)
            for number, word in enumerate(arguments, 1):
                self._words.bind(str(number), [word])
            self.shell_text(text)
        else:
            self._source(text or "", [] if is_tool else arguments)
        return not is_tool

    def _recipe(self, text: str | None) -> bool:
        self.shell_text(text or "")
        return text is not None

    def _source(self, text: str, arguments: list[str]) -> None:
        written, created, read = names_in_source(text)
        self._target(written, ALL_KINDS)
        self._arguments(arguments)
        self._target(created, "a")
        self._input([name for name in (*written, *read) if not name.startswith("/**")], is_converted=False)
        self.reach.is_opaque = True

    def _tool(self, words: list[str]) -> None:
        """Notes what a formatter, linter, generator or package manager writes.

        Its name may stand anywhere in the words, because too many programs run other programs to list them
        all.
        """
        names = [program_name(word).partition("@")[0] for word in words]
        start = next((at for at, name in enumerate(names) if name in _TOOLS), 0)
        pair = " ".join(names[start : start + 2])
        called = [pair, *(part for name in names[start : start + 3] for part in (name, *name.split(":")))]
        operands = operands_of(words[start + (pair in _TOOLS and " " in pair) :])
        is_fixing = any(word.startswith(programs.FIXING_OPTIONS) or word == "-u" for word in words)
        is_checker = any(name in programs.CHECKERS for name in called) and "format" not in called
        formatted = next(filter(None, map(programs.FORMATTERS.get, called)), None)
        generated = next(filter(None, map(programs.GENERATORS.get, called)), None)
        kept = programs.PACKAGE_MANAGERS.get(names[start])
        self.reach.lists_files |= bool(is_checker or formatted or generated or kept)
        if kept:
            is_managing = (operands_of(words[start:]) or ["install"])[0] in programs.PACKAGE_SUBCOMMANDS
            self.reach.installs |= is_managing
            names = [name for name in kept.split() if is_managing or not re.search(programs.MANIFESTS, name)]
            self._project_files(names)
            self._target(operands if {"new", "init", "create", "venv", "virtualenv"} & {*called} else [], "a")
        if not programs.DRY_OPTIONS.isdisjoint(words) or (is_checker and not is_fixing):
            return
        if formatted:
            self._formatter(
                formatted, operands, FIXES if is_checker or programs.FIXERS & {*called} else LAYOUT
            )
        elif is_checker:
            self._project_files(programs.SNAPSHOTS.split())
        elif generated:
            self._project_files(generated.split())
            self._target([word for word in operands if word.strip("./")], "a" if start == 0 else ALL_KINDS)
        elif not kept:
            self._arguments(operands)
        self.reach.is_opaque |= not formatted

    def _project_files(self, names: list[str]) -> None:
        """A tool's own files, at any depth. A command that moves into a subfolder leaves those beside it.

        Above that subfolder may lie a workspace's lock file, and the nearest manifest.
        """
        start = self.reach.folders[0]
        for folder in self._words.folders:
            above = [each for each in folders_above(folder) if f"{each}/".startswith(f"{start}/")]
            self._target([f"{folder if above else ''}/**/{name}" for name in names], ALL_KINDS)
            for name in names:
                for inner, outer in pairwise([folder, *reversed(above)]):
                    if re.search(programs.MANIFESTS, name) and self._read_file(f"{inner}/{name}") is not None:
                        break
                    self._target([f"{outer}/{name}"], ALL_KINDS)

    def _arguments(self, operands: list[str]) -> None:
        """An unknown program may write its arguments. One that is given the whole project mostly reads."""
        for path in self._words.paths(operands):
            is_everything = f"{self.reach.folders[0]}/".startswith(f"{path.rstrip('/')}/")
            self._target([path], *(("m", FIXES) if is_everything else (ALL_KINDS, ANY)))
        self._input(operands, is_converted=False)

    def _formatter(self, patterns: str, operands: list[str], text: str) -> None:
        places = [word for word in operands if re.search(r"[./$*]", word) or self._holds_folder(word)]
        self._target([word for word in places if re.search(r"\w\.\w|\*\.|^\$", word)], "m", text)
        folders = [word.removesuffix("...") for word in places if not re.search(r"\w\.\w", word)]
        if patterns == "*" or not places:
            folders = ["."]
        self._target(
            [f"{folder}/**/{end}" for folder in self._words.paths(folders) for end in patterns.split()],
            "m",
            text,
        )

    def _holds_folder(self, word: str) -> bool:
        return any(map(self._is_folder, self._words.paths([word])))

    def _read(self, word: str) -> str | None:
        for path in self._words.paths([word]):
            if (text := self._written.get(path) or self._read_file(path)) is not None:
                self.reach.scripts.append(path)
                return text
        return None

    def _target(self, words: list[str], kinds: str, text: str = ANY) -> None:
        self.reach.is_opaque |= any("$" in word for word in words)
        if len(self.reach.targets) < MOST_NAMES:
            self.reach.targets |= dict.fromkeys((path, kinds, text) for path in self._words.paths(words))

    def _input(self, words: list[str], is_converted: bool) -> None:
        for path in self._words.paths(words) if len(self.reach.inputs) < MOST_NAMES else ():
            self.reach.inputs[path] = is_converted or self.reach.inputs.get(path, False)


def _values_of(words: list[str], options: tuple[str, ...]) -> list[str]:
    parts = (part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word]))
    return [value for option, value in pairwise(parts) if option in options]


def _named_outputs(name: str, words: list[str]) -> list[str]:
    """The files that a converter is told to write, without the shell's help."""
    if name == "awk":
        return [file for word in words for file in _AWK_OUTPUT.findall(word)]
    joined = [word.partition("=")[2] for word in words if word.startswith(("of=", "--output="))]
    apart = [word for option, word in pairwise(words) if _OUTPUT_OPTION.fullmatch(option)]
    return joined + apart + second_file(words)


def _prints_own_words(call: Call) -> bool:
    words = invocation(call)
    if words[:1] == ["cat"]:
        return len(words) == 1 and call.here is not None and call.is_literal
    is_plain = not any(re.search(r"\$|\\[\dxu]|%[^s]|\{.*\}", word) for word in words)
    return words[:1] in (["echo"], ["printf"], [":"]) and is_plain


def _is_fed_literally(call: Call, piped: Call | None) -> bool:
    return (call.here is not None and call.is_literal) or bool(piped and _prints_own_words(piped))
