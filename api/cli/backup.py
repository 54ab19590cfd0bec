"""`export` and `restore`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Annotated

from cyclopts import Parameter

from api.cli.admin import checked_name, with_database
from api.cli.terminal import JsonFlag, plain, print_json, progress_bar
from ingest.backup import Renaming, Restored, export_log, read_export, restore_log
from projections.projector.rebuild import rebuild_holding, sole_replay
from projections.projector.schemas import VIEWS
from projections.queries.wording import counted
from sql.connections import Pool
from sql.errors import BackstoryError
from sql.system import flush, sync_folder

Pairs = Annotated[tuple[str, ...], Parameter(negative="")]


def export(file: str, /, *, json: JsonFlag = False) -> None:
    """Write the log, the tokens' hashes and the tiers as JSON Lines. The server may go on running.

    Example: `backstory export backup.jsonl`

    Args:
        file: Readable only by you, and replaced only once the export is whole. `-` is standard output.
    """
    if file == "-" and json:
        raise BackstoryError("--json and the export cannot both go to standard output; name a file.")

    def write(lines: bytes) -> None:
        with _file_errors("write", file):  # else a full disk would pass for a failure of Postgres
            output.write(lines)
            output.flush()

    destination = nullcontext(sys.stdout.buffer) if file == "-" else _replacing(Path(file))
    with _file_errors("write", file), destination as output:
        trailer = with_database(lambda pool: export_log(pool, write))
    if json:
        print_json({"file": file, "events": trailer.events, "sha256": trailer.sha256})
    elif file != "-":
        print(f"Exported {counted(trailer.events, 'event')} to {plain(file)}.")


def restore(
    file: str, /, *, rename_space: Pairs = (), rename_actor: Pairs = (), json: JsonFlag = False
) -> None:
    """Load an export into an empty database, all of it or nothing, and build the views.

    Example: `backstory restore backup.jsonl --rename-space ada@example.com=ada`

    Args:
        file: What `backstory export` wrote. `-` is standard input.
        rename_space: OLD=NEW; repeat it for more.
        rename_actor: OLD=NEW; repeat it for more. Tokens of that name are renamed too.
    """
    space, actor = _renaming("space", rename_space), _renaming("actor", rename_actor)

    async def load(pool: Pool) -> Restored:
        async with sole_replay(pool) as connection:
            restored = await restore_log(connection, read_export(source), space, actor)
            await rebuild_holding(pool, connection, list(VIEWS.values()), on_progress)
        return restored

    with (
        _file_errors("read", file),
        nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as source,
        progress_bar("Building the views") as on_progress,
    ):
        events, tokens = with_database(load)
    if json:
        print_json({"events": events.total(), "spaces": dict(events), "tokens": tokens})
    else:
        spaces = plain(", ".join(sorted(events))) or "no space"
        print(f"Restored {counted(events.total(), 'event')} in {spaces}, and {counted(tokens, 'token')}.")


def _renaming(what: str, pairs: tuple[str, ...]) -> Renaming:
    names: dict[str, str] = {}
    for pair in pairs:
        old, equals, new = pair.rpartition("=")
        if not equals or old in names:
            raise BackstoryError(f"--rename-{what} takes OLD=NEW, once for each OLD; {pair!r} is not that.")
        names[old] = checked_name(new)
    return Renaming(what, names)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():
        raise BackstoryError(f"{path} is not a regular file; name one, or `-` for standard output.")
    path = path.resolve()
    with NamedTemporaryFile(dir=path.parent, prefix=".backstory-", suffix=".partial", delete=False) as draft:
        try:
            yield draft
            flush(draft.fileno())
            os.replace(draft.name, path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    sync_folder(path.parent)


@contextmanager
def _file_errors(action: str, file: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BackstoryError(
            f"Cannot {action} {file} ({error.strerror}); check the path and the disk."
        ) from None
