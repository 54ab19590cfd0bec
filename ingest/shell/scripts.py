"""What a Makefile, a package.json or a program in another language says that it does."""

import json
import re
from itertools import takewhile
from typing import NamedTuple

_RULE = re.compile(r"^([^\s#=:][^#=:\n]*):(?!=)([^\n]*)((?:\n(?:[ \t][^\n]*)?)*)", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^(\w+)\s*[:?]?=[ \t]*(.*)", re.MULTILINE)
_MAKE_VARIABLE = re.compile(r"(?<!\$)\$[({](\w+)[)}]")
_WORKSPACE_OPTION = re.compile(r"(-w|-ws|--workspaces?|--filter)(=|$)")

_STRING = re.compile(r"""(["'`])([^"'`\n]{0,200})\1""")
_PLACEHOLDER = re.compile(r"[$#]?\{[^{}]*\}|%\d*[sd]")
_NAME = re.compile(r"[\w.*~/@+\[\] -]*\w[\w.*/@+\[\]-]*")
_WRITING = re.compile(
    r"""(?i)write|dump|save|rename|replace\(|remove|unlink|rmtree|rmSync|move|copy|append|touch|chmod|to_csv"""
    r"""|system|subprocess|exec|connect|put_contents|extract|archive|inplace|["'][wax>][b+t>]?["':]"""
)
_READING = re.compile(r"(?i)open\(|read|load|require\(|^\s*(?:import|from|#|//)")
_JOINING = re.compile(r"""(?i)join(?:path)?\(|resolve\(|[\w)] ?/ ?f?["']""")
_WALKING = re.compile(r"(?i)walk|glob|listdir|iterdir|scandir|readdir")


def make_recipe(makefile: str, goals: list[str]) -> str | None:
    """The shell text of some goals and of all that they need, or None if the file has no such rule."""
    variables = dict(_ASSIGNMENT.findall(makefile)) | {"MAKE": "make"}
    for _ in range(2):
        makefile = _MAKE_VARIABLE.sub(
            lambda found: variables.get(found[1], found[0])[:1000], makefile[:200_000]
        )
    rules = {goal: rule for rule in _RULE.findall(makefile) for goal in rule[0].split()}
    waiting = [goal for goal in goals if goal in rules] if goals else [g for g in rules if g[0] != "."][:1]
    if not waiting:
        return None
    recipes: list[str] = []
    while waiting:
        if rule := rules.pop(goal := waiting.pop(), None):
            needs, _, inline = rule[1].partition(";")
            waiting += needs.split()
            recipe = f"{inline}{rule[2]}".replace("$@", goal).replace("$^", needs).replace("$$", "$")
            lines = recipe.replace("$<", " ".join(needs.split()[:1])).replace("\\\n", " ").splitlines()
            recipes += (f"({line.strip().lstrip('@-+')}\n)" for line in lines if line.strip())
    return "\n".join(recipes)


def package_script(package_json: str, words: list[str]) -> str | None:
    """The shell text that `npm run NAME` or the like runs, or None if there is no such script."""
    if any(map(_WORKSPACE_OPTION.match, takewhile("--".__ne__, words))):  # it runs another package's script
        return None
    name, *arguments = [
        word for word in words[1:] if word not in ("run", "run-script", "-s", "--silent", "--")
    ] or [""]
    try:
        scripts = json.loads(package_json)["scripts"]
        steps = [scripts.get(f"pre{name}"), " ".join([scripts[name], *arguments]), scripts.get(f"post{name}")]
        return None if name == "install" else "\n".join(filter(None, steps))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


class Names(NamedTuple):
    """The strings of a program that may name files."""

    written: list[str]
    created: list[str]  # such as `f"{name}.py"`, which says too little to tie it to a file that was there
    read: list[str]


def names_in_source(source: str) -> Names:
    names = Names([], [], [])
    can_write, walks = _WRITING.search(source), _WALKING.search(source)
    for line in source.splitlines():
        is_written = can_write and (_WRITING.search(line) or not _READING.search(line))
        is_joined = _JOINING.search(line[:2000])
        for _, string in _STRING.findall(line[:2000]):
            name = _PLACEHOLDER.sub("*", string)
            if name != string and re.fullmatch(r"[*/._-]*(\.\w+)?", name):
                names.created.extend([name] if is_written and "." in name and not is_joined else [])
                continue
            if walks and re.fullmatch(r"\.\w+", name):  # an ending by which it picks files
                name = f"*{name}"
            parts = [part for part in name.split() if "." in part or "/" in part] if " " in name else []
            found = [each for each in (name, *parts) if _NAME.fullmatch(each)]
            if is_written and (is_joined or walks):  # the folder is computed, so the file may be anywhere
                found += [f"/**/{each}" for each in found if "." in each[1:] and each[0] not in "./~"]
            (names.written if is_written else names.read).extend(found)
    return names
