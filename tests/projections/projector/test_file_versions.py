"""A blame that goes on from a stored version gives what one from the first edit would."""

import base64
import io
import itertools
import os
import pickle
import random
from functools import partial

import pytest
import zstandard

from ingest.content.patches import make_patch, unified_diff
from ingest.events.base import Place
from ingest.events.files import Checkpoint, Commit, Edit
from projections.projector.file_versions import store_versions
from projections.queries.blame import stored
from projections.queries.blame.stored import FEWEST_EDITS, StoreRequest
from projections.queries.files import Repository
from projections.views.files import repository_ids
from sql.connections import open_pool
from tests.harness.history import Recording, long_ago
from tests.harness.postgres import fetch, run
from tests.harness.server import wait_until

PATH = "/repo/busy.py"
REMOTES = ("git@example.com:team/shop.git",)
PLAIN = ("replace", "replace", "cut", "paste", "prompt")
ANY = (*PLAIN, "hand", "fragment", "shell", "revert", "clone", "to other file", "from other file")


class Project:
    """A seeded history of one file, with a second one that it trades lines with."""

    def __init__(self, seed, **context):
        self._chance, self._numbers = random.Random(seed), itertools.count()
        self.session = Recording(place=Place(root="/repo", remotes=REMOTES), **context)
        self.session.prompt("first")
        self.root, self._clipboard, self._versions = "/repo", [], []
        self.files = {"busy.py": [], "other.py": []}
        for name in self.files:
            self._save(name, self._fresh(40))

    @property
    def content(self):
        return b"".join(self.files["busy.py"])

    def work(self, kinds, steps):
        for _ in range(steps):
            self.step(self._chance.choice(kinds))
        return self

    def step(self, kind):
        lines = self.files["busy.py"].copy()
        span = slice(at := self._chance.randrange(len(lines)), at + 3)
        if kind == "prompt":
            return self.session.prompt(f"prompt {next(self._numbers)}")
        if kind == "clone":
            self.root = self._chance.choice(("/repo", "/clone"))
            self.session.context["place"] = Place(root=self.root, remotes=REMOTES)
        if kind == "from other file":
            other = self.files["other.py"]
            lines[at:at] = other[:6]
            self._save("other.py", other[6:] + self._fresh(6))
        elif kind == "to other file":
            self._save("other.py", lines[span] + self.files["other.py"])
            lines[span] = self._fresh(1)
        elif kind == "cut":
            self._clipboard, lines[span] = lines[span], self._fresh(1)
        elif kind == "revert":
            lines = self._chance.choice(self._versions)
        elif kind in ("paste", "hand"):
            lines[at:at], self._clipboard = self._clipboard + self._fresh(1), []
        else:
            lines[span] = self._fresh(3)
        return self._save("busy.py", lines, kind)

    def _save(self, name, lines, kind="replace"):
        path, before, after = f"{self.root}/{name}", b"".join(self.files[name]), b"".join(lines)
        self.files[name] = lines
        self._versions += [lines] * (name == "busy.py")
        if kind == "fragment":
            diff = unified_diff(make_patch(before, after))
            self.session.add(Edit, path=path, change_type="modified", diff=diff)
        elif kind != "hand":
            is_shell = kind in ("shell", "revert")
            self.session.edit(path, before or None, after, inferred=is_shell, evidence="command")

    def _fresh(self, count):
        return [
            b"total_%d = add_up(orders, limit=%d)\n" % (n, n) for n in itertools.islice(self._numbers, count)
        ]


def busy(seed=0, **context):
    return Project(seed, **context).work(PLAIN, 2 * FEWEST_EDITS)


def blame(api, content=None, **fields):
    encoded = content and base64.b64encode(content).decode()
    return api.post("/files/blame", file_path=PATH, content_base64=encoded, **fields)["lines"]


def store(server, api):
    async def work():
        repository = Repository(repository_ids(Place(remotes=REMOTES)), "/repo")
        async with open_pool(server.database_url) as pool:
            await store_versions(pool, StoreRequest(api.space, "pro", repository, PATH))

    api.get("/code-changes", limit=1)  # waits for the views
    run(work())
    assert stored_edits(server, api)


def stored_edits(server, api):
    rows = fetch(server.database_url, "SELECT edits FROM views.file_versions WHERE space = $1", api.space)
    return sorted(edits for (edits,) in rows)


def afresh(server, deliveries):
    """A space with these events, in which nothing is stored."""
    (api := server.new_space()).deliver(*deliveries)
    return api


@pytest.mark.parametrize("seed", range(12))
def test_any_newer_edits_give_the_answer_of_a_whole_replay(server, api, seed):
    project = busy(seed).work(ANY if seed % 2 else PLAIN, 30)
    events = project.session.deliveries
    api.deliver(*events)
    store(server, api)
    sent = len(events)
    project.work(ANY if seed % 4 > 1 else PLAIN, 8).step("replace")
    api.deliver(*events[sent:])
    recorded = project.content
    project.step("hand")
    for question in ({"content": recorded}, {"line_number": 9}, {"content": project.content}):
        assert blame(api, **question) == blame(afresh(server, events), **question)


