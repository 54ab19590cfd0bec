import json
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness.history import ago
from tests.harness.server import BACKSTORY, environment, free_port, wait_until
from tests.harness.walk import KEY, PATH, Story


@pytest.fixture
def owner(team):
    owner = team.member()
    Story("s", "walrus", hours_ago=100).send(owner)
    return owner


@pytest.fixture
def signed_in(open_tab, team):
    def signed_in(member, address="/"):
        tab = open_tab(team.server)
        assert tab.goto(address).status == 401
        submit(tab, f" {member.token} ")
        return tab

    return signed_in


def submit(tab, token):
    tab.get_by_label("Token").fill(token)
    with tab.expect_navigation():
        tab.get_by_role("button", name="Sign in").click()


def test_signing_in_leads_to_the_shared_address_and_signing_out_ends_it(signed_in, owner):
    tab = signed_in(owner, f"/session?space={owner.name}&id=s")
    expect(tab.get_by_role("heading", name="walrus title")).to_be_visible()
    [cookie] = [cookie for cookie in tab.context.cookies() if cookie["value"] == owner.token]
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    tab.get_by_label("Space:").click()
    tab.get_by_role("button", name="Sign out").click()
    submit(tab, "backstory_" + "x" * 43)
    expect(tab.get_by_role("alert")).to_contain_text("unknown or revoked")
    assert tab.goto("/").status == 401


def test_signing_in_never_leads_to_another_host(open_tab, team, owner):
    tab = open_tab(team.server)
    tab.goto("/sign-in")
    form = {"proof": tab.locator("[name=proof]").input_value(), "token": owner.token}
    for target in ("//example.com", "/\\example.com", "https://example.com", "/?\nx: y"):
        tab.context.clear_cookies(name="backstory_token")
        reply = tab.request.post("/sign-in", form=form | {"next": target}, max_redirects=0)
        assert reply.headers["location"] == "/"


def test_people_see_only_their_spaces_and_only_while_their_token_holds(signed_in, team, owner):
    stranger = team.member("shared")
    tab = signed_in(stranger)
    expect(tab.locator(".menu a")).to_have_text([stranger.name, "shared"])
    assert tab.goto(f"/?space={owner.name}").status == 403
    assert tab.goto("/session?id=s").status == 404
    assert tab.goto("/status").status == 403
    team.revoke(stranger)
    wait_until(lambda: tab.request.get("/").status == 401)


def test_the_cookie_opens_neither_the_api_nor_a_form_without_its_proof(signed_in, owner):
    tab = signed_in(owner, "/session?id=s")
    assert tab.request.get("/api/v1/sessions").status == tab.request.post("/mcp").status == 401
    form = {
        name: tab.locator(f"#chronicle [name={name}]").first.input_value() for name in ("chronicle", "proof")
    }
    form["summary"] = "rewritten"
    assert tab.request.post("/chronicle/edit", form=form | {"proof": ""}).status == 403
    assert (
        tab.request.post("/chronicle/edit", form=form, headers={"Sec-Fetch-Site": "same-site"}).status == 403
    )
    assert tab.request.post("/chronicle/edit?space=other", form=form).status == 403
    assert tab.request.post("/sign-in", form={"token": owner.token}).status == 403
    assert owner.get("/volundr/chronicles")[0]["summary"] != "rewritten"
    assert "rewritten" in tab.request.post("/chronicle/edit", form=form).text()


def test_a_reader_changes_nothing_and_sees_no_credential(signed_in, team, owner):
    tab = signed_in(team.member(owner.name, role="reader"), f"/session?space={owner.name}&id=s")
    expect(tab.get_by_role("button", name="Reforge")).to_have_count(0)
    form = {
        "proof": tab.locator("[name=proof]").input_value(),
        "chronicle": Story("s", "", 1).fields["chronicle_id"],
    }
    assert tab.request.post(f"/chronicle/reforge?space={owner.name}", form=form).status == 403
    for page in ("/session", "/file", "/file/line", "/file/compare"):
        values = {"space": owner.name, "id": "s", "prompt": 1, "path": PATH, "line": 3, "old": "original"}
        assert KEY not in tab.request.get(page, params=values).text()
        assert KEY in owner.http.get(page, params=values, headers=owner.headers).text


def test_the_free_tier_hides_old_history_on_every_page(team, owner):
    Story("recent", "plain", hours_ago=1).send(owner)
    team.set_tier(owner.name, "free")
    values = {"id": "s", "prompt": 1, "path": PATH, "line": 3, "old": "original", "q": "please OR app"}
    for page in (
        "/",
        "/session",
        "/session/steps",
        "/files",
        "/file",
        "/file/line",
        "/file/compare",
        "/search",
    ):
        reply = owner.http.get(page, params=values, headers=owner.headers)
        assert reply.status_code == (404 if "session" in page else 200)
        assert "walrus" not in reply.text, page
    assert "last 72 hours" in reply.text


def test_two_tabs_sign_in_and_a_space_out_of_reach_leads_on(open_tab, team, owner):
    first = open_tab(team.server)
    first.goto("/")
    second = first.context.new_page()
    second.goto("/?space=elsewhere")
    submit(first, owner.token)
    submit(second, owner.token)
    expect(second.locator(".lead")).to_contain_text("your token does not reach the space “elsewhere”")
    second.get_by_role("link", name=f"Go to {owner.name}").click()
    expect(second.locator(".title")).to_have_text(["walrus title"])


@pytest.mark.parametrize("role", ["reader", "writer"])
def test_a_newcomer_is_led_to_the_shared_space_and_not_told_to_install(signed_in, team, owner, role):
    tab = signed_in(team.member(owner.name, role=role))
    expect(tab.locator(".copyable:visible")).to_have_count(0)
    tab.get_by_role("link", name=f"Open {owner.name}").click()
    expect(tab.locator(".title")).to_have_text(["walrus title"])


def test_the_welcome_steps_bring_a_repositorys_sessions_to_this_server(signed_in, team, tmp_path):
    member, repository = team.member(), tmp_path / "path/to/repository"
    subprocess.run(["git", "init", "-q", repository], check=True)
    record = {
        "type": "user",
        "sessionId": "s",
        "uuid": "u",
        "cwd": str(repository),
        "timestamp": ago(hours=1),
    }
    (transcripts := tmp_path / ".claude/projects/p").mkdir(parents=True)
    (transcripts / "s.jsonl").write_text(json.dumps(record | {"message": {"content": "From before"}}) + "\n")
    tab = signed_in(member)
    steps = " && ".join(tab.locator(".copyable code").all_inner_texts())
    env = environment(tmp_path, port=free_port())
    env["PATH"] = f"{Path(BACKSTORY).parent}:{env['PATH']}"
    subprocess.run(["bash", "-c", steps], input=member.token, text=True, cwd=tmp_path, env=env, check=True)
    expect(tab.locator(".title")).to_have_text(["From before"])
