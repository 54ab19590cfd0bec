"""How times, numbers and names are written."""

import calendar
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, Literal

from markupsafe import Markup

from ingest.content.paths import file_name, normal_path
from projections.queries.wording import counted, excerpt
from projections.views.logs import without_colours

_MONTHS = list(calendar.month_abbr)
_AGENTS = {"claude-code": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "cursor": "Cursor"}


@dataclass(frozen=True)
class Clock:
    zone: tzinfo | None  # None is the server's

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(self.zone)

    def start_of(self, day: date) -> datetime:
        return datetime.combine(day, time.min, self.zone).astimezone(UTC)

    def day(self, moment: datetime) -> str:
        return day_name(self.local(moment))

    def time(self, moment: datetime) -> str:
        return self.local(moment).time().isoformat("minutes")

    def both(self, moment: datetime) -> str:
        return f"{self.day(moment)}, {self.time(moment)}"

    def tag(self, moment: datetime, form: Literal["day", "time", "both"] = "both") -> Markup:
        """Nothing in it needs escaping."""
        exact = f"{self.local(moment):%Y-%m-%d %H:%M:%S %Z}"
        return Markup(
            f'<time datetime="{moment.isoformat()}" title="{exact}">{getattr(self, form)(moment)}</time>'
        )


def day_name(day: date) -> str:
    return f"{day.day} {_MONTHS[day.month]} {day.year}"


def compact(number: float) -> str:
    for unit in ("", "k", "M", "B"):
        if number < 999.5:
            return f"{number:.3g}{unit}"
        number /= 1000
    return f"{number:,.0f}T"


def duration(span: timedelta) -> str:
    minutes, seconds = divmod(max(round(span.total_seconds()), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h")] if days else [(hours, "h"), (minutes, "min")]
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or f"{seconds} s"


def agent_name(ai_tool: str | None) -> str:
    return _AGENTS.get(ai_tool, ai_tool) if ai_tool else "Unknown agent"


def within(path: str, folder: str | None) -> str:
    return normal_path(path).removeprefix(normal_path(folder).rstrip("/") + "/") if folder else path


def shell_word(text: str) -> str:
    """A control character could act on the terminal as it is pasted, even between quotes."""
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in text.encode()) + "'"


def undo_command(session: str, prompt: int | None = None) -> str:
    option = [f"--prompt {prompt}"] if prompt else []
    words = [*option, "--", shell_word(session)] if session[0] == "-" else [shell_word(session), *option]
    return " ".join(["backstory undo", *words])


FILTERS: dict[str, Callable[..., Any]] = {
    "agent": agent_name,
    "compact": compact,
    "counted": counted,
    "duration": duration,
    "excerpt": excerpt,
    "file_name": file_name,
    "grouped": "{:,}".format,
    "shell_word": shell_word,
    "undo_command": undo_command,
    "within": within,
    "without_colours": without_colours,
}
