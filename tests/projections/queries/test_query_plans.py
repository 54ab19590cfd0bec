"""Each hot query reads little more than the rows that it needs, so a lost index fails here."""

import json
from types import SimpleNamespace

import pytest

from api.services import open_services
from api.settings import Settings
from ingest.log.sink import Sink
from ingest.log.writer import Writer
from projections.projector.rebuild import rebuild
from projections.projector.schemas import VIEWS
from projections.queries.scope import Freshness
from sql.connections import KEEP_PLAN, fetch_planned, open_pool
from tests.bench import reads
from tests.bench.history import History
from tests.harness.postgres import run

EVENTS = 20_000
SPACE = "team"
# The most rows that one statement may read, of about 9,000 logs and usage rows and 2,000 edits.
MOST_ROWS = {
    "logs": 1500,
    "usage": 1000,
    "changes": 300,
    "checkpoints": 150,
    "commits": 100,
    "edited_paths": 50,
    "line_fingerprints": 1500,
}


@pytest.fixture(scope="module")
def loaded(databases, tmp_path_factory):
    """The database, and for each case the statements that answer it."""
    url = databases.migrated()
    settings = Settings(home=tmp_path_factory.mktemp("plans"), user=SPACE)
    with pytest.MonkeyPatch.context() as patch:
        yield url, run(_load_and_ask(url, settings, patch))
    databases.drop(url)


async def _load_and_ask(url, settings, patch):
    async with open_pool(url) as pool, Writer.running(pool) as writer:
        sink = Sink(writer, SPACE, SPACE)
        deliveries = History(seed=2, expected_events=EVENTS).take(EVENTS)
        await sink.append([sink.prepare(each.event, each.session_id, each.timestamp) for each in deliveries])
        await rebuild(pool, list(VIEWS.values()))
        await pool.execute("ANALYZE")
    statements, fetch = {}, Freshness.fetch

    async def noting(self, tables, *statement):
        asked.append(statement)
        return await fetch(self, tables, *statement)

    patch.setattr(Freshness, "fetch", noting)
    [sample] = reads.draw_samples(SimpleNamespace(database_url=url), 1)
    async with open_services(settings, url) as services:
        for case, fields in (reads.questions(sample) | _narrowed(sample)).items():
            asked = statements[case] = []
            await reads.operation_of(case).run(
                services, services.local_caller, fields | {"hours_ago": 0, "limit": 5}
            )
    patch.undo()
    return statements


def _narrowed(sample):
    session, terminal = {"session_id": sample.session}, {"immorterm_id": sample.terminal}
    root, _, name = sample.path.partition("/src/")
    return {
        "list_code_changes of a session": session,
        "list_git_commits of a file": {"file_path": sample.path},
        "list_terminal_logs of a session": session,
        "get_digest_window of a session": session,
        "reconstruct_file before a terminal": terminal | {"file_path": sample.path},
        "plan_undo of a file": {
            "place": {"root": root, "host": sample.terminal.replace("terminal", "laptop")},
            "roots": [root],
            "paths": [f"src/{name}"],
        },
    }


async def wasteful_cases(url, statements, dropped_index=None):
    async with open_pool(url) as pool, pool.acquire() as connection:
        # Tables this small invite scans.
        await connection.execute("BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL random_page_cost = 1.1")
        if dropped_index:
            await connection.execute(f"DROP INDEX views.{dropped_index}")
        found = set()
        for case in statements:
            for text, *arguments in statements[case]:
                plan = (await explained(connection, text, *arguments))["Plan"]
                found.update((case, table) for table in tables_overread(plan))
        await connection.execute("ROLLBACK")
    return found


async def explained(connection, text, *arguments):
    """Only EXECUTE can show a generic plan, and it takes its arguments as literals."""
    mode = "force_generic_plan" if text.startswith(KEEP_PLAN) else "force_custom_plan"
    await connection.execute(f"SET plan_cache_mode = {mode}; PREPARE asked AS {text}")
    kinds = await connection.fetchval(
        "SELECT parameter_types::text[] FROM pg_prepared_statements WHERE name = 'asked'"
    )
    quoting = ", ".join(f"quote_nullable(${number}::{kind})" for number, kind in enumerate(kinds, 1))
    literals = ", ".join(await connection.fetchrow(f"SELECT {quoting}", *arguments))
    [plan] = json.loads(
        await connection.fetchval(
            f"EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) EXECUTE asked({literals})"
        )
    )
    await connection.execute("DEALLOCATE asked; RESET plan_cache_mode")
    return plan


def tables_overread(node):
    rows = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
    if rows > MOST_ROWS.get(node.get("Relation Name"), rows):
        yield node["Relation Name"]
    for child in node.get("Plans", ()):
        yield from tables_overread(child)


async def test_postgres_keeps_a_plan_only_for_a_statement_that_allows_it(pool):
    statements = ["SELECT $1::integer", f"{KEEP_PLAN} SELECT $1::integer"]
    async with pool.acquire() as connection:
        for number in range(10):
            for statement in statements:
                await fetch_planned(connection, statement, number)
        kept = "SELECT generic_plans > 0 FROM pg_prepared_statements WHERE statement = $1"
        assert [await connection.fetchval(kept, statement) for statement in statements] == [False, True]


async def test_no_hot_query_reads_much_of_a_table(loaded):
    assert await wasteful_cases(*loaded) == set()


@pytest.mark.parametrize(
    "index",
    [
        "logs_by_word",
        "logs_by_time",
        "logs_by_session",
        "changes_by_time",
        "changes_by_session",
        "changes_by_file",
        "checkpoints_by_file",
        "commits_by_link",
        "edited_paths_by_trigram",
    ],
)
async def test_a_lost_index_is_noticed(loaded, index):
    assert index.partition("_by_")[0] in {table for _, table in await wasteful_cases(*loaded, index)}
