"""Views are a function of the log alone."""

import asyncio
import itertools
import random
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta

import pytest

from ingest.content.patches import content_hash, make_patch
from ingest.events.base import Place
from ingest.events.chronicles import (
    ChronicleDeleted,
    ChronicleEdited,
    ChronicleReported,
    ChronicleStarted,
    TimelineMark,
    UsageReport,
)
from ingest.events.conversation import (
    ERROR,
    PROMPT,
    REPLY,
    Command,
    Heartbeat,
    Log,
    SessionDescribed,
    SessionEnded,
    Todo,
    TodoList,
    Usage,
)
from ingest.events.files import Checkpoint, CheckpointLinked, Commit, Edit, Undo
from projections.projector.replay import OvertakenError, Replay
from projections.projector.schemas import LIVE, VIEWS, positions
from projections.projector.verify import verify

EVENTS = 300


def colliding_event(choose):
    """Few distinct values, so that events often describe the same fact."""

    def maybe(*values):
        return choose([None, *values])

    path, tool_use = choose(["/a/x.py", "/a/y.py", "/b/x.py"]), maybe("t1", "t2", "t3")
    before, after = choose([b"one\n", b"two\n"]), choose([b"two\n", b"a longer third line\n"])
    seen = {
        "source": choose(["api", "hook", "transcript"]),
        "place": maybe(
            Place(root="/a", remotes=("r",)), Place(cwd="/a", remotes=("r", "q")), Place(cwd="/b")
        ),
        "branch": maybe("main", "topic"),
        "terminal": maybe("term1", "term2"),
        "ai_tool": maybe("claude", "codex"),
        "model": maybe("m1", "m2"),
        "agent_id": maybe(None, None, "sub"),
        "prompt_id": maybe("p1", "p2"),
    }
    hashes = {"before": content_hash(before), "after": content_hash(after)}
    return choose(
        [
            Edit(
                path=path,
                change_type="modified",
                tool_use_id=tool_use,
                patch=make_patch(before, after),
                **hashes,
                **seen,
            ),
            Edit(
                path=path, change_type="added", tool_use_id=tool_use, diff=b"+" + after, lines_added=1, **seen
            ),
            Checkpoint(path=path, content=before, tool_use_id=tool_use, **seen),
            CheckpointLinked(path=path, git_ref=choose(["r1", "r2"])),
            Commit(hash=choose(["abcdef1", "abcdef1" + "0" * 33]), files=("x.py",), **seen),
            Log(
                event_type=choose([PROMPT, PROMPT, REPLY, ERROR]),
                content=choose(["yes", "fixIt now"]),
                **seen,
            ),
            Log(event_type=PROMPT, content="yes", made_up_id=True, **seen),
            Command(command="make", exit_code=maybe(0, 2), tool_use_id=tool_use, **seen),
            Usage(message_id=choose(["m1", "m2"]), output_tokens=choose([1, 5]), cost=maybe("0.5"), **seen),
            TodoList(items=[Todo("write", choose([True, False]))], **seen),
            SessionDescribed(
                title=maybe("one", "two"), repo=maybe("r1", "r2"), config=maybe({"a": 1}), **seen
            ),
            SessionEnded(**seen),
            Heartbeat(**seen),
            Undo(root="/a", change_ids=[choose(["c1", "c2"])], redone=choose([True, False])),
            TimelineMark(t=5, type=choose(["file", "message"]), label=path, tokens=maybe(3), **seen),
            UsageReport(tokens=7, cost=maybe("0.25"), **seen),
            ChronicleStarted(number=choose([0, 1]), parent=maybe("c1", "c2")),
            ChronicleEdited(
                summary=maybe("a", "b"), tags=maybe([], ["x"]), status=maybe("draft", "complete")
            ),
            ChronicleReported(summary=maybe("c", "d"), duration_seconds=maybe(1, 2)),
            ChronicleDeleted(number=1),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
async def test_views_depend_on_neither_batch_boundaries_nor_restarts(pool, sink, seed):
    chance = random.Random(seed)
    start = datetime.now(UTC) - timedelta(hours=1)
    times = [start + timedelta(seconds=chance.randrange(40) / 2) for _ in range(EVENTS)]
    await sink.append(
        [sink.prepare(colliding_event(chance.choice), chance.choice("stu"), at) for at in times]
    )

    async def project_a_little(views, position):
        replay = Replay(pool, LIVE, views, batch_events=chance.choice([1, 2, 7, 30]))
        async with aclosing(replay.run(position, EVENTS)) as checkpoints:
            async for _ in checkpoints:
                if chance.random() < 0.3:
                    return

    views = list(VIEWS.values())
    for attempt in itertools.count():
        if (position := min((await positions(pool, LIVE)).values())) == EVENTS:
            break
        # The time limit stops the worker at any await, in the middle of a transaction too.
        with suppress(TimeoutError, OvertakenError):
            async with asyncio.timeout(chance.uniform(0, 0.02) if attempt % 2 else None):
                await project_a_little(views, position)

    assert await verify(pool, views) == []
    assert await pool.fetch("SELECT * FROM state.set_aside") == []
