import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.events.conversation import SessionDescribed
from ingest.events.files import Commit
from projections.queries.search import RECENT_LOGS
from tests.harness.history import Recording

TEXTS = {
    "port": "Error: listen EADDRINUSE on port 8080",
    "path": "edited src/auth/session_store.ts and data.py",
    "windows": "opened C:\\Work\\lib\\a.py",
    "camel": "call getUserName() from HTTPServer",
    "chinese": "数据库连接失败了",
    "colour": "\x1b[31mfailed\x1b[0m to bind the port",
    "nul": "before\0after x => y in C++",
    "accent": "Größe des CAFÉ—menu",
    "pasted": "IntegrityError: NOT NULL constraint failed: users.email",
    "unique": "IntegrityError: UNIQUE constraint failed: users.email",
    "sql": "near CREATE OR REPLACE VIEW: syntax error",
    "prose": "create a view; 404 was not found",
    "http": "404 NOT FOUND",
    "curly": "\u2018size_t\u2019 doesn't name a type",
    "hash": "HEAD is now at 3f9c2ab71d04e5f6a7b8c9d0e1f2a3b4c5d6e7f8, build 123456789",
    "asked": "backstory search 'syntax OR head'",
}


@pytest.fixture(scope="module")
def corpus(server):
    api = server.new_space()
    api.post(
        "/terminal-logs/batch", logs=[{"event_type": name, "content": text} for name, text in TEXTS.items()]
    )
    return api


def found(api, query, **params):
    return [log["event_type"] for log in api.get("/terminal-logs/search", query=query, **params)["logs"]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("eaddrinuse", "port"),
        ("PORT 8080", "port"),
        ("port", "colour port"),
        ("port NOT failed", "port"),
        ("port AND bind", "colour"),
        ("eaddrinuse OR bind", "colour port"),
        ('"on port"', "port"),
        ('"port on"', ""),
        ('port NOT "the port"', "port"),
        ("eaddr*", "port"),
        ("eaddr", ""),
        ("src/auth/session_store.ts", "path"),
        ("auth/session_store", "path"),
        ("store", "path"),
        ("ts", "path"),
        ("a.py", "windows"),
        ("work/lib", "windows"),
        ("getusername", "camel"),
        ("UserName", "camel"),
        ("name server", "camel"),
        ("getUser*", "camel"),
        ("连接", "chinese"),
        ("接连", ""),
        ("failed bind", "colour"),
        ("after", "nul"),
        ("=>", "nul"),
        ("c++", "nul"),
        ("grösse café menu", "accent"),
        ("OR", "asked sql"),
        ("IntegrityError: NOT NULL constraint failed: users.email", "pasted"),
        ("NOT NULL constraint failed", "pasted"),
        ("constraint failed NOT null", "unique"),
        ("CREATE OR REPLACE VIEW: syntax error", "sql"),
        ("404 NOT FOUND", "http"),
        ("syntax OR head", "asked hash sql"),
        ("\u201con port\u201d", "port"),
        ("\u201cport on\u201d", ""),
        ("'size_t' doesn\u2019t", "curly"),
        ("3f9c2ab", "hash"),
        ("3f9c2a", ""),
        ("1234567", ""),
        ("listen EADDR…", "port"),
        ('port" & (!:*', ""),
    ],
)
def test_queries(corpus, query, expected):
    assert found(corpus, query) == expected.split()


@settings(max_examples=150)
@given(
    st.lists(
        st.sampled_from([*"\"'\\*&|!():\0 -_é数ﬁ\u0301", "OR ", "NOT ", "AND ", "port"]), min_size=1
    ).map("".join)
)
def test_no_query_is_a_syntax_error(corpus, query):
    assert corpus.request("GET", "/terminal-logs/search", {"query": f"{query} x"}).status_code == 200


def test_megabyte_lines_and_half_surrogates_are_stored_and_found(api):
    seeded = random.Random(1)
    many_words = " ".join(f"{seeded.getrandbits(64):x}" for _ in range(80_000))
    texts = {
        "words": many_words + " needle",
        "run": "x" * 2**20 + " needle",
        "half": "needle \ud83d",
        "no": "hay",
    }
    api.post(
        "/terminal-logs/batch", logs=[{"event_type": name, "content": text} for name, text in texts.items()]
    )
    logs = api.get("/terminal-logs/search", query="needle")["logs"]
    assert [log["content"] for log in logs] == ["needle \ufffd", texts["run"], texts["words"]]
    assert found(api, "hay") == ["no"]


def test_pages_cross_from_the_recent_logs_to_the_index(api):
    count = RECENT_LOGS * 3
    start = datetime(2026, 1, 1, tzinfo=UTC)
    logs = [
        {
            "event_type": str(n),
            "content": "red fox" if n % 24 == 0 else "fox red",
            "timestamp": (start + timedelta(hours=n)).isoformat(),
        }
        for n in range(count)
    ]
    api.post("/terminal-logs/batch", logs=logs)
    seen, cursor = [], ""
    while cursor is not None:
        page = api.get("/terminal-logs/search", query='"red fox"', limit=70, hours_ago=0, cursor=cursor)
        seen, cursor = seen + [int(log["event_type"]) for log in page["logs"]], page["next_cursor"]
    assert seen == list(range(0, count, 24))[::-1]


def test_a_word_that_was_common_long_ago_is_paged_without_gaps(api):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    logs = [
        {
            "event_type": str(n),
            "content": "old" if n < 700 else "new",
            "timestamp": (start + timedelta(minutes=10 * n)).isoformat(),
        }
        for n in range(800 + RECENT_LOGS)
    ]
    api.post("/terminal-logs/batch", logs=logs)
    page = api.get("/terminal-logs/search", query="old", limit=1000, hours_ago=0)
    assert [int(log["event_type"]) for log in page["logs"]] == list(range(700))[::-1]


def test_titles_and_commits_are_found_by_the_api_and_the_command(server):
    api, work, full = server.api(), Recording(), "5e1f00d" + "a" * 33
    work.add(SessionDescribed, title="Mend the Zürich NOT NULL import")
    work.add(Commit, hash=full[:8], message="Import cantons")
    work.send(api)
    api.post("/git-commits", commit_hash=full, commit_message="Import cantons")
    for query in ("mend zürich", "Mend the Zürich NOT NULL import"):
        [session] = api.get("/terminal-logs/search", query=query)["sessions"]
        assert session["session_id"] == work.session
    assert api.get("/terminal-logs/search", query="mend zürich NOT import")["sessions"] == []
    for query in (full[:7], full[:12].upper(), full):
        [commit] = api.get("/terminal-logs/search", query=query)["commits"]
        assert (commit["id"], commit["session_id"]) == (full, work.session)
    assert api.get("/terminal-logs/search", query="5e1f00db")["commits"] == []
    printed = server.cli("search", "-bash: OR 5e1f00d OR “the Zürich”").stdout
    assert "5e1f00d Import cantons" in printed
    assert "Mend the Zürich NOT NULL import" in printed
