from api.cli.database import with_database
from api.cli.names import checked_name
from api.cli.terminal import JsonFlag, print_json
from projections.queries.scope import FREE_HOURS, Tier
from projections.queries.tiers import set_tier


def tier(space: str, tier: Tier, /, *, json: JsonFlag = False) -> None:
    """Set how far back a space can be read. Everything is recorded on either tier.

    Example: `backstory tier interns free`

    Args:
        space: The space, which need not hold anything yet.
        tier: `free` shows the last 72 hours, and `pro` shows all.
    """
    checked_name(space)
    with_database(lambda pool: set_tier(pool, space, tier))
    if json:
        print_json({"space": space, "tier": tier})
    else:
        shown = f"the last {FREE_HOURS} hours" if tier == "free" else "its whole history"
        print(f"{space} is on the {tier} tier: reads show {shown}.")
