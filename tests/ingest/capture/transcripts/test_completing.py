"""What a clone adds to imported work: whole content for fragments, and commits."""

import difflib
import random
from datetime import datetime, timedelta

import pytest

from ingest.content.diffs import fitted_patch, parse_hunks
from ingest.content.patches import apply_patch, split_lines
from tests.ingest.capture.repositories import Repository
from tests.ingest.capture.transcripts.builders import Claude, hunk

FOLDER = "/Users/ada/src/store"
PATH = f"{FOLDER}/rates.go"
START = "".join(f"\trate{number} := lookUpRate(region, {number})\n" for number in range(40))


def changed(text, number):
    return text.replace(f"lookUpRate(region, {number})", f"cachedRateFor(region, {number})")


def reported(before, after):
    """The hunks as Claude Code gives them, with tabs shown as spaces."""
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="")
    return [
        hunk(each.old_start, *(line.replace("\t", "  ") for line in each.lines))
        for each in parse_hunks("\n".join(lines) + "\n")
    ]


class Story:
    """A session on another machine, and the commits of a clone here, on one clock."""

    def __init__(self, root):
        self.repository, self.session = Repository.create(root), Claude()
        self.session.common["cwd"] = FOLDER
        self.session.user("cache the rates")
        self.commit(START, minutes=-60)

    def edit(self, before, number):
        after = changed(before, number)
        self.session.edit("lookUpRate", "cachedRateFor", None, reported(before, after), path=PATH)
        return after

    def commit(self, content, minutes=0, rewritten_after=0, name="rates.go", options=""):
        authored = datetime.fromisoformat(self.session.records[-1]["timestamp"]) + timedelta(minutes=minutes)
        dates = f"GIT_AUTHOR_DATE={authored.isoformat()}"
        dates += f" GIT_COMMITTER_DATE={(authored + timedelta(minutes=rewritten_after)).isoformat()}"
        self.repository.write({name: content})
        self.repository.run(f"git add -A && {dates} git commit -q -m work {options}")
        return self.repository.run("git rev-parse HEAD")


@pytest.fixture
def story(home, tmp_path):
    return Story(tmp_path / "store")


@pytest.fixture
def imported(run_import, story, tmp_path):
    return lambda: run_import(story.session.save(tmp_path / "s1.jsonl"), here=str(story.repository.root))


def contents(api):
    """The file after each edit, or None where the record does not determine it."""
    changes = reversed(api.get("/code-changes", hours_ago=0)["changes"])
    replies = (
        api.request(
            "GET", "/file-checkpoints/reconstruct", {"file_path": each["file_path"], "change_id": each["id"]}
        )
        for each in changes
    )
    return [reply.json().get("content") for reply in replies]


def test_fragments_between_two_commits_become_exact_once(story, imported, api):
    first = story.edit(START, 3)
    second = story.edit(first, 30)
    story.commit(second)
    report = imported()
    assert (report.edits, report.completed_edits, report.commits) == (2, 2, 1)
    assert contents(api) == [first, second]
    assert api.get("/file-checkpoints/reconstruct", file_path=PATH, session_id="s1")["content"] == START
    assert imported().new_events == 0


def test_work_that_is_committed_after_an_import_is_completed_by_the_next(story, imported, api):
    story.commit(first := story.edit(START, 3))
    story.session.user("now the other one")
    second = story.edit(first, 30)
    imported()
    assert contents(api) == [first, None]
    assert "rates.go" in api.get("/volundr/sessions/s1/chronicle")["unfinished_work"]
    story.commit(second, minutes=5)
    assert imported().completed_edits == 1
    assert contents(api) == [first, second]
    assert not api.get("/volundr/sessions/s1/chronicle")["unfinished_work"]


def test_nothing_is_claimed_when_a_person_changed_the_file_too(story, imported, api):
    story.commit(story.edit(START.replace("rate39", "byHand"), 3))
    assert (imported().commits, contents(api)) == (1, [None])


def test_a_commit_rebased_onto_a_teammates_work_does_not_give_the_start(story, imported, api):
    upstream = START.replace("rate39", "theirs")
    story.commit(upstream, minutes=-30)
    story.edit(START, 3)
    story.commit(changed(upstream, 3), rewritten_after=300)
    assert (imported().commits, contents(api)) == (1, [None])


