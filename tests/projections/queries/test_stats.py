import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from ingest.events.base import Place
from ingest.events.chronicles import UsageReport
from ingest.events.conversation import PROMPT, Log, SessionDescribed, Usage
from ingest.events.delivery import Delivery
from ingest.events.files import UNDO_TOOL, Edit
from projections.projector.rebuild import rebuild
from projections.projector.schemas import VIEWS
from projections.queries.scope import Databases, Views
from projections.queries.stats import StatsQuestion, get_stats
from tests.harness.history import Recording, long_ago

LATE = datetime(2026, 3, 31, 23, 59, 57, tzinfo=UTC)


def figures(api, figure, **question):
    return {row["key"]: row[figure] for row in api.get("/stats", **question)["rows"]}


@pytest.fixture
def two_sessions(api):
    """One that runs past midnight into a new month and was imported for Ada, and one of the importer's."""
    place = Place(root="/shop", remotes=("example.com/team/shop",))
    first = Recording(start=LATE, ai_tool="claude-code", model="big", place=place)
    first.add(SessionDescribed, author="ada")
    first.prompt("Add a cache")
    first.add(Usage, message_id="1", output_tokens=10, cost="1.25")
    first.add(Usage, message_id="2", output_tokens=200, cost="0.5", model="small", agent_id="helper")
    first.edit("/shop/a.py", None, b"a\nb\n")
    first.send(api)
    second = Recording(start=LATE + timedelta(days=7), ai_tool="codex", model="unheard-of")
    second.prompt("Remove it")
    second.add(Usage, message_id="1", input_tokens=3000)
    second.edit("/other/a.py", b"a\nb\n", b"a\n")
    second.send(api)


@pytest.mark.usefixtures("two_sessions")
@pytest.mark.parametrize(
    ("question", "tokens"),
    [
        ({}, {"2026-04-07": 3000, "2026-04-01": 200, "2026-03-31": 10}),
        ({"timezone": "Asia/Kathmandu"}, {"2026-04-08": 3000, "2026-04-01": 210}),
        ({"timezone": "-03:30"}, {"2026-04-07": 3000, "2026-04-08": None, "2026-03-31": 210}),
        ({"by": "week"}, {"2026-04-06": 3000, "2026-03-30": 210}),
        ({"by": "month"}, {"2026-04": 3200, "2026-03": 10}),
        ({"by": "person"}, {"ada": 210, "tester@example.com": 3000}),
        ({"by": "model"}, {"big": 10, "small": 200, "unheard-of": 3000}),
        ({"by": "project"}, {"shop": 210, "unknown": 3000}),
        ({"by": "agent"}, {"claude-code": 210, "codex": 3000}),
        ({"by": "agent", "since": "2026-04-01", "until": "2026-04-01"}, {"claude-code": 200}),
        (
            {"by": "month", "project": "Shop", "person": "ada", "agent": "claude", "model": "big"},
            {"2026-03": 10},
        ),
    ],
)
def test_usage_counts_when_it_happened_and_for_its_author(api, question, tokens):
    found = [(key, count) for key, count in figures(api, "tokens", **question).items() if count]
    assert found == [(key, count) for key, count in tokens.items() if count]


@pytest.mark.usefixtures("two_sessions")
def test_the_total_counts_a_session_once_and_shows_unpriced_usage_apart(api):
    assert api.get("/stats")["total"] == {
        "key": "total",
        "sessions": 2,
        "prompts": 2,
        "tokens": 3210,
        "cost": 1.75,
        "lines_added": 2,
        "lines_removed": 1,
        "unpriced_tokens": 3000,
        "unpriced_models": ["unheard-of"],
    }


def test_an_empty_space_has_a_total_of_nothing(api):
    reply = api.get("/stats")
    assert (reply["rows"], reply["total"]["sessions"], reply["total"]["cost"]) == ([], 0, 0)


def test_a_fact_that_is_reported_again_counts_once_as_last_reported(api):
    for source, start, tokens in [("hook", LATE, 5), ("transcript", LATE + timedelta(days=1), 9)]:
        work = Recording("s", start=start, source=source)
        work.add(Usage, message_id="m", output_tokens=tokens, cost=f"0.{tokens}")
        work.send(api)
    assert figures(api, "cost") == {"2026-04-01": 0.9}
    for source in ("transcript", "hook"):
        work = Recording("s", source=source)
        work.prompt(f"Go on, says the {source}", prompt_id="p")
        work.edit("/a.py", None, b"a\n", tool_use_id="t")
        work.send(api)
    total = api.get("/stats")["total"]
    assert (total["prompts"], total["lines_added"], total["tokens"]) == (1, 1, 9)


