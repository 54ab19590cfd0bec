import json
import shutil
from datetime import UTC, datetime

import pytest

from ingest.capture import preferences
from ingest.capture.private_files import digest, save, spool_path
from ingest.capture.transcripts.rules import ImportRules
from ingest.capture.worktree import find_worktree
from ingest.events.base import Place
from ingest.events.conversation import Command
from ingest.events.delivery import Delivery
from ingest.events.files import Edit
from tests.harness.agent import Agent, run_hook
from tests.harness.server import wait_until
from tests.ingest.capture.repositories import Repository
from tests.ingest.capture.transcripts.builders import busy_gemini, events, read


class TranscribedAgent(Agent):
    """Keeps a transcript too, as Claude Code does."""

    def __init__(self, folder, transcripts):
        super().__init__(folder)
        transcripts.mkdir(parents=True, exist_ok=True)
        self.transcript = transcripts / f"{self.session_id}.jsonl"
        self.shared["transcript_path"] = str(self.transcript)
        self.records = 0

    def note(self, kind, message, **fields):
        self.records += 1
        record = {"type": kind, "uuid": f"{self.session_id}-{self.records}", "sessionId": self.session_id}
        record |= {"cwd": str(self.folder), "timestamp": datetime.now(UTC).isoformat(), "message": message}
        with self.transcript.open("a") as file:
            print(json.dumps(record | fields), file=file)

    def say(self, *blocks):
        usage = {"input_tokens": 10, "output_tokens": 5}
        message_id = f"{self.session_id}-m{self.records}"
        self.note("assistant", {"id": message_id, "model": "claude-x", "usage": usage, "content": blocks})

    def use(self, call_id, tool, request, result, output="ok"):
        self.say({"type": "tool_use", "id": call_id, "name": tool, "input": request})
        block = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        self.note("user", {"content": [block]}, toolUseResult=result)

    def turn(self, prompt, name):
        self.note("user", {"content": prompt}, promptId=self.prompt(prompt))
        path, content = str(self.folder / name), f"{prompt} content\n"
        result = {"type": "create", "filePath": path, "content": content}
        self.use(self.write(name, content), "Write", {"file_path": path, "content": content}, result)
        self.use(self.shell(f"cat {name}"), "Bash", {"command": f"cat {name}"}, {"stdout": content}, content)

    def stop(self, live):
        """Returns once the background import has brought the one reply that only the transcript has."""
        for text in ("thinking aloud", "done"):
            self.say({"type": "text", "text": text})
        self.send("Stop", last_assistant_message="done")
        wait_until(lambda: "thinking aloud" in logged(live))


def logged(api):
    return [log["content"] for log in reversed(api.get("/terminal-logs/list", limit=100)["logs"])]


def changed(api):
    return [change["file_path"].rpartition("/")[2] for change in api.get("/code-changes")["changes"]]


@pytest.fixture
def transcribed(live, repository, home):
    return TranscribedAgent(repository.root, home / ".claude/projects/shop")


def test_the_import_after_a_turn_adds_only_what_hooks_are_not_told(transcribed, live, monkeypatch):
    monkeypatch.setenv("BACKSTORY_SESSION", "reforged")
    transcribed.turn("first", "a.txt")
    transcribed.stop(live)
    assert sorted(logged(live)) == ["$ cat a.txt\nfirst content", "done", "first", "thinking aloud"]
    assert changed(live) == ["a.txt"]
    assert [session["session_id"] for session in live.get("/sessions")["sessions"]] == ["reforged"]


@pytest.mark.parametrize(("link", "target", "name"), [("b.md", "docs/a.md", "b.md"), ("b", "docs", "b/a.md")])
def test_an_edit_through_a_symlink_is_recorded_once(transcribed, live, repository, link, target, name):
    repository.write({"docs/a.md": "old\n"})
    (repository.root / link).symlink_to(target)
    transcribed.turn("first", name)
    transcribed.stop(live)
    assert [each["file_path"] for each in live.get("/code-changes")["changes"]] == [
        f"{repository.root}/docs/a.md"
    ]


