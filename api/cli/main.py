"""The `backstory` program: finds the command, runs it, and turns a failure into one sentence."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from pkgutil import resolve_name

from sql.errors import BackstoryError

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
        app()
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


def _require_current_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:
        sys.exit("backstory: The current folder no longer exists; change to one that does.")


def _load(typed: list[str]) -> Callable[[], object]:
    """The command that was typed, or else all of them, to be listed."""
    from cyclopts import App

    app = App(name="backstory", help="The flight recorder for coding agents.", version=_version)
    for name in COMMANDS.keys() & typed or COMMANDS:
        app.command(resolve_name(COMMANDS[name]), name=name)
    return app


def _version() -> str:
    from importlib.metadata import version

    return version("backstory")
