import shutil

import pytest

from ingest.capture.hook.commits import spool_new_commits
from ingest.capture.preferences import pause, resume
from ingest.capture.setup.installation import install, uninstall
from ingest.capture.worktree import find_worktree
from ingest.events.files import Commit, Edit
from tests.harness.agent import Agent
from tests.ingest.capture.repositories import Repository


@pytest.fixture(autouse=True)
def git_hooks(repository, spool):
    install(find_worktree(str(repository.root)), [])


def sessions_of_head(repository, spool):
    head = repository.run("git rev-parse HEAD")
    return set([commit for commit in spool.events(Commit) if commit.hash == head][-1].contributing_sessions)


def test_a_commit_names_just_the_sessions_whose_lines_it_holds(agent, spool, repository):
    other, overruled = Agent(repository.root), Agent(repository.root)
    overruled.edit("app.py", "three", "drei")
    repository.run("git checkout app.py")
    agent.edit("app.py", "one", "uno")
    other.write("later é.py", "x = 1\n")
    repository.run("git commit -qam 'First' -m 'Why.'")
    (commit,) = spool.events(Commit)
    assert (commit.message, commit.files, commit.insertions) == ("First\n\nWhy.", ("app.py",), 1)
    assert commit.contributing_sessions == (agent.session_id,)
    repository.run("echo uno >> app.py && git add -A && git commit -qm second")
    assert sessions_of_head(repository, spool) == {other.session_id}
    assert spool.events(Commit)[-1].files == ("app.py", "later é.py")


def test_work_committed_in_a_sibling_worktree_keeps_its_session(agent, spool, repository, tmp_path):
    repository.run("git worktree add -q ../sibling")
    agent.edit("app.py", "one", "uno")
    sibling = Repository(tmp_path / "sibling")
    sibling.run("cp ../shop/app.py . && git commit -qam copied")
    assert sessions_of_head(sibling, spool) == {agent.session_id}


def test_amend_rebase_and_squash_carry_the_sessions_over(agent, spool, repository):
    other = Agent(repository.root)
    repository.run("git branch base && git switch -qc work")
    agent.write("a.py", "a = 1\n")
    repository.run(
        "git add -A && git commit -qm a && echo 'b = 2' > a.py && git commit -qa --amend -m amended"
    )
    assert sessions_of_head(repository, spool) == {agent.session_id}
    other.write("c.py", "c = 3\n")
    repository.run("git add -A && git commit -qm c")
    repository.run("git switch -q main && git commit -q --allow-empty -m ahead && git rebase -q main work")
    assert sessions_of_head(repository, spool) == {other.session_id}
    repository.run("GIT_SEQUENCE_EDITOR='sed -i.old 2s/pick/squash/' git rebase -qi main")
    assert sessions_of_head(repository, spool) == {agent.session_id, other.session_id}
    repository.run("git switch -q base && git merge -q --squash work && git commit -qm squashed")
    assert other.session_id in sessions_of_head(repository, spool)


def test_a_command_that_edits_and_commits_is_credited_on_the_server(live, repository):
    agent = Agent(repository.root)
    agent.shell("perl -pi -e s/one/uno/ app.py && git commit -qam translated")
    (commit,) = live.get("/git-commits/list", session_id=agent.session_id)["commits"]
    assert (commit["message"], commit["contributing_sessions"]) == ("translated", [agent.session_id])


def messages(spool):
    return list({commit.hash: commit.message for commit in spool.events(Commit)}.values())


def test_commits_are_picked_up_when_a_hook_manager_has_replaced_the_hooks(agent, spool, repository):
    repository.run("cd .git/hooks && for h in post-commit post-rewrite; do mv $h $h.old; done")
    repository.run("git clone -q . ../other && git -C ../other commit -q --allow-empty -m fetched")
    agent.edit("app.py", "one", "uno")
    repository.run("git commit -qam mine")
    first = repository.run("git rev-parse HEAD")
    agent.edit("app.py", "two", "dos")
    assert (messages(spool), sessions_of_head(repository, spool)) == (["mine"], {agent.session_id})
    repository.run("git pull -q --rebase --autostash ../other main")
    spool_new_commits(str(repository.root))
    assert (messages(spool), spool.events(Commit)[-1].replaces) == (["mine", "mine"], (first,))

    uninstall(find_worktree(str(repository.root)), [], with_git=True)
    repository.run("git commit -qam later")
    spool_new_commits(str(repository.root))
    assert messages(spool) == ["mine", "mine"]
    assert not list(repository.root.glob(".git/hooks/*.old"))


def test_a_commit_made_during_a_pause_is_not_picked_up_afterwards(agent, spool, repository):
    pause(None)
    repository.run("git commit -q --allow-empty -m private")
    resume(None)
    agent.prompt("Carry on")
    assert messages(spool) == []


def test_a_submodules_commits_are_recorded_too(agent, spool, repository):
    repository.run("git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib lib")
    install(find_worktree(str(repository.root)), [])
    agent.shell("find . -name app.py | xargs perl -pi -e s/one/uno/")
    repository.run("git -C lib commit -qam inner")
    assert sessions_of_head(Repository(repository.root / "lib"), spool) == {agent.session_id}


def test_jj_is_recorded_as_git_is(newer_tools, agent, spool, repository, monkeypatch):
    if not shutil.which("jj"):
        pytest.skip("jj is not installed")
    monkeypatch.setenv("JJ_USER", "Test")
    monkeypatch.setenv("JJ_EMAIL", "test@example.com")
    repository.run("jj git init --colocate")
    agent.shell("perl -pi -e s/one/uno/ app.py && jj commit -m translated")
    assert (messages(spool), sessions_of_head(repository, spool)) == (["translated"], {agent.session_id})
    agent.shell("jj new @-- && ./tool app.py")
    assert len(spool.events(Edit)) == 1

    repository.run("jj workspace add ../second")
    Agent(repository.root.with_name("second")).shell("perl -pi -e s/two/dos/ *.py && jj commit -m second")
    assert spool.contents()["app.py"] == (b"one\ntwo\nthree\n", b"one\ndos\nthree\n")
    assert messages(spool) == ["translated", "second"]
