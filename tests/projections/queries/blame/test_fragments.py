"""Edits that are known only as fragments: ImmorTerm's hooks, and some imports."""

import base64
import gzip

import pytest

from ingest.content.patches import content_hash
from ingest.events.files import Edit

PATH = "/repo/auth.ts"
BEFORE = b"function login(user) {\n  const token = sign(user, 60);\n  return token;\n}\n"
AFTER = b"function login(user) {\n  audit(user.name);\n  const token = sign(user, 60);\n  return token;\n}\n"
AUDIT = b"-function login(user) {\n+function login(user) {\n+  audit(user.name);"


@pytest.fixture
def fragment(story):
    def record(prompt, diff, **fields):
        session = story.session(prompt, source="api")
        session.add(
            Edit, **{"path": PATH, "change_type": "modified", "tool_name": "Edit", "diff": diff} | fields
        )
        return session

    return record


def test_only_the_lines_that_a_fragment_changed_are_its_own(story, fragment):
    fragment("A", AUDIT)
    assert story.authors(PATH, AFTER) == "- ~A - - -"


def test_a_parenthesis_that_a_formatter_put_on_its_own_line_is_the_fragments(story, fragment):
    fragment("A", b" function login(user) {\n+  audit(user.name);\n+}")
    assert (
        story.authors(PATH, b"function login(user) {\n  audit(\n    user.name,\n  );\n}\n") == "- ~A ~A ~A ~A"
    )


def test_resolving_a_conflict_is_not_writing_either_side(story, fragment):
    fragment("A", AUDIT)
    fragment(
        "R",
        b"@@ -1,8 +1,5 @@\n function login(user) {\n-<<<<<<< HEAD\n+  audit(user.name);\n"
        b"   const token = sign(user, 60);\n   return token;\n"
        b"-=======\n-  audit(user.name);\n->>>>>>> topic\n }\n",
    )
    assert story.authors(PATH, AFTER) == "- ~A - - -"


def test_a_fragment_may_be_part_of_a_line(story, fragment):
    fragment("A", b"-sign(user, 30)\n+sign(user, 60)\n---\n-x\n+e\n---")
    assert story.authors(PATH, BEFORE) == "- ~A - -"


def test_a_fragment_that_fits_twice_is_none(story, fragment):
    fragment("A", b"-  return null;\n+  return token;")
    assert story.authors(PATH, BEFORE) == "- - ~A -"
    assert story.authors(PATH, BEFORE + BEFORE.replace(b"login", b"renew")) == "- - - - - - - -"


def test_text_that_one_edit_added_twice_is_its_own_in_both_places(story, fragment):
    fragment("A", b"-  return null;\n+  return token;\n---\n-  return null;\n+  return token;")
    assert story.authors(PATH, BEFORE + BEFORE.replace(b"login", b"renew")) == "- - ~A - - - ~A -"


def test_line_numbers_tell_equal_additions_apart(story, fragment):
    block = b"+if (!user) {\n+  throw new Error('nobody is signed in');\n+}\n"
    fragment("A", b"@@ -4,0 +5,3 @@\n" + block)
    fragment("B", b"@@ -0,0 +1,3 @@\n" + block)
    added = block.replace(b"+", b"")
    assert story.authors(PATH, added + BEFORE + added) == "~B ~B ~B - - - - ~A ~A ~A"


def test_a_fragment_keeps_the_common_lines_between_later_changes(story, fragment):
    fragment("A", b"+if (a) {\n+  first();\n+}\n+if (b) {\n+  second();\n+}\n")
    fragment(
        "B",
        b"-if (a) {\n-  first();\n+if (ready) {\n+  begin();\n }\n"
        b"-if (b) {\n-  second();\n+if (done) {\n+  finish();\n",
    )
    content = b"if (ready) {\n  begin();\n}\nif (done) {\n  finish();\n}\n"
    assert story.authors(PATH, BEFORE + content) == "- - - - ~B ~B ~A ~B ~B ~A"


