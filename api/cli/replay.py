from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from api.cli.database import with_database
from api.cli.terminal import JsonFlag, print_json
from projections.projector.rebuild import OnProgress
from projections.projector.rebuild import rebuild as rebuild_views
from projections.projector.schemas import VIEWS
from projections.projector.verify import verify as verify_views
from projections.views import View
from sql.errors import BackstoryError


def rebuild(*views: str, json: JsonFlag = False) -> None:
    """Replay the log into new views, then switch to them. Reads and writes go on meanwhile.

    Example: `backstory rebuild logs`

    Args:
        views: The views to rebuild; all of them if none is named.
    """
    chosen = _named(views)
    with replay_bar("Rebuilding") as on_progress:
        position = with_database(lambda pool: rebuild_views(pool, chosen, on_progress))
    if json:
        print_json({"views": [view.name for view in chosen], "position": position})
    else:
        print(f"Rebuilt {', '.join(view.name for view in chosen)} up to position {position:,}.")


def verify(*views: str, json: JsonFlag = False) -> None:
    """Replay the log aside and compare it with the live views. Exits 1 on any difference.

    Example: `backstory verify`

    Args:
        views: The views to check; all of them if none is named.
    """
    chosen = _named(views)
    with replay_bar("Verifying") as on_progress:
        differences = with_database(lambda pool: verify_views(pool, chosen, on_progress))
    if json:
        print_json({"ok": not differences, "differences": differences})
    if differences:
        tables = ", ".join(
            f"{d.table} ({d.live_rows:,} rows live, {d.replayed_rows:,} replayed)" for d in differences
        )
        names = " ".join(dict.fromkeys(difference.view for difference in differences))
        raise BackstoryError(f"These tables differ from the log: {tables}; run `backstory rebuild {names}`.")
    if not json:
        print(f"All {len(chosen)} views agree with the log.")


@contextmanager
def replay_bar(label: str) -> Iterator[OnProgress]:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda position, head: bar.update(task, completed=position, total=head)


def _named(names: Sequence[str]) -> list[View]:
    if unknown := [name for name in names if name not in VIEWS]:
        raise BackstoryError(f"There is no view called {unknown[0]!r}; the views are {', '.join(VIEWS)}.")
    return [view for name, view in VIEWS.items() if name in names or not names]
