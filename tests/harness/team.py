import uuid

from api.access.tokens import create_token, revoke_tokens
from projections.queries.scope import set_tier
from sql.connections import open_pool
from tests.harness.postgres import run
from tests.harness.server import Api


class Member(Api):
    """One space of the REST API, as the holder of a token."""

    def __init__(self, http, space, name, token):
        super().__init__(http, space)
        self.name, self.token = name, token
        self.headers = {"Authorization": f"Bearer {token}"}

    def request(self, method, path, params=None, **options):
        return super().request(method, path, params, headers=self.headers, **options)

    def at(self, space):
        return Member(self.http, space, self.name, self.token)


class Team:
    """Administers a server's database without the cost of starting a command."""

    def __init__(self, server):
        self.server = server

    def member(self, *spaces, role="writer", name=None):
        name = name or f"member-{uuid.uuid4().hex[:12]}"
        return Member(self.server.http, None, name, self._administer(create_token, name, role, spaces))

    def revoke(self, member):
        self._administer(revoke_tokens, member.name)

    def set_tier(self, space, tier):
        self._administer(set_tier, space, tier)

    def _administer(self, job, *arguments):
        async def connected():
            async with open_pool(self.server.database_url) as pool:
                return await job(pool, *arguments)

        return run(connected())
