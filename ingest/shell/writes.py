"""What a shell command is sure to have done: fill files with text that stands in it, or remove them."""

import codecs
import posixpath
import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import NamedTuple

from ingest.shell.programs import git_arguments, invocation, is_reader, located, program_name
from ingest.shell.syntax import Call, parse

_BRANCHING = frozenset({"if", "while", "until", "for", "case", "function", "exit", "return", "pushd", "popd"})
_SELDOM_FAILING = (["cd"], ["mkdir"], ["cat"], ["echo"], ["printf"], ["set"])
_PRINTER = re.compile("cat|echo|printf")
_REMOVER = re.compile(r"\brm\s")
_NOT_REMOVING = frozenset({"--cached", "--dry-run", "-n", "-i"})
_REDIRECTION = re.compile(r">(?!&\d| ?/dev/null)")  # to a file
_EXIT_ON_ERROR = re.compile(r"-[a-z]*e[a-z]*|errexit")
_FAILURE = re.compile(
    r"no such file|permission denied|not permitted|read-only|is a directory"
    r"|cannot (?:create|overwrite)|file exists",
    re.I,
)
_PLAIN_FORMAT = re.compile(r"(?:[^%\\]|%[s%]|\\[nt\\])*")


class Write(NamedTuple):
    path: str
    text: str
    appends: bool
    is_undisturbed: bool  # nothing earlier in the command can have changed the file in another way


def plain_writes(command: str, folder: str, output: str, exit_code: int | None) -> Iterator[Write]:
    """The writes that are sure to have happened: here-documents, `echo` and `printf`, into a file or `tee`.

    `folder` may be where the command began or, as Claude Code reports it, where its `cd` left the shell.
    """
    if "tee" not in command and not (_PRINTER.search(command) and _REDIRECTION.search(command)):
        return
    calls = parse(command)
    if "tee" not in command and not any(call.outputs for call in calls):
        return
    errors = _errors_in(output)
    is_undisturbed = True
    for index, here, is_sure in _steps(calls, folder, errors, exit_code):
        call, previous = calls[index], calls[index - 1] if index else Call()
        words = invocation(call)
        is_piped_to_tee = program_name("".join(words[:1])) == "tee" and previous.ending == "|"
        text = _printed(previous) if is_piped_to_tee else None
        text = _printed(call) if text is None else text
        targets = _targets(call, words) if text is not None and is_sure and call.ending != "&" else []
        for name, appends in targets:
            is_plain = not set("*?[{~").intersection(name) and not any(name in line for line in errors)
            if is_plain and (here or name.startswith("/")):
                yield Write(
                    posixpath.normpath(posixpath.join(here or "", name)), text or "", appends, is_undisturbed
                )
        is_undisturbed &= bool(targets) or (not call.outputs and (is_reader(words) or words[0] == "mkdir"))


def plain_removals(command: str, folder: str, output: str, exit_code: int | None) -> Iterator[str]:
    """The paths that `rm` or `git rm` is sure to have removed, with their wildcards.

    One that the rest of the command names again is left out, because it may be back.
    """
    if not _REMOVER.search(command):
        return
    calls, errors = parse(command), _errors_in(output)
    last_named = {
        posixpath.basename(word.rstrip("/")): index
        for index, call in enumerate(calls)
        if call.outputs or not is_reader(invocation(call))
        for word in call.every_word()
    }
    for index, here, is_sure in _steps(calls, folder, errors, exit_code):
        entered, words = located(calls[index].words)
        program, *names = git_arguments(words) or words or [""]
        if program_name(program) != "rm" or not is_sure or not _NOT_REMOVING.isdisjoint(names):
            continue
        for name in names:
            path = posixpath.normpath(posixpath.join(here or "", *entered, name))
            is_plain = name[:1] not in "-" and not set("${~").intersection(path) and path.startswith("/")
            is_back = last_named.get(posixpath.basename(name.rstrip("/")), index) > index
            is_refused = any(name in line and "no such file" not in line.lower() for line in errors)
            if is_plain and not is_back and not is_refused:
                yield path


