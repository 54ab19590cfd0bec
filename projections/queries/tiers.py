from projections.queries.scope import Tier
from sql.connections import Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)


async def set_tier(pool: Pool, space: str, tier: Tier) -> None:
    await pool.execute(SQL["set"], space, tier)
