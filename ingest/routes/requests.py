"""From the bytes of a request to its typed fields."""

from collections.abc import Collection
from itertools import chain, compress
from typing import Annotated, Any, ClassVar, TypeVar

import msgspec
from msgspec import Meta, Struct

from ingest.content.json_text import decode_json
from ingest.events.fields import Id, place_of_nul
from ingest.limits import MAX_JSON_DEPTH
from ingest.refusals import InvalidError, MalformedError

T = TypeVar("T")

_JSON = msgspec.json.Decoder()
_CONTAINERS = frozenset({dict, list})
_TOO_DEEP = f"the body is nested more than {MAX_JSON_DEPTH} levels deep"


class Fields(Struct, kw_only=True):
    # The fields in which an empty string is a value. In any other it means absent, as null does.
    may_be_empty: ClassVar[frozenset[str]] = frozenset()


class InSpace(Fields, kw_only=True):
    user_id: Annotated[Id, Meta(description="The space. Leave it out to use your own.")] | None = None


F = TypeVar("F", bound=Fields)


def decode_body(body: bytes, *, msgpack: bool = False) -> dict[str, Any]:
    if not body or body.isspace():
        return {}
    try:
        value = (
            msgspec.msgpack.decode(body)
            if msgpack
            else decode_json(_JSON, body.removeprefix(b"\xef\xbb\xbf"))
        )
    except UnicodeDecodeError:
        raise MalformedError("the body is not valid UTF-8") from None
    except RecursionError:
        raise InvalidError(_TOO_DEEP) from None
    except msgspec.ValidationError as error:
        raise InvalidError(str(error)) from None
    except (ValueError, TypeError, OverflowError) as error:
        raise MalformedError(str(error)) from None
    if not isinstance(value, dict):
        raise InvalidError("the body must be a JSON object")
    _check_depth(value)
    return value


def typed_fields(values: object, kind: type[F]) -> F:
    if isinstance(values, dict) and (None in values.values() or "" in values.values()):
        keep = kind.may_be_empty
        values = {
            name: value
            for name, value in values.items()
            if value is not None and (value != "" or name in keep)
        }
    return typed(values, kind)


def typed(value: object, kind: type[T]) -> T:
    try:
        converted = msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidError(str(error)) from None
    if (place := place_of_nul(converted)) is not None:
        raise InvalidError(f"Expected `str` without NUL characters - at `${place}`")
    return converted


def _check_depth(value: dict[str, Any]) -> None:
    level: Collection[Any] = value.values()
    for _ in range(MAX_JSON_DEPTH):
        if _CONTAINERS.isdisjoint(map(type, level)):
            return
        parents = compress(level, map(_CONTAINERS.__contains__, map(type, level)))
        level = list(chain.from_iterable([part.values() if type(part) is dict else part for part in parents]))
    raise InvalidError(_TOO_DEEP)
