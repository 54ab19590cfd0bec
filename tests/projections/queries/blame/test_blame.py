from datetime import UTC, datetime, timedelta

import pytest

from ingest.events.files import Commit
from projections.views.provenance import is_import, key_of
from tests.harness.server import LOCAL_USER
from tests.harness.team import Team

PATH = "/repo/src/app.py"
BASE = b"import os\n\ndef main():\n    return run()\n"
FIRST = BASE.replace(b"    return", b"    retries = 3\n    return")
SECOND = FIRST.replace(b"retries = 3", b"retries = 5  # the gateway is flaky")


def test_a_line_names_its_edit_session_prompt_and_agent(story):
    session = story.session("add retries")
    change = session.edit(PATH, BASE, FIRST)
    old, _, _, new, _ = story.blame(PATH, FIRST)
    assert new.pop("timestamp")
    assert new == {
        "line": 4,
        "text": "    retries = 3",
        "evidence": "exact",
        "session_id": session.session,
        "change_id": change,
        "prompt": "add retries",
        "request": "add retries",
        "proposal": None,
        "explanation": None,
        "answers": None,
        "author": LOCAL_USER,
        "actor": LOCAL_USER,
        "ai_tool": "codex",
        "model": "gpt-5",
        "commit": None,
    }
    assert {name: value for name, value in old.items() if value} == {
        "line": 1,
        "text": "import os",
        "evidence": "none",
    }


def test_a_later_edit_is_not_credited_to_the_opening_prompt(story):
    session = story.session("A")
    session.edit(PATH, None, BASE)
    session.prompt("B")
    session.edit(PATH, BASE, FIRST)
    assert story.authors(PATH) == "A A A B A"


def test_an_earlier_version_is_blamed_by_its_change_id(story):
    first = story.session("A").edit(PATH, BASE, FIRST)
    story.session("B").edit(PATH, FIRST, SECOND)
    assert story.authors("src/app.py", change_id=first) == "- - - A -"
    assert story.authors("src/app.py") == "- - - B -"


def test_one_line_comes_with_its_earlier_forms(story):
    story.session("A").edit(PATH, BASE, FIRST)
    story.session("B").edit(PATH, FIRST, SECOND)
    [line] = story.blame(PATH, SECOND.replace(b"= 5", b"= 7"), line_number=4)
    assert line["evidence"] == "none"
    assert [(form["text"].strip(), form["prompt"]) for form in line["history"]] == [
        ("retries = 7  # the gateway is flaky", None),
        ("retries = 5  # the gateway is flaky", "B"),
        ("retries = 3", "A"),
    ]


def test_explain_gives_the_line(story, api):
    story.session("A").edit(PATH, BASE, FIRST)
    story.send()
    lines = [api.get("/code-changes/explain", file_path="app.py", line_number=n)["line"] for n in (4, 1, 99)]
    assert [line and (line["evidence"], line["prompt"]) for line in lines] == [
        ("exact", "A"),
        ("none", None),
        None,
    ]


def test_the_commit_follows_an_amend_and_a_rebase(story):
    session = story.session("A")
    session.edit(PATH, BASE, FIRST)
    facts = {"files": ("src/app.py",), "contributing_sessions": (session.session,)}
    session.add(Commit, hash="a" * 40, **facts)
    assert story.blame(PATH)[3]["commit"] == "a" * 40
    session.add(Commit, hash="b" * 40, replaces=("a" * 40,), **facts)
    session.add(Commit, hash="c" * 40, replaces=("b" * 40,), **facts)
    session.edit(PATH, FIRST, FIRST + b"main()\n")
    assert [line["commit"] for line in story.blame(PATH)[3:]] == ["c" * 40, None, None]


def test_events_that_arrive_backwards_give_the_same_answer(story, api):
    sessions = story.session("A"), story.session("B")
    sessions[0].edit(PATH, None, BASE)
    sessions[1].edit(PATH, BASE, FIRST)
    for delivery in reversed(sessions[0].deliveries + sessions[1].deliveries):
        api.deliver(delivery)
    assert story.authors(PATH) == "A A A B A"


def test_a_long_prompt_is_cut_except_for_one_line(story):
    story.session("word " * 1000).edit(PATH, None, BASE)
    assert len(story.blame(PATH)[0]["prompt"]) == 500
    assert len(story.blame(PATH, line_number=1)[0]["prompt"]) == 5000


