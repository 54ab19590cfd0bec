import uuid

import msgspec

from ingest.events.chronicles import Note
from ingest.events.conversation import PROMPT, Command, Log, SessionDescribed, SessionEnded, Todo, TodoList
from ingest.events.files import Commit
from ingest.events.kinds import KIND_NAMES
from ingest.log.writer import Row, Writer
from sql.connections import open_pool
from tests.harness.history import Recording, long_ago

VALUE = "Juniper47otter"
SETTING = f"DB_PASSWORD={VALUE}"


async def test_text_that_was_stored_unmasked_is_masked_on_every_read(server, api):
    events = [
        SessionDescribed(title=SETTING, config={"password": VALUE}),
        Log(event_type=PROMPT, content=f"connect with {SETTING}", metadata={"note": SETTING}),
        Command(command=f"{SETTING} psql", output=SETTING),
        Commit(hash="abc1234", message=SETTING),
        TodoList(items=[Todo(SETTING)]),
        Note(entity="db", content=SETTING),
        SessionEnded(),
    ]
    rows = [
        Row(
            api.space,
            str(uuid.uuid4()),
            "ada",
            KIND_NAMES[type(event)],
            1,
            "s",
            None,
            msgspec.msgpack.encode(event),
        )
        for event in events
    ]
    async with open_pool(server.database_url) as pool, Writer.running(pool) as writer:
        await writer.append(rows)

    chronicle = api.get("/volundr/sessions/s/chronicle")["id"]
    for path in (
        "/sessions",
        "/terminal-logs/list",
        "/terminal-logs/digest-window",
        "/git-commits/list",
        "/volundr/chronicles",
        "/volundr/chronicles/s/timeline",
        f"/volundr/chronicles/{chronicle}/briefing",
    ):
        answer = str(api.get(path))
        assert ("[masked]" in answer, VALUE in answer) == (True, False), path
    found = [
        api.get("/terminal-logs/search", query=query)["count"] for query in (VALUE, "Junip*", "DB_PASSWORD")
    ]
    assert found == [0, 0, 2]


def test_another_writer_changes_nothing_of_a_session(team, api):
    ada, bob = (team.member(api.space).at(api.space) for _ in range(2))
    work = Recording(model="ada-model", source="transcript")
    work.prompt("Add retries")
    change = work.edit("/w/pay.py", b"a\n", b"b\n", tool_use_id="call")
    work.send(ada)
    session = work.session

    def as_it_stands():
        return (
            ada.get("/sessions", actor=ada.name)["sessions"],
            ada.get("/code-changes/diff", change_id=change),
            ada.get("/code-changes", session_id=session)["changes"],
            ada.get(f"/volundr/chronicles/{session}/timeline"),
        )

    before = as_it_stands()
    bob.post("/sessions", session_id=session, title="Bob's title", model="bob-model")
    bob.post("/sessions/end", session_id=session)
    bob.post(f"/volundr/sessions/{session}/usage", tokens=5, model="bob-model")
    bob.post("/code-changes", session_id=session, file_path="/w/bob.sh", change_type="added")
    assert bob.get("/sessions")["count"] == 1

    resumed = Recording(session, start=long_ago(hours=2))
    resumed.prompt("An earlier prompt")
    resumed.edit("/w/pay.py", b"a\n", b"bob\n", tool_use_id="call")
    resumed.edit("/w/other.py", None, b"bob\n")
    resumed.send(bob)
    assert as_it_stands() == before
    [own] = bob.get("/sessions", actor=bob.name)["sessions"]
    assert (own["session_id"], own["edit_count"]) == (f"{bob.name}:{session}", 1)


def test_teammates_edit_and_reforge_a_chronicle_but_cannot_delete_it(team, api):
    ada, bob, admin = (
        team.member(api.space, role=role).at(api.space) for role in ("writer", "writer", "admin")
    )
    ada.post("/sessions", session_id="s")
    path = f"/volundr/chronicles/{ada.post('/volundr/chronicles', session_id='s')['id']}"
    ada.request("PATCH", path, json={"tags": ["pay"], "summary": "Hers"})
    edited = bob.request("PATCH", path, json={"summary": "His"}).json()
    assert (edited["actor"], edited["written_by"]) == (ada.name, {"summary": bob.name, "tags": ada.name})
    page = team.server.http.get("/session", params={"space": api.space, "id": "s"}, headers=ada.headers)
    assert f"Summary edited by {bob.name}." in page.text
    reforged = bob.post(f"{path}/reforge")
    assert f"edited by: {bob.name}" in reforged["briefing"]
    child = f"/volundr/chronicles/{reforged['chronicle_id']}"
    attempts = [(bob, path), (ada, child), (ada, path), (admin, child)]
    assert [member.request("DELETE", one).status_code for member, one in attempts] == [403, 403, 204, 204]
