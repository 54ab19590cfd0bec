import json

import pytest

from tests.ingest.capture.repositories import Repository
from tests.ingest.capture.transcripts.builders import Claude

BRANCH = "refs/heads/entire/checkpoints/v1"


def checkpoint(folder, session, text, name="full.jsonl", created="2026-03-01T00:00:00Z"):
    metadata = json.dumps({"session_id": session, "created_at": created})
    return {f"{folder}metadata.json": metadata, f"{folder}{name}": text}


def save(repository, ref, files, author="Ada"):
    """Adds a commit to the ref, as Entire does: without touching the working tree."""
    index = f"GIT_INDEX_FILE={repository.root}/.git/entire-index"
    parent = repository.run(f"git rev-parse -q --verify {ref}", check=False)
    repository.run(f"{index} git read-tree {parent or '--empty'}")
    for name, text in files.items():
        (repository.root / ".git/blob").write_text(text)
        repository.run(
            f"{index} git update-index --add --cacheinfo 100644,$(git hash-object -w .git/blob),{name}"
        )
    commit = f"GIT_AUTHOR_NAME='{author}' git commit-tree $({index} git write-tree) -m Checkpoint"
    repository.run(f"git update-ref {ref} $({commit} {parent and f'-p {parent}'})")


def prompts(api):
    logs = api.get("/terminal-logs/list", event_type="user_prompt", hours_ago=0)["logs"]
    return [log["content"] for log in reversed(logs)]


def authors(api):
    return {each["session_id"]: each["author"] for each in api.get("/sessions", hours_ago=0)["sessions"]}


@pytest.mark.parametrize(
    ("ref", "folder", "name"),
    [
        (BRANCH, "ab/0123456789/0/", "full.jsonl"),
        ("refs/remotes/origin/entire/checkpoints/v1", "ab/0123456789/1/", "full.jsonl"),
        ("refs/heads/entire/sessions", "ab/0123456789/", "full.log"),
        ("refs/entire/checkpoints/v2/full/0000000000001", "ab/0123456789/0/", "raw_transcript"),
        ("refs/entire/checkpoints/2Y/01KX37KN6NXDTV10FKNCBPTP2Y", "0/", "full.jsonl"),
        ("refs/heads/entire/1a2b3c4-e3b0c4", ".entire/metadata/s1/", "full.jsonl"),
    ],
)
def test_each_layout_gives_its_sessions_with_their_authors(run_import, api, repository, ref, folder, name):
    save(repository, ref, checkpoint(folder, "s1", Claude().user("hello").text(), name))
    assert run_import(repository.root).sessions == 1
    assert (prompts(api), authors(api)) == (["hello"], {"s1": "Ada"})


def test_copies_that_grow_or_follow_one_another_make_one_session(run_import, api, repository):
    session = Claude().user("one")
    save(repository, BRANCH, checkpoint("ff/0000000001/0/", "s1", session.text()))
    assert run_import(repository.root).prompts == 1
    head, _, tail = session.user("two").user("three").text().partition("\n")
    parts = checkpoint("aa/0000000002/0/", "s1", head, created="2026-03-02T00:00:00Z")
    save(repository, BRANCH, parts | {"aa/0000000002/0/full.jsonl.001": tail}, author="Bob")
    later = Claude().user("four " * 500).write("x\n").text().rstrip()
    save(repository, BRANCH, checkpoint("00/0000000003/0/", "s1", later, created="2026-03-03T00:00:00Z"))
    subagent = Claude(agent="a").write("y\n", path="/repo/b.py").text()
    save(repository, BRANCH, {"00/0000000003/tasks/toolu_1/agent-a.jsonl": subagent})
    report = run_import(repository.root)
    assert (report.prompts, report.edits, report.skip_reasons) == (3, 2, {})
    assert [text.split()[0] for text in prompts(api)] == ["one", "two", "three", "four"]
    assert authors(api) == {"s1": "Ada"}
    again = run_import(repository.root)
    assert (again.transcripts, again.new_events) == (2, 0)


def test_a_session_known_only_by_a_subagent_has_its_author(run_import, api, repository):
    subagent = Claude(agent="a").write("y\n").text()
    save(repository, BRANCH, checkpoint("ab/0123456789/0/", "s1", subagent))
    run_import(repository.root)
    assert authors(api) == {"s1": "Ada"}


def test_a_migrated_checkpoint_belongs_to_the_author_of_the_commit_that_names_it(run_import, api, repository):
    files = checkpoint("ab/0123456789/0/", "s1", Claude().user("hello").text())
    save(repository, BRANCH, files, author="Entire Migration")
    repository.run(
        "git commit --allow-empty --author='Bob <b@x>' -m Fix -m 'Entire-Checkpoint: ab0123456789'"
    )
    run_import(repository.root)
    assert authors(api) == {"s1": "Bob"}


def test_a_named_author_replaces_that_of_work_already_imported(run_import, api, repository, tmp_path):
    save(repository, BRANCH, checkpoint("ab/0123456789/0/", "s1", Claude().user("hello").text()))
    path = Claude("s2").user("hi").save(tmp_path / "s2.jsonl")
    run_import(repository.root, path)
    assert authors(api)["s2"] == api.get("/whoami")["actor"]
    assert run_import(repository.root, path, author="Grace").prompts == 0
    assert authors(api) == {"s1": "Grace", "s2": "Grace"}
    assert api.get("/sessions", hours_ago=0, author="Grace")["count"] == 2


def test_damaged_and_absent_checkpoints_are_counted_and_passed_over(run_import, api, repository):
    files = {"ee/0000000005/0/metadata.json": '{"session_id": "no transcript"}'}
    for number, name in enumerate(("whole", "absent", "corrupt", "undescribed")):
        files |= checkpoint(f"aa/000000000{number}/0/", name, Claude(name).user(name).text())
    files |= {"aa/0000000003/0/metadata.json": "{oops"} | checkpoint("ff/0000000006/0/", "x", "not JSON")
    save(repository, BRANCH, files)
    absent, corrupt = (
        repository.root / ".git/objects" / blob[:2] / blob[2:]
        for blob in (repository.run(f"git rev-parse {BRANCH}:aa/000000000{n}/0/full.jsonl") for n in (1, 2))
    )
    absent.unlink()
    corrupt.chmod(0o600)
    corrupt.write_bytes(corrupt.read_bytes()[:-30])
    report = run_import(repository.root)
    assert (prompts(api), report.skipped_checkpoints) == (["whole", "undescribed"], 5)


@pytest.mark.parametrize(("options", "found"), [("--bare", 2), ("--depth 1", 2), ("--filter=blob:none", 0)])
def test_bare_shallow_and_partial_clones_are_read_without_the_network(
    run_import, api, repository, tmp_path, options, found
):
    for name, author in (("s1", "Ada"), ("s2", "Bob")):
        save(
            repository,
            BRANCH,
            checkpoint(f"{name}/0123456789/0/", name, Claude(name).user(name).text()),
            author,
        )
    repository.run("git config uploadpack.allowFilter true")
    Repository(tmp_path).run(f"git clone -q --no-single-branch {options} file://{repository.root} copy")
    report = run_import(tmp_path / "copy")
    assert (report.sessions, bool(report.skipped_checkpoints)) == (found, not found)
    assert authors(api).get("s1") != "Bob"
