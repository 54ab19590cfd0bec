from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.content.patches import make_patch, split_lines, unified_diff
from ingest.events.files import Edit

PIECES = [
    b"\n",
    b"\r\n",
    b"(",
    b")",
    b"    ",
    b"pass\n",
    b"}\n",
    b"total = add_everything(",
    b"first, second",
    b"\xff",
]
contents = st.none() | st.lists(st.sampled_from(PIECES), max_size=25).map(b"".join)
kinds = st.sampled_from(["tool", "shell", "hand", "undo", "fragment", "move", "prompt"])


def record(session, root, steps):
    """Yields after each step: the id of an undo, or None."""
    files = {}
    for number, (kind, name, after) in enumerate(steps):
        path, undo = f"{root}/{name}", None
        before, files[path] = files.get(path), after
        if kind == "fragment":
            diff = unified_diff(make_patch(before or b"", after or b""))
            session.add(Edit, path=path, change_type="modified", diff=diff)
        elif kind == "undo":
            undo = session.edit(path, before, after, tool_name="backstory undo")
        elif kind == "prompt":
            session.prompt(f"B{number}")
        elif kind != "hand":
            source = f"{root}/a" if kind == "move" else None
            session.edit(path, before, after, inferred=kind == "shell", evidence="command", moved_from=source)
        yield undo


@settings(max_examples=40)
@given(steps=st.lists(st.tuples(kinds, st.sampled_from("ab"), contents), max_size=12), last=contents)
def test_any_history_gives_back_the_file_and_credits_no_undo(server, story_in, steps, last):
    story = story_in(server.new_space())
    undos = set(record(story.session("A"), "/repo", steps)) - {None}
    recorded = {name: after for _, name, after in steps}
    for content in filter(None, (last, recorded.get("b"))):
        lines = story.blame("/repo/b", content)
        assert len(lines) == len(split_lines(content))
        assert undos.isdisjoint(line["change_id"] for line in lines)
        assert story.blame("/repo/b", content, line_number=len(lines))[0]["history"]
    assert story.api.request("POST", "/files/blame", json={"file_path": "b"}).status_code in (200, 404)
