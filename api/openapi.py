"""The OpenAPI document. Litestar writes it, with what a handler's signature does not tell added here."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from litestar import Litestar, Request, Router, get
from litestar.openapi import OpenAPIConfig, ResponseSpec, spec
from msgspec import Struct

from api.access.gate import admit
from api.handlers import PATH_PARAMETER, ROUTES, handler_of
from api.operation import Operation, inline_schema
from api.routes import PREFIX
from ingest.events.delivery import Delivery

VERSION = version("backstory")


class Refusal(Struct):
    error: str
    detail: str


@get(["/schema", "/schema/openapi.json"])
async def schema(request: Request[Any, Any, Any]) -> dict[str, Any]:
    await admit(request.app.state.services, request.scope)
    return _document()


@cache
def _document() -> dict[str, Any]:
    """Litestar describes no `asgi` handler, so it is shown an app in which every handler is ordinary."""
    handlers = [handler_of(operation, path, **_documentation(operation, path)) for operation, path in ROUTES]
    config = OpenAPIConfig(
        "Backstory",
        VERSION,
        components=spec.Components(security_schemes={"token": spec.SecurityScheme("http", scheme="bearer")}),
        security=[{}, {"token": []}],
    )
    app = Litestar([Router(PREFIX, route_handlers=handlers)], openapi_config=config, logging_config=None)
    document = app.openapi_schema.to_schema()
    # No signature names `Delivery`, because a batch takes any items and skips those that are not valid.
    document["components"]["schemas"]["Delivery"] = inline_schema(Delivery)
    return document


def _documentation(operation: Operation, path: str) -> dict[str, Any]:
    """The arguments of the handler for one of the operation's paths."""

    @dataclass
    class WithFields(spec.Operation):
        def __post_init__(self) -> None:
            self.parameters, self.request_body = _fields(operation, PATH_PARAMETER.findall(path))

    refusal = ResponseSpec(Refusal, generate_examples=False, description="Refused, with the cause.")
    responses: dict[int | str, ResponseSpec] = {400: refusal, "default": refusal}
    reply = None if operation.reply_type is type(None) else operation.reply_type
    responses[operation.status] = ResponseSpec(reply, generate_examples=False, description="Done.")
    alias = operation.paths.index(path)
    return {
        "operation_id": f"{operation.name}_{alias + 1}" if alias else operation.name,
        "summary": operation.name.replace("_", " ").capitalize(),
        "description": operation.description,
        "operation_class": WithFields,
        "responses": responses,
    }


def _fields(operation: Operation, in_path: list[str]) -> tuple[list[Any], spec.RequestBody | None]:
    fields = inline_schema(operation.fields_type)
    required, may_be_empty = fields["required"], operation.fields_type.may_be_empty
    schemas: dict[str, Any] = {
        name: _as_sent(schema, name in required, name in may_be_empty)
        for name, schema in fields["properties"].items()
    }
    parameters = [
        spec.Parameter(
            name, "path" if name in in_path else "query", schemas.pop(name), required=name in required
        )
        for name in (in_path if operation.has_body else list(schemas))
    ]
    if not operation.has_body:
        return parameters, None
    required = [name for name in required if name in schemas]
    body: Any = {"type": "object", "properties": schemas, "required": required}
    content = {"application/json": spec.OpenAPIMediaType(schema=body)}
    return parameters, spec.RequestBody(content, required=bool(required))


def _as_sent(schema: dict[str, Any], required: bool, may_be_empty: bool) -> dict[str, Any]:
    """Null and the empty string mean absent, so an optional field takes them and a required one does not."""
    if required:
        return {"minLength": 1} | schema if schema.get("type") == "string" and not may_be_empty else schema
    said = {key: schema[key] for key in ("description", "default") if key in schema}
    choices = schema.get("anyOf") or [{key: schema[key] for key in schema if key not in said}]
    if any(choice.get("format") == "decimal" for choice in choices):  # msgspec names only the string form
        choices = [*choices, {"type": "number"}]
    others = [choice for choice in choices if choice != {"type": "null"}]
    return said | {"anyOf": [*others, {"type": "null"}, {"const": ""}]}
