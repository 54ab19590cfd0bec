"""Imports a clone's transcripts elsewhere, then completes them in the clone, and checks what that claims."""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from ingest.capture.client import Client
from ingest.capture.clones.clone import Clone
from ingest.capture.clones.contents import proven_steps
from ingest.capture.clones.linking import history_for
from ingest.capture.clones.survey import recorded_work, survey
from ingest.content.patches import content_hash, unified_diff
from ingest.events.files import ABSENT, change_id_of
from sql.private.cluster import PrivateCluster
from tests.bench.ground_truth import GroundTruth
from tests.bench.stage import Stage, seconds_until_views_catch_up
from tests.harness.postgres import Databases, fetch
from tests.harness.server import BACKSTORY


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.bench completing", description=__doc__)
    parser.add_argument("clone", type=Path, metavar="PATH", help="a clone with its entire/checkpoints refs")
    parser.add_argument("--transcripts", type=Path, help="import these in place of the clone's own")
    options = parser.parse_args(arguments)
    clone = options.clone.resolve()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        transcripts = options.transcripts.resolve() if options.transcripts else _extracted(clone, folder)
        cluster = PrivateCluster(folder)
        stack.callback(cluster.stop)
        databases = Databases(os.environ.get("BACKSTORY_TEST_DATABASE_URL") or cluster.start())
        server = stack.enter_context(
            Stage(folder, databases, quick=False, events=0, transcripts=None).server()
        )
        for label, cwd in (("Import", folder), ("Linking and completing", clone)):
            seconds, cpu = _import(server, transcripts, cwd)
            print(f"{label}: {seconds:.1f} s until queryable, {cpu:.1f} s of CPU in the command")
            if cwd == folder:
                rows = fetch(server.database_url, "SELECT id FROM views.changes WHERE patched_to IS NOT NULL")
        _score(server, clone, stated={row[0] for row in rows})


def _extracted(clone, folder):
    (transcripts := folder / "transcripts").mkdir()
    for number, (_, text) in enumerate(GroundTruth(clone).read_transcripts()):
        (transcripts / f"{number:05}.jsonl").write_bytes(text)
    return transcripts


def _import(server, transcripts, cwd):
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, used = time.monotonic(), cpu()
    subprocess.run(
        [BACKSTORY, "import", transcripts], env=server.env, cwd=cwd, check=True, capture_output=True
    )
    seconds_until_views_catch_up(server)
    return time.monotonic() - began, cpu() - used


def _score(server, folder, stated):
    """`stated` are the edits that the transcripts alone made exact. As fragments, they test the proofs."""
    counts = Counter()
    with Client(server.url) as client, Clone.at(folder) as clone:
        found = survey(client, clone.place())
        history = history_for(clone, found, most=50_000)
        names = {file.path: file.path[len(file.folder) + 1 :] for file in found.files if file.is_ours}
        for work in recorded_work(client, list(names)):
            for path, edits in work.edits.items():
                is_stated = [change_id_of(each.edit.tool_use_id, path) in stated for each in edits]
                exact = sum(each.edit.patch is not None for each in edits)
                counts.update(edits=len(edits), stated=sum(is_stated), exact=exact)
                for index, step in proven_steps(history, names[path], list(map(_as_fragment, edits))).items():
                    if is_stated[index]:
                        truth = edits[index].edit.before, edits[index].edit.after
                        counts.update(tested=1, wrong=tuple(map(content_hash, step)) != truth)
    print(f"Edits in the repository: {counts['edits']:,}")
    print(f"Exact from the transcripts alone: {counts['stated'] / counts['edits']:.1%}")
    print(f"Exact with git: {counts['exact'] / counts['edits']:.1%} (target 90%)")
    print(f"Proofs that a transcript contradicts: {counts['wrong']:,} of {counts['tested']:,}")


def _as_fragment(recorded):
    edit = recorded.edit
    if edit.patch is None or ABSENT in (edit.before, edit.after):
        return recorded
    fragment = replace(edit, patch=None, before=None, after=None, diff=unified_diff(edit.patch))
    return replace(recorded, edit=fragment, content=None)
