import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from zoneinfo import ZoneInfo

from ingest.refusals import InvalidError

EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = datetime(2200, 1, 1, tzinfo=UTC)

# A `+` in a URL arrives as a space.
_SPACED_OFFSET = re.compile(r"([T ]\d\d:?\d\d[\d:.,]*) +\+?(\d\d:?\d\d|\d\d)$")
_BARE_DATE_CHARS = len("2026-07-07")


def parse_time(text: str, field: str, *, whole_day: bool = False, zone: tzinfo | None = UTC) -> datetime:
    """An ISO 8601 time, in UTC. With `whole_day`, a bare date is that day's last moment.

    A time with no offset is in `zone`, where None is this machine's.
    """
    given, text = text, text.strip().upper()
    try:
        if len(text) <= _BARE_DATE_CHARS:
            moment = datetime.combine(date.fromisoformat(text), time.max if whole_day else time.min)
        else:
            moment = datetime.fromisoformat(_SPACED_OFFSET.sub(r"\1+\2", text) if " " in text else text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InvalidError(
            f"`{field}` must be an ISO 8601 time such as 2026-07-07T12:00:00Z, not {given[:40]!r}"
        ) from None


def parse_zone(text: str) -> tzinfo:
    """A zone's name or an offset, whose `+` may have become a space."""
    with suppress(ValueError):
        return datetime.strptime(text.replace(" ", "+"), "%z").tzinfo or UTC
    try:
        return UTC if text.upper() == "UTC" else ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise InvalidError(
            f"`timezone` must be a name such as Europe/Paris or an offset such as +05:30, not {text[:40]!r}"
        ) from None


def in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def event_time(given: str | datetime | None, field: str = "timestamp") -> datetime | None:
    if given is None:
        return None
    moment = parse_time(given, field) if isinstance(given, str) else given
    if not EARLIEST.year <= moment.year < LATEST.year:
        raise InvalidError(f"`{field}` must lie between the years {EARLIEST.year} and {LATEST.year}")
    return in_utc(moment)
