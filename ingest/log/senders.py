from sql.connections import Pool
from sql.statements import statements_beside

SQL = statements_beside(__file__)


async def spaces_by_actor(pool: Pool) -> dict[str, list[str]]:
    """Who has recorded, and where. It reads the whole log."""
    return {row[0]: row[1] for row in await pool.fetch(SQL["spaces_by_actor"])}
