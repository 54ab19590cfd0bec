import pytest

from ingest.events.conversation import PROMPT
from ingest.events.files import Edit
from tests.ingest.capture.transcripts.builders import Claude, events, read


def taken_up(session):
    """The two records that Claude Code writes as it takes up a prompt."""
    for operation in ("enqueue", "dequeue"):
        del session.add("queue-operation", operation=operation).records[-1]["uuid"]
    return session


def fork_of(parent, fork):
    fork.records += [record | {"sessionId": "fork"} for record in parent.records if "uuid" in record]
    return fork.user("try it").write("b\n", path="/repo/b.py")


def work_in(path):
    deliveries = read(path)
    return [log.content for log in events(deliveries, PROMPT)], [
        edit.path for edit in events(deliveries, Edit)
    ]


def test_a_fork_that_says_when_it_began_needs_no_parent(tmp_path):
    parent = taken_up(Claude("parent")).user("add it").write("a\n")
    fork = fork_of(parent, taken_up(Claude("fork")))
    assert work_in(fork.save(tmp_path / "fork.jsonl")) == (["try it"], ["/repo/b.py"])


@pytest.mark.parametrize("parent_goes_on", [False, True])
def test_the_parents_file_shows_what_was_copied(tmp_path, parent_goes_on):
    parent = (taken_up(Claude("parent")) if parent_goes_on else Claude("parent")).user("add it").write("a\n")
    fork = taken_up(fork_of(parent, Claude("fork")))
    if parent_goes_on:
        parent.reply("More. " * 1000)
    paths = fork.save(tmp_path / "fork.jsonl"), parent.save(tmp_path / "parent.jsonl")
    assert list(map(work_in, paths)) == [(["try it"], ["/repo/b.py"]), (["add it"], ["/repo/a.py"])]
