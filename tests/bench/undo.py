"""How long undo and redo take beside `git revert`, and whether undo ever loses a person's work."""

import subprocess

from tests.bench.stage import timed
from tests.harness.history import Recording
from tests.harness.undo_simulation import simulate

_SOURCE = "".join(f"value_{line} = compute({line})\n" for line in range(200)).encode()
_COMMIT = "git add -A && git commit -qm step"


def undo_session(stage):
    with stage.server() as server:
        for files in (3, 500):
            folder = stage.folder / f"undo-{files}"
            folder.mkdir()

            def shell(script, folder=folder):
                subprocess.run(
                    script, shell=True, cwd=folder, env=server.env, check=True, capture_output=True
                )

            def command(*arguments, folder=folder, files=files):
                assert len(server.cli_json(*arguments, cwd=folder)["files"]) == files

            shell("git init -q && git config user.name Bench && git config user.email bench@example.com")
            session, edited = Recording(), _SOURCE.replace(b"compute(7)", b"cached(7)")
            paths = [folder / f"module_{number}.py" for number in range(files)]
            for content in (_SOURCE, edited, edited + b"by_hand = True\n"):
                for path in paths:
                    path.write_bytes(content)
                shell(_COMMIT)
            for path in paths:
                session.edit(str(path), _SOURCE, edited)
            session.send(server.api())

            times = {
                "undo preview": timed(lambda: command("undo")),
                "undo --apply": timed(lambda: command("undo", "--apply")),
                "redo": timed(lambda: command("redo")),
            }
            revert = timed(lambda: shell("git update-index -q --refresh && git revert --no-commit HEAD~1"))
            for name, seconds in times.items():
                stage.report(f"{name}, {files} files", f"{seconds:.2f} s", f"git {revert:.2f} s")


def undo_safety(stage):
    with stage.server() as server:
        counts, faults = simulate(server, stage.folder / "undo-safety", undos=200 if stage.quick else 5000)
    for outcome in ("whole", "refused", "conflict", "partial", "whole, when undisturbed", "undisturbed"):
        stage.report(f"Undos: {outcome}", f"{counts[outcome]:,}")
    for fault in faults:
        print(fault)
    work = f"Losses and other faults in {counts['undos']:,} undos"
    stage.report(work, str(len(faults)), "", "0", not faults)
