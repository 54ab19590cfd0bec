"""The operations that are tools, and how each is described to an agent."""

from functools import cache
from typing import Any

import msgspec

from api.operation import Operation
from api.routes import OPERATIONS
from ingest.events.fields import WITHOUT_NUL
from ingest.log.sink import Sink

TOOLS = {operation.name: operation for operation in OPERATIONS if operation.tool}


@cache
def tool_definitions() -> list[dict[str, Any]]:
    return [_definition(operation) for operation in TOOLS.values()]


def _definition(operation: Operation) -> dict[str, Any]:
    _, components = msgspec.json.schema_components([operation.fields_type], ref_template="{name}")
    fields = _plain(components[operation.fields_type.__name__], components)
    appends = Sink in operation.needs
    return {
        "name": operation.name,
        "description": " ".join(operation.description.split()),
        "inputSchema": {name: fields[name] for name in ("type", "properties", "required")},
        # The log only grows, so even a tool that writes destroys nothing.
        "annotations": {"readOnlyHint": not appends, "destructiveHint": False, "openWorldHint": False},
    }


def _plain(schema: dict[str, Any], components: dict[str, Any]) -> dict[str, Any]:
    """Without references and nullable unions, which several models' tool APIs refuse."""
    plain = dict(schema)
    if choices := [choice for choice in plain.pop("anyOf", ()) if choice.get("type") != "null"]:
        choices = [_plain(choice, components) for choice in choices]
        plain = (choices[0] if len(choices) == 1 else {"anyOf": choices}) | plain
    if "$ref" in plain:
        plain = _plain(components[plain.pop("$ref")], components) | plain
    if "items" in schema:
        plain["items"] = _plain(schema["items"], components)
    if "properties" in schema:
        plain["properties"] = {name: _plain(one, components) for name, one in schema["properties"].items()}
    if "enum" in plain and all(isinstance(value, str) for value in plain["enum"]):
        plain["type"] = "string"
    return {
        key: value for key, value in plain.items() if value is not None and value != WITHOUT_NUL["pattern"]
    }
