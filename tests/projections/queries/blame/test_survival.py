"""Authors survive what happens to a file, and never spread to lines that a person wrote."""

import pytest

from ingest.events.base import Place

PATH, OTHER = "/repo/app.py", "/repo/lib/totals.py"
PLACE = Place(root="/repo", remotes=("git@example.com:team/shop.git",))
BY_COMMAND = {"inferred": True, "evidence": "command"}
HEAD = b"import sys\nLIMIT = read_limit(sys.argv)\n"
TOTAL = b"def total(orders):\n    amounts = [order.amount for order in orders]\n    return sum(amounts)\n"
REPORT = b"def report(stream):\n    stream.write(render_header())\n    stream.flush()\n"
TAIL = b"\ndef main():\n    prepare_everything()\n    load_the_settings()\n    serve_until_stopped()\n"


@pytest.fixture
def story(story):
    story.session("A", place=PLACE).edit(PATH, HEAD, HEAD + TOTAL)
    return story


def test_hand_typed_lines_are_none_whether_or_not_an_edit_follows(story):
    typed = HEAD + TOTAL.replace(b"sum(amounts)", b"sum(amounts) + 1") + b"DEBUG = True\n"
    assert story.authors(PATH, typed) == "- - A A - -"
    story.session("B").edit(PATH, typed, typed + REPORT)
    assert story.authors(PATH) == "- - A A - - B B B"


def test_a_hand_made_copy_of_an_agents_line_is_none(story):
    assert story.authors(PATH, HEAD + TOTAL + REPORT + TOTAL.splitlines(True)[1]) == "- - A A A - - - -"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"x = (a + b) * c", b"x = a + b * c"),
        (b"x = make", b"x = make()"),
        (b"x = 'a b'", b"x = 'a, b'"),
        (b"x = name", b"x = 'name'"),
        (b"f(a, -b)", b"f(a -b)"),
    ],
)
def test_punctuation_that_changes_the_meaning_is_not_formatting(story, old, new):
    story.session("B").edit(OTHER, HEAD, HEAD + old)
    assert story.authors(OTHER, HEAD + new) == "- - -"


def test_line_endings_and_a_byte_order_mark_are_not_authorship(story):
    windows = b"\xef\xbb\xbf" + (HEAD + TOTAL).replace(b"\n", b"\r\n")
    assert story.authors(PATH, windows) == "- - A A A"
    story.session("B").edit(PATH, windows, HEAD + TOTAL + REPORT)
    assert story.authors(PATH) == "- - A A A B B B"


@pytest.mark.parametrize("by_agent", [False, True])
def test_a_formatter_takes_over_nothing(story, by_agent):
    formatted = (
        b"import sys\n\nLIMIT = read_limit(\n  sys.argv,\n)\n\ndef total(orders):\n"
        b"  amounts = [\n    order.amount for order in orders\n  ]\n  return (sum(amounts))\n"
    )
    if by_agent:
        story.session("F").edit(PATH, HEAD + TOTAL, formatted, **BY_COMMAND)
    assert story.authors(PATH, formatted) == "- - - - - - A ~A ~A ~A ~A"


def test_a_shell_command_that_writes_is_inferred(story):
    story.session("B").edit(PATH, HEAD + TOTAL, HEAD + TOTAL.replace(b"sum", b"max"), **BY_COMMAND)
    assert story.authors(PATH) == "- - A A ~B"


@pytest.mark.parametrize("evidence", ["none", "mixed"])
def test_a_change_that_only_happened_during_a_command_has_no_author(story, evidence):
    saved = HEAD + TOTAL.replace(b"sum", b"max")
    story.session("B").edit(PATH, HEAD + TOTAL, saved, inferred=True, evidence=evidence)
    [line] = story.blame(PATH, line_number=5)
    assert story.authors(PATH) == "- - A A -"
    assert [form["prompt"] for form in line["history"]] == [None, "A"]


