"""What a person waits for at the terminal: the hook, `why`, and how often `blame` is right."""

from tests.bench.attribution import attribution_figures
from tests.bench.blame import blame_figures
from tests.bench.hook import hook_times


def hook(stage):
    files = 1000 if stage.quick else 50_000
    with stage.server() as server:
        times = hook_times(server, stage.folder / "hook", files, rounds=8 if stage.quick else 30)
    python, git = times.pop("python -c pass"), times.pop("git status")
    for name, milliseconds in times.items():
        work = f"Hook {name}, {files:,} files"
        if name.endswith("edit"):
            _beside_python(stage, work, milliseconds, python, 3)
        else:
            stage.report(work, f"{milliseconds:.0f} ms", f"git status {git:.0f} ms")


def why(stage):
    for edits, target in ((1000, 25), (10_000, 50)):
        (folder := stage.folder / f"why{edits}").mkdir()
        with stage.server() as server:
            figures = blame_figures(server, folder, edits)
        stage.report(
            f"First blame of 2,000 lines with {edits:,} edits", f"{figures['first_blame_ms']:,.0f} ms"
        )
        stage.at_most("  after one more edit", figures["next_blame_ms"], target, "ms")
        stage.at_most("  database that those edits take", figures["edits_mb"], edits // 200, "MB")
        _beside_python(stage, "  `backstory why` on that file", figures["why_ms"], figures["python_ms"], 20)
        busy, idle = figures["write_while_blaming_ms"], figures["write_ms"]
        result = f"{busy:.1f} ms = {busy / idle:.1f}x"
        stage.report(
            "  a write while 4 clients blame it",
            result,
            f"idle {idle:.1f} ms",
            "at most 2x",
            busy <= 2 * idle,
        )
        stage.at_most("  memory of server and projector meanwhile", figures["memory_mb"], 300, "MB")


def attribution(stage):
    (folder := stage.folder / "attribution").mkdir()
    with stage.server() as server:
        figures = attribution_figures(server, folder)
    counts = figures["counts"]
    for work, share, target in (
        (f"Attributed lines that are right, of {counts['attributed']:,}", figures["right"], 0.999),
        (f"Surviving agent lines attributed, of {counts['by_agents']:,}", figures["found"], 0.99),
    ):
        stage.report(work, f"{share:.2%}", "", f"{target:.1%}", share >= target)


def _beside_python(stage, work, milliseconds, python, times):
    result = f"{milliseconds:.0f} ms = {milliseconds / python:.1f}x"
    stage.report(work, result, f"Python {python:.1f} ms", f"at most {times}x", milliseconds <= times * python)