def test_an_edit_stays_with_a_file_that_became_a_symlink_later(repository):
    (link := repository.root / "b.md").symlink_to("a.md")
    edit = Edit(path=str(link), change_type="added")
    [delivery] = ImportRules().select(
        [Delivery(event=edit, id="1", timestamp=datetime(2020, 1, 1, tzinfo=UTC))]
    )
    assert delivery.event.path == str(link)


def test_no_import_brings_in_what_was_paused_or_ignored(transcribed, live, repository, cli):
    repository.write({".backstoryignore": "private.txt\n"})
    cli("pause")
    transcribed.turn("paused", "a.txt")
    cli("resume")
    transcribed.turn("ignored", "private.txt")
    transcribed.stop(live)
    assert "Left out" in cli("import", transcribed.transcript)
    assert changed(live) == []
    assert "ignored" in logged(live)
    assert not any("paused" in text or "content" in text for text in logged(live))


def test_a_path_through_a_symlink_does_not_let_ignored_files_in(repository):
    repository.write({".gitignore": "*.log\n"})
    (repository.root / "link").symlink_to(".")
    edits = [Edit(path=f"{repository.root}/{name}", change_type="added") for name in ("a.log", "link/b", "c")]
    selected = ImportRules().select([Delivery(event=edit, id="1") for edit in edits])
    assert [delivery.event for delivery in selected] == edits[1:]


def test_a_pause_outlives_its_repository(repository):
    worktree = find_worktree(str(repository.root))
    preferences.pause(worktree)
    preferences.resume(worktree)
    shutil.rmtree(repository.root)
    assert len(preferences.pauses_at(str(repository.root / "src"), None)) == 1
    assert preferences.pauses_at(str(repository.root.parent), None) == []


def test_a_team_gets_only_enrolled_repositories_and_named_transcripts(transcribed, live, cli, tmp_path):
    personal = TranscribedAgent(Repository.create(tmp_path / "diary").root, transcribed.transcript.parent)
    personal.note("user", {"content": "personal"})
    transcribed.note("user", {"content": "work"})
    cli("import")
    assert logged(live) == ["work"]
    cli("import", personal.transcript)
    assert logged(live) == ["personal", "work"]


def test_work_in_a_windows_folder_is_not_taken_for_the_enrolled_repository(
    transcribed, live, cli, repository
):
    transcribed.note("user", {"content": "personal"}, cwd="C:\\Users\\ada\\diary")
    transcribed.note("user", {"content": "work"})
    cli("import")
    assert logged(live) == ["work"]


def test_every_spelling_of_an_ignored_path_is_left_out(repository):
    (repository.root / ".gitignore").write_text("build/\n")
    paths = [f"{repository.root}{name}" for name in ("//build/x", "/build/x", "/src/x")]
    deliveries = [Delivery(event=Edit(path=path, change_type="added"), id=path) for path in paths]
    assert [delivery.id for delivery in ImportRules().select(deliveries)] == paths[2:]


@pytest.mark.parametrize(
    ("folder", "command", "is_kept"),
    [
        ("/Users/ada/.docker", "cat config.json", False),
        ("/Users/ada/.config", "cd gh && cat hosts.yml", False),
        ("/Users/ada/shop/.worktrees/1", "cat config.json", True),
    ],
)
def test_a_secret_file_is_known_by_its_folder_on_another_machine(home, folder, command, is_kept):
    event = Command(command=command, output="text", place=Place(cwd=folder))
    [delivery] = ImportRules().select([Delivery(event=event, id="1")])
    assert (delivery.event.output == "text") == is_kept


@pytest.mark.parametrize("is_old", [True, False])
def test_gemini_edits_that_the_first_releases_hook_recorded_are_not_imported_again(
    spool, repository, tmp_path, is_old
):
    chat = busy_gemini()
    session = chat.records[0]["sessionId"]
    if is_old:
        save(spool_path("sessions", digest(session)), {"prompt_id": "p"})
    run_hook(
        "gemini",
        {"hook_event_name": "BeforeAgent", "session_id": session, "prompt": "fix it"},
        cwd=repository.root,
    )
    kept = ImportRules().select(read(chat.save(tmp_path / "chat.jsonl")))
    assert len(events(kept, Edit)) == (not is_old)
