"""`backstory review` on a real repository, recorded by the real hook."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt

from ingest.events.base import Place
from ingest.events.conversation import Command, Todo, TodoList, Usage
from tests.harness.history import Recording, long_ago
from tests.harness.project import RETRY, START, Project
from tests.harness.server import LOCAL_USER
from tests.harness.simulation import GIT_NAMES

KEY = "ghp_" + "k" * 36
HOSTILE = f"Drop `fetch` <img src=x> [a](http://example.com) @team\n\n# Closes #1 \x1b[2J {KEY}"


@pytest.fixture
def project(server, tmp_path):
    """On a branch: two requests' work and a person's line, all uncommitted."""
    project = Project(server, tmp_path / "shop")
    project.run("git checkout -qb retry")
    project.agent.prompt(HOSTILE)
    project.agent.edit("net.py", "def fetch(url):\n    return get(url)\n", "")
    project.agent.write("naïve notes.md", "Calls are retried.\n")
    project.run("echo 'TIMEOUT = 5' > settings.py && printf '\\0' > logo.png")
    return project


def review(project, *arguments, cwd=None):
    return project.server.cli_json("review", *arguments, cwd=cwd or project.folder)


def ranges(hunks):
    return [(hunk["file_path"], hunk["start_line"], hunk["end_line"]) for hunk in hunks]


def shape(found):
    requests = [
        (each["request"][:10], ranges(each["hunks"]), ranges(each["removed"])) for each in found["requests"]
    ]
    return found["added_lines"], found["agent_lines"], requests, ranges(found["unattributed"])


def test_a_change_is_the_same_uncommitted_as_a_branch_and_squashed_in_another_clone(project, tmp_path):
    expected = (
        8,
        7,
        [
            ("Retry fail", [("net.py", 1, 6)], []),
            ("Drop `fetc", [("naïve notes.md", 1, 1)], [("net.py", 1, 2)]),
        ],
        [("settings.py", 1, 1)],
    )
    uncommitted = review(project)
    assert (shape(uncommitted), uncommitted["binary_files"]) == (expected, ["logo.png"])
    assert uncommitted["requests"][1]["removed"][0]["lines"] == ["def fetch(url):", "    return get(url)"]

    project.run("git add net.py && git commit -qm one && git add . && git commit -qm two")
    project.run("git checkout -q main && echo later > later.txt && git add . && git commit -qm later")
    assert [shape(review(project, span)) for span in ("main..retry", "retry")] == [expected] * 2
    assert review(project, "retry~1")["added_lines"] == 6

    project.run(f"git merge -q --squash retry && git commit -qm squashed && git clone -q . {tmp_path}/other")
    assert shape(review(project, "HEAD", cwd=tmp_path / "other")) == expected


def test_recorded_text_stays_text_in_every_format(project):
    text, markdown = (project.cli("review", "--format", form).stdout for form in ("text", "markdown"))
    assert [word in text + markdown for word in ("\x1b", KEY, "Closes #1")] == [False, False, True]
    assert text.index("> Retry failed") < text.index("- def fetch(url):") < text.index("+ TIMEOUT = 5")
    assert "logo.png is a binary file" in text
    spans = [child for token in MarkdownIt().parse(markdown) for child in token.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline", "strong_open", "strong_close"}
    assert [span.type for span in spans if "@team" in span.content] == ["code_inline"]


def test_an_agent_trace_gives_each_range_its_conversation(project):
    project.run("git add . && git commit -qm work")
    trace = json.loads(project.cli("review", "--format", "agent-trace").stdout)
    assert trace["vcs"] == {"type": "git", "revision": project.run("git rev-parse HEAD")}
    files = {file["path"]: file["conversations"] for file in trace["files"]}
    [agents], [persons] = files["net.py"], files["settings.py"]
    assert (agents["contributor"]["type"], agents["ranges"]) == ("ai", [{"start_line": 1, "end_line": 6}])
    assert persons == {"contributor": {"type": "unknown"}, "ranges": [{"start_line": 1, "end_line": 1}]}
    assert "Retry failed requests" in project.server.http.get(agents["url"]).text
    if not (schema := os.environ.get("BACKSTORY_TEST_AGENT_TRACE_SCHEMA")):
        return
    checker = Draft202012Validator.FORMAT_CHECKER
    Draft202012Validator(json.loads(Path(schema).read_text()), format_checker=checker).validate(trace)


def test_a_request_has_its_own_tests_cost_and_unfinished_work(server, tmp_path):
    project = Project(server, tmp_path / "shop")
    project.run("git commit -qam retry && echo 'rate = 1' > a.py && echo 'limit = 2' > b.py")
    work = Recording(place=Place(root=str(project.folder)), model="gpt-5")
    work.prompt("Add the tax rate")
    work.add(Command, command="pytest -k before", exit_code=1)
    work.add(Usage, message_id="1", output_tokens=10, cost="0.25")
    work.reply("Shall I put it in a module of its own?")
    work.prompt("yes")
    work.add(TodoList, items=[Todo("Round it"), Todo("Document it")])
    work.edit(f"{project.folder}/a.py", None, b"rate = 1\n")
    work.add(Command, command="cd src && uv run pytest -q 2>&1 | tail -1", output="1 failed", exit_code=0)
    work.add(Usage, message_id="2", output_tokens=20, cost="0.5")
    work.prompt("Add the credit limit")
    work.edit(f"{project.folder}/b.py", None, b"limit = 2\n")
    work.add(Command, command="grep test b.py", exit_code=1)
    for exit_code in (1, 0):
        work.add(Command, command="go test ./...", exit_code=exit_code)
    work.add(TodoList, agent_id="helper", items=[Todo("Round it", done=True)])
    work.add(Usage, message_id="3", output_tokens=5, model="unheard-of")
    work.send(server.api())

    def facts(request):
        tests = [(run["command"], run["outcome"]) for run in request["tests"]]
        return request["prompts"], tests, request["tokens"], request["cost"], request["unfinished"]

    assert list(map(facts, review(project)["requests"])) == [
        (["yes"], [("pytest -q", "failed")], 30, "0.75", ["To do: Document it"]),
        ([], [("go test ./...", "passed")], 5, None, []),
    ]


def test_older_code_goes_to_the_request_that_moved_it_or_is_marked_as_earlier(server, tmp_path):
    project = Project(server, tmp_path / "shop")
    project.run("GIT_COMMITTER_DATE='2099-01-01 00:00' git commit -qam retry")
    project.agent.prompt("Give retries a module")
    project.agent.edit("net.py", RETRY, "")
    project.agent.write("retries.py", f"import os{RETRY}")
    [request] = review(project)["requests"]
    assert (request["request"], request["added_lines"], request["removed_lines"]) == (
        "Give retries a module",
        6,
        6,
    )

    other = Project(server, tmp_path / "other")
    other.run("GIT_COMMITTER_DATE='2099-01-01 00:00' git commit -qam retry")
    other.run("tail -4 net.py > moved.py && head -2 net.py > kept && mv kept net.py")
    assert [(each["earlier"], each["added_lines"]) for each in review(other)["requests"]] == [(True, 4)]


def test_a_rename_is_shown_as_one_with_its_request_however_far_it_is_committed(server, tmp_path):
    project = Project(server, tmp_path / "shop")
    project.run(
        "echo 'Calls are retried.' > notes && git add . && git commit -qm retry && git checkout -qb work"
    )
    project.agent.prompt("Name the module")
    project.agent.shell("mv net.py 'nët work.py'")
    project.agent.prompt("Try harder")
    project.agent.edit("nët work.py", "range(3)", "range(5)")
    project.run("mv notes README")
    for step in ("true", "git add .", "git commit -qm renamed"):
        project.run(step)
        status = project.run("git status --short")
        found = review(project)
        assert shape(found) == (
            1,
            1,
            [("Name the m", [], []), ("Try harder", [("nët work.py", 6, 6)], [("nët work.py", 6, 6)])],
            [],
        )
        assert found["requests"][0]["renamed"] == [{"old_file_path": "net.py", "file_path": "nët work.py"}]
        assert found["unattributed_renamed"] == [{"old_file_path": "notes", "file_path": "README"}]
        assert project.run("git status --short") == status
    assert "renamed net.py → nët work.py" in project.cli("review").stdout
    assert "Renamed: `net.py → nët work.py`" in project.cli("review", "--format", "markdown").stdout


def test_lines_removed_before_a_person_renamed_the_file_keep_their_request(server, tmp_path):
    project = Project(server, tmp_path / "shop")
    project.run("git commit -qam retry")
    project.agent.prompt("Drop the fetch")
    project.agent.edit("net.py", START, "")
    project.run("git mv net.py network.py")
    found = review(project)
    assert [(each["request"], each["removed_lines"]) for each in found["requests"]] == [("Drop the fetch", 2)]
    assert found["unattributed_renamed"] == [{"old_file_path": "net.py", "file_path": "network.py"}]


def test_imported_commands_get_what_they_deleted_renamed_or_cut_out(server, tmp_path):
    project = Project(server, tmp_path / "shop")
    project.run("mkdir old && for name in a b old/c; do echo the file $name > $name.txt; done")
    project.run("git add . && git commit -qm files")
    work = Recording(source="transcript", start=long_ago(), place=Place(cwd=str(project.folder)))
    script = "python3 - <<'EOF'\nopen('net.py', 'w').write(cut('def with_retries(action):'))\nEOF"
    for request, command in {
        "Drop the old notes": "cd old && rm -f *.txt",
        "Rename the first note": "git mv a.txt first.txt",
        "Clean up": "rm /elsewhere/b.txt; git clean -fd; grep -r 'def with_retries(action):' net.py",
        "Stop retrying": script,
    }.items():
        work.prompt(request)
        work.add(Command, command=command, exit_code=0)
    work.edit(f"{project.folder}/net.py", START.encode(), START.encode() + b"fetch(HOME)\n")
    work.send(server.api())
    project.run("rm old/c.txt b.txt && git mv a.txt first.txt")
    (project.folder / "net.py").write_text(START + "fetch(HOME)\n")

    found = review(project)
    assert [
        (each["request"], ranges(each["removed"]), len(each["renamed"])) for each in found["requests"]
    ] == [
        ("Drop the old notes", [("old/c.txt", 1, 1)], 0),
        ("Rename the first note", [], 1),
        ("Stop retrying", [("net.py", 3, 8)], 0),
    ]
    assert ranges(found["unattributed_removed"]) == [("b.txt", 1, 1)]


def test_work_that_was_committed_in_two_parts_is_new_in_both(server, tmp_path):
    project = Project(server, tmp_path / "shop")
    project.run("cp net.py ../whole && head -5 ../whole > net.py")
    project.run("GIT_COMMITTER_DATE='2099-01-01 00:00' git commit -qam half && cp ../whole net.py")
    assert [(each["earlier"], each["added_lines"]) for each in review(project)["requests"]] == [(False, 3)]


def test_a_readers_token_reviews_a_fresh_clone_as_in_ci(team, tmp_path):
    ci = team.member(role="reader")
    folder, remote = tmp_path / "ci", "https://example.com/shop.git"
    work = Recording(place=Place(root="/home/ada/shop", remotes=(remote,)))
    work.prompt("Retry failed requests")
    work.edit("/home/ada/shop/net.py", None, RETRY.encode())
    work.send(team.member(ci.name).at(ci.name))
    folder.mkdir()
    (folder / "net.py").write_text(RETRY)
    script = f"git init -q && git remote add origin {remote} && git add . && git commit -qm one"
    subprocess.run(script, shell=True, check=True, cwd=folder, env=team.server.env | GIT_NAMES)
    done = team.server.cli(
        "review", "HEAD", "--format", "markdown", cwd=folder, env={"BACKSTORY_TOKEN": ci.token}
    )
    assert "Agents wrote 6 of 6 added lines for 1 request" in done.stdout, done.stderr


def test_a_private_file_is_counted_but_not_shown(project):
    project.run("echo PASSWORD=hunter2 > .env")
    assert (".env", 1, 1) in ranges(review(project)["unattributed"])
    assert "hunter2" not in project.cli("review").stdout


def test_what_cannot_be_reviewed_gets_one_sentence(project, tmp_path):
    project.run(f"git add . && git commit -qm work && git clone -q --depth 1 file://$PWD {tmp_path}/shallow")
    for folder, span, cause in [
        (project.folder, "main..nowhere", "no revision 'nowhere'"),
        (project.folder, "HEAD..HEAD", "No line changed"),
        (tmp_path, "HEAD", "not in a git repository"),
        (tmp_path / "shallow", "HEAD", "too shallow"),
    ]:
        done = project.server.cli("review", span, cwd=folder)
        assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True), done.stderr


def test_finding_no_request_names_the_space_and_a_folder_to_link(project):
    assert "Searched" not in project.cli("review").stdout
    project.run("rm 'naïve notes.md' && git checkout -q net.py")
    work = Recording(source="transcript", place=Place(cwd="/old/laptop"))
    work.prompt("Set a timeout")
    work.edit("/old/laptop/settings.py", None, b"TIMEOUT = 5\n")
    work.send(project.server.api())
    searched, link = (
        f"Searched the space {LOCAL_USER} at {project.server.url}.",
        "`backstory link /old/laptop`",
    )
    totals, hint = project.cli("review").stdout.splitlines()[:2]
    assert ("Agents wrote 0" in totals, hint.startswith(searched), link in hint) == (True, True, True)
    assert project.cli("stats", "--code", "settings.py").stdout.splitlines()[1] == hint
    done = project.cli("review", "--format", "markdown")
    assert (done.stderr.strip(), "/old/laptop" in done.stdout) == (hint, False)
    project.server.cli_json("link", "/old/laptop", cwd=project.folder)
    assert [review(project)[name] for name in ("agent_lines", "unlinked_folders")] == [1, []]


def committed_long_after(server, tmp_path, content, *edits):
    """A base that holds `content`, and is later than one request's edits of that file."""
    project = Project(server, tmp_path / "shop")
    (project.folder / "notes.md").write_text(content)
    project.run("git add . && GIT_COMMITTER_DATE='2099-01-01 00:00' git commit -qm base")
    work = Recording(place=Place(root=str(project.folder)))
    work.prompt("The old request")
    for before, after in edits:
        work.edit(f"{project.folder}/notes.md", before.encode(), after.encode())
    work.send(server.api())
    return project


