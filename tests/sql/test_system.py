"""The branches that macOS takes, forced on any system."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unicodedata import normalize

import pytest

from ingest.capture.transcripts.rules import ImportRules
from ingest.events.delivery import Delivery
from ingest.events.files import Edit
from sql import system

LAUNCHER = Path(__file__).parents[2] / "ingest/capture/backstory-hook"


@pytest.fixture
def folding(monkeypatch):
    """Makes the file system ignore letter case and Unicode form, as macOS's does by default."""
    lstat = os.lstat

    def found(path):
        folder, name = os.path.split(path)
        if not name:
            return path
        folder = found(folder)
        listed = {normalize("NFC", one.lower()): one for one in os.listdir(folder)}
        return os.path.join(folder, listed.get(normalize("NFC", name.lower()), name))

    monkeypatch.setattr(
        os, "lstat", lambda path, **options: lstat(path if options else found(os.fspath(path)), **options)
    )


def test_a_file_has_one_spelling_where_the_file_system_folds_names(tmp_path, folding):
    (tmp_path / "Docs").mkdir()
    (tmp_path / "Docs/Cafe\u0301.md").touch()
    for name in ("docs/caf\u00e9.MD", "DOCS/cafe\u0301.md", "Docs/Cafe\u0301.md"):
        assert system.spelled_on_disk(f"{tmp_path}/{name}") == f"{tmp_path}/Docs/Caf\u00e9.md"
    assert system.spelled_on_disk(f"{tmp_path}/docs/New.md") == f"{tmp_path}/Docs/New.md"


def test_an_import_records_one_history_for_both_spellings(tmp_path, folding, monkeypatch):
    monkeypatch.setenv("BACKSTORY_HOME", str(tmp_path / "home"))
    (tmp_path / "README.md").touch()
    edits = [Edit(path=f"{tmp_path}/{name}", change_type="modified") for name in ("readme.md", "README.md")]
    selected = ImportRules().select([Delivery(event=edit, id="1") for edit in edits])
    assert [delivery.event.path for delivery in selected] == [f"{tmp_path}/README.md"] * 2


def test_names_stay_apart_where_the_file_system_keeps_them_apart(tmp_path):
    names = ["Makefile", "makefile", "caf\u00e9", "cafe\u0301"]
    for name in names:
        (tmp_path / name).touch()
    spellings = {system.spelled_on_disk(f"{tmp_path}/{name}") for name in names}
    assert len(spellings) == len(os.listdir(tmp_path))


def test_macos_is_told_to_flush_the_drives_cache(tmp_path, monkeypatch):
    commands = []
    monkeypatch.setenv("BACKSTORY_PLATFORM", "darwin")
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: commands.append(command))
    system.sync_folder(tmp_path)
    assert commands == [getattr(fcntl, "F_FULLFSYNC", 51)]


@pytest.mark.parametrize("has_space", [False, True])
def test_the_hook_runs_from_any_folder_and_through_a_link(tmp_path, has_space):
    folder = tmp_path / ("my tools" if has_space else "tools")
    folder.mkdir()
    (folder / "venv").symlink_to(sys.prefix)
    python = folder / "venv/bin/python"
    # The two ways in which pip and uv begin a launcher.
    start = f"#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''\n" if has_space else f"#!{python}\n"
    (folder / "backstory").write_text(f"{start}import sys\n")
    hook = Path(shutil.copy(LAUNCHER, folder))
    hook.chmod(0o755)
    (tmp_path / "link").symlink_to(hook)
    for command in ([hook], [tmp_path / "link"], [python, hook]):
        assert subprocess.check_output([*command, "--help"]).startswith(b"Usage: backstory-hook")
