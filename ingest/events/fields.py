"""The values that events and requests share: constrained types, and ids that are derived from text.

Free text is plain `str` and may hold anything. Postgres's text cannot hold NUL, so ids, paths and labels may
not. A `pattern` on their types would say so too, but at the price of a search each time an event is read.
"""

from collections.abc import Iterator
from functools import cache
from hashlib import sha1
from typing import Annotated, Any, get_args, get_type_hints

from msgspec import Meta, Struct

from ingest.limits import MAX_ID_CHARS, MAX_PATH_CHARS

WITHOUT_NUL = {"pattern": r"^[^\x00]*$"}  # as a type's `extra_json_schema`, it asks for this check

_NAMESPACE = bytes.fromhex("6f1d0c5e8b7a4c39a2d45b1e9c07f3a8")
_VARIANT = dict(zip("0123456789abcdef", "89ab" * 4, strict=True))


def place_of_nul(value: Any) -> str | None:
    """The way to the first NUL where none may be, such as `.place.remotes[0]`."""
    if type(value) is str:
        return "" if "\0" in value else None
    if isinstance(value, Struct):
        for name in _guarded_fields(type(value)):
            if not (part := getattr(value, name)) or (type(part) is str and "\0" not in part):
                continue
            if (place := place_of_nul(part)) is not None:
                return f".{name}{place}"
    elif isinstance(value, list | tuple | set | frozenset):
        for index, part in enumerate(value):
            if (place := place_of_nul(part)) is not None:
                return f"[{index}]{place}"
    return None


@cache
def _guarded_fields(kind: type[Struct]) -> tuple[str, ...]:
    hints = get_type_hints(kind, include_extras=True)
    return tuple(name for name in kind.__struct_fields__ if any(map(_is_guarded, _parts(hints[name]))))


def _parts(hint: Any) -> Iterator[Any]:
    yield hint
    for argument in get_args(hint):
        yield from _parts(argument)


def _is_guarded(part: Any) -> bool:
    if isinstance(part, Meta):
        return part.extra_json_schema == WITHOUT_NUL
    return isinstance(part, type) and issubclass(part, Struct) and bool(_guarded_fields(part))


Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_CHARS, extra_json_schema=WITHOUT_NUL)]
FilePath = Annotated[str, Meta(min_length=1, max_length=MAX_PATH_CHARS, extra_json_schema=WITHOUT_NUL)]
Label = Annotated[str, Meta(min_length=1, max_length=MAX_PATH_CHARS, extra_json_schema=WITHOUT_NUL)]
Count = Annotated[int, Meta(ge=0, le=1_000_000_000)]
Seconds = Annotated[float, Meta(ge=0, le=366 * 86_400)]
Dollars = Annotated[str, Meta(pattern=r"^[0-9]{1,9}(\.[0-9]{1,18})?$")]
ExitCode = Annotated[int, Meta(ge=-(2**31), le=2**32)]


def derived_id(*parts: str) -> str:
    """The UUIDv5 of the parts. It runs for every event, and `uuid.uuid5` takes three times as long."""
    digits = sha1(_NAMESPACE + "\0".join(parts).encode()).hexdigest()
    return (
        f"{digits[:8]}-{digits[8:12]}-5{digits[13:16]}-{_VARIANT[digits[16]]}{digits[17:20]}-{digits[20:32]}"
    )


def digest(text: str) -> int:
    """Stands for text of any length in an index, as a `bigint`."""
    return int.from_bytes(sha1(text.encode()).digest()[:8], signed=True)