def test_a_later_commit_does_not_vouch_for_the_rebased_one_below_it(story, imported, api):
    story.commit(upstream := START.replace("rate39", "theirs"), minutes=-30)
    story.edit(START, 3)
    story.commit(rebased := changed(upstream, 3), minutes=1, rewritten_after=5)
    story.session.user("I have rebased; go on")
    story.commit(story.edit(rebased, 20), minutes=10)
    imported()
    assert contents(api)[0] is None


def test_the_reflog_gives_a_commit_as_it_was_before_its_rebase(story, imported, api):
    story.commit(after := story.edit(START, 3))
    story.repository.run("git reset -q --hard HEAD~")
    story.commit(upstream := START.replace("rate39", "theirs"), minutes=-30)
    rebased = story.commit(changed(upstream, 3), rewritten_after=300)
    imported()
    assert contents(api) == [after]
    assert [each["id"] for each in api.get("/git-commits/list", hours_ago=0)["commits"]] == [rebased]


@pytest.mark.parametrize(("command", "is_third_exact"), [("make format", False), ("grep -n rate *.go", True)])
def test_edits_before_a_formatter_can_have_run_are_exact(story, imported, api, command, is_third_exact):
    first = story.edit(START, 3)
    story.session.bash("make test")
    second = story.edit(first, 20)
    story.session.bash(command)
    third = story.edit(second, 30)
    story.commit(third.replace("(region, 20)", "(region,20)"))
    imported()
    assert contents(api) == [first, second, third if is_third_exact else None]


def test_edits_are_exact_up_to_the_last_that_showed_a_line_which_a_script_changed(story, imported, api):
    first = story.edit(START, 3)
    story.session.bash("make test")
    second = story.edit(first, 20)
    story.session.bash("python rename.py")
    third = story.edit(second, 30)
    story.commit(third.replace("rate21", "renamed"))
    imported()
    assert contents(api) == [first, second, None]


def test_a_file_that_was_formatted_for_its_commit_is_not_as_the_edit_before_left_it(story, imported, api):
    written = START.replace("(region, 39)", "(region,39)")
    story.session.edit(", 39", ",39", START, reported(START, written), path=PATH)
    story.session.edit("rate38", "next", written, [], path=PATH)
    story.commit(formatted := START.replace("rate38", "next"))
    story.session.user("now cache one").reply("On it.")
    after = story.edit(formatted, 3)
    story.commit(after.replace("(region, 3)", "(region,3)"))
    imported()
    assert contents(api)[-1] == after


def test_a_file_with_carriage_returns_is_not_proven_by_the_version_that_git_converted(story, imported, api):
    after = changed(START, 3)
    hunks = [each | {"lines": [f"{line}\r" for line in each["lines"]]} for each in reported(START, after)]
    story.session.edit("lookUpRate", "cachedRateFor", None, hunks, path=PATH)
    story.commit(after)
    assert (imported().commits, contents(api)) == (1, [None])


def test_a_commit_holds_a_comment_that_was_wrapped_anew(story, imported, api):
    note = "// Rates are looked up by region, and kept until the nightly job has run.\n"
    story.session.write(note, path=f"{FOLDER}/doc.go")
    made = story.commit(note.replace(" kept", "\n// kept"), name="doc.go")
    assert imported().linked_folders == [FOLDER]
    [commit] = api.get("/git-commits/list", session_id="s1", hours_ago=0)["commits"]
    assert commit["id"] == made


def test_a_redacted_line_is_not_taken_for_one_that_changed_later(story, imported, api):
    published = START.replace("(region, 3)", '("REDACTED", 3)').replace("rate4 ", "rateFour ")
    story.session.edit("region", "REDACTED", None, reported(START, published), path=PATH)
    story.commit(published.replace("REDACTED", "eu-west"))
    assert (imported().commits, contents(api)) == (1, [None])


def test_spaces_among_tabs_are_not_taken_for_tabs_that_a_formatter_changed(story, imported, api):
    after = START.replace("\trate4 ", "  a note in a raw string, which is indented by spaces\n\trate4 ")
    story.session.edit("3)", "3)\n  a note", None, reported(START, after), path=PATH)
    story.commit(after)
    imported()
    assert contents(api) in ([None], [after])


def test_the_blob_id_in_a_git_diff_proves_work_that_was_never_committed(story, imported, api):
    story.commit(kept := story.edit(START, 3))
    story.session.user("try the other one")
    story.repository.write({"rates.go": (discarded := story.edit(kept, 30))})
    story.session.bash("git diff", story.repository.run("git diff"))
    story.repository.run("git checkout -q .")
    imported()
    assert contents(api) == [kept, discarded]


