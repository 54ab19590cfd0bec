import shutil

import msgspec
import pytest

from ingest.capture.preferences import (
    Destination,
    capture_destination,
    destination_of,
    enrol,
    keep_token,
    local_url,
    loopback_address,
)
from ingest.capture.spool import spooled_count
from ingest.capture.worktree import find_worktree, place_fields
from ingest.events.base import Place
from tests.harness.agent import Agent
from tests.ingest.capture.repositories import Repository

TEAM = "https://team.example"


def place_of(folder):
    return msgspec.convert(place_fields(folder, find_worktree(folder)), Place)


@pytest.fixture
def enrolled(repository):
    keep_token(TEAM, "kept")
    enrol(find_worktree(str(repository.root)), Destination(TEAM, space="shop"))
    return repository


def test_an_enrolment_covers_subfolders_and_sibling_worktrees_and_survives_a_move(enrolled, tmp_path):
    enrolled.run("mkdir deep && git worktree add -q ../sibling")
    for folder in (enrolled.root / "deep", tmp_path / "sibling"):
        assert destination_of(str(folder)) == Destination(TEAM, "kept", "shop")
    moved = enrolled.root.rename(tmp_path / "moved")
    assert destination_of(str(moved)).url == TEAM


def test_a_clone_or_a_new_repository_in_the_same_folder_is_not_enrolled(enrolled, tmp_path):
    enrolled.run("git clone -q . ../clone")
    shutil.rmtree(enrolled.root)
    Repository.create(enrolled.root)
    for folder in (tmp_path / "clone", enrolled.root):
        assert destination_of(str(folder)) == Destination(local_url())


def test_the_environment_outranks_an_enrolment(enrolled, monkeypatch):
    monkeypatch.setenv("BACKSTORY_URL", "http://127.0.0.1:9/")
    monkeypatch.setenv("BACKSTORY_TOKEN", "given")
    assert capture_destination(find_worktree(str(enrolled.root))) == Destination(
        "http://127.0.0.1:9", "given"
    )


def test_a_token_goes_only_to_its_own_server(enrolled, monkeypatch):
    monkeypatch.setenv("BACKSTORY_TOKEN", "for the local server")
    assert destination_of(str(enrolled.root)).token == "kept"


def test_a_remote_url_in_the_environment_gets_only_enrolled_work(repository, monkeypatch):
    monkeypatch.setenv("BACKSTORY_URL", TEAM)
    monkeypatch.setenv("BACKSTORY_TOKEN", "given")
    assert destination_of(str(repository.root)) == Destination(TEAM, "given")
    assert capture_destination(find_worktree(str(repository.root))) == Destination(local_url())


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("http://localhost:81/prefix", ("127.0.0.1", 81)),
        ("http://[::1]", ("::1", 80)),
        ("http://127.0.0.1.example:81", None),
        ("http://127.0.0.1:81@team.example", None),
    ],
)
def test_only_this_machine_is_loopback(url, address):
    assert loopback_address(url) == address


@pytest.mark.parametrize(
    "text",
    [
        '{"logins": {},}',
        '{"logins": {}}, "pauses": [{"start": 1, "end": null, "root": null}]}',
        '{"logins": null}',
        '{"logins": {"https://team.example": 5}}',
        '{"pauses": [{"start": 1}]}',
        '{"repositories": {"key": {"enrolment": "https://team.example"}}}',
        '{"repositories": {"key": {"pauses": [{"start": "today", "end": null, "root": null}]}}}',
    ],
)
def test_broken_preferences_are_named_and_nothing_is_recorded(repository, spool, home, cli, text):
    (home / "backstory").mkdir(exist_ok=True)
    (home / "backstory/capture.json").write_text(text)
    [sentence] = cli("pause", code=1).splitlines()
    assert f"{home}/backstory/capture.json" in sentence
    Agent(repository.root).prompt("perhaps paused")
    assert spooled_count() == 0


def test_a_file_that_cannot_be_used_is_named(home, cli):
    (home / "backstory/capture.json").mkdir(parents=True)
    [sentence] = cli("pause", code=1).splitlines()
    assert "capture.json" in sentence


def test_a_place_follows_the_repository_and_holds_no_credentials(home, tmp_path):
    repository = Repository.create(tmp_path / "new")
    assert place_of(str(repository.root)).root_commit is None
    repository.run("git commit -q --allow-empty -m one && git commit -q --allow-empty -m two")
    assert place_of(str(repository.root)).root_commit == repository.run("git rev-parse HEAD~")
    repository.run("git remote add origin https://me:p%40ss@host.example/shop.git && git switch -qc a/b")
    place = place_of(str(repository.root / "not" / "there"))
    assert (place.root, place.remotes) == (str(repository.root), ("https://host.example/shop.git",))
    assert find_worktree(place.root).branch() == "a/b"
    assert place_of(str(tmp_path)).root is None