def test_lines_that_no_agent_wrote_are_left_out(api):
    work = Recording()
    work.edit("/a.py", None, b"a\n")
    work.edit("/b.py", None, b"b\n", inferred=True, evidence="none")
    work.add(Edit, path="/a.py", change_type="deleted", tool_name=UNDO_TOOL, lines_removed=1)
    work.send(api)
    total = api.get("/stats")["total"]
    assert (total["lines_added"], total["lines_removed"]) == (1, 0)


def test_a_sessions_usage_reports_alone_make_its_total(api):
    for session in ("reports", "posts"):
        api.post(f"/volundr/chronicles/{session}/timeline", t=1, type="message", label="hi", tokens=40)
    api.post("/volundr/sessions/reports/usage", tokens=100, model="m", cost=2)
    assert figures(api, "tokens", by="model") == {"m": 100, "unknown": 40}
    assert api.get("/stats", by="day")["total"]["tokens"] == 140


async def test_a_report_at_the_start_of_the_free_window_stands_alone_too(pool, sink):
    events = Usage(message_id="m", output_tokens=40), UsageReport(tokens=100)
    await sink.append([sink.prepare(event, "s", long_ago(minutes=72 * 60 - 3)) for event in events])
    await rebuild(pool, views := list(VIEWS.values()))
    scope = await Views(Databases(pool, pool), views, "free").scope("space", "actor")
    assert (await get_stats(scope, StatsQuestion())).total.tokens == 100


def test_the_free_tier_counts_only_its_window(team):
    member = team.member()
    for minutes, tokens in [(72 * 60 + 1, 1), (72 * 60 - 3, 20), (0, 300)]:
        work = Recording("s", start=long_ago(minutes=minutes))
        work.add(Usage, message_id=str(tokens), output_tokens=tokens)
        work.send(member)
    team.set_tier(member.name, "free")
    for by in ("day", "month", "person"):
        assert member.get("/stats", by=by, since="2000-01-01")["total"]["tokens"] == 320


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"by": "year"}, "by"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"timezone": "../../etc"}, "timezone"),
        ({"since": "yesterday"}, "since"),
        ({"since": "2026-02-01", "until": "2026-01-01"}, "before"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(api, question, cause):
    reply = api.request("GET", "/stats", question)
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)


def test_any_window_in_any_zone_agrees_with_a_plain_sum(api):
    chance = random.Random(1)

    def moment():  # around a change of the clocks in Europe, and one on Lord Howe Island
        return datetime(2026, 3, 27, tzinfo=UTC) + timedelta(minutes=chance.randrange(12 * 1440))

    # Few enough for a session to rest around midnight. A reply that is reported again moves.
    reports = [(str(n % 150), moment(), "stuvwxyz"[n % 150 % 8], n + 1) for n in range(250)]
    for batch in (reports[:150], reports[150:]):
        api.deliver(
            *(
                Delivery(
                    event=Usage(message_id=message, output_tokens=n),
                    id=str(n),
                    session_id=session,
                    timestamp=at,
                )
                for message, at, session, n in batch
            )
        )
        api.get("/stats")  # so that the projector takes the two apart
    spent = {message: rest for message, *rest in reports}.values()
    for zone in ["UTC", "Europe/Paris", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Kiritimati"] * 3:
        since, until = sorted([moment(), moment()])
        tokens, sessions = Counter(), defaultdict(set)
        for at, session, count in spent:
            if since <= at <= until:
                day = str(at.astimezone(ZoneInfo(zone)).date())
                tokens[day] += count
                sessions[day].add(session)
        window = {"since": since.isoformat(), "until": until.isoformat(), "timezone": zone}
        reply = api.get("/stats", **window)
        assert {row["key"]: (row["tokens"], row["sessions"]) for row in reply["rows"]} == {
            day: (tokens[day], len(sessions[day])) for day in tokens
        }
        assert api.get("/stats", **window, agent="unknown") == reply  # a filter reads each session's totals


def test_prompts_are_counted_as_the_logs_list_them(api):
    chance = random.Random(2)
    work = Recording()
    for _ in range(200):
        work.add(
            Log,
            event_type=PROMPT,
            content=chance.choice(["yes", "no", "go on", ""]),
            prompt_id=chance.choice([None, str(chance.randrange(60))]),
            made_up_id=chance.random() < 0.2,
            source=chance.choice(["hook", "transcript"]),
        )
    work.send(api)
    listed = api.get("/terminal-logs/list", role="user", limit=1000)["count"]
    assert 50 < api.get("/stats")["total"]["prompts"] == listed < 150
