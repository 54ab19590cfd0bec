import pytest

from ingest.content.patches import apply_patch, content_hash, split_lines
from ingest.events.conversation import ERROR
from ingest.events.files import ABSENT, Checkpoint, Edit
from tests.ingest.capture.transcripts.builders import Claude, hunk


def test_an_edit_with_its_original_is_exact_and_keeps_tabs_and_line_ends(found):
    session = Claude().edit("\tb", "\tc", "a\r\n\tb", [hunk(1, " a\r", "-  b", "+  c")])
    (edit,), (checkpoint,) = found(session, Edit), found(session, Checkpoint)
    lines = split_lines(checkpoint.content)
    apply_patch(lines, edit.patch)
    assert b"".join(lines) == b"a\r\n\tc"
    assert (edit.before, edit.after) == (content_hash(b"a\r\n\tb"), content_hash(b"a\r\n\tc"))
    assert (edit.tool_use_id, edit.diff) == (checkpoint.tool_use_id, None)
    assert (edit.branch, edit.model, edit.place.cwd) == ("main", "claude-x", "/repo")


def test_a_checkpoint_is_sent_again_only_when_the_file_changed_in_between(found):
    session = Claude().edit("a", "b", "a\n").edit("b", "c", "b\n").edit("c", "d", "by hand\nc\n")
    assert [each.content for each in found(session, Checkpoint)] == [b"a\n", b"by hand\nc\n"]


def test_a_created_file_was_absent_and_needs_no_checkpoint(found):
    session = Claude().write("a\n").edit("a", "b", "a\n")
    assert found(session, Edit)[0].before == ABSENT
    assert found(session, Checkpoint) == []


def test_an_edit_without_its_original_is_a_fragment_with_true_tabs(found):
    session = Claude().edit("\t\tb", "\t\tc", None, [hunk(40, "   if a {", "-    b", "+    c")])
    (edit,) = found(session, Edit)
    assert edit.diff == b"@@ -40,2 +40,2 @@\n \tif a {\n-\t\tb\n+\t\tc\n"
    assert (edit.before, edit.after, edit.patch) == (None, None, None)
    assert (edit.lines_added, edit.lines_removed) == (1, 1)


def test_an_overwrite_of_unknown_content_still_determines_what_follows(found):
    session = Claude().write("a\nb\n", kind="update").edit("b", "c")
    overwrite, edit = found(session, Edit)
    assert (overwrite.before, overwrite.after) == (None, content_hash(b"a\nb\n"))
    assert overwrite.diff.endswith(b"+a\n+b\n")
    assert [each.content for each in found(session, Checkpoint)] == [b"a\nb\n"]
    assert edit.before == overwrite.after


def test_a_shell_write_is_an_edit_and_exact_where_the_file_is_known(found):
    session = (
        Claude().write("a\n").bash("echo b >> a.py && echo x > /tmp/scratch").bash("make; echo c >> a.py")
    )
    _, known, unknown = found(session, Edit)
    assert (known.path, known.after) == ("/repo/a.py", content_hash(b"a\nb\n"))
    assert (unknown.patch, unknown.diff) == (None, b"+c\n")


@pytest.mark.parametrize(
    ("meanwhile", "exact"),
    [
        (lambda session: session.bash("wc -w a.py && git status"), True),
        (lambda session: session.tool("Read", {"file_path": "/repo/b.py"}), True),
        (lambda session: session.bash("make format"), False),
        (lambda session: session.tool("Agent", {"prompt": "tidy up"}), False),
        (lambda session: session.user("I changed it a little"), False),
        (lambda session: session.add("attachment", attachment={"type": "edited_text_file"}), False),
    ],
    ids=["reading command", "read", "other command", "subagent", "prompt", "notice of a change"],
)
def test_content_is_carried_forward_only_while_nothing_could_change_it(found, meanwhile, exact):
    edit = found(meanwhile(Claude().write("a\nb\n")).edit("b", "c"), Edit)[-1]
    assert edit.after == (content_hash(b"a\nc\n") if exact else None)


