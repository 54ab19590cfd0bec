"""Walks the app's own route table and the MCP server's own tool list, so that no new way in is missed."""

import re
import uuid
from contextlib import suppress

import pytest

from api.app import create_app
from api.mcp.http import MCP_PATHS
from api.mcp.tools import TOOLS
from api.routes import OPERATIONS, PREFIX
from api.services import open_services
from api.settings import Settings
from ingest.log.sink import Sink
from ingest.refusals import InvalidError, NotFoundError
from tests.harness.history import Recording
from tests.harness.postgres import fetch
from tests.harness.walk import KEY, PATH, PURE_READS, READS, Story, answers, ask, questions

OPEN = {"/health", "/ready"}
SIGNING_IN = {"/sign-in", "/static/{name:path}"}
FOR_ADMINS = {"/metrics", "/status"}
MARKER = "walrus"
PARAMETER = re.compile(r"\{(\w+)[^}]*\}")


def served_routes():
    for route in create_app(Settings(), "").routes:
        # An `asgi` route names no methods.
        methods = route.methods or [
            one.method for one in OPERATIONS if route.path.removeprefix(PREFIX) in one.paths
        ]
        assert methods
        for method in sorted(set(methods) - {"OPTIONS", "HEAD"}):
            if route.path not in SIGNING_IN:
                yield method, route.path


def call_tool(member, name, arguments, path="/mcp"):
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }
    return member.http.post(path, json=call, headers=member.headers)


def tool_calls(member, story):
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    tools = member.http.post("/mcp", json=listing, headers=member.headers).json()["result"]["tools"]
    return [(tool["name"], values) for tool in tools for values in questions(TOOLS[tool["name"]], story)]


def events_in(team, space):
    return fetch(team.server.database_url, "SELECT count(*) FROM log.events WHERE space = $1", space)


@pytest.fixture(scope="module")
def story():
    return Story("private", MARKER, hours_ago=100)


@pytest.fixture(scope="module")
def owner(team, story):
    owner = team.member()
    story.send(owner)
    return owner


def test_the_walk_reaches_the_story_through_every_read(owner, story):
    """Without this, the tests below could pass by asking the wrong questions."""
    for operation in PURE_READS:
        replies = (ask(owner, operation, values) for values in questions(operation, story))
        assert any(reply.is_success and re.search(f"{MARKER}|app.py", reply.text) for reply in replies), (
            f"teach tests/harness/walk.py to ask {operation.name}"
        )


@pytest.mark.parametrize("token", ["none", "revoked"])
def test_every_route_but_the_probes_needs_a_valid_token(team, token):
    member = team.member(role="admin")
    team.revoke(member)
    for method, path in served_routes():
        headers = member.headers if token == "revoked" else {}
        reply = team.server.http.request(method, PARAMETER.sub("x", path), headers=headers)
        assert reply.status_code == (200 if path in OPEN else 401), (method, path)


def test_every_other_page_keeps_to_the_callers_spaces(team, owner, story):
    stranger, admin = team.member(), team.member(role="admin")
    rest = [PREFIX + path for operation in OPERATIONS for path in operation.paths]
    walked = {
        PARAMETER.sub("x", path) for path in (*rest, *MCP_PATHS, *OPEN, "/schema", "/schema/openapi.json")
    }
    values = story.fields | {"user_id": owner.name, "space": owner.name}
    values |= {"id": story.session, "prompt": 1, "path": PATH, "line": 3, "q": "please"}
    values["latest"] = values["change_id"]
    for method, path in served_routes():
        if PARAMETER.sub("x", path) not in walked:
            url = PARAMETER.sub(lambda found: values[found[1]], path)
            own, other = (
                team.server.http.request(method, url, params=values, headers=member.headers)
                for member in (admin, stranger)
            )
            # A form is refused without the proof that its page holds.
            assert own.status_code == (403 if method == "POST" else 200), (method, path)
            assert MARKER not in other.text, (method, path)
            assert other.status_code == 403 or path not in FOR_ADMINS


