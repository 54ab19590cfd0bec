from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.content.patches import content_hash, make_patch
from ingest.erasure.needle import Needle, dependent_events
from ingest.events.files import Checkpoint, Edit

TEXT = "one\ntwo\nthree"
FILES = st.lists(st.sampled_from([b"one\ntwo\n", b"two\nthree\n", b"one\n", b"three\n", b"x\n"]), max_size=5)


def edits(versions):
    return {
        number: Edit(
            path="a",
            change_type="modified",
            before=content_hash(before),
            after=content_hash(after),
            patch=make_patch(before, after),
        )
        for number, (before, after) in enumerate(pairwise(versions))
    }


@settings(max_examples=200)
@given(st.lists(FILES.map(b"".join), min_size=2, max_size=8), st.data())
def test_exactly_the_edits_that_touch_a_version_with_the_text_depend_on_it(versions, data):
    checkpoint = Checkpoint(path="a", content=data.draw(st.sampled_from(versions)))
    holding = {number for number, version in enumerate(versions) if TEXT.encode() in version}
    expected = {number for number in range(len(versions) - 1) if {number, number + 1} & holding}
    assert dependent_events(Needle(TEXT), {**edits(versions), 99: checkpoint}) == expected


def test_without_a_checkpoint_the_text_is_followed_from_the_edit_that_adds_it_to_the_one_that_removes_it():
    gap = b"".join(b"%d\n" % line for line in range(10))
    ends = [(b"", b"a"), (b"", b"b"), (b"hunter2\n", b"b"), (b"hunter2\n", b"c"), (b"", b"c"), (b"", b"d")]
    assert dependent_events(Needle("hunter2"), edits([top + gap + end for top, end in ends])) == {1, 2, 3}


@pytest.mark.parametrize("spelled", ["one\r\ntwo\r\nthree", "+one\n+two\n three", r"one\ntwo\r\nthree"])
def test_a_line_break_matches_as_files_diffs_and_quoted_strings_spell_it(spelled):
    assert Needle(TEXT + "\r\n").is_in(spelled.encode())


@given(st.text("erasd[]*", min_size=4, max_size=9), st.text("erasd[]*", max_size=12))
def test_scrubbing_never_spells_the_text_anew(text, around):
    assert text not in Needle(text).scrubbed(around + text + around)
