import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from api.undo.merging import without_change, without_fragment
from ingest.content.diffs import parse_hunks


def text(words):
    return words.replace(" ", "\n").replace("_", "").encode()


@pytest.mark.parametrize(
    ("before", "after", "current", "expected"),
    [
        ("a b c ", "a B c ", "A B C ", "A b C "),
        ("a c ", "a b c ", "a x b y c ", "a x y c "),
        ("f(a) b g(a) ", "f(a) g(a) ", "f(x) g(x) ", "f(x) b g(x) "),
        ("a b c ", "a B c ", "x a b c ", "x a b c "),
        ("a e ", "a b c d e ", "a b d e z ", "a e z "),
        ("a b e ", "a b c d e ", "a e ", "a e "),
        ("f(a) g(a) h(a) ", "f(b) g(b) h(b) ", "f(b) note g(b) h(a) ", "f(a) note g(a) h(a) "),
        ("a _ z ", "a _ f _ z ", "a _ f note _ z ", "a note _ z "),
        ("a z ", "a @test f z ", "a @test g @test f z ", "a @test g z "),
        ("a x b ", "a x x b ", "a x b z ", "a x b z "),
        ("a _ b _ _ c ", "a x _ B _ _ y c ", "a x _ B _ new _ y c ", "a _ b _ new _ c "),
        ("a b", "a B", "a B c ", "a b c "),
        ("a", "a b ", "z a b ", "z a"),
        ("a ", "a b", "a b c", "a c"),
        ("a\r b\r ", "a\r B\r ", "a\r B\r c\r ", "a\r b\r c\r "),
        ("a b ", "a B ", "a\r B\r c\r ", "a\r b\r c\r "),
        ("a b ", "a\r b\r ", "a\r b\r c\r ", "a b c "),
        ("a\r b c\r ", "a\r B c\r ", "a\r B c\r d ", "a\r b c\r d "),
    ],
)
def test_what_a_careful_person_could_merge_is_merged(before, after, current, expected):
    assert without_change(text(current), text(before), text(after)) == (text(expected), [])


@pytest.mark.parametrize(
    ("before", "after", "current"),
    [
        ("a b c ", "a B c ", "a BB c "),
        ("a d ", "a b c d ", "a b inside c d "),
        ("a b c ", "a c ", "a other c "),
        ("a b c ", "a B c ", "a c "),
        ("a b c d e f g ", "a new b c d e f g ", "c d e f g a new b "),
        ("a @test f ", "a @test g @test f ", "a @skip g @test f "),
        ("@test g @test f ", "@test f ", "@skip f "),
    ],
)
def test_lines_that_both_changed_are_a_conflict_that_keeps_the_later_ones(before, after, current):
    merged = without_change(text(current), text(before), text(after))
    assert merged.clashes
    assert set(text(current).split()) <= set(merged.content.split())


_FATES = st.lists(
    st.tuples(st.sampled_from(["nobody", "agent", "person"]), st.sampled_from(["add", "change", "remove"])),
    max_size=12,
)


@given(_FATES, st.sampled_from([b"\n", b"\r\n"]))
def test_changes_to_different_lines_merge_however_close_they_are(fates, ending):
    def version(*authors):
        lines = []
        for number, (author, fate) in enumerate(fates):
            old, new = b"old %d" % number, b"%b %d" % (author.encode(), number)
            lines += {"add": [new, old], "change": [new], "remove": []}[fate] if author in authors else [old]
        return b"".join(line + ending for line in lines)

    merged = without_change(version("agent", "person"), version(), version("agent"))
    if merged.clashes:  # only where a removal leaves open which line follows which
        assert ("agent", "remove") in fates
    else:
        assert sorted(merged.content.splitlines()) == sorted(version("person").splitlines())


_REPETITIVE = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"}\n"]), max_size=10)


@given(_REPETITIVE, _REPETITIVE, st.data())
def test_among_repeated_lines_no_later_line_is_dropped(before, after, data):
    current = list(after)
    later = [b"later %d\n" % number for number in range(data.draw(st.integers(0, 3)))]
    for line in later:
        at = data.draw(st.integers(0, len(current)))
        current[at : at + data.draw(st.integers(0, 1))] = [line]
    merged = without_change(b"".join(current), b"".join(before), b"".join(after))
    assert all(merged.content.count(line) == 1 for line in later if line in current)
    if not later:
        assert merged == (b"".join(before), [])


def test_a_change_among_repeated_rows_merges_with_one_far_from_it():
    chance = random.Random(1)
    before = [b"%d,%d\n" % (chance.randrange(3), chance.randrange(4)) for _ in range(3000)]
    after = [*before[:10], b"0,0\n", *before[10:-10], *before[-9:]]
    now, kept = (b"".join(rows).replace(b"".join(before[1500:1520]), b"hand\n") for rows in (after, before))
    assert without_change(now, b"".join(before), b"".join(after)) == (kept, [])


def test_a_block_that_was_moved_since_is_never_left_in_silence():
    first, second, added = (b"def %b():\n    return %b\n\n" % (name, name) for name in (b"a", b"b", b"new"))
    merged = without_change(added + first + second, first + second, first + added + second)
    assert merged.clashes or merged.content == first + second


@pytest.mark.parametrize(
    ("now", "diff", "expected"),
    [
        ("x\na\nnew\nb", "@@ -1,3 +1,3 @@\n a\n-old\n+new\n b\n", "x\na\nold\nb"),
        ("hand\r\nnew\r\nb\r\n", "@@ -1,3 +1,3 @@\n a\n-old\n+new\n b\n", "hand\r\nold\r\nb\r\n"),
        ("f(new)\n", "-old\n+new\n", "f(old)\n"),
        ("new\nnew\n", "-old\n+new\n", None),
        ("c\nnew\nd\n", "@@ -1,3 +1,3 @@\n a\n-old\n+new\n b\n", None),
    ],
)
def test_a_fragment_is_reversed_only_where_it_fits_one_place(now, diff, expected):
    assert without_fragment(now.encode(), parse_hunks(diff)) == (expected and expected.encode())