def test_a_commit_of_part_of_the_work_is_not_taken_for_the_working_file(story, imported, api):
    first = story.edit(START, 3)
    story.session.bash("make test")
    both = story.edit(first, 30)
    story.commit(changed(START, 30), minutes=1)
    story.commit(both, minutes=2)
    imported()
    assert changed(START, 30) not in contents(api)


def test_an_edit_that_was_committed_on_its_branch_is_not_proven_by_its_twin_on_another(story, imported, api):
    unpublished = START.replace("rate39", "onTheBranch")
    story.edit(unpublished, 3)
    story.repository.run("git checkout -qb branch")
    story.commit(changed(unpublished, 3), minutes=1)
    story.repository.run("git checkout -q main")
    story.commit(changed(START, 3), minutes=120)
    imported()
    assert contents(api) == [None]


def test_a_quiet_commit_and_its_squash_name_the_session_and_their_files(story, imported, api):
    story.repository.run("git checkout -qb feature")
    story.repository.write({"notes.md": "by hand\n"})
    quiet = story.commit(after := story.edit(START, 3))
    story.repository.run("git checkout -q main")
    squash = story.commit(after, minutes=90, options="--author='Bob <bob@example.com>'")
    story.commit(after.replace("rate39", "unrelated"), minutes=95)
    imported()
    commits = api.get("/git-commits/list", session_id="s1", hours_ago=0)["commits"]
    assert [(each["id"], each["author"], each["files_changed"], each["insertions"]) for each in commits] == [
        (squash, "Bob", ["rates.go"], 1),
        (quiet, "Test", ["notes.md", "rates.go"], 2),
    ]


def test_a_commit_that_the_transcript_shows_gains_its_files_and_is_listed_once(story, imported, api):
    made = story.commit(story.edit(START, 3))
    story.session.bash("git commit -am work", f"[main {made[:7]}] work\n 1 file changed")
    imported()
    [commit] = api.get("/git-commits/list", branch="main", hours_ago=0)["commits"]
    assert (commit["id"], commit["session_id"], commit["files_changed"]) == (made, "s1", ["rates.go"])


def test_a_here_document_that_made_a_committed_file_is_its_creation(story, imported, api):
    story.session.bash(f"cat > fees.go <<'EOF'\n{START}EOF")
    story.commit(START, name="fees.go")
    imported()
    assert contents(api) == [START]
    assert [file["action"] for file in api.post("/file-checkpoints/revert", session_id="s1")["files"]] == [
        "delete"
    ]


def test_the_commit_at_which_a_shallow_clone_is_cut_is_credited_with_nothing(
    story, run_import, api, tmp_path
):
    story.commit(story.edit(START, 3))
    story.commit("later\n", minutes=5, name="notes.md")
    story.repository.run(f"git clone -q --depth 1 file://{story.repository.root} {tmp_path}/shallow")
    report = run_import(story.session.save(tmp_path / "s1.jsonl"), here=f"{tmp_path}/shallow")
    assert (report.linked_folders, report.commits, contents(api)) == ([FOLDER], 0, [None])


def test_an_absent_blob_leaves_its_edits_fragments(story, imported, api):
    story.commit(story.edit(START, 3))
    blob = story.repository.run("git rev-parse HEAD~:rates.go")
    (story.repository.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert (imported().passed_over, contents(api)) == ([], [None])


@pytest.mark.parametrize("seed", range(30))
def test_a_reported_diff_fits_the_file_whatever_its_tabs_line_ends_and_positions(seed):
    chance = random.Random(seed)
    after = START
    for number in chance.sample(range(40), 4):
        after = changed(after, number)
    hunks = reported(START, after)
    diff = "".join(f"@@ -{each['oldStart']} +1 @@\n" + "\n".join([*each["lines"], ""]) for each in hunks)
    if seed % 3 == 0:
        diff = "".join(
            line[0] + line[1:].replace("  ", "\t") + "\n" for each in hunks for line in each["lines"]
        )
    ending = chance.choice(["\n", "\r\n"])
    lines = split_lines(START.replace("\n", ending).encode())
    apply_patch(lines, fitted_patch(parse_hunks(diff), lines))
    assert b"".join(lines).decode() == after.replace("\n", ending)
