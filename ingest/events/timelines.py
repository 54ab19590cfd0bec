from typing import Literal

from ingest.events.base import Observation
from ingest.events.fields import Count, Dollars, ExitCode, Id, Label

MomentType = Literal["session", "message", "file", "git", "terminal", "error"]
FileAction = Literal["created", "modified", "deleted"]


class TimelineMark(Observation, tag="timeline_mark", kw_only=True):
    """An event that a client put on a session's timeline, `t` seconds after its start."""

    t: Count
    type: MomentType
    label: str
    tokens: Count | None = None
    action: FileAction | None = None
    lines_added: Count | None = None
    lines_removed: Count | None = None
    hash: Id | None = None
    exit_code: ExitCode | None = None


class UsageReport(Observation, tag="usage_report", kw_only=True):
    """Tokens spent since the client's last report."""

    tokens: Count
    cost: Dollars | None = None
    provider: Label | None = None
    message_count: Count | None = None
