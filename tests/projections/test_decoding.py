import msgspec
import pytest

from ingest.events.kinds import KINDS
from projections.decoding import stored_decoder
from tests.harness.kinds import every_kind


@pytest.mark.parametrize("event", every_kind("text"), ids=lambda event: type(event).__name__)
def test_a_stored_event_comes_back_whole(event):
    body = msgspec.msgpack.encode(event)
    decoded = stored_decoder(type(event))(body)
    assert isinstance(decoded, type(event))
    assert msgspec.to_builtins(decoded) == msgspec.to_builtins(event)
    assert type(decoded) not in KINDS.values()