def test_a_slow_blame_is_stored_and_another_server_goes_on_without_the_old_edits(start_server):
    project, server = busy(), start_server()
    project.session.send(api := server.new_space())
    first = blame(api)
    # A request is lost while the projector is not yet listening.
    wait_until(lambda: blame(api) == first and stored_edits(server, api))
    # Were the old edits read again, the blame would fail on them.
    fetch(server.database_url, "UPDATE views.changes SET body = 'unreadable'")
    project.session.prompt("one more")
    project.session.edit(PATH, project.content, content := project.content + b"done()\n")
    project.session.send(api)
    lines = blame(start_server("--role", "api").api(api.space), content)
    assert (lines[:-1], lines[-1]["prompt"]) == (first, "one more")


def test_a_file_too_long_to_store_whole_gives_the_same_answers(server, api, monkeypatch):
    monkeypatch.setattr(stored, "_MOST_EDITS", FEWEST_EDITS)
    project = busy()
    api.deliver(*(events := project.session.deliveries))
    store(server, api)
    sizes = "SELECT length(latest) > 0, length(replay) FROM views.file_versions WHERE space = $1"
    assert list(map(tuple, fetch(server.database_url, sizes, api.space))) == [(True, 0)]
    for content in (project.content, project.work(["hand"], 1).content):
        assert blame(api, content) == blame(afresh(server, events), content)


def test_the_files_of_an_imported_clone_are_stored_before_any_blame(start_server):
    project, server = busy(source="transcript"), start_server()
    project.session.add(Commit, source="git", hash="a" * 40, files=("busy.py",))
    project.session.send(api := server.new_space())
    edits = api.get("/code-changes", file_path=PATH, limit=1000)["count"]
    assert wait_until(lambda: stored_edits(server, api)) == [edits]


@pytest.mark.parametrize("kind", [Edit, Checkpoint])
def test_an_event_that_arrives_late_is_not_missed(server, api, kind):
    project = busy()
    project.step("hand")
    project.work(PLAIN, 20)
    events = project.session.deliveries
    late = [each for each in events if isinstance(each.event, kind)][-1 if kind is Checkpoint else -3]
    api.deliver(*(each for each in events if each is not late))
    store(server, api)
    incomplete = blame(api, project.content)
    api.deliver(late)
    assert incomplete != blame(api, project.content) == blame(afresh(server, events), project.content)


def test_a_stored_version_shows_nothing_outside_the_window(start_server):
    server = start_server()
    old, new = busy(start=long_ago(days=5)), Recording(place=Place(root="/repo", remotes=REMOTES))
    new.prompt("new")
    new.edit(PATH, old.content, old.content + b"done()\n")
    (api := server.new_space()).deliver(*old.session.deliveries, *new.deliveries)
    store(server, api)
    assert server.cli("tier", api.space, "free").returncode == 0
    assert {line["prompt"] for line in blame(api)} == {None, "new"}


def test_a_teammate_sees_no_credential_in_a_stored_version(team):
    writer, reader = (team.member("busy").at("busy") for _ in range(2))
    project, token = busy(), "ghp_" + "a1" * 18
    project.session.edit(PATH, project.content, project.content + f'TOKEN = "{token}"\n'.encode())
    project.session.send(writer)
    store(team.server, writer)
    assert (token in str(blame(writer)), token in str(blame(reader))) == (True, False)


def test_forget_leaves_no_stored_version(start_server):
    project, server = busy(), start_server()
    project.session.send(api := server.new_space())
    store(server, api)
    assert server.cli("forget", "--session", project.session.session, "--yes").returncode == 0
    assert stored_edits(server, api) == []


DAMAGES = (
    lambda own: b"nonsense",
    lambda own: own[: len(own) // 2],
    lambda own: own[:-1] + bytes([own[-1] ^ 1]),  # only the checksum tells
    lambda own: zstandard.compress(pickle.dumps(7) + pickle.dumps(([], []))),
)


def test_a_damaged_version_is_passed_over_found_by_verify_and_stored_anew(start_server):
    project, server = busy(), start_server()
    project.session.send(api := server.new_space())
    store(server, api)
    contents = project.content, project.content + b"by_hand = 1\n"
    expected = [blame(api, content) for content in contents]
    [own] = fetch(server.database_url, "SELECT latest, replay FROM views.file_versions")

    def damage(how):
        fetch(server.database_url, "UPDATE views.file_versions SET latest = $1, replay = $2", *map(how, own))

    def is_mended(how):
        assert [blame(api, content) for content in contents] == expected
        [row] = fetch(server.database_url, "SELECT latest, replay FROM views.file_versions")
        return set(row).isdisjoint(map(how, own))

    damage(DAMAGES[0])
    assert server.cli("verify").returncode == 1
    for how in DAMAGES:
        damage(how)
        wait_until(partial(is_mended, how))
    assert server.cli("verify").returncode == 0


class Forgery:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (self.folder,)


def test_verify_finds_a_wrong_version_and_runs_no_code_from_one(start_server, tmp_path):
    server = start_server()
    busy().session.send(api := server.new_space())
    store(server, api)
    assert server.cli("verify").returncode == 0
    [(own,)] = fetch(server.database_url, "SELECT replay FROM views.file_versions")
    renamed = zstandard.open(io.BytesIO(own)).read().replace(b"add_up", b"sum_up")
    for wrong in (renamed, pickle.dumps(Forgery(str(tmp_path / "made")))):
        fetch(server.database_url, "UPDATE views.file_versions SET replay = $1", zstandard.compress(wrong))
        done = server.cli("verify")
        assert (done.returncode, "file_versions" in done.stdout + done.stderr) == (1, True)
    assert not (tmp_path / "made").exists()
