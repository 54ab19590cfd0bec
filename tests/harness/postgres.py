import asyncio
import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import asyncpg

from projections.projector.schemas import prepare_database
from sql.connections import open_pool
from sql.private.programs import Account, find_programs


def run(coroutine):
    """Runs in a thread, so that it works from async tests too."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def fetch(url, statement, *arguments):
    async def query():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetch(statement, *arguments)
        finally:
            await connection.close()

    return run(query())


def with_name(url, database):
    return (
        url.replace(urlsplit(url).path + "?", f"/{database}?")
        if "?" in url
        else url.rpartition("/")[0] + f"/{database}"
    )


class Databases:
    """Makes databases in one cluster, and drops them."""

    def __init__(self, cluster_url):
        self._cluster_url = cluster_url
        self._template = None

    def empty(self, template="template0"):
        name = f"test_{uuid.uuid4().hex}"
        fetch(self._cluster_url, f"CREATE DATABASE {name} TEMPLATE {template}")
        return with_name(self._cluster_url, name)

    def migrated(self):
        if not self._template:
            self._template = self.empty()
            run(_prepare(self._template))
        return self.empty(_name(self._template))

    def drop(self, url):
        fetch(self._cluster_url, f"DROP DATABASE {_name(url)} WITH (FORCE)")

    def close(self):
        if self._template:
            self.drop(self._template)


def _name(url):
    return urlsplit(url).path[1:]


async def _prepare(url):
    async with open_pool(url) as pool:
        await prepare_database(pool)


def run_client(program, url, *arguments, **options):
    """Runs pg_dump or psql of the server's own version, and returns its output."""
    [(version,)] = fetch(url, "SHOW server_version_num")
    folder = find_programs(Account(os.geteuid(), os.getegid()), int(version) // 10_000)
    return subprocess.check_output([folder / program, "--dbname", url, *arguments], **options)