def test_carried_content_is_dropped_when_the_reported_lines_disagree(found):
    edit = found(Claude().write("a\nb\n").edit("b", "c", None, [hunk(7, " a", "-b", "+c")]), Edit)[-1]
    assert (edit.before, edit.patch) == (None, None)


def test_a_read_result_is_never_taken_for_the_file(found):
    session = Claude().tool("Read", {"file_path": "/repo/a.py"}, {"file": {"content": "a\n"}}).edit("a", "b")
    assert found(session, Checkpoint) == []


@pytest.mark.parametrize("original", ["key = REDACTED\na\n", "caf\ufffd\na\n"])
def test_an_original_that_was_altered_for_the_transcript_is_not_claimed(found, original):
    session = Claude().edit("a\n", "b\n", original)
    (edit,) = found(session, Edit)
    assert (edit.before, edit.after, found(session, Checkpoint)) == (None, None, [])
    assert b"-a\n+b\n" in edit.diff


def test_an_edit_that_does_not_apply_keeps_the_original_and_claims_no_result(found):
    (edit,) = found(Claude().edit("missing", "b", "a\n"), Edit)
    assert (edit.before, edit.after, edit.diff) == (content_hash(b"a\n"), None, b"-missing\n+b\n")


def test_deleting_a_line_takes_its_line_feed(found):
    (edit,) = found(Claude().edit("b", "", "a\nb\nc\n", [hunk(1, " a", "-b", " c")]), Edit)
    assert edit.after == content_hash(b"a\nc\n")


def test_a_multi_edit_is_one_edit(found):
    steps = [
        {"old_string": "a", "new_string": "b", "replace_all": True},
        {"old_string": "c", "new_string": "d"},
    ]
    result = {"edits": steps, "originalFileContents": "a a c"}
    (edit,) = found(Claude().tool("MultiEdit", {"file_path": "/repo/a.py", "edits": steps}, result), Edit)
    assert edit.after == content_hash(b"b b d")


def test_a_notebook_edit_uses_both_versions_of_the_file(found):
    result = {"original_file": "{1}", "updated_file": "{2}"}
    (edit,) = found(Claude().tool("NotebookEdit", {"notebook_path": "/repo/n.ipynb"}, result), Edit)
    assert (edit.path, edit.before, edit.after) == ("/repo/n.ipynb", *map(content_hash, (b"{1}", b"{2}")))


@pytest.mark.parametrize(
    "result", [{}, {"original_file": "REDACTED\n", "updated_file": 'REDACTED\n"source": "a\\nb"\n'}]
)
def test_a_notebook_fragment_shows_the_cell_as_the_file_holds_it(found, result):
    given = {"notebook_path": "/repo/n.ipynb", "new_source": "a\nb"}
    (edit,) = found(Claude().tool("NotebookEdit", given, result), Edit)
    assert [line for line in edit.diff.splitlines() if line[:1] in b"+-"] == [b'+"source": "a\\nb"']


def test_rejected_staged_and_unanswered_edits_changed_nothing(found):
    session = Claude().tool("Edit", {"file_path": "/repo/a.py"}, "User rejected tool use", "No.", error=True)
    session.edit("a", "b", "a\n", staged=True).edit("a", "b", "a\n").records.pop()
    assert found(session, Edit) == []
    assert [log.content for log in found(session, ERROR)] == ["Edit failed: /repo/a.py\nNo."]


def test_a_result_written_before_its_call_is_still_an_edit(found):
    session = Claude().edit("a", "b", "a\n")
    session.records.reverse()
    assert [edit.after for edit in found(session, Edit)] == [content_hash(b"b\n")]


def test_a_secret_file_never_leaves_the_machine(found):
    session = Claude().edit("1", "2", "PIN=1\n", path="/repo/.env")
    (edit,), (checkpoint,) = found(session, Edit), found(session, Checkpoint)
    assert (edit.withheld, edit.patch, edit.before, checkpoint.content) == (True, None, None, None)
