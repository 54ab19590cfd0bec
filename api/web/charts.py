"""Bar charts. `charts.html` frames them; a template takes several times as long over the bars."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup, escape

from api.web.formats import compact, day_name
from projections.queries.wording import counted

CENT = "cent"  # the unit of a chart of dollars
MOST_BARS = 64
_MOST_TICKS = 7


class Bar(NamedTuple):
    tick: str
    label: str
    parts: Sequence[int]  # one for each series, from the bottom up
    url: str | None = None

    @property
    def total(self) -> int:
        return sum(self.parts)


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    bars: Sequence[Bar]
    series: Sequence[str] = ()

    @property
    def peak(self) -> Bar:
        return max(self.bars, key=lambda bar: bar.total)

    @property
    def top(self) -> int:
        """A round number with a whole half, which no bar exceeds."""
        half = max(self.peak.total / 2, 1)
        power: int = 10 ** int(math.log10(half))
        steps = (math.ceil(step * power) for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10))
        return 2 * next(step for step in steps if step >= half)

    @property
    def levels(self) -> list[str]:
        levels = (self.top, self.top // 2, 0)
        return [f"${compact(level / 100)}" if self.unit == CENT else compact(level) for level in levels]

    def said(self, amount: int) -> str:
        return f"${amount / 100:,.2f}" if self.unit == CENT else counted(amount, self.unit)

    def drawn(self, height: int) -> Markup:
        """The bars and their ticks, as SVG."""
        slot, scale = 100 / len(self.bars), height / self.top
        tick_every = math.ceil(len(self.bars) / _MOST_TICKS)
        shapes = []
        for index, bar in enumerate(self.bars):
            middle = (index + 0.5) * slot
            shape = (
                f"<title>{escape(bar.label)}: {self.said(bar.total)}</title>"
                f'<rect class="slot" x="{index * slot:.3f}%" width="{slot:.3f}%" height="{height}"/>'
            ) + "".join(_stacked(bar.parts, middle, min(slot * 0.72, 7), height, scale))
            is_link = bar.url and bar.total
            shapes.append(
                f'<a href="{escape(bar.url)}" tabindex="-1">{shape}</a>' if is_link else f"<g>{shape}</g>"
            )
            if index % tick_every == 0:
                classes = "tick minor" if index // tick_every % 2 else "tick"
                shapes.append(
                    f'<text class="{classes}" x="{middle:.3f}%" y="{height + 17}">{escape(bar.tick)}</text>'
                )
        return Markup("".join(shapes))


def _stacked(parts: Sequence[int], middle: float, width: float, height: int, scale: float) -> Iterator[str]:
    for series, part in enumerate(parts):
        if part:
            tall = max(part * scale, 1.5)
            yield (
                f'<rect class="c{series}" x="{middle - width / 2:.3f}%" width="{width:.3f}%" rx="1.5" '
                f'y="{height - sum(parts[:series]) * scale - tall:.1f}" height="{tall:.1f}"/>'
            )


class Period(NamedTuple):
    first: date
    last: date
    tick: str
    label: str

    def within(self, since: date | None, until: date | None) -> "Period":
        """The part that a filter leaves, so that a bar counts what its link lists."""
        first, last = max(self.first, since or self.first), min(self.last, until or self.last)
        if first > last or (first, last) == self[:2]:
            return self
        return Period(first, last, self.tick, f"{day_name(first)} to {day_name(last)}")

    @classmethod
    def of_day(cls, day: date) -> "Period":
        return cls(day, day, f"{day.day} {day:%b}", day_name(day))


def periods(first: date, last: date, fewest_days: int = 14) -> tuple[str, list[Period]]:
    """The finest unit of the calendar in which these days fit on a chart, and its periods."""
    first = min(first, last - timedelta(days=fewest_days - 1))
    if (days := (last - first).days + 1) <= MOST_BARS:
        return "day", [Period.of_day(first + timedelta(days=number)) for number in range(days)]
    monday = first - timedelta(days=first.weekday())
    if (weeks := (last - monday).days // 7 + 1) <= MOST_BARS:
        every = [monday + timedelta(weeks=number) for number in range(weeks)]
        return "week", [
            Period(day, day + timedelta(days=6), f"{day.day} {day:%b}", f"Week of {day_name(day)}")
            for day in every
        ]
    start, end = (day.year * 12 + day.month - 1 for day in (first, last))
    if end - start < MOST_BARS:
        every = [date(month // 12, month % 12 + 1, 1) for month in range(start, end + 2)]
        return "month", [
            Period(day, following - timedelta(days=1), f"{day:%b %Y}", f"{day:%B %Y}")
            for day, following in pairwise(every)
        ]
    years = range(first.year, last.year + 1)
    return "year", [Period(date(year, 1, 1), date(year, 12, 31), str(year), str(year)) for year in years]
