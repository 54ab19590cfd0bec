from hashlib import sha1

_NAMESPACE = bytes.fromhex("6f1d0c5e8b7a4c39a2d45b1e9c07f3a8")
_VARIANT = dict(zip("0123456789abcdef", "89ab" * 4, strict=True))


def derived_id(*parts: str) -> str:
    """The UUIDv5 of the parts. It runs for every event, and `uuid.uuid5` takes three times as long."""
    digits = sha1(_NAMESPACE + "\0".join(parts).encode()).hexdigest()
    return (
        f"{digits[:8]}-{digits[8:12]}-5{digits[13:16]}-{_VARIANT[digits[16]]}{digits[17:20]}-{digits[20:32]}"
    )


def digest(text: str) -> int:
    """Stands for text of any length in an index, as a `bigint`."""
    return int.from_bytes(sha1(text.encode()).digest()[:8], signed=True)
