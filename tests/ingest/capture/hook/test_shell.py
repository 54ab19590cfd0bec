import random
import stat
import time

import pytest

from ingest.capture.hook.shell.snapshot import _least_crowded_first
from ingest.events.conversation import Command
from ingest.events.files import ABSENT, Commit, Edit
from tests.harness.agent import Agent
from tests.ingest.capture.repositories import Repository

ORIGINAL = b"one\ntwo\nthree\n"


def hidden(repository, script):
    """A command whose text names none of the files that it touches."""
    (repository.root.parent / "script.sh").write_text(script)
    return "sh ../script.sh"


def test_clean_dirty_staged_and_untracked_files_are_all_seen_exactly(agent, spool, repository):
    repository.write({"dirty": "a\n", "staged": "a\n", "gone": b"\x00\xff", "same": "a\n"})
    repository.run(
        "git add -A && git commit -qm more && echo b | tee -a dirty staged > loose && git add staged"
    )
    index = (repository.root / ".git/index").read_bytes()
    script = (
        "perl -pi -e s/two/2/ app.py; echo c | tee -a dirty staged loose; rm gone; touch same empty; exit 3"
    )
    agent.shell(hidden(repository, script))
    assert spool.contents() == {
        "app.py": (ORIGINAL, b"one\n2\nthree\n"),
        "dirty": (b"a\nb\n", b"a\nb\nc\n"),
        "staged": (b"a\nb\n", b"a\nb\nc\n"),
        "loose": (b"b\n", b"b\nc\n"),
        "gone": (b"\x00\xff", None),
        "empty": (None, b""),
    }
    assert all(edit.inferred and not edit.overlapped for edit in spool.events(Edit))
    assert spool.events(Command)[0].exit_code == 3
    assert (repository.root / ".git/index").read_bytes() == index


def test_moves_copies_modes_and_symlinks(agent, spool, repository):
    repository.write({"pkg/a.py": "a\n", "pkg/b.py": "a\n", "run": "x\n"})
    repository.run("ln -s run link && git add -A && git commit -qm more && sleep 0.05")
    agent.shell(hidden(repository, "git mv pkg lib; cp app.py copy.py; chmod +x run; ln -sfn app.py link"))
    edits = spool.edits()
    assert (edits["pkg/b.py"].change_type, edits["lib/b.py"].before) == ("deleted", ABSENT)
    assert edits["lib/b.py"].moved_from == str(repository.root / "pkg/b.py")
    assert edits["copy.py"].moved_from is None
    assert (edits["run"].mode_before, edits["run"].mode_after, edits["run"].patch) == (0o100644, 0o100755, [])
    assert spool.contents()["link"] == (b"run", b"app.py")
    assert stat.S_ISLNK(edits["link"].mode_before)


def test_line_ends_that_git_converts_are_recorded_as_they_were_on_disk(agent, spool, repository):
    files = {"crlf": b"a\r\nb\r\n", "lf": b"a\nb\n", "mixed": b"a\r\nb\n"}
    repository.write(files)
    repository.run("git config core.autocrlf true && git add -A && git commit -qm more")
    agent.shell(hidden(repository, "echo c | tee -a crlf lf mixed") + " mixed")
    assert spool.contents() == {name: (content, content + b"c\n") for name, content in files.items()}


def test_bytes_that_git_cannot_give_back_are_not_guessed(agent, spool, repository):
    repository.write({"mixed": b"a\r\nb\nc\n"})
    repository.run("git config core.autocrlf true && git add -A && git commit -qm more")
    agent.shell("find . -name 'mix*' | xargs perl -pi -e s/c/d/")
    assert (spool.edits()["mixed"].before, spool.edits()["mixed"].patch) == (None, None)


@pytest.fixture
def history(repository):
    """A branch `other` that changed app.py and added a file, and a stash."""
    repository.run(
        "git switch -qc other && perl -pi -e s/one/ONE/ app.py && echo x > theirs && git add -A"
        " && git commit -qm other && git switch -q main && echo y > mine && git add -A && git commit -qm mine"
        " && echo z | tee -a mine > loose && git stash -qu"
    )
    return repository


@pytest.mark.parametrize(
    "command",
    [
        "git checkout -q other",
        "git pull -q --no-rebase . other",
        "git rebase -q other",
        "git reset -q --hard other",
        "git stash pop",
        "git stash apply",
        "git cherry-pick other",
        "git checkout other -- app.py && git commit -qm taken",
        "git merge --squash other && git commit -qm squashed",
    ],
)
def test_what_git_brings_in_is_not_the_agents_work(agent, spool, history, command):
    before = history.run("cat *")
    agent.shell(f"{command} && echo generated > own")
    assert history.run("rm own; cat *") != before
    assert list(spool.edits()) == ["own"]


