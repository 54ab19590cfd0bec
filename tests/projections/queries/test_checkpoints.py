import base64
import gzip
import hashlib
from itertools import pairwise

import pytest

from ingest.events.files import Checkpoint
from tests.harness.history import Recording

PATH = "/repo/src/a.py"


def reconstruct(api, **params):
    reply = api.request("GET", "/file-checkpoints/reconstruct", {"file_path": "src/a.py", **params})
    return reply.json() if reply.is_success else reply.status_code


def plan(api, **body):
    return {file["file_path"]: file for file in api.post("/file-checkpoints/revert", **body)["files"]}


def test_only_a_sessions_first_posted_checkpoint_is_kept(api):
    packed = base64.encodebytes(gzip.compress(b"first\r\n" * 500)).decode()
    first = api.post(
        "/file-checkpoints", file_path=PATH, session_id="s", content_base64=packed, content="loses"
    )
    again = api.post("/file-checkpoints", file_path=PATH, session_id="s", content="second")
    assert first == {"status": "stored", "action": "stored", "file_path": PATH}
    assert again == {"status": "deduped", "action": "skipped", "file_path": PATH}
    assert reconstruct(api, session_id="s").items() >= {"content": "first\r\n" * 500, "exact": False}.items()
    api.post("/file-checkpoints", file_path=PATH, session_id="later", content="")
    assert reconstruct(api)["content"] == ""
    assert reconstruct(api, session_id="unknown") == 404


def test_an_edits_hash_confirms_a_posted_checkpoint(api):
    before = hashlib.sha256(b"old").hexdigest()[:16]
    api.post("/code-changes", file_path=PATH, change_type="edit", session_id="s", before_hash=before)
    api.post("/file-checkpoints", file_path=PATH, session_id="s", content="old")
    assert reconstruct(api, session_id="s")["exact"] is True


def test_dedup_links_a_git_ref_and_keeps_the_content(api):
    asked = {"file_path": "src/a.py", "session_id": "s"}
    assert api.post("/file-checkpoints/dedup", **asked, git_ref="x") == {
        "exists": False,
        "should_store": True,
    }
    api.post("/file-checkpoints", file_path=PATH, session_id="s", content="kept", change_type="modified")
    assert api.post("/file-checkpoints/dedup", **asked) == {"exists": True, "should_store": False}
    assert api.post("/file-checkpoints/dedup", **asked, git_ref="abc~1:src/a.py")["action"] == "deduped"
    [checkpoint] = api.get("/file-checkpoints/query", file_path="src/a.py")["checkpoints"]
    assert (checkpoint["checkpoint_type"], checkpoint["git_ref"]) == ("git_ref", "abc~1:src/a.py")
    assert reconstruct(api, session_id="s")["content"] == "kept"


def test_a_git_ref_alone_gives_no_content(api):
    api.post("/file-checkpoints", file_path=PATH, session_id="s", git_ref="abc:src/a.py")
    assert reconstruct(api, session_id="s").items() >= {"content": None, "git_ref": "abc:src/a.py"}.items()
    assert plan(api, session_id="s")[PATH]["action"] == "unavailable"


def test_every_version_comes_back_byte_for_byte_in_any_order_of_arrival(api):
    versions = [b"\xff\xfe\x00one\r\n", b"\xff\xfe\x00one\r\ntwo", b"", b"three\n"]
    recording = Recording("s")
    changes = [recording.edit(PATH, before, after) for before, after in pairwise(versions)]
    api.deliver(*reversed(recording.deliveries))
    replies = [reconstruct(api, session_id="s"), *(reconstruct(api, change_id=change) for change in changes)]
    contents = [
        base64.b64decode(r["content_base64"]) if r["content"] is None else r["content"].encode()
        for r in replies
    ]
    assert contents == versions
    assert all(reply["exact"] for reply in replies)
    listed = api.get("/file-checkpoints/versions", file_path="a.py")
    assert [(v["change_id"], v["has_checkpoint"]) for v in listed["versions"]] == [
        (c, True) for c in changes[::-1]
    ]
    assert listed["checkpoint_count"] == 1


@pytest.mark.parametrize(("midway", "expected"), [(b"b\n", "a\n"), (b"edited by hand\n", None)])
def test_a_checkpoint_from_mid_session_serves_only_if_patches_lead_back(api, midway, expected):
    recording = Recording("s")
    recording.edit(PATH, b"a\n", b"b\n")
    del recording.deliveries[0]
    recording.add(Checkpoint, path=PATH, content=midway, tool_use_id="next")
    recording.send(api)
    reply = reconstruct(api, session_id="s")
    assert reply == 404 if expected is None else reply["content"] == expected


def test_a_patch_that_does_not_give_its_hash_is_not_served(api):
    recording = Recording("s")
    change = recording.edit(PATH, b"a\n", b"b\n")
    recording.deliveries[-1].event.after = "0" * 64
    recording.send(api)
    assert reconstruct(api, change_id=change) == 404


def test_a_revert_plans_each_file_and_names_later_work(api):
    recording = Recording("s")
    recording.edit(PATH, b"a\n", b"b\n")
    recording.edit("/repo/new.py", None, b"new\n")
    recording.edit("/repo/gone.py", b"gone\n", None)
    recording.edit("/repo/.env", b"A=1\n", b"A=2\n")
    recording.send(api)
    later = api.post("/code-changes", file_path=PATH, change_type="edit", session_id="other")["id"]
    files = plan(api, session_id="s")
    assert {path: (file["action"], file["content"]) for path, file in files.items()} == {
        PATH: ("restore", "a\n"),
        "/repo/new.py": ("delete", None),
        "/repo/gone.py": ("restore", "gone\n"),
        "/repo/.env": ("unavailable", None),
    }
    assert [change["id"] for change in files[PATH]["later_changes"]] == [later]
    assert plan(api, session_id="s", dry_run=False) == files
    assert reconstruct(api, session_id="s", file_path="new.py") == 404
    assert api.request("POST", "/file-checkpoints/revert", json={"session_id": "unknown"}).status_code == 404


def test_a_terminals_revert_goes_back_before_its_first_session(api):
    for session, content in (("one", "oldest"), ("two", "newer")):
        api.post("/sessions", session_id=session, immorterm_id="t")
        api.post("/code-changes", file_path=PATH, change_type="edit", session_id=session)
        api.post("/file-checkpoints", file_path=PATH, session_id=session, content=content)
    assert plan(api, immorterm_id="t")[PATH].items() >= {"content": "oldest", "later_changes": []}.items()
