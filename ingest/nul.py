"""Postgres's text cannot hold NUL, so ids, paths and labels may not.

A `pattern` on their types would say so too, but at the price of a search each time a stored event is read.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, get_args, get_type_hints

from msgspec import Meta, Struct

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
