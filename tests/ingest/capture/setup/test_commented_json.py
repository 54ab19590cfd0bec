import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.capture.setup.commented_json import comments, parse, rewritten

names = st.sampled_from(["a", "b", "//", "/*", ",}", '"'])
values = st.recursive(
    st.none() | names | st.integers(2, 4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(names, values)


@given(
    objects, objects, st.sampled_from(["", " // note, {", " /* note ] */"]), st.sampled_from(["\n", "\r\n"])
)
def test_any_change_gives_the_new_value_and_keeps_the_outer_comments(old, new, comment, line_end):
    text = json.dumps(old, indent=2).replace("\n", comment + line_end)
    assert parse(text) == old
    assert rewritten(text, old) == text
    changed = rewritten(text, new)
    assert parse(changed) == new
    outer = re.findall(r'note.*\n(?:  "|})', text)
    assert changed.count("note") >= len(outer)


def test_additions_take_the_files_layout():
    text = '\ufeff// mine\n{\n\t"model": "x", // fast\n\t"hooks": {"Stop": [1,],},\n}\n'
    assert rewritten(text, {"model": "x", "hooks": {"Stop": [1]}, "servers": {"a": 1}}) == (
        '\ufeff// mine\n{\n\t"model": "x", // fast\n\t"hooks": {"Stop": [1,],},\n'
        '\t"servers": {\n\t\t"a": 1\n\t}\n}\n'
    )


@pytest.mark.parametrize("text", ["", " \n", "// nothing yet", "{}"])
def test_a_file_without_settings_takes_some(text):
    changed = rewritten(text, {"a": 1})
    assert (parse(changed), bool(comments(changed))) == ({"a": 1}, "//" in text)