def test_stashing_conflicts_and_git_inside_a_script_are_not_either(agent, spool, history):
    history.run("echo dirty >> app.py && echo u > untracked")
    agent.shell("git stash -u; sync -f .")
    history.run("perl -pi -e s/one/uno/ app.py && git commit -qam clash")
    agent.shell("git merge other; sync -f .")
    history.run("git merge --abort")
    agent.shell(hidden(history, "git checkout other"))
    assert spool.edits() == {}


@pytest.mark.parametrize(
    ("command", "before"),
    [
        ("git checkout -qb new && perl -pi -e s/two/2/ app.py && git commit -qam two", ORIGINAL),
        ("perl -pi -e s/two/2/ app.py && git stash -q && git stash pop -q", ORIGINAL),
        ("git switch -qc new && perl -pi -e s/two/2/ app.py && git add -A", ORIGINAL),
        ("git checkout -q other && perl -pi -e s/two/2/ app.py", ORIGINAL.replace(b"one", b"ONE")),
    ],
)
def test_an_edit_in_the_same_command_as_git_is_still_the_agents(agent, spool, history, command, before):
    agent.shell(command)
    assert spool.contents() == {"app.py": (before, before.replace(b"two", b"2"))}


def test_hand_edits_that_git_carries_across_a_pull_stay_the_users(agent, spool, history):
    history.run("echo by hand >> app.py")
    agent.shell("git pull -q --rebase --autostash . other && touch own")
    assert list(spool.edits()) == ["own"]


def test_a_checkout_is_noticed_without_a_reflog(agent, spool, history):
    history.run("git config core.logAllRefUpdates false && rm -r .git/logs")
    agent.shell(hidden(history, "git checkout other && touch own"))
    assert list(spool.edits()) == ["own"]


def test_a_file_that_only_stops_being_ignored_was_not_added(agent, spool, repository):
    repository.write({"build/old.js": "x\n"})
    time.sleep(0.05)  # file times are coarse, so one written in the last tick may be the command's
    agent.shell(": > .gitignore")
    assert list(spool.edits()) == [".gitignore"]


def test_another_sessions_edit_is_not_claimed(agent, spool, repository):
    call = agent.begin("Bash", command="./tool app.py made")
    Agent(repository.root).edit("app.py", "one", "1")
    repository.write({"made": "x\n"})
    agent.finish(call)
    assert [(edit.tool_name, edit.overlapped) for edit in spool.events(Edit)] == [
        ("Edit", False),
        ("Bash", False),
    ]


def test_of_two_commands_at_once_a_file_goes_to_the_one_that_names_it(agent, spool, repository):
    other = Agent(repository.root)
    first, second = agent.begin("Bash", command="./tool a both"), other.begin("Bash", command="./tool b both")
    other.begin("Write", file_path="being-written")
    repository.write(dict.fromkeys(("a", "b", "both", "neither", "being-written"), "x\n"))
    agent.finish(first)
    other.finish(second)

    def recorded(call):
        edits = [edit for edit in spool.events(Edit) if edit.tool_use_id == call["tool_use_id"]]
        return {edit.path.rpartition("/")[2]: (edit.evidence, edit.overlapped) for edit in edits}

    assert recorded(first) == {"a": ("command", False), "both": ("command", True), "neither": ("none", False)}
    assert recorded(second) == {"b": ("command", False), "both": ("command", True)}


def test_a_background_command_overlaps_in_its_own_files_until_its_session_ends(agent, spool, repository):
    other = Agent(repository.root)
    other.finish(other.begin("Bash", command="./watch site", run_in_background=True))
    agent.shell("mkdir site; date | tee site/during apart")
    other.send("SessionEnd")
    agent.shell("date > site/after")
    assert [name for name, edit in spool.edits().items() if edit.overlapped] == ["site/during"]


def test_a_command_that_reaches_into_a_sibling_worktree(agent, spool, repository):
    repository.run("git worktree add -q ../sibling")
    agent.shell("cd ../sibling && perl -pi -e s/one/1/ *.py")
    assert spool.edits()["app.py"].branch == "sibling"


def test_a_repository_without_commits(spool, tmp_path, repository):
    repository.run("git init -q ../new")
    Agent(tmp_path / "new").shell("echo a > a && git add a && git commit -qm first && echo b > b")
    assert spool.contents() == {"a": (None, b"a\n"), "b": (None, b"b\n")}