def test_a_removal_that_was_taken_back_unseen_costs_no_author(story, fragment):
    fragment(
        "A",
        b"@@ -1,2 +1,3 @@\n function login(user) {\n+  audit(user.name);\n   const token = sign(user, 60);\n",
    )
    fragment(
        "B",
        b"@@ -1,3 +1,2 @@\n function login(user) {\n-  audit(user.name);\n   const token = sign(user, 60);\n",
    )
    assert story.authors(PATH, AFTER) == "- ~A - - -"


def test_a_fragment_follows_its_file_through_a_rename_by_hand(story, fragment):
    story.session("A").edit(PATH, None, BEFORE)
    fragment("B", AUDIT)
    assert story.authors("/repo/signing.ts", AFTER) == "~A ~B ~A ~A ~A"


def test_code_that_only_a_fragment_shows_is_found_in_another_file(story, fragment):
    fragment("A", b"".join(b"+" + line for line in AFTER.splitlines(True)))
    assert story.authors("/repo/signing.ts", b"start();\n\n" + AFTER) == "- - ~A ~A ~A ~A ~A"


def test_a_line_that_two_fragments_claim_is_none(story, fragment):
    fragment("A", b"-  return null;\n+  return token;")
    fragment("B", b"-  return false;\n+  return token;")
    assert story.authors(PATH, BEFORE) == "- - - -"


def test_a_later_fragment_takes_over_the_line(story, fragment):
    fragment("A", b"-  return null;\n+  return token;")
    fragment("B", b"-  return token;\n+  return token.value;")
    fragment("C", b"-  return token.value;\n+  return token;")
    [line] = story.blame(PATH, BEFORE, line_number=3)
    assert [form["prompt"] for form in line["history"]] == ["C", "B", "A", None]


def test_a_write_does_not_take_what_earlier_edits_added(story, fragment):
    fragment("A", AUDIT)
    header = (
        b"diff --git a/auth.ts b/auth.ts\nindex 1..2 100644\n--- a/auth.ts\n+++ b/auth.ts\n@@ -1 +1,3 @@\n"
    )
    fragment(
        "W",
        header + b"+// Signs a user in.\n function login(user) {\n+  audit(user.name);\n",
        tool_name="Write",
    )
    assert story.authors(PATH, b"// Signs a user in.\n" + AFTER) == "~W - ~A - - -"


def test_fragments_and_exact_edits_mix(story, fragment):
    story.session("A").edit(PATH, None, BEFORE)
    fragment("B", AUDIT)
    assert story.authors(PATH) == "A ~B A A A"
    story.session("C").edit(PATH, AFTER, AFTER + b"login(me);\n")
    assert story.authors(PATH) == "A ~B A A A C"


def test_explain_rebuilds_the_file_from_a_hooks_checkpoint(story, fragment, api):
    session = fragment("A", AUDIT, after=content_hash(AFTER)[:16])
    story.send()
    assert api.get("/code-changes/explain", file_path=PATH, line_number=2)["line"] is None
    packed = base64.b64encode(gzip.compress(BEFORE)).decode()
    api.post("/file-checkpoints", session_id=session.session, file_path=PATH, content_base64=packed)
    line = api.get("/code-changes/explain", file_path=PATH, line_number=2)["line"]
    assert (line["text"], line["evidence"], line["prompt"]) == ("  audit(user.name);", "inferred", "A")


def test_numbered_hunks_show_the_lines_that_they_cover(story, fragment):
    fragment("A", b"@@ -40,1 +40,2 @@\n context();\n+first_addition();\n")
    fragment("B", b"@@ -2,0 +3,1 @@\n+second_addition();\n")
    assert [(line["line"], line["prompt"]) for line in story.blame(PATH)] == [(3, "B"), (41, None), (42, "A")]
