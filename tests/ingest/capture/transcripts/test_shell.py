import os
import subprocess

from ingest.capture.transcripts.recorder import commits_made


def test_a_commit_is_read_from_what_git_prints(tmp_path):
    (tmp_path / "a b.txt").write_text("1\n2\n")
    command = "git init -qb trunk && git add . && git -c user.name=A -c user.email=a@b commit -m 'Start [it]'"
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    output = subprocess.check_output(command, shell=True, cwd=tmp_path, env=environment, text=True)
    (commit,) = commits_made(command, output)
    assert (tmp_path / ".git/refs/heads/trunk").read_text().startswith(commit.hash)
    assert (commit.branch, commit.message, commit.files) == ("trunk", "Start [it]", ("a b.txt",))
    assert (commit.files_count, commit.insertions, commit.deletions) == (1, 2, 0)


def test_output_that_only_looks_like_a_commit_is_none():
    assert list(commits_made("cat build.log", "[main 1a2b3c4] Fix")) == []