def test_random_commands_are_recorded_as_exactly_what_changed_on_disk(agent, spool, repository):
    chance, names = random.Random(7), ["app.py", "a b", "d/e", "d/ü", "f"]
    steps = [
        "echo $RANDOM >> {}",
        "rm -f {}",
        "mv {} {}",
        "cp {} {}",
        ": > {}",
        "git add -A",
        "git commit -qam c",
    ]

    def on_disk():
        return {name: path.read_bytes() for name in names if (path := repository.root / name).exists()}

    for _ in range(8):
        lines = [chance.choice(steps).format(*map(repr, chance.sample(names, 2))) for _ in range(4)]
        before = on_disk()
        call = agent.shell(hidden(repository, "mkdir -p d\n" + "\nmkdir -p d\n".join(lines)))
        after, contents = on_disk(), spool.contents()
        recorded = {name: contents[name] for name, edit in spool.edits().items() if edit.tool_use_id == call}
        changed = {name for name in names if before.get(name) != after.get(name)}
        assert recorded == {name: (before.get(name), after.get(name)) for name in changed}, lines


def test_a_repository_that_keeps_its_references_in_a_reftable(newer_tools, spool, repository, tmp_path):
    if not repository.run("git init --ref-format=reftable ../table", check=False):
        pytest.skip("this git is older than 2.45")
    table, agent = Repository(tmp_path / "table"), Agent(tmp_path / "table")
    table.run("echo a > a && git add a && git commit -qm start && echo mine | tee -a a > b && git stash -qu")
    agent.shell(hidden(table, "git stash pop") + " && ./tool a b")
    assert spool.edits() == {}
    agent.shell("echo more >> a && git commit -qam more")
    assert spool.contents() == {"a": (b"a\nmine\n", b"a\nmine\nmore\n")}
    assert spool.events(Commit)[0].contributing_sessions == (agent.session_id,)


def test_files_that_git_is_told_not_to_look_at_are_seen(agent, spool, repository):
    repository.run(
        "git update-index --assume-unchanged app.py && git update-index --skip-worktree .gitignore"
    )
    agent.shell("git ls-files | xargs perl -pi -e s/[eu]/x/")
    assert spool.contents() == {
        "app.py": (ORIGINAL, b"onx\ntwo\nthrxe\n"),
        ".gitignore": (b"build/\n", b"bxild/\n"),
    }
    assert repository.run("git ls-files -v") == "S .gitignore\nh app.py"


def test_each_repository_in_a_folder_of_several_is_watched(spool, repository, tmp_path):
    Repository.create(tmp_path / "group/lib", {"lib.py": "one\n"})
    Agent(tmp_path).shell("find . -name '*.py' | xargs perl -pi -e s/one/1/")
    assert {name: edit.evidence for name, edit in spool.edits().items()} == dict.fromkeys(
        ("app.py", "lib.py"), "command"
    )


def test_a_filter_that_keeps_the_size_does_not_put_gits_bytes_in_the_record(agent, spool, repository):
    repository.run(
        "git config filter.r.clean 'tr a-z n-za-m'; git config filter.r.smudge 'tr a-z n-za-m';"
        "echo '*.dat filter=r' > .gitattributes; echo hello > x.dat; git add -A; git commit -qm filtered"
    )
    agent.shell("find . -name '*.dat' | xargs perl -pi -e s/h/j/")
    assert spool.contents() == {"x.dat": (b"hello\n", b"jello\n")}


def test_real_edits_come_before_a_generated_tree():
    names = _least_crowded_first(
        [*(f"a/gen/{number}.js" for number in range(9)), "a/main.js", "package.json"]
    )
    assert names[:2] == ["package.json", "a/main.js"]


@pytest.mark.parametrize("command", ["pytest", "./seed dev.db", "./pack dist"])
def test_what_is_rewritten_on_every_run_stops_being_stored(agent, spool, repository, command):
    sizes = []
    for run in range(5):
        call = agent.begin("Bash", command=command)
        name = f"dist/{run}.js" if "dist" in command else "dev.db"
        repository.write({name: random.Random(run).randbytes(3_000_000)})
        agent.finish(call)
        sizes.append(sum(path.stat().st_size for path in spool.folder.glob("queues/*/events/*")))
    assert sizes[4] - sizes[2] < 10_000
    assert len(spool.events(Edit)) == 5
    assert (spool.events(Edit)[0].patch is None) == (command == "pytest")
