"""The `backstory` program: finds the command, runs it, and turns a failure into one sentence."""

import gc
import os
import re
import signal
import sys
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, get_args, get_origin

from sql.errors import BackstoryError

if TYPE_CHECKING:
    from cyclopts import App, CycloptsError

# Each command's module loads only when it runs, which keeps the quick commands quick.
COMMANDS: dict[str, str] = {
    "serve": "api.cli.server:serve",
    "import": "api.cli.import_transcripts:run",
    "link": "api.cli.import_transcripts:link",
    "unlink": "api.cli.import_transcripts:unlink",
    "stop": "api.cli.server:stop",
    "why": "api.cli.why:why",
    "blame": "api.cli.why:blame",
    "review": "api.cli.review:review",
    "sessions": "api.cli.history:sessions",
    "search": "api.cli.history:search",
    "log": "api.cli.history:log",
    "show": "api.cli.history:show",
    "chronicles": "api.cli.chronicles:chronicles",
    "reforge": "api.cli.reforge:reforge",
    "stats": "api.cli.stats:stats",
    "undo": "api.cli.undo:undo",
    "redo": "api.cli.undo:redo",
    "status": "api.cli.server:status",
    "install": "api.cli.capture:install",
    "uninstall": "api.cli.capture:uninstall",
    "doctor": "api.cli.capture:doctor",
    "pause": "api.cli.capture:pause",
    "resume": "api.cli.capture:resume",
    "login": "api.cli.capture:login",
    "mcp": "api.cli.server:mcp",
    "lsp": "api.cli.server:lsp",
    "rebuild": "api.cli.admin:rebuild",
    "verify": "api.cli.admin:verify",
    "token": "api.cli.admin:token",
    "tier": "api.cli.admin:tier",
    "forget": "api.cli.forget:forget",
    "export": "api.cli.backup:export",
    "restore": "api.cli.backup:restore",
}


def main() -> None:
    gc.disable()  # loading makes many objects and no garbage, and is most of a quick command's time
    app = _load(sys.argv[1:2])
    gc.freeze()
    gc.enable()
    try:
        _run(app)
    except BrokenPipeError:  # as after `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except BackstoryError as error:
        from api.cli.terminal import plain

        sys.exit(f"backstory: {plain(str(error))}")
    except OSError as error:
        _require_current_folder()
        if not error.filename:
            raise
        sys.exit(f"backstory: Cannot use {error.filename2 or error.filename!a} ({error.strerror}).")
    except UnicodeEncodeError as error:  # a name of raw bytes, or a terminal that lacks a character
        sys.exit(
            f"backstory: {error.object[:200]!a} is not {error.encoding} text; use UTF-8 names and locale."
        )


def _run(app: "App") -> None:
    from cyclopts import CycloptsError

    try:
        app(sys.argv[1:], print_error=False, exit_on_error=False)
    except CycloptsError as error:
        from api.cli.terminal import one_line

        print(f"backstory: {one_line(_cause(error), 300)}; {_fix(error)}.", file=sys.stderr)
        sys.exit(2)


def _cause(error: "CycloptsError") -> str:
    """What is wrong with the words that were typed."""
    import cyclopts
    from cyclopts.exceptions import RepeatArgumentError

    name = error.argument.name if error.argument else ""
    match error:
        case cyclopts.UnknownCommandError(unused_tokens=[word, *_]):
            return f"There is no {'option' if word.startswith('-') else 'command'} {word!r}"
        case cyclopts.UnknownOptionError(token=token):
            return f"There is no option {token.keyword or token.value!r}"
        case cyclopts.UnusedCliTokensError(unused_tokens=[word, *_]):
            return f"The argument {word!r} is one too many"
        case cyclopts.MissingArgumentError(keyword=keyword):
            return f"{keyword} needs a value" if keyword else f"{name} is missing"
        case RepeatArgumentError(token=token):
            return f"{token.keyword} is given twice"
        case cyclopts.CoercionError(token=cyclopts.Token() as token, target_type=kind):
            choices = f"one of {', '.join(get_args(kind))}" if get_origin(kind) is Literal else None
            wanted = choices or {int: "a whole number", bool: "no value"}.get(kind or str, "another value")
            return f"{token.keyword or name} takes {wanted}, not {token.value!r}"
        case cyclopts.ValidationError(exception_message=rule) if name and rule:
            return f"{name} {rule[0].lower()}{rule[1:].rstrip('.')}"
    return str(error).rstrip(".")


def _fix(error: "CycloptsError") -> str:
    """The name that was probably meant, or else the command's example, and where to read more."""
    from difflib import get_close_matches

    from cyclopts import UnknownCommandError, UnknownOptionError

    more = f"see `{' '.join(['backstory', *(error.command_chain or ()), '--help'])}`"
    close = []
    if isinstance(error, UnknownOptionError):
        options = [name for argument in error.argument_collection for name in argument.names]
        close = get_close_matches(error.token.keyword or error.token.value, options, 1, 0.7)
    elif isinstance(error, UnknownCommandError) and error.app and error.unused_tokens:
        close = get_close_matches(error.unused_tokens[0], list(error.app), 1, 0.7)
    if close:
        return f"try `{close[0]}`, or {more}"
    example = re.search(r"Example: (`.+?`)", (error.app and error.app.help) or "")
    return f"write it as in {example[1]}, or {more}" if example else more


def _require_current_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:
        sys.exit("backstory: The current folder no longer exists; change to one that does.")


def _load(typed: list[str]) -> "App":
    """The command that was typed, or else all of them, to be listed."""
    from cyclopts import App

    app = App(name="backstory", help="The flight recorder for coding agents.", version=_version)
    for name in COMMANDS.keys() & typed or COMMANDS:
        app.command(resolve_name(COMMANDS[name]), name=name)
    return app


def _version() -> str:
    from importlib.metadata import version

    return version("backstory")
