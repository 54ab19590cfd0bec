from typing import Any

from ingest.events.base import Observation
from ingest.events.fields import Label


class SessionDescribed(Observation, tag="session_described", kw_only=True):
    """What is known about a session so far. Later reports add to it, field by field."""

    title: str | None = None
    terminal_name: Label | None = None
    repo: Label | None = None
    author: Label | None = None  # who did the work, where someone else recorded it
    config: dict[str, Any] | None = None


class SessionEnded(Observation, tag="session_ended", kw_only=True):
    reason: Label | None = None


class Heartbeat(Observation, tag="heartbeat", kw_only=True):
    pass