def test_naming_a_foreign_space_is_refused_alike_whether_or_not_it_exists(team, owner, story):
    stranger, before = team.member(), events_in(team, owner.name)
    refusal = stranger.at("no such space").request("GET", "/sessions")
    assert refusal.status_code == 403
    for operation in OPERATIONS:
        values = questions(operation, story)[0]
        for path in operation.paths:
            assert ask(stranger.at(owner.name), operation, values, path).text == refusal.text, path
    for name, values in dict(tool_calls(stranger, story)).items():
        assert refusal.json()["detail"] in call_tool(stranger, name, values | {"user_id": owner.name}).text
        assert call_tool(stranger, name, values, f"/mcp/client/{owner.name}").text == refusal.text
    assert events_in(team, owner.name) == before


def test_what_one_space_records_changes_no_answer_in_another(team):
    story, stranger, owner = Story(uuid.uuid4().hex[:8], MARKER, hours_ago=2), team.member(), team.member()
    # The same repository and path, and an edit that starts from the hash of the owner's file.
    Story("own", "plain", hours_ago=3).send(stranger)
    guess = Recording(story.session)
    guess.edit(PATH, story.after, story.after + b"more\n", tool_use_id=story.session)
    stranger.deliver(guess.deliveries[-1])
    before = answers(stranger, story)
    story.send(owner)
    assert answers(stranger, story) == before
    assert story.send(stranger)["duplicates"] == []


def test_no_write_or_tool_reaches_another_space_by_its_ids(team, owner, story):
    stranger, before = team.member(), events_in(team, owner.name)
    replies = [ask(stranger, op, values) for op in OPERATIONS for values in questions(op, story)]
    replies += [call_tool(stranger, name, values) for name, values in tool_calls(stranger, story)]
    assert [reply.url for reply in replies if MARKER in reply.text or reply.is_server_error] == []
    assert events_in(team, owner.name) == before


def test_a_reader_appends_nothing_and_sees_no_credential_that_another_sent(team, owner, story):
    reader, before = team.member(owner.name, role="reader").at(owner.name), events_in(team, owner.name)
    for operation in OPERATIONS:
        for values in questions(operation, story):
            reply = ask(reader, operation, values)
            assert KEY not in reply.text, operation.name
            assert reply.status_code != 403 or Sink in operation.needs
    for name, values in tool_calls(reader, story):
        reply = call_tool(reader, name, values | {"user_id": owner.name})
        assert KEY not in reply.text, name
    assert events_in(team, owner.name) == before
    assert KEY in owner.get("/code-changes/diff", file_path=PATH)["diff"]


def test_on_the_free_tier_every_read_answers_as_if_older_events_were_never_recorded(team):
    old, recent = Story("old", MARKER, hours_ago=73), Story("recent", "plain", hours_ago=71)
    member = team.member(role="admin")
    both, only_recent = member.at(f"{member.name}-both"), member.at(f"{member.name}-recent")
    old.send(both)
    for space in (both, only_recent):
        recent.send(space)
        team.set_tier(space.space, "free")
    for story in (old, recent):
        assert answers(both, story) == answers(only_recent, story)
    for operation in (operation for operation in READS if operation not in PURE_READS):
        assert all(MARKER not in ask(both, operation, values).text for values in questions(operation, old))
    for name, values in tool_calls(both, old):
        assert MARKER not in call_tool(both, name, values | {"user_id": both.space}).text


async def test_every_query_works_under_a_role_with_no_right_to_the_log(team, owner, story, tmp_path):
    url, role = team.server.database_url, f"queries_{uuid.uuid4().hex}"
    fetch(url, f"CREATE ROLE {role}")
    fetch(url, f"GRANT USAGE ON SCHEMA log, state, views TO {role}")
    fetch(url, f"GRANT SELECT ON ALL TABLES IN SCHEMA state, views TO {role}")
    limited = f"{url}{'&' if '?' in url else '?'}role={role}"
    try:
        with pytest.raises(Exception, match="permission denied"):
            fetch(limited, "SELECT FROM log.events")
        async with open_services(Settings(home=tmp_path, user=owner.name), limited) as services:
            for operation in (operation for operation in OPERATIONS if Sink not in operation.needs):
                for values in questions(operation, story):
                    with suppress(NotFoundError, InvalidError):
                        await operation.run(services, services.local_caller, values)
    finally:
        fetch(url, f"DROP OWNED BY {role}")
        fetch(url, f"DROP ROLE {role}")
