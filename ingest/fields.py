"""Constrained types shared by events and requests. Free text is plain `str` and may hold anything."""

from typing import Annotated

from msgspec import Meta

from ingest.limits import MAX_ID_CHARS, MAX_PATH_CHARS
from ingest.nul import WITHOUT_NUL

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_CHARS, extra_json_schema=WITHOUT_NUL)]
FilePath = Annotated[str, Meta(min_length=1, max_length=MAX_PATH_CHARS, extra_json_schema=WITHOUT_NUL)]
Label = Annotated[str, Meta(min_length=1, max_length=MAX_PATH_CHARS, extra_json_schema=WITHOUT_NUL)]
Count = Annotated[int, Meta(ge=0, le=1_000_000_000)]
Seconds = Annotated[float, Meta(ge=0, le=366 * 86_400)]
Dollars = Annotated[str, Meta(pattern=r"^[0-9]{1,9}(\.[0-9]{1,18})?$")]
ExitCode = Annotated[int, Meta(ge=-(2**31), le=2**32)]
