"""Work that was recorded in folders that name no repository, and the clones that come to know it."""

import json

import pytest

from api.client.file_history import file_histories
from ingest.capture.client import Client
from ingest.capture.clones.arrival import link_on_arrival
from ingest.capture.transcripts.importing import import_transcripts
from tests.ingest.capture.repositories import Repository
from tests.ingest.capture.transcripts.builders import Claude, Codex, hunk

GONE = "/Users/ada/src/store"
REFUNDS = """\
def refund_total(order):
    returned = [line for line in order.lines if line.was_returned]
    return sum(line.price_paid for line in returned) - order.restocking_fee
"""
BOILERPLATE = {
    "LICENSE": "Permission is hereby granted, free of charge, to any person obtaining a copy of this\n" * 3,
    "package.json": '{\n  "scripts": {"test": "vitest run --coverage"}\n}\n',
    "src/index.js": "const root = createRoot(document.getElementById('root'));\n"
    "root.render(<StrictMode><App /></StrictMode>);\n",
    "main.py": 'def main():\n    print("Hello, World!")\n\nif __name__ == "__main__":\n    main()\n',
}


def session_in(folder, files, name="s1"):
    session = Claude(name)
    session.common["cwd"] = folder
    session.user("add refunds")
    for path, content in files.items():
        session.write(content, path=f"{folder}/{path}")
    return session


def commit(repository, files):
    repository.write(files)
    repository.run("git add -A && git commit -qm work")
    return repository.run("git rev-parse --short HEAD")


@pytest.fixture
def imported(run_import, tmp_path):
    def run(*sessions, **options):
        paths = [each.save(tmp_path / f"transcripts/{id(each)}.jsonl") for each in sessions]
        return run_import(*paths, **options)

    return run


@pytest.fixture
def edits_of(server, api):
    """The recorded paths of a file's edits, as a command that is run in its clone sees them."""

    def run(path):
        with Client(server.url, space=api.space) as client:
            link_on_arrival(client, str(path))
        groups = api.get("/code-changes/explain", file_path=str(path))["code_changes_by_terminal"]
        return sorted(edit["file_path"] for group in groups for edit in group["edits"])

    return run


def test_a_clone_finds_work_that_was_imported_elsewhere(imported, edits_of, api, repository):
    imported(session_in(GONE, {"billing/refunds.py": REFUNDS}))
    assert edits_of(repository.root / "billing/refunds.py") == []
    commit(repository, {"billing/refunds.py": REFUNDS})
    assert edits_of(repository.root / "billing/refunds.py") == [f"{GONE}/billing/refunds.py"]
    assert [each["project"] for each in api.get("/sessions", hours_ago=0, project="shop")["sessions"]] == [
        "shop"
    ]
    scoped = {"scope_to_roots": True, "roots": str(repository.root / "billing")}
    assert api.get("/files/recall", path_substring="refunds", **scoped)["total_edits"] == 1
    assert api.get("/files/recall", path_substring=str(repository.root / "billing/re"))["total_edits"] == 1


def test_a_session_in_a_subfolder_and_one_in_a_nested_worktree_share_a_history(
    imported, edits_of, api, repository
):
    commit(repository, {"billing/refunds.py": REFUNDS, "refunds.py": "pass\n"})
    inner, nested = session_in(f"{GONE}/billing", {"refunds.py": REFUNDS}), f"{GONE}/.claude/worktrees/fix"
    assert imported(inner, here=str(repository.root)).linked_folders == [GONE]
    imported(session_in(nested, {"billing/refunds.py": REFUNDS}, "s2"))
    expected = [f"{nested}/billing/refunds.py", f"{GONE}/billing/refunds.py"]
    assert edits_of(repository.root / "billing/refunds.py") == expected
    assert edits_of(repository.root / "refunds.py") == []
    assert api.get("/code-changes/explain", file_path="billing/refunds.py")["has_more"] is False


def test_a_commit_that_the_clone_holds_is_evidence_enough(imported, edits_of, repository):
    short = commit(repository, {"a.py": "x = 1\n"})
    imported(session_in(GONE, {"a.py": "x = 1\n"}).bash("git commit -am work", f"[main {short}] work"))
    assert edits_of(repository.root / "a.py") == [f"{GONE}/a.py"]


def test_a_commit_does_not_link_the_other_project_that_its_session_edited(imported, edits_of, repository):
    short = commit(repository, {"a.py": "x = 1\n"})
    session = session_in(GONE, {"a.py": "x = 1\n"}).write("y = 2\n", path="/Users/ada/src/blog/a.py")
    imported(session.bash("git commit -am work", f"[main {short}] work"))
    assert edits_of(repository.root / "a.py") == [f"{GONE}/a.py"]


def test_a_fix_of_one_line_is_known_by_the_lines_around_it(imported, edits_of, repository):
    commit(repository, {"refunds.py": REFUNDS})
    commit(repository, {"refunds.py": REFUNDS.replace("price_paid", "net_price")})
    *context, old = REFUNDS.splitlines()
    lines = [*(f" {line}" for line in context), f"-{old}", f"+{old.replace('price_paid', 'net_price')}"]
    session = session_in(GONE, {"notes.txt": "a scratch file that nobody ever committed\n"})
    imported(session.edit("price_paid", "net_price", None, [hunk(1, *lines)], path=f"{GONE}/refunds.py"))
    assert edits_of(repository.root / "refunds.py") == [f"{GONE}/refunds.py"]


