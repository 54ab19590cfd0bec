"""Importing: one very large generated transcript, and real ones beside `agentsview sync`."""

import json
import shutil
import statistics
import subprocess
import time

from tests.bench.stage import memory_samples, seconds_until_views_catch_up, timed
from tests.bench.transcript import TranscriptWriter
from tests.harness.postgres import fetch
from tests.harness.server import BACKSTORY, environment

_OFFLINE = {
    "AGENTSVIEW_NO_DAEMON": "1",
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
}


def _import(server, path):
    """The seconds until its events can be queried, and the importer's peak memory."""
    began = time.monotonic()
    command = [BACKSTORY, "import", path, "--json"]
    process = subprocess.Popen(command, env=server.env, cwd=server.folder, stdout=subprocess.PIPE)
    with memory_samples(process.pid) as samples:
        assert json.loads(process.communicate()[0])["new_events"]
    seconds_until_views_catch_up(server)
    return time.monotonic() - began, max(samples)


def import_transcript(stage):
    megabytes = 100 if stage.quick else 1000
    path, writer = stage.folder / "transcript.jsonl", TranscriptWriter(seed=1)
    writer.write(path, megabytes * 10**6)
    with stage.server() as server:
        seconds, memory = _import(server, path)
        assert fetch(server.database_url, "SELECT count(*) FROM views.changes")[0][0] == writer.edits
    path.unlink()
    stage.report(
        f"Import of a generated {megabytes:,} MB, until queryable", f"{megabytes / seconds:.0f} MB/s"
    )
    stage.at_most("  memory of the importer", memory, 200, "MB")
    if stage.transcripts:
        _beside_agentsview(stage)


def _beside_agentsview(stage):
    assert shutil.which("agentsview"), "--transcripts needs agentsview on the PATH"
    megabytes = sum(file.stat().st_size for file in stage.transcripts.rglob("*.jsonl")) / 10**6
    ours, theirs = [], []
    for turn in range(3):
        settings = environment(stage.folder / f"agentsview{turn}") | _OFFLINE
        settings["CLAUDE_PROJECTS_DIR"] = str(stage.transcripts)
        options = {"env": settings, "check": True, "capture_output": True}
        theirs.append(timed(lambda options=options: subprocess.run(["agentsview", "sync"], **options)))
        with stage.server() as server:
            ours.append(_import(server, stage.transcripts)[0])
    rates = (megabytes / statistics.median(seconds) for seconds in (ours, theirs))
    stage.compare(f"MB imported of {megabytes:,.0f} real ones, until queryable", *rates, 2)