def test_an_insertion_does_not_take_the_decorator_below_it(story):
    old, new = (b"@property\ndef %s(self):\n    pass\n\n" % name for name in (b"old", b"new"))
    story.session("B").edit(OTHER, HEAD + old, HEAD + new + old)
    assert story.authors(OTHER) == "- - B B B B - - - -"
    assert story.authors(OTHER, HEAD + new + old + TAIL).startswith("- - B B B B - - - -")
    assert story.authors(OTHER, HEAD + old + TAIL).startswith("- - - - - -")
    story.session("C").edit(OTHER, HEAD + new + old, HEAD + old)
    assert story.authors(OTHER) == "- - - - - -"


def test_a_move_within_the_file_keeps_the_author(story):
    assert story.authors(PATH, HEAD + TAIL + b"\n" + TOTAL).endswith("- A A A")
    story.session("B").edit(PATH, HEAD + TOTAL + TAIL, HEAD + TAIL + TOTAL)
    assert story.authors(PATH).replace("~", "") == "- - - - - - - A A A"


def test_a_rename_or_a_move_by_hand_keeps_the_author(story):
    assert story.authors("/repo/renamed.py", HEAD + TOTAL + b"x = 1\n") == "- - ~A ~A ~A -"
    assert story.authors(OTHER, REPORT + TAIL + TOTAL) == "- - - - - - - - ~A ~A ~A"
    assert story.authors("/elsewhere/totals.py", TOTAL) == "- - -"


def test_without_content_a_move_counts_once_the_record_shows_the_lines_gone(story):
    story.session("B").edit(OTHER, REPORT + TAIL + TOTAL, REPORT + TAIL + TOTAL + b"x = 1\n")
    assert story.authors(OTHER).endswith("- - - B")
    story.session("C").edit(PATH, HEAD, HEAD + b"y = 2\n")
    assert story.authors(OTHER).endswith("~A ~A ~A B")


def test_one_line_in_common_with_another_file_is_chance(story):
    assert story.authors(OTHER, REPORT + TOTAL.splitlines(True)[1] + TAIL) == "- - - - - - - - -"


def test_a_move_is_found_although_many_clones_and_other_repositories_have_the_lines(story):
    for number in range(12):
        other = Place(root=f"/fork{number}", remotes=(f"git@example.com:{number}/shop.git",))
        story.session("F", place=other).edit(f"{other.root}/app.py", HEAD, HEAD + TOTAL)
    assert story.authors(OTHER, REPORT + TAIL + TOTAL) == "- - - - - - - - ~A ~A ~A"


@pytest.mark.parametrize("name", ["/repo/copy{}.py", "/repo/part{}/app.py"])
def test_lines_that_many_files_have_come_from_none_of_them(story, name):
    for number in range(6):
        story.session("B", place=PLACE).edit(name.format(number), None, TOTAL)
    assert story.authors(OTHER, REPORT + TAIL + TOTAL) == "- - - - - - - - - - -"


def test_an_agents_rename_writes_nothing(story):
    mover = story.session("M")
    mover.edit(OTHER, None, HEAD + TOTAL, moved_from=PATH, **BY_COMMAND, tool_use_id="mv")
    mover.edit(PATH, HEAD + TOTAL, None, **BY_COMMAND, tool_use_id="mv")
    assert story.authors(OTHER) == "- - ~A ~A ~A"


@pytest.mark.parametrize("order", [1, -1])
def test_an_agents_cut_and_paste_writes_nothing(story, order):
    mover = story.session("M")
    for edit in [(PATH, HEAD + TOTAL + REPORT, HEAD), (OTHER, None, b"# totals\n" + TOTAL + REPORT)][::order]:
        mover.edit(*edit)
    assert story.authors(OTHER) == "M ~A ~A ~A - - -"


@pytest.mark.parametrize("order", [1, -1])
def test_a_command_that_cuts_back_to_an_earlier_version_still_moves(story, order):
    mover = story.session("M")
    for edit in [(PATH, HEAD + TOTAL, HEAD), (OTHER, None, b"# totals\n" + TOTAL)][::order]:
        mover.edit(*edit, **BY_COMMAND)
    assert story.authors(OTHER) == "~M ~A ~A ~A"


