from pathlib import Path

import msgspec
import pytest

from ingest.events.kinds import DECODERS, KINDS

STORED = [line.split() for line in Path(__file__).with_name("stored_events.txt").read_text().splitlines()[1:]]


def test_every_kind_has_a_stored_sample_of_its_present_version():
    assert {(name, str(kind.version)) for name, kind in KINDS.items()} <= {
        (kind, version) for kind, version, _ in STORED
    }


@pytest.mark.parametrize(("kind", "version", "body"), STORED, ids=[kind for kind, *_ in STORED])
def test_a_stored_event_opens_with_no_field_lost(kind, version, body):
    stored = bytes.fromhex(body)
    again = msgspec.msgpack.encode(DECODERS[kind].decode(stored))
    assert msgspec.msgpack.decode(again) == msgspec.msgpack.decode(stored)
