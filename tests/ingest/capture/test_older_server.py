"""A server that was left running through an upgrade is named as the cause."""

import msgspec
import pytest

from ingest.capture.client import Client, ServerRefusedError
from ingest.capture.transcripts.importing import import_transcripts
from sql.errors import BackstoryError
from tests.ingest.capture.spool.test_delivery import fake  # noqa: F401

OLDER = "runs an older Backstory than this command; end it with `backstory stop`"


def test_an_import_sends_nothing_to_a_server_that_cannot_correct_events(fake, tmp_path):  # noqa: F811
    receipt = {"status": "stored", "space": "ada", "stored": 0, "duplicates": [], "skipped": []}
    fake.answer = lambda _: (200, {}, receipt)
    with Client(fake.url) as client, pytest.raises(BackstoryError, match=OLDER):
        import_transcripts([tmp_path], client)
    assert [msgspec.msgpack.decode(request.body)["events"] for request in fake.requests] == [[]]


def test_a_route_that_the_server_lacks_means_that_it_is_older(server):
    with Client(server.url) as client, pytest.raises(ServerRefusedError, match=OLDER):
        client.get("/api/v1/route-of-a-later-version")
