import subprocess
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.content.patches import (
    PatchMismatchError,
    apply_patch,
    follow_line,
    lines_changed,
    make_patch,
    reverse_patch,
    split_lines,
    unified_diff,
)
from ingest.events.fields import derived_id

files = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"\n", b"d", b"\r", b"\xff\n", b"e\n" * 8])).map(
    b"".join
)


def patched(content, patch):
    lines = split_lines(content)
    apply_patch(lines, patch)
    return b"".join(lines)


@given(files, files)
def test_a_patch_leads_there_and_back(before, after):
    patch = make_patch(before, after)
    assert patched(before, patch) == after
    assert patched(after, reverse_patch(patch)) == before


@given(files, files, st.integers(0, 60), st.integers(0, 60), st.sampled_from([b"", b"no line feed"]))
def test_a_change_deep_in_a_file_has_its_place_and_its_neighbours(before, after, above, below, end):
    top, bottom = (b"".join(b"%d\n" % number for number in range(count)) for count in (above, below))
    before, after = (top + middle + bottom + end for middle in (b"old\n" + before, b"new\n" + after))
    patch = make_patch(before, after)
    assert patched(before, patch) == after
    assert patched(after, reverse_patch(patch)) == before
    assert (patch[0].line, patch[0].above) == (above, b"".join(split_lines(top)[-3:]))


@settings(max_examples=40)
@given(files, files)
def test_git_applies_the_unified_diff(tmp_path, before, after):
    (tmp_path / "f").write_bytes(before)
    if diff := unified_diff(make_patch(before, after)):
        subprocess.run(
            ["git", "apply", "--whitespace=nowarn"],
            input=b"--- a/f\n+++ b/f\n" + diff,
            cwd=tmp_path,
            check=True,
        )
    assert (tmp_path / "f").read_bytes() == after


def test_blank_lines_between_two_insertions_are_not_counted_as_rewritten():
    before, after = b"import a\n\n\ndef f():\n", b"import a\nimport b\n\n\n@b.retry\ndef f():\n"
    assert (lines_changed(make_patch(before, after)), lines_changed(make_patch(after, before))) == (
        (2, 0),
        (0, 2),
    )


def test_a_line_is_followed_to_its_place_after_a_patch():
    patch = make_patch(b"a\nb\nc\nd\ne\n", b"new\na\nB\nd\ne\n")
    places = [follow_line(patch, index) for index in range(5)]
    assert places == [(1, True), (2, False), (2, False), (3, True), (4, True)]


def test_a_patch_refuses_other_content():
    with pytest.raises(PatchMismatchError):
        patched(b"other\n", make_patch(b"a\n", b"b\n"))


@given(st.text())
def test_derived_ids_are_uuid5(name):
    assert derived_id(name) == str(uuid.uuid5(uuid.UUID("6f1d0c5e8b7a4c39a2d45b1e9c07f3a8"), name))
