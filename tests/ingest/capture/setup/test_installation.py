import json
import os
import subprocess
import tomllib

import pytest

from ingest.capture.agents import AGENTS
from ingest.capture.hook.commits import spool_new_commits
from ingest.capture.setup.installation import follow_into, install, uninstall
from ingest.capture.worktree import find_worktree
from ingest.events.conversation import Log
from ingest.events.files import Commit
from sql.errors import BackstoryError
from tests.harness.agent import HOOK
from tests.ingest.capture.repositories import Repository

THEIRS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}, "env": {"A": "é"}}
LOGGING_HOOK = '#!/bin/sh\necho "$(basename "$0") $1 $(wc -w)" >> ../ran\nexit 0\n'


@pytest.fixture
def worktree(repository, spool):
    return find_worktree(str(repository.root))


def files_under(folder):
    """With their modes, leaving out git's data and Backstory's own."""
    return {
        path: (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes(),
        )
        for path in folder.rglob("*")
        if not {"backstory", "backstory-key"} & set(path.relative_to(folder).parts)
    }


def commit_and_amend(repository):
    repository.run("git commit -q --allow-empty -m one && git commit -q --allow-empty --amend -m two")


def test_install_keeps_what_was_there_repeats_safely_and_is_reversed_to_the_byte(worktree, repository):
    repository.write(
        {
            ".claude/settings.local.json": "\ufeff" + json.dumps(THEIRS, indent=4).replace("\n", "\r\n"),
            ".codex/config.toml": "# mine\nmodel = 'o'",
            ".cursor/hooks.json": "",
            ".git/hooks/post-commit": LOGGING_HOOK,
        }
    )
    repository.run("chmod 700 .git/hooks/post-commit && chmod 600 .claude/*")
    before, status = files_under(repository.root), repository.run("git status --porcelain -uall")
    install(worktree, AGENTS)
    installed = files_under(repository.root)
    install(worktree, AGENTS)
    assert files_under(repository.root) == installed
    assert repository.run("git status --porcelain -uall") == status

    claude = json.loads((repository.root / ".claude/settings.local.json").read_text())
    assert [group["hooks"][0]["command"] for group in claude["hooks"]["Stop"]] == [
        "say done",
        f"{HOOK} claude-code",
    ]
    codex = tomllib.loads((repository.root / ".codex/config.toml").read_text())
    assert (codex["model"], codex["mcp_servers"]["backstory"]["args"]) == ("o", ["mcp"])
    for name in (".mcp.json", ".gemini/settings.json", ".cursor/mcp.json"):
        assert json.loads((repository.root / name).read_text())["mcpServers"]["backstory"]["args"] == ["mcp"]

    uninstall(worktree, AGENTS, with_git=True)
    index = repository.root / ".git/index"
    assert files_under(repository.root) | {index: None} == before | {index: None}


def test_uninstall_keeps_what_the_user_added_since(worktree, repository):
    install(worktree, AGENTS)
    path = repository.root / ".gemini/settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"theme": "dark"}))
    uninstall(worktree, AGENTS, with_git=True)
    assert json.loads(path.read_text()) == {"theme": "dark"}


@pytest.mark.parametrize("text", ["{ // a comment", "[]", '{"hooks": {"AfterTool": 1}}'])
def test_settings_that_cannot_be_read_stop_the_install_before_any_change(worktree, repository, text):
    repository.write({".gemini/settings.json": text})
    before = files_under(repository.root)
    with pytest.raises(BackstoryError, match=r"\.gemini/settings\.json cannot be read"):
        install(worktree, AGENTS)
    assert files_under(repository.root) == before


def test_comments_stay_through_install_and_uninstall(worktree, repository):
    text = '// ours\n{\n  "theme": "dark", /* for now */\n}\n'
    repository.write({".gemini/settings.json": text})
    path = repository.root / ".gemini/settings.json"
    install(worktree, ["gemini"])
    assert path.read_text().startswith('// ours\n{\n  "theme": "dark", /* for now */\n  "hooks"')
    uninstall(worktree, ["gemini"], with_git=True)
    assert path.read_text() == text
    install(worktree, ["gemini"])
    path.write_text(path.read_text() + "// added since\n")
    uninstall(worktree, ["gemini"], with_git=True)
    assert path.read_text() == '// ours\n{\n  "theme": "dark" /* for now */\n}\n// added since\n'


def test_every_worktree_is_set_up_and_cleared(worktree, repository, tmp_path):
    repository.run("git worktree add -q ../second")
    install(find_worktree(str(tmp_path / "second")), ["cursor"])
    files = [folder / ".cursor/hooks.json" for folder in (repository.root, tmp_path / "second")]
    assert [file.exists() for file in files] == [True, True]
    uninstall(worktree, ["cursor"], with_git=True)
    assert [file.exists() for file in files] == [False, False]


def test_the_standby_hook_leaves_the_users_own_mcp_server_alone(worktree, home):
    own = {"mcpServers": {"backstory": {"command": "backstory", "args": ["mcp"]}}}
    (file := home / ".gemini/settings.json").parent.mkdir()
    file.write_text(json.dumps(own))
    install(worktree, ["gemini"])
    assert json.loads(file.read_text())["mcpServers"] == own["mcpServers"]
    uninstall(worktree, ["gemini"], with_git=True)
    assert json.loads(file.read_text()) == own


