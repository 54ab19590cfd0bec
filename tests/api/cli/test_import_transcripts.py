import pytest

from tests.ingest.capture.repositories import Repository
from tests.ingest.capture.transcripts.builders import busy_claude, busy_codex


def test_with_no_path_the_agents_usual_folders_are_read(server, tmp_path):
    home = {"HOME": str(tmp_path), "CODEX_HOME": str(tmp_path / "moved")}
    done = server.cli("import", env=home)
    assert (done.returncode, "Found no agent's session" in done.stdout) == (0, True)
    path = busy_claude("usual").save(tmp_path / ".claude/projects/-repo/usual.jsonl")
    path.write_text(path.read_text() + '{"type":"\\u001b[2J"}\n')
    busy_codex().save(tmp_path / "moved/archived_sessions/rollout.jsonl")
    (path.parent / "other.jsonl").write_text('{"a": 1}\n')
    summary, *notes = server.cli("import", env=home).stdout.splitlines()
    assert summary.startswith("Imported 2 sessions, 3 prompts and 5 edits")
    assert notes == [
        "Skipped 1 line:",
        "      1  unknown record: \\x1b[2J",
        f"{path.parent / 'other.jsonl'} is not the transcript of an agent that Backstory knows.",
    ]
    again = server.cli_json("import", env=home)
    assert [again[name] for name in ("sessions", "prompts", "edits", "new_events", "skipped_lines")] == [
        0
    ] * 5


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.jsonl", "No such file"),
        ("notes.txt", "is not the transcript of an agent"),
        ("empty", "Found no"),
    ],
)
def test_a_path_without_transcripts_gets_one_sentence(server, tmp_path, name, cause):
    (tmp_path / "notes.txt").write_bytes(b"\xff\x00 notes")
    (tmp_path / "empty").mkdir()
    done = server.cli("import", tmp_path / name)
    (sentence,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert name in sentence
    assert cause in sentence


def test_a_clone_without_checkpoints_is_told_how_to_fetch_them(server, tmp_path):
    done = server.cli("import", Repository.create(tmp_path / "new").root)
    assert (done.returncode, "fetch its entire/checkpoints/v1" in done.stdout) == (0, True)


def test_finding_nothing_in_a_clone_with_checkpoints_says_how_to_import_those(server, tmp_path):
    repository = Repository.create(tmp_path / "my shop")
    repository.run("mkdir src && git commit --allow-empty -m Checkpoint && git branch entire/checkpoints/v1")
    advice = f"run `backstory import '{repository.root}'`."
    assert advice in server.cli("import", cwd=repository.root, env={"HOME": str(tmp_path)}).stdout
    assert advice in server.cli("import", ".", cwd=f"{repository.root}/src").stderr
