"""How times, numbers and names are written."""

import calendar
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any, Literal

from markupsafe import Markup

from ingest.content.paths import file_name, normal_path
from ingest.events.conversation import (
    ANSWER,
    COMMAND_TEXT,
    INTERRUPTION,
    PLAN_APPROVED,
    PLAN_REJECTED,
    SUBAGENT_TASK,
    question_and_answer,
)
from projections.queries.replies import Chronicle, Session
from projections.queries.wording import counted, excerpt

_MONTHS = list(calendar.month_abbr)
_LOG_KINDS = {
    ANSWER: "question",
    COMMAND_TEXT: "slash command",
    INTERRUPTION: "interrupted",
    PLAN_APPROVED: "plan approved",
    PLAN_REJECTED: "plan rejected",
    SUBAGENT_TASK: "task",
}
_AGENTS = {
    "claude-code": "Claude Code",
    "codex": "Codex",
    "copilot": "Copilot CLI",
    "cursor": "Cursor",
    "gemini": "Gemini CLI",
    "opencode": "OpenCode",
}


@dataclass(frozen=True)
class Clock:
    zone: tzinfo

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
        local = self.local(moment)
        day, exact = day_name(local), local.isoformat(" ")[:19]
        shown = day if form == "day" else exact[11:16] if form == "time" else f"{day}, {exact[11:16]}"
        return Markup(
            f'<time datetime="{moment.isoformat()}" title="{exact} {local.tzname()}">{shown}</time>'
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


def session_title(session: Session | Chronicle, most: int = 80) -> str:
    return excerpt(session.title or "Untitled session", most)


def within(path: str, folder: str | None) -> str:
    return normal_path(path).removeprefix(normal_path(folder).rstrip("/") + "/") if folder else path


def shell_word(text: str) -> str:
    """A control character could act on the terminal as it is pasted, even between quotes."""
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in text.encode()) + "'"


def undo_command(session: str, prompt: int | None = None, partial: bool = False) -> str:
    option = [f"--prompt {prompt}"] * bool(prompt) + ["--partial"] * partial
    words = [*option, "--", shell_word(session)] if session[0] == "-" else [shell_word(session), *option]
    return " ".join(["backstory undo", *words])


FILTERS: dict[str, Callable[..., Any]] = {
    "agent": agent_name,
    "compact": compact,
    "counted": counted,
    "dollars": lambda cost: f"${Decimal(cost):,.2f}",
    "duration": duration,
    "excerpt": excerpt,
    "file_name": file_name,
    "grouped": "{:,}".format,
    "log_kind": lambda event_type: _LOG_KINDS.get(event_type, event_type),
    "question_and_answer": question_and_answer,
    "session_title": session_title,
    "shell_word": shell_word,
    "undo_command": undo_command,
    "within": within,
}
