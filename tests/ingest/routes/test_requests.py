import pytest

from ingest.events.delivery import Delivery
from ingest.limits import MAX_JSON_DEPTH
from ingest.refusals import InvalidError
from ingest.routes.requests import decode_body, typed


def delivery(event, **fields):
    return {"id": "1", "event": {"kind": "commit", "hash": "a"} | event} | fields


@pytest.mark.parametrize(
    ("sent", "place"),
    [
        (delivery({}, session_id="a\0"), "$.session_id"),
        (delivery({"branch": "\0"}), "$.event.branch"),
        (delivery({"files": ["a", "b\0"]}), "$.event.files[1]"),
        (delivery({"place": {"remotes": ["\0"]}}), "$.event.place.remotes[0]"),
    ],
)
def test_a_nul_in_a_name_is_refused_with_its_place(sent, place):
    with pytest.raises(InvalidError) as refusal:
        typed(sent, Delivery)
    assert str(refusal.value).endswith(f"without NUL characters - at `{place}`")


def test_free_text_may_hold_a_nul():
    todos = {"kind": "todo_list", "items": [{"text": "a\0"}]}
    assert typed(delivery({"message": "a\0"}), Delivery).event.message == "a\0"
    assert typed(delivery(todos), Delivery).event.items[0].text == "a\0"


def test_a_body_may_be_nested_up_to_the_limit_and_no_deeper():
    def nested(levels):
        return b'{"a":' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"

    assert decode_body(nested(MAX_JSON_DEPTH))
    with pytest.raises(InvalidError, match="nested"):
        decode_body(nested(MAX_JSON_DEPTH + 1))