def _errors_in(output: str) -> list[str]:
    return [line for line in output.splitlines() if _FAILURE.search(line)]


def _steps(
    calls: list[Call], folder: str, errors: list[str], exit_code: int | None
) -> Iterator[tuple[int, str | None, bool]]:
    """Up to the first branch, each call but `cd`: its index, its folder if known, and if it surely ran."""
    moves = [call for call in calls if invocation(call)[:1] == ["cd"]]
    here = None if moves else folder
    for index, call in enumerate(calls):
        words = invocation(call)
        if _BRANCHING.intersection([*call.words[:1], *words[:1]]) or "{" in call.words[:2]:
            return
        is_sure = not call.depth and _surely_ran(calls, index, exit_code)
        if call not in moves:
            yield index, here, is_sure
        elif any(words[-1] in line for line in errors):
            return
        else:
            here = _moved(here, folder, words[1:]) if call.is_literal and is_sure else None


def _surely_ran(calls: list[Call], index: int, exit_code: int | None) -> bool:
    """A call after `&&` or `set -e` ran if those before it seldom fail, or if the exit code covers them."""
    fatal = dropwhile(lambda call: not _exits_on_error(call), calls[:index])
    if exit_code != 0 and not all(map(_seldom_fails, fatal)):
        return False
    chain = list(takewhile(lambda call: call.ending in ("&&", "||", "|"), reversed(calls[:index])))
    if any(call.ending == "||" for call in chain):
        return False
    if all(_seldom_fails(call) for call in chain if call.ending == "&&"):
        return True
    return exit_code == 0 and all(call.ending in ("&&", "|") for call in calls[index:-1])


def _exits_on_error(call: Call) -> bool:
    return call.words[:1] == ["set"] and any(map(_EXIT_ON_ERROR.fullmatch, call.words[1:]))


def _seldom_fails(call: Call) -> bool:
    return invocation(call)[:1] in _SELDOM_FAILING


def _moved(here: str | None, folder: str, arguments: list[str]) -> str | None:
    if len(arguments) != 1 or arguments[0].startswith(("-", "~")):
        return None
    target = posixpath.normpath(arguments[0])
    if target.startswith("/") or here:
        return posixpath.normpath(posixpath.join(here or "", target))
    if target.startswith(".."):
        return None
    return folder if folder.endswith(f"/{target}") else posixpath.normpath(f"{folder}/{target}")


def _printed(call: Call) -> str | None:
    """What the call writes to its output, if the command says."""
    program, *arguments = invocation(call) or [""]
    program = program_name(program)
    if not call.is_literal:
        return None
    if program == "tee" or (program == "cat" and arguments in ([], ["-"])):
        return call.here
    # Shells differ on backslashes, and the others may stand for file names.
    if program == "echo" and set("\\*?~").isdisjoint("".join(arguments)):
        if arguments[:1] == ["-n"]:
            return " ".join(arguments[1:])
        return None if "".join(arguments[:1]) in ("-e", "-E", "-ne", "-en") else " ".join(arguments) + "\n"
    if program == "printf" and arguments and _PLAIN_FORMAT.fullmatch(arguments[0]):
        return _formatted(arguments[0], arguments[1:])
    return None


def _formatted(template: str, values: list[str]) -> str | None:
    """`printf` repeats its format until the values are used up."""
    template = codecs.decode(template.encode("raw_unicode_escape"), "unicode_escape")
    count = template.replace("%%", "").count("%s")
    if not count:
        return template % ()
    if not values or len(values) % count:
        return None
    return "".join(template % tuple(values[start : start + count]) for start in range(0, len(values), count))


def _targets(call: Call, words: list[str]) -> list[tuple[str, bool]]:
    """Each file that the call's output goes to, and whether it is appended to."""
    targets = [
        (name, ">>" in operator)
        for operator, name in call.outputs
        if operator.lstrip("1&") in (">", ">>", ">|")
    ]
    if program_name(words[0]) != "tee" or located(call.words)[0]:
        return targets[-1:]
    appends = "-a" in words or "--append" in words
    return targets[-1:] + [(name, appends) for name in words[1:] if not name.startswith("-")]