def test_a_rename_cuts_nothing_so_a_copy_made_after_it_is_new(story):
    mover = story.session("M")
    mover.edit(OTHER, None, HEAD + TOTAL, moved_from=PATH, **BY_COMMAND, tool_use_id="mv")
    mover.edit(PATH, HEAD + TOTAL, None, **BY_COMMAND, tool_use_id="mv")
    mover.edit(OTHER, HEAD + TOTAL, HEAD + TOTAL + TAIL + TOTAL)
    assert story.authors(OTHER) == "- - ~A ~A ~A M M M M M M M M"


def test_an_insertion_does_not_take_the_equal_heading_below_it(story):
    old, new = b"def main():\n    serve()\n", b"def main():\n    check()\n"
    story.session("B").edit(OTHER, HEAD + old, HEAD + new + old)
    assert story.authors(OTHER) == "- - B B - -"


def test_quotes_between_changed_lines_are_not_rewritten(story):
    old = b'def first(a):\n    """\n    Gives a.\n    """\n    return a\n'
    new = old.replace(b"a)", b"b)").replace(b" a", b" b")
    story.session("B").edit(OTHER, HEAD + old, HEAD + new)
    assert story.authors(OTHER) == "- - B - B - B"


def test_a_clone_that_the_server_never_saw_finds_the_record(story):
    place = {"root": "/new/shop", "remotes": ["https://example.com/team/shop"]}
    assert story.authors("/new/shop/app.py", HEAD + TOTAL, place=place) == "- - A A A"
    assert (
        story.authors("/new/shop/app.py", HEAD + TOTAL, place=place | {"remotes": ["other"]}) == "- - - - -"
    )


def test_two_branches_keep_their_authors_when_they_meet(story):
    story.session("B").edit(PATH, HEAD, b"x = 1\n" + HEAD)
    worktree = Place(root="/tree", remotes=PLACE.remotes)
    story.session("C", place=worktree).edit("/tree/app.py", HEAD, HEAD.replace(b"sys\n", b"sys\ny = 2\n"))
    assert (
        story.authors(PATH, b"x = 1\n" + HEAD.replace(b"sys\n", b"sys\ny = 2\n") + TOTAL) == "B - C - A A A"
    )


def test_undo_and_redo_restore_lines_and_write_none(story):
    changed = HEAD.replace(b"sys.argv", b"None") + TOTAL.replace(b"sum", b"max")
    story.session("B").edit(PATH, HEAD + TOTAL, changed)
    undo = story.session("U")
    undo.edit(PATH, changed + REPORT, HEAD + TOTAL + REPORT, tool_name="backstory undo")
    assert story.authors(PATH) == "- - A A A - - -"
    undo.edit(PATH, HEAD + TOTAL + REPORT, changed + REPORT, tool_name="backstory redo")
    assert story.authors(PATH) == "- B A A B - - -"


def test_a_file_of_equal_lines_is_answered(story):
    story.session("B").edit(OTHER, None, b"x = 1\n" * 3000)
    assert len(story.blame(OTHER, b"y\n" + b"x = 1\n\n" * 1500 + b"z\n")) == 3002


def test_the_same_question_sees_an_edit_that_arrives_late(story):
    content = HEAD + TOTAL + REPORT
    assert story.authors(PATH, content) == "- - A A A - - -"
    story.session("B").edit(PATH, HEAD + TOTAL, content)
    assert story.authors(PATH, content) == "- - A A A B B B"


def test_a_patch_that_does_not_fit_is_no_error(story):
    session = story.session("B")
    session.edit(PATH, HEAD + TOTAL, HEAD)
    event = session.deliveries[-1].event
    event.patch *= 2
    assert story.authors(PATH, HEAD + TOTAL) == "- - A A A"
