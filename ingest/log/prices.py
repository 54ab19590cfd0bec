"""List prices, from the table that genai-prices ships. Loading it takes a third of a second."""

from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, calc_unit_price

from ingest.events.times import LATEST

_PER = 1_000_000
_TABLE = get_snapshot()


def list_price(
    model: str,
    at: datetime,
    *,
    fresh: int,
    output: int,
    cache_read: int,
    cache_write: int,
    hour_cache_write: int,
    tier: str | None,
) -> str | None:
    """Dollars for one reply, as `calc_price` gives them without checking its table anew each time."""
    variant = {"speed": tier, "service_tier": tier} if tier else None  # Anthropic's word, and OpenAI's
    prices = found.get_prices(at, variant) if (found := _model_named(model)) else None
    if prices is None or prices.input_mtok is None:
        return None
    context = fresh + cache_read + cache_write
    cost = calc_unit_price(prices.output_mtok, output, context, _PER)
    for price, tokens in (
        (prices.input_mtok, fresh),
        (prices.cache_read_mtok, cache_read),
        (prices.cache_write_mtok, cache_write - hour_cache_write),
        (prices.cache_write_1h_mtok or prices.cache_write_mtok, hour_cache_write),
    ):
        if tokens:
            cost += calc_unit_price(prices.input_mtok if price is None else price, tokens, context, _PER)
    if found and variant and prices == found.get_prices(at):
        cost *= _markup(found, variant)
    return f"{cost:.9f}"


def _markup(model: ModelInfo, variant: dict[str, Any]) -> Decimal:
    """The table has a tier's rates only from some date on. Before it, today's ratio of the rates applies."""
    special, usual = (
        calc_unit_price(model.get_prices(LATEST, own).output_mtok, 1, 1, 1) for own in (variant, None)
    )
    return special / usual if usual else Decimal(1)


@lru_cache(maxsize=256)
def _model_named(model: str) -> ModelInfo | None:
    """A gateway puts its own names before a slash, and Bedrock its region and the maker before a dot."""
    name = model.rpartition("/")[2]
    for provider in (None, "aws") if "." in name else (None,):
        with suppress(LookupError):
            return _TABLE.find_provider_model(name, None, provider, None)[1]
    return None
