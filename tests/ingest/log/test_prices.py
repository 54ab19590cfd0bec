import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.events.conversation import Usage

MODELS = ["claude-sonnet-4-5-20250929", "claude-opus-4-6", "gpt-5.4", "gpt-5.3-codex", "gemini-2.5-pro", "o3"]
tokens = st.integers(0, 400_000)


@given(st.sampled_from(MODELS), st.sampled_from([2025, 2026, 2027]), tokens, tokens, tokens, tokens)
def test_usage_costs_what_the_library_says_it_did_on_that_day(model, year, fresh, output, read, written):
    at = datetime(year, 3, 1, tzinfo=UTC)
    counts = {"output_tokens": output, "cache_read_tokens": read, "cache_write_tokens": written}
    usage = Usage(message_id="m", model=model, input_tokens=fresh, **counts).admitted(at)
    overlapping = genai_prices.Usage(input_tokens=fresh + read + written, **counts)
    expected = genai_prices.calc_price(overlapping, model, genai_request_timestamp=at).total_price
    assert abs(Decimal(usage.cost) - expected) < Decimal("1e-9")


def test_a_reported_cost_stays_and_an_unknown_model_has_none():
    assert Usage(message_id="m", model="gpt-5.4", output_tokens=9, cost="2").admitted().cost == "2"
    assert Usage(message_id="m", model="home-made", output_tokens=9).admitted().cost is None


def test_no_process_loads_the_price_table_as_it_starts():
    modules = "api.app, api.cli.import_transcripts, api.cli.reforge, projections.projector"
    script = f"import sys, {modules}; print('genai_prices' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize(
    ("model", "counts", "dollars"),
    [
        ("claude-sonnet-4-5", {"cache_write_tokens": 100_000, "hour_cache_write_tokens": 60_000}, "0.51"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", {"output_tokens": 100_000}, "1.65"),
        ("anthropic/claude-sonnet-4.5", {"output_tokens": 100_000}, "1.5"),
        ("gpt-5.5", {"output_tokens": 100_000, "service_tier": "priority"}, "7.5"),
    ],
)
def test_cache_lifetimes_gateways_and_tiers_have_their_own_prices(model, counts, dollars):
    usage = Usage(message_id="m", model=model, **counts).admitted(datetime(2026, 12, 1, tzinfo=UTC))
    assert Decimal(usage.cost) == Decimal(dollars)


def test_a_tier_costs_more_also_before_the_table_has_its_rates():
    july = datetime(2026, 7, 22, tzinfo=UTC)
    usages = (
        Usage(message_id="m", model="gpt-5.6-sol", output_tokens=100_000, service_tier=tier)
        for tier in (None, "default", "priority")
    )
    assert [Decimal(usage.admitted(july).cost) for usage in usages] == [3, 3, 6]