def test_the_standby_hook_records_only_away_from_the_root_of_an_installed_repository(
    worktree, repository, spool, home, tmp_path
):
    before, personal = files_under(home), Repository.create(tmp_path / "personal", {"a": "a"})
    install(worktree, ["gemini"])
    repository.run("mkdir docs && git worktree add -q ../later")
    settings = json.loads((home / ".gemini/settings.json").read_text())
    assert list(settings) == ["hooks"]
    command = settings["hooks"]["BeforeAgent"][0]["hooks"][0]["command"]
    for folder in (repository.root, repository.root / "docs", tmp_path / "later", personal.root, home):
        payload = {
            "hook_event_name": "BeforeAgent",
            "session_id": "s",
            "cwd": str(folder),
            "prompt": folder.name,
        }
        subprocess.run(command, shell=True, cwd=folder, input=json.dumps(payload), text=True, check=True)
    assert [log.content for log in spool.events(Log)] == ["docs", "later"]

    install(other := find_worktree(str(personal.root)), ["gemini"])
    install(None, ["gemini"])
    assert "--if-installed" not in (home / ".gemini/settings.json").read_text()
    uninstall(None, ["gemini"], with_git=True)
    uninstall(worktree, ["gemini"], with_git=True)
    assert json.loads((home / ".gemini/settings.json").read_text()) == settings
    uninstall(other, ["gemini"], with_git=True)
    assert files_under(home) == before


def test_install_sets_up_the_agents_that_are_present(cli, spool, home, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    (home / ".codex").mkdir()
    assert list(json.loads(cli("install", "--json"))["files"]) == ["codex", "git"]


def test_a_tracked_file_gets_no_path_of_this_machine(worktree, repository):
    repository.write({".mcp.json": "{}", ".cursor/hooks.json": "{}"})
    repository.run("git add -A && git commit -qm settings")
    install(worktree, AGENTS)
    assert "backstory-hook cursor" in repository.run("git diff")
    assert os.path.dirname(HOOK) not in repository.run("git diff")


HUSKY = {
    ".husky/_/h": 'sh -e "$(dirname "$(dirname "$0")")/$(basename "$0")" "$@"\n',
    ".husky/_/post-commit": '#!/bin/sh\n. "$(dirname "$0")/h"\n',
    ".husky/_/post-rewrite": '#!/bin/sh\n. "$(dirname "$0")/h"\n',
    ".husky/post-rewrite": LOGGING_HOOK.partition("\n")[2],
}
PYTHON_HOOK = '#!/usr/bin/env python3\nimport os\nos.system("echo post-rewrite amend $(wc -w) >> ../ran")\n'


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        ({".git/hooks/post-rewrite": LOGGING_HOOK}, "chmod +x .git/hooks/*"),
        ({".git/hooks/post-rewrite": PYTHON_HOOK}, "chmod +x .git/hooks/*"),
        ({".git/hooks/all": LOGGING_HOOK}, "chmod +x .git/hooks/all && ln -s all .git/hooks/post-rewrite"),
        ({"tools/post-rewrite": LOGGING_HOOK}, "chmod +x tools/* && git config core.hooksPath tools"),
        (HUSKY, "chmod +x .husky/_/* && git config core.hooksPath .husky/_"),
    ],
    ids=["shell", "python", "symlink", "hooksPath", "husky"],
)
def test_the_users_git_hooks_still_run_with_their_input(worktree, repository, spool, tmp_path, files, setup):
    repository.write(files)
    repository.run(setup)
    before = files_under(repository.root)
    install(worktree, [])
    uninstall(worktree, [], with_git=True)
    assert files_under(repository.root) == before
    install(worktree, [])
    commit_and_amend(repository)
    assert (tmp_path / "ran").read_text().split() == ["post-rewrite", "amend", "2"]
    assert [commit.message for commit in spool.events(Commit)] == ["one", "two"]


@pytest.mark.parametrize("where", ["--local", "--global"])
def test_install_works_where_gits_hooks_are_switched_off(worktree, repository, spool, where):
    repository.run(f"git config {where} core.hooksPath /dev/null")
    assert install(None, [])["git"] == install(worktree, [])["git"] == []
    repository.run("git commit -q --allow-empty -m one")
    spool_new_commits(worktree.root)
    assert [commit.message for commit in spool.events(Commit)] == ["one"]


def test_a_hooks_folder_that_all_repositories_share_records_only_this_one(
    worktree, repository, spool, tmp_path
):
    repository.run(f"git config --global core.hooksPath {tmp_path}/hooks")
    install(worktree, [])
    Repository.create(tmp_path / "personal", {"a": "a"})
    commit_and_amend(repository)
    assert [commit.message for commit in spool.events(Commit)] == ["one", "two"]


def test_a_global_install_follows_agents_into_repositories_and_leaves_with_them(
    worktree, repository, spool, home
):
    (home / ".claude.json").write_text('{"projects": {}}')
    assert follow_into(worktree) == []
    before = files_under(home)
    install(None, AGENTS)
    assert "backstory" in json.loads((home / ".claude.json").read_text())["mcpServers"]
    follow_into(worktree)
    commit_and_amend(repository)
    uninstall(None, AGENTS, with_git=True)
    repository.run("git commit -q --allow-empty -m three")
    assert [commit.message for commit in spool.events(Commit)] == ["one", "two"]
    assert files_under(home) == before


def test_copilots_hook_succeeds_even_when_backstory_is_gone(cli, repository):
    """Copilot denies every tool call whose hook fails."""
    cli("install", "--agent", "copilot")
    [hook] = json.loads((repository.root / ".github/hooks/backstory.json").read_text())["hooks"]["preToolUse"]
    assert repository.run(hook["command"].replace("backstory-hook", "gone") + " && echo allowed") == "allowed"