TITLE, FIRST, SECOND = "# Notes\n", "Calls are retried three times.\n", "A retry waits for a second.\n"


@pytest.mark.parametrize(
    ("edited", "head", "removed"),
    [
        (TITLE + SECOND, TITLE + SECOND, [1]),  # rebased
        (TITLE + SECOND, TITLE, []),  # it explains only a part of what went
        (TITLE + "Calls are tried once.\n" + SECOND, TITLE + SECOND, []),  # its new line never came
    ],
)
def test_an_older_edit_gets_removed_lines_only_if_it_explains_them(server, tmp_path, edited, head, removed):
    base = TITLE + FIRST + SECOND
    project = committed_long_after(server, tmp_path, base, (base, edited))
    (project.folder / "notes.md").write_text(head)
    assert [each["removed_lines"] for each in review(project)["requests"]] == removed


@pytest.mark.parametrize(("rest", "own"), [("", 1), (FIRST + SECOND, 0)])
def test_a_stock_line_makes_an_older_request_current_only_as_most_of_its_edit(server, tmp_path, rest, own):
    stock = "## [Unreleased]\n"
    project = committed_long_after(server, tmp_path, TITLE, (TITLE, TITLE + stock + rest))
    (project.folder / "notes.md").write_text(TITLE + stock)
    assert sum(not each["earlier"] for each in review(project)["requests"]) == own


