import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from projections.queries.search import RECENT_LOGS

TEXTS = {
    "port": "Error: listen EADDRINUSE on port 8080",
    "path": "edited src/auth/session_store.ts and data.py",
    "windows": "opened C:\\Work\\lib\\a.py",
    "camel": "call getUserName() from HTTPServer",
    "chinese": "数据库连接失败了",
    "colour": "\x1b[31mfailed\x1b[0m to bind the port",
    "nul": "before\0after x => y in C++",
    "accent": "Größe des CAFÉ—menu",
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
        ("failed", "colour"),
        ("after", "nul"),
        ("=>", "nul"),
        ("c++", "nul"),
        ("grösse café menu", "accent"),
        ("OR", ""),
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
