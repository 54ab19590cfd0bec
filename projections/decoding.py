"""Decoding the events that a view holds. They met their fields' constraints on the way into the view, and
matching those patterns again would take most of the time."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, Union, get_args, get_type_hints

import msgspec
from msgspec import Struct
from msgspec.structs import FieldInfo
from msgspec.structs import fields as fields_of

from ingest.events.base import Event
from ingest.events.kinds import KIND_NAMES

S = TypeVar("S", bound=Struct)


def stored_decoder(kind: type[S]) -> Callable[[bytes], S]:
    """Gives instances of a subclass, so they are equal only to one another."""
    return msgspec.msgpack.Decoder(_unconstrained(kind)).decode


@cache
def _unconstrained(hint: Any) -> Any:
    if type(None) in get_args(hint):
        return Union[tuple(map(_unconstrained, get_args(hint)))]  # noqa: UP007
    if not (isinstance(hint, type) and issubclass(hint, Struct)):
        return hint
    hints = get_type_hints(hint)  # without what is `Annotated`
    fields = [(field.name, _unconstrained(hints[field.name]), _default(field)) for field in fields_of(hint)]
    tag = KIND_NAMES[hint] if issubclass(hint, Event) else None
    return msgspec.defstruct(hint.__name__, fields, bases=(hint,), kw_only=True, tag=tag)


def _default(field: FieldInfo) -> Any:
    if field.default_factory is msgspec.NODEFAULT:
        return field.default
    return msgspec.field(default_factory=field.default_factory)
