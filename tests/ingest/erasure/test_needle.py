import pytest

from ingest.erasure.needle import Needle


@pytest.mark.parametrize(
    ("typed", "recorded"),
    [
        ("Acme Corp", "ACME corp"),
        ("zoë müller", "ZOË MÜLLER"),
        ("ИВАНОВ", "Иванов"),
        ("ΟΔΥΣΣΕΥΣ", "Οδυσσευς"),
        ("Hauptstraße", "HAUPTSTRASSE"),
        ("first\nSecond line", "FIRST\r\n+second LINE"),
    ],
)
def test_the_text_is_found_in_any_letter_case(typed, recorded):
    needle, text = Needle(typed), f"Ask {recorded} Now"
    assert needle.has_clue_in(text.encode())
    assert needle.scrubbed([text, text.encode()]) == ["Ask [erased] Now", b""]


def test_other_letters_are_no_match():
    assert not Needle("müller").is_in("MULLER möller")
