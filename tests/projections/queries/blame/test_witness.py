"""What git says of a line settles what imported transcripts leave in doubt."""

import subprocess

import pytest

from ingest.events.base import Place
from ingest.events.files import Commit, Edit
from tests.harness.simulation import GIT_NAMES

PATH, OTHER = "/repo/cart.rs", "/repo/totals.rs"
IMPORTED = {"source": "transcript", "place": Place(root="/repo")}
HEAD = b"use crate::orders::Order;\n"
TOTAL = b"fn total(orders: &[Order]) -> u64 {\n    orders.iter().map(Order::amount).sum()\n}\n"
COUNT = b"fn count(orders: &[Order]) -> usize {\n    orders.len()\n}\n"


def commit(session, name, lines, file="cart.rs"):
    session.add(Commit, source="git", hash=name * 40, files=(file,), contributing_sessions=(session.session,))
    return {"commit": name * 40, "file_path": file, "lines": lines}


@pytest.mark.parametrize(("source", "authors"), [("transcript", "~M ~M ~M"), ("hook", "- - -")])
def test_moved_code_that_has_no_author_goes_only_to_an_imported_mover(story, source, authors):
    mover = story.session("M", source=source)
    mover.edit(PATH, HEAD + TOTAL, HEAD)
    mover.edit(OTHER, None, TOTAL)
    assert story.authors(OTHER) == authors


def test_moved_code_keeps_its_author_although_git_names_the_move(story):
    story.session("A", **IMPORTED).edit(PATH, HEAD, HEAD + TOTAL)
    mover = story.session("M", **IMPORTED)
    mover.edit(PATH, HEAD + TOTAL, HEAD)
    mover.edit(OTHER, None, TOTAL)
    assert story.authors(OTHER, TOTAL, commits=[commit(mover, "b", [1, 2, 3], "totals.rs")]) == "~A ~A ~A"


@pytest.mark.parametrize(("source", "authors"), [("transcript", "A A ~B B B"), ("hook", "A A A B B")])
def test_of_two_equal_lines_an_imported_edit_gets_the_one_in_its_commit(story, source, authors):
    first, second = (story.session(name, **IMPORTED | {"source": source}) for name in "AB")
    first.edit(PATH, None, TOTAL)
    second.edit(PATH, TOTAL, TOTAL + COUNT)
    commits = [commit(first, "a", [1, 2]), commit(second, "b", [3, 4, 5])]
    assert story.authors(PATH, TOTAL + COUNT, commits=commits, end_line=5) == authors


def test_a_statement_that_an_imported_edit_cut_and_wrote_elsewhere_is_its_own(story):
    statement, before = TOTAL.splitlines(True)[1], b"fn gross() -> u64 {\n}\n"
    after = before.replace(b"}", statement + b"}")
    story.session("A", **IMPORTED).edit(PATH, None, TOTAL)
    mover = story.session("M", **IMPORTED)
    mover.edit(PATH, TOTAL, TOTAL.replace(statement, b""))
    mover.edit(OTHER, before, after)
    assert story.authors(OTHER, after) == "- ~A -"
    assert story.authors(OTHER, after, commits=[commit(mover, "b", [2], "totals.rs")]) == "- ~M -"


def test_the_commit_shows_which_of_two_places_a_fragment_wrote(story):
    session = story.session("A", **IMPORTED)
    diff = b"-    0\n+    orders.iter().map(Order::amount).sum()"
    session.add(Edit, path=PATH, change_type="modified", tool_name="Edit", diff=diff)
    content, commits = TOTAL + TOTAL.replace(b"total", b"gross"), [commit(session, "a", [5])]
    assert story.authors(PATH, content) == "- - - - - -"
    assert story.authors(PATH, content, commits=commits) == "- - - - ~A -"


def test_what_a_person_typed_or_copied_into_the_same_commit_has_no_author(story):
    session = story.session("A", **IMPORTED)
    session.edit(PATH, HEAD, HEAD + TOTAL)
    commits = [commit(session, "a", [*range(2, 11)])]
    assert story.authors(PATH, HEAD + TOTAL + COUNT + TOTAL, commits=commits) == "- A A A - - - - - -"


@pytest.mark.parametrize(("shown", "authors"), [(b"REDACTED", "~A ~A - ~A"), (b"redacted", "~A - - ~A")])
def test_a_line_that_was_published_in_part_goes_to_its_edit(story, shown, authors):
    pin = b'const PIN: &str = "%b";\n'
    session = story.session("A", **IMPORTED)
    diff = b"".join(b"+" + line for line in (HEAD, pin % shown, b"fn check_the_pinned_version() {}\n"))
    session.add(Edit, path=PATH, change_type="added", tool_name="Write", diff=diff)
    content = HEAD + pin % b"9f86d081" + b"const BY_HAND: u8 = 1;\nfn check_the_pinned_version() {}\n"
    assert story.authors(PATH, content, commits=[commit(session, "a", [1, 2, 3, 4])]) == authors


@pytest.mark.parametrize(
    ("odd", "status"), [({"lines": [-1, 0, 99]}, 200), ({"commit": "a\0"}, 422), ({"file_path": "\0"}, 422)]
)
def test_odd_commits_are_passed_over_or_refused(story, api, odd, status):
    commits = [commit(story.session("A", **IMPORTED), "a", [1]) | odd]
    story.send()
    question = {"file_path": PATH, "content": "x\n", "commits": commits}
    assert api.request("POST", "/files/blame", json=question).status_code == status


def test_a_file_written_anew_under_another_name_keeps_the_authors_that_git_follows(story, server, tmp_path):
    def git(script):
        env = server.env | GIT_NAMES
        return subprocess.check_output(script, shell=True, cwd=tmp_path, env=env, text=True).strip()

    (tmp_path / "çart.rs").write_bytes(TOTAL + HEAD)
    added = git("git init -q && git add . && git commit -qm add && git rev-parse HEAD")
    git("git mv çart.rs totals.rs && git commit -qm rename")
    story.api, imported = server.api(), IMPORTED | {"place": Place(root=str(tmp_path), root_commit=added)}
    first = story.session("A", **imported)
    first.edit(f"{tmp_path}/çart.rs", HEAD, TOTAL + HEAD)
    first.add(Commit, source="git", hash=added, files=("çart.rs",), contributing_sessions=(first.session,))
    story.session("B", **imported).edit(f"{tmp_path}/totals.rs", None, TOTAL + HEAD)
    story.send()
    lines = server.cli_json("blame", "totals.rs", cwd=tmp_path)["lines"]
    assert [(line["prompt"], line["commit"]) for line in lines] == [("A", added)] * 3 + [(None, None)]
    assert server.cli_json("why", "totals.rs:3", cwd=tmp_path)["lines"][0]["prompt"] == "A"
