"""Fills the forms in which tools take a credential with made-up values."""

import random
import re
import string
import uuid
from pathlib import Path

from ingest.masking.credentials import mask_text

FORMS = Path(__file__).parents[1] / "ingest/masking"

_ALNUM = string.ascii_letters + string.digits
_ALPHABETS = {
    "alnum": _ALNUM,
    "base64": _ALNUM + "+/",
    "hex": "0123456789abcdef",
    "lower": string.ascii_lowercase + string.digits,
    "symbols": string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)",
    "upper": string.ascii_uppercase + string.digits,
}
_WORDS = ["amber", "falcon", "harbour", "juniper", "lantern", "meadow", "otter", "quartz", "walnut"]


def read_forms(name):
    lines = (FORMS / name).read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if line and not line.startswith("# ")]


def filled(form, seed):
    """The form with made-up values, and the longest of them."""
    chance, values = random.Random(f"{form} {seed}"), []

    def value_for(found):
        make = {"§": _password, "¤": _key}.get(found[0])
        values.append(make(chance) if make else _drawn(chance, found[1], int(found[2])))
        return values[-1]

    return re.sub(r"[§¤]|«(\w+) (\d+)»", value_for, form), max(values, key=len)


def shows(text, value):
    """Whether half of the value, or more, can be read in the text."""
    half = (len(value) + 1) // 2
    return any(value[start : start + half] in text for start in range(len(value) - half + 1))


def masked_share(name, seeds):
    cases = [filled(form, seed) for form in read_forms(name) for seed in range(seeds)]
    return sum(not shows(mask_text(text), value) for text, value in cases) / len(cases)


def _drawn(chance, alphabet, length):
    return "".join(chance.choices(_ALPHABETS[alphabet], k=length))


def _password(chance):
    first, second = chance.sample(_WORDS, 2)
    number = chance.randrange(2, 2030)
    return chance.choice(
        [
            f"{first.title()}{number}{second}!",
            f"{first}-{second}-{number}",
            f"{first.title()}{second.title()}{number}",
            _drawn(chance, "alnum", 16),
            _drawn(chance, "alnum", 24),
        ]
    )


def _key(chance):
    sizes = [("alnum", 32), ("alnum", 40), ("hex", 32), ("hex", 64), ("base64", 44), ("lower", 25)]
    return chance.choice(
        [*(_drawn(chance, *size) for size in sizes), str(uuid.UUID(int=chance.getrandbits(128)))]
    )
