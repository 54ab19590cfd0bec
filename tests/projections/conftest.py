import asyncio

import pytest

from projections.projector.worker import Projector


@pytest.fixture
async def start_projector(pool):
    tasks = []

    def start():
        tasks.append(asyncio.create_task(Projector(pool).run()))
        return tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
