"""Constrained types shared by events and requests. Free text is plain `str` and may hold anything.

Postgres's text cannot hold NUL, so ids, paths and labels may not. A `pattern` on their types would say so
too, but at the price of a search each time a stored event is read.
"""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, get_args, get_type_hints

from msgspec import Meta, Struct

from ingest.limits import MAX_ID_CHARS, MAX_PATH_CHARS

WITHOUT_NUL = {"pattern": r"^[^\x00]*$"}  # as a type's `extra_json_schema`, it asks for this check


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
