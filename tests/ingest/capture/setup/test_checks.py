import json
from datetime import UTC, datetime

import pytest

from tests.harness.agent import HOOK, Agent


def test_doctor_reads_an_event_back_through_each_hook_and_notices_one_that_is_broken(live, cli, repository):
    assert "Recording" in cli("install", "--agent", "claude-code", "--agent", "cursor")
    checks = json.loads(cli("doctor", "--json"))["checks"]
    assert [(check["name"], check["ok"]) for check in checks] == [
        (name, True) for name in ("server", "claude-code", "cursor", "git")
    ]
    assert live.get("/sessions")["count"] == 0

    settings = repository.root / ".cursor/hooks.json"
    settings.write_text(settings.read_text().replace(HOOK, f"true {HOOK}"))
    cli("pause")
    report = cli("doctor", code=1)
    assert "FAIL cursor       an event sent through the hook did not arrive" in report
    assert "it is paused" in report


@pytest.mark.parametrize(
    ("agent", "file", "text", "cause"),
    [
        ("codex", ".codex/config.toml", "", "does not trust this project"),
        ("codex", ".codex/config.toml", '[projects."ROOT"]\ntrust_level = "trusted"', "until you trust them"),
        ("codex", ".codex/config.toml", "features.hooks = false", "switched off"),
        ("copilot", ".copilot/config.json", '{"trustedFolders": null}', "of the wrong type"),
        (
            "gemini",
            ".gemini/trustedFolders.json",
            '{"/": "TRUST_FOLDER", "ROOT": "DO_NOT_TRUST"}',
            "not trust",
        ),
        ("gemini", ".gemini/trustedFolders.json", '{"ROOT/docs": "TRUST_PARENT"}', None),
        ("copilot", ".copilot/config.json", "{}", "does not trust this folder"),
        ("copilot", ".copilot/config.json", '// managed\n{"trustedFolders": ["ROOT"]}', None),
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}', "sets disableAllHooks"),
        ("claude-code", "../shop/.claude/settings.local.json", "// mine\n{}", "because of the comments"),
    ],
)
def test_doctor_goes_by_the_agents_own_settings(live, cli, repository, home, agent, file, text, cause):
    (home / file).parent.mkdir(exist_ok=True)
    (home / file).write_text(text.replace("ROOT", str(repository.root)))
    cli("install", "--agent", agent)
    assert (cause or f"ok   {agent}") in cli("doctor", code=1 if cause else 0)


def test_doctor_fails_in_a_subfolder_where_the_agent_would_find_no_hook(
    live, cli, repository, home, monkeypatch
):
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    (docs := repository.root / "docs").mkdir()
    cli("install", "--agent", "gemini")
    cli("doctor", cwd=docs)
    (home / ".gemini/settings.json").unlink()
    assert "it would not find its hooks" in cli("doctor", cwd=docs, code=1)


def test_doctor_notices_a_session_that_never_came_through_the_hook(live, cli, repository, home):
    def save_transcript(session, folder):
        record = {"type": "user", "uuid": session, "sessionId": session, "cwd": str(folder)}
        record |= {
            "timestamp": datetime.now(UTC).isoformat(),
            "message": {"role": "user", "content": "Hello"},
        }
        (transcripts / f"{session}.jsonl").write_text(json.dumps(record) + "\n")

    (transcripts := home / ".claude/projects/shop").mkdir(parents=True)
    save_transcript("before", repository.root)
    cli("install", "--agent", "claude-code")
    save_transcript("elsewhere", home)
    cli("doctor")
    save_transcript("missed", repository.root)
    assert "its session missed in" in cli("doctor", code=1)
    save_transcript("hooked", repository.root)
    Agent(repository.root, session_id="hooked").prompt("Hello")
    cli("doctor")


def test_doctor_fails_without_a_server(spool, cli):
    assert "No Backstory server answers" in cli("doctor", code=1)


def test_doctor_asks_for_an_install_after_a_plugin_was_changed_by_hand(live, cli, repository):
    cli("install", "--agent", "opencode")
    [plugin] = repository.root.glob(".opencode/**/*.js")
    plugin.write_text(plugin.read_text().replace('const HOOK = "', 'const HOOK = "nice " + "'))
    assert "backstory install" in cli("doctor", code=1)
