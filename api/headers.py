from typing import Any


def headers_of(scope: Any) -> dict[bytes, bytes]:
    """An ASGI request's headers by lower-case name, gathered once."""
    if (headers := scope.get("headers_by_name")) is None:
        headers = scope["headers_by_name"] = dict(scope["headers"])
    return headers  # type: ignore[no-any-return]