def test_a_renamed_remote_keeps_its_work_and_takes_the_new_name(imported, edits_of, api, repository):
    commit(repository, {"refunds.py": REFUNDS})
    repository.run("git remote add origin https://example.com/fork/market.git")
    imported(Codex().turn("go").patch({"/repo/refunds.py": {"type": "add", "content": REFUNDS}}))
    assert edits_of(repository.root / "refunds.py") == ["/repo/refunds.py"]
    assert {each["project"] for each in api.get("/sessions", hours_ago=0)["sessions"]} == {"market"}


def test_a_clone_without_a_remote_has_one_name_for_all_its_folders(imported, api, repository):
    commit(repository, {"refunds.py": REFUNDS})
    sessions = [session_in(GONE, {"refunds.py": REFUNDS})]
    for folder, name, edits in (("/old", "store", True), ("/idle", "store", False), ("/new", "market", True)):
        sessions.append(codex := Codex().turn("go"))
        if edits:
            codex.patch({f"{folder}/refunds.py": {"type": "add", "content": REFUNDS}})
        codex.records = json.loads(
            json.dumps(codex.records).replace('"/repo"', f'"{folder}"').replace("a/b.git", f"a/{name}.git")
        )
    imported(*sessions, here=str(repository.root))
    assert [each["project"] for each in api.get("/sessions", hours_ago=0)["sessions"]] == ["market"] * 4


def test_uncommitted_work_in_another_worktree_is_linked_by_its_folder(
    imported, edits_of, repository, tmp_path
):
    repository.run(f"git worktree add -q {tmp_path}/side")
    Repository(tmp_path / "side").write({"new.py": "x = 1\n"})
    imported(session_in(f"{tmp_path}/side", {"new.py": "x = 1\n"}))
    assert edits_of(repository.root / "new.py") == [f"{tmp_path}/side/new.py"]


def test_a_folder_that_now_holds_another_project_is_not_taken_for_it(
    imported, edits_of, repository, tmp_path
):
    other = Repository.create(tmp_path / "reused", {"refunds.py": "something_else_entirely = True\n"})
    commit(repository, {"refunds.py": REFUNDS})
    imported(session_in(str(other.root), {"refunds.py": REFUNDS}))
    assert edits_of(repository.root / "refunds.py") == [f"{other.root}/refunds.py"]


@pytest.mark.parametrize("own", [{"src/game.js": REFUNDS}, {"app.py": REFUNDS}, {"src/index.js": ""}])
def test_projects_that_share_only_names_and_boilerplate_stay_apart(imported, edits_of, api, repository, own):
    commit(repository, BOILERPLATE)
    imported(session_in(GONE, BOILERPLATE | own), here=str(repository.root))
    assert edits_of(repository.root / "LICENSE") == []
    assert api.get("/code-changes/explain", file_path=f"{repository.root}/LICENSE")["git_commits"] == []


def test_a_reader_in_a_new_clone_sees_what_a_teammate_linked(team, repository, tmp_path):
    ada = team.member()
    reader = team.member(ada.name, role="reader")
    commit(repository, {"refunds.py": REFUNDS})
    path = session_in(GONE, {"refunds.py": REFUNDS}).save(tmp_path / "s1.jsonl")
    with Client(team.server.url, ada.token) as client:
        import_transcripts([path], client, here=str(repository.root))
    repository.run(f"git clone -q . {tmp_path}/readers")
    with Client(team.server.url, reader.token, ada.name) as client:
        link_on_arrival(client, f"{tmp_path}/readers")
        [history] = file_histories(client, f"{tmp_path}/readers/refunds.py", 10)
    assert [group.session_id for group in history.code_changes_by_terminal] == ["s1"]


def test_link_and_unlink_settle_what_evidence_cannot(start_server, repository, tmp_path, home):
    server = start_server()

    def backstory(*arguments):
        done = server.cli(*arguments, cwd=repository.root)
        return done.stdout + done.stderr

    commit(repository, {"a.py": "x = 1\n", "refunds.py": REFUNDS})
    session_in(GONE, {"a.py": "x = 1\n"}).save(tmp_path / "t/1.jsonl")
    session_in("/srv/twin", {"refunds.py": REFUNDS}, "s2").save(tmp_path / "t/2.jsonl")
    server.cli("import", tmp_path / "t")
    for question in (("why", "a.py:1"), ("log", "a.py"), ("show", "a.py")):
        assert f"`backstory link {GONE}`" in backstory(*question)
    assert json.loads(backstory("link", f"{GONE}/", "--json"))["files"] == 1
    assert backstory("show", "a.py") == "x = 1\n"
    assert "a.py" in backstory("undo", "s1")
    assert "add refunds" in backstory("why", "refunds.py:1")
    backstory("unlink", "/srv/twin")
    backstory("import", tmp_path / "t")
    assert "No recorded agent" in backstory("why", "refunds.py:1")
    assert "Nothing is recorded in /srv/typo" in backstory("link", "/srv/typo")
    assert server.cli("verify").returncode == 0