def test_the_headline_says_that_the_cost_is_of_whole_turns(server, tmp_path):
    project = Project(server, tmp_path / "shop")
    project.run("git commit -qam retry && echo 'rate = 1' > a.py")
    work = Recording(place=Place(root=str(project.folder)), model="gpt-5")
    work.prompt("Add the tax rate")
    work.edit(f"{project.folder}/a.py", None, b"rate = 1\n")
    work.add(Usage, message_id="1", output_tokens=10, cost="0.25")
    work.send(server.api())
    headline = "for 1 request. The whole turns cost $0.25, including any work outside this change."
    for form in ("text", "markdown"):
        assert headline in project.cli("review", "--format", form).stdout


def test_a_change_of_mode_is_listed_with_or_without_changed_lines(project):
    project.run("git add . && git commit -qm work && chmod +x 'naïve notes.md' net.py && echo x >> net.py")
    project.run("git commit -qam modes")
    assert review(project, "HEAD")["changed_modes"] == [
        {"file_path": name, "old_mode": "100644", "mode": "100755"} for name in ("naïve notes.md", "net.py")
    ]
    assert "naïve notes.md changed its mode from 100644 to 100755." in project.cli("review", "HEAD").stdout
    assert "`net.py (100644 → 100755)`" in project.cli("review", "HEAD", "--format", "markdown").stdout
