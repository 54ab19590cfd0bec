"""Measures each path beside its yardstick, in one run on one Postgres. Run it on a quiet machine.

`real PATH` measures blame on a real repository instead; see `real --help`. `completing PATH` measures
what git adds to its transcripts.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from sql.private.cluster import PrivateCluster
from tests.bench import capture, completing, importing, large, pages, real, review, stats, undo, writes
from tests.bench.stage import Stage, machine
from tests.harness.postgres import Databases

PARTS = {
    "singles": writes.single_events,
    "connections": writes.new_connections,
    "appends": writes.appends,
    "batches": writes.log_batches,
    "import": importing.import_transcript,
    "hook": capture.hook,
    "why": capture.why,
    "review": review.review,
    "pages": pages.pages,
    "undo": undo.undo_session,
    "undo-safety": undo.undo_safety,
    "stats": stats.code_stats,
    "large": large.large_history,
    "attribution": capture.attribution,
}
QUICK_PARTS = ["singles", "connections", "appends", "batches", "import", "hook", "large"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--quick", action="store_true", help="short runs and a small history")
    parser.add_argument("--events", type=int, help="the size of the large history (default 1,000,000)")
    parser.add_argument(
        "--transcripts", type=Path, help="a folder like ~/.claude/projects, to import beside agentsview"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        cluster = PrivateCluster(Path(folder))
        try:
            url = os.environ.get("BACKSTORY_TEST_DATABASE_URL") or cluster.start()
            events = options.events or (50_000 if options.quick else 1_000_000)
            stage = Stage(
                Path(folder),
                Databases(url),
                options.quick,
                events,
                options.transcripts and options.transcripts.absolute(),
            )
            print(machine(url), flush=True)
            for name in options.parts or (QUICK_PARTS if options.quick else PARTS):
                PARTS[name](stage)
            print(f"{stage.misses} missed")
        finally:
            cluster.stop()


if __name__ == "__main__":
    if sys.argv[1:2] == ["real"]:
        real.main(sys.argv[2:])
    elif sys.argv[1:2] == ["completing"]:
        completing.main(sys.argv[2:])
    else:
        main()
