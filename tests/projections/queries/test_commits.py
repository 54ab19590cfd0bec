import pytest

from ingest.events.files import Commit
from tests.harness.history import Recording

HASH = "1a2b3c4d" * 5


def listed(api, **params):
    return [commit["id"] for commit in api.get("/git-commits/list", **params)["commits"]]


def test_a_commit_hooks_strings_come_back_as_arrays(api):
    sent = {
        "commit_hash": HASH,
        "commit_message": "",
        "files_changed": '["src/a.py", "\\"caf\\\\303\\\\251.txt\\""]',
        "contributing_sessions": '["s1", "s2"]',
        "contributing_immorterm_ids": "[]",
        "parent_hashes": "aaa bbb",
        "lines_added": 10,
        "is_merge": 1,
    }
    assert api.post("/git-commits", **sent) == {"status": "stored", "id": HASH}
    api.post("/git-commits", commit_hash=HASH, message="a repeat")
    [commit] = api.get("/git-commits/list")["commits"]
    expected = {
        "message": "",
        "files_changed": ["src/a.py", "café.txt"],
        "contributing_sessions": ["s1", "s2"],
        "parent_hashes": ["aaa", "bbb"],
        "insertions": 10,
        "deletions": 0,
        "is_merge": True,
    }
    assert commit.items() >= expected.items()


def test_filters_on_session_and_terminal_combine_by_or(api):
    api.post(
        "/git-commits",
        commit_hash="a",
        message="m",
        session_id="s",
        branch="main",
        files_changed=["src/a.py"],
    )
    api.post("/git-commits", commit_hash="b", message="m", immorterm_id="t", files_changed=["lib/a.py"])
    api.post(
        "/git-commits", commit_hash="c", message="m", contributing_sessions=["s"], files_changed=["data.py"]
    )
    api.post("/git-commits", commit_hash="d", message="m")
    assert listed(api, session_id="s", immorterm_id="t") == ["c", "b", "a"]
    assert listed(api, session_id="s", branch="main") == ["a"]
    assert listed(api, file_path="a.py") == ["b", "a"]
    assert listed(api, file_path="/repo/src/a.py", limit=1) == ["a"]


@pytest.mark.parametrize("imported_first", [True, False])
def test_a_transcripts_short_hash_merges_with_the_full_one(api, imported_first):
    imported = Recording("s", source="transcript")
    imported.add(Commit, hash=HASH[:7], message="subject")
    if imported_first:
        imported.send(api)
        assert listed(api) == [HASH[:7]]
    api.post("/git-commits", commit_hash=HASH, message="subject and body")
    imported.send(api)
    assert listed(api) == listed(api, session_id="s") == [HASH]
    assert api.get("/git-commits/list")["commits"][0]["session_id"] == "s"