def test_empty_unrecorded_and_undecodable_files_have_an_answer(story):
    story.session("A").edit(PATH, None, "名字 = 1\n".encode("gbk") + b"\0")
    assert story.authors(PATH) == "A A"
    assert story.blame(PATH, b"") == []
    assert story.authors("/repo/other.py", BASE) == "- - - -"


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"line_number": 9}, 422, "ends at line 4"),
        ({"start_line": 3, "end_line": 2}, 422, "end_line"),
        ({"file_path": "nothing.py"}, 404, "no edit to nothing.py"),
        ({"file_path": "gone.py"}, 404, "deleted"),
        ({"change_id": "unknown"}, 404, "no change"),
        ({"change_id": "x", "content": "a"}, 422, "not both"),
        ({"content": "\n" * 200_001}, 413, "200,000 lines"),
    ],
)
def test_a_refusal_names_its_cause(story, api, fields, status, cause):
    session = story.session("A")
    session.edit(PATH, None, BASE)
    session.edit("/repo/gone.py", b"x\n", None)
    story.send()
    reply = api.request("POST", "/files/blame", json={"file_path": PATH} | fields)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)


def test_the_free_tier_shows_no_old_author_or_form(start_server, story):
    story.api = start_server(default_tier="free").new_space()
    story.session("old", start=datetime.now(UTC) - timedelta(days=5)).edit(PATH, None, BASE)
    story.session("older", start=datetime.now(UTC) - timedelta(days=4)).edit(PATH, BASE, FIRST + b"old()\n")
    story.session("new").edit(PATH, FIRST, SECOND)
    assert story.authors(PATH) == "- - - new -"
    assert [form["prompt"] for form in story.blame(PATH, line_number=4)[0]["history"]] == ["new", None]


def test_a_teammate_sees_no_credential_in_a_line_or_its_history(start_server, story):
    team = Team(start_server(auth="required"))
    story.api, reader = (team.member("shop").at("shop") for _ in range(2))
    token, body = "ghp_" + "a1" * 18, "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
    old = f'TOKEN = "{token}"\n-----BEGIN PRIVATE KEY-----\n{body}old\n-----END PRIVATE KEY-----\n'
    new = old.replace(f'"{token}"', "read_token()").replace("old", "new")
    session = story.session("A")
    session.edit(PATH, None, old.encode())
    session.edit(PATH, old.encode(), new.encode())
    assert token in story.blame(PATH, line_number=1)[0]["history"][1]["text"]
    for fields in ({}, {"line_number": 1}, {"line_number": 3}):
        reply = str(reader.post("/files/blame", file_path=PATH, **fields))
        assert ("'exact'" in reply, token in reply, body in reply) == (True, False, False)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("import { useState } from 'react';", True),
        ("} from './cart';", True),
        ("from shop.cart import total", True),
        ("use crate::orders::Order;", True),
        ("use App\\Models\\Order;", True),
        ("using System.Linq;", True),
        ("package com.example.shop;", True),
        ("require 'json'", True),
        ("useEffect(() => {", False),
        ("user.save()", False),
        ("from_date = today()", False),
        ("important: true,", False),
        ("imported = load(path)", False),
        ("required: true,", False),
        ("package_name = name_of(path)", False),
    ],
)
def test_only_an_import_is_too_common_to_show_a_move(line, expected):
    assert is_import(key_of(line.encode())) is expected


@pytest.mark.parametrize(
    ("written", "formatted", "authors"),
    [
        (
            "/// Rates are kept until the job has run.",
            "/// Rates are kept\n/// until the job has run.",
            "~A ~A",
        ),
        ("> Rates are kept\n> until the job has run.", "> Rates are kept until the job has run.", "~A"),
        (
            "* Rates are *kept* until the job has run.",
            "- Rates are _kept_\n  until the job has run.",
            "~A ~A",
        ),
        ("| Rate | Region |\n|---|:-:|", "| Rate | Region |\n| ---- | :----: |", "A ~A"),
        ("a rate " * 500, "a rate " * 250 + "\n" + "a rate " * 250, "~A ~A"),
        (
            '"source": "rates = load(region)\\nrates.plot()"',
            '"source": [\n "rates = load(region)\\n",\n "rates.plot()"\n]',
            "- ~A ~A -",
        ),
        ("keep(rates, until=job)", "// keep(rates,\n//   until=job)", "- -"),
        ("* rate * days", "- rate * days", "-"),
    ],
    ids=["comment", "quotation", "item", "table", "long", "notebook", "commented out", "operator"],
)
def test_prose_keeps_its_author_in_another_layout(story, written, formatted, authors):
    story.session("A").edit(PATH, BASE, BASE + f"{written}\n".encode())
    assert story.authors(PATH, BASE + f"{formatted}\n".encode(), start_line=5) == authors
