"""The periods that a report is summed over, in local time."""

import math
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

Period = Literal["15min", "hour", "day", "week", "month"]
QUARTER = 900  # seconds. Every time zone is a whole number of these off UTC, so every period is made of them.
LONGEST = {"15min": QUARTER, "hour": 3600, "day": 25 * 3600, "week": 169 * 3600, "month": 745 * 3600}  # seconds


class Span(NamedTuple):
    since: float = -math.inf
    until: float = math.inf
    camera: str | None = None


WITHIN = "time >= ?1 AND time < ?2 AND (?3 IS NULL OR camera = ?3)"  # a span, in SQL


class Periods:
    def __init__(self, period: Period) -> None:
        self.period = period
        self._starts: dict[int, datetime] = {}  # by quarter

    def start(self, time: float) -> datetime:
        """Of the period that holds this moment. Weeks start on Monday."""
        quarter = int(time // QUARTER)
        if quarter not in self._starts:
            local = datetime.fromtimestamp(quarter * QUARTER).astimezone()
            midnight = datetime(local.year, local.month, local.day)
            self._starts[quarter] = {
                "15min": local,
                "hour": local.replace(minute=0),
                "day": midnight.astimezone(),
                "week": (midnight - timedelta(midnight.weekday())).astimezone(),
                "month": midnight.replace(day=1).astimezone(),
            }[self.period]
        return self._starts[quarter]

    def end(self, start: datetime) -> datetime:
        return self.start(start.timestamp() + LONGEST[self.period])

    def covering(self, since: float, until: float) -> list[datetime]:
        """The starts of the periods from one moment to another, both included."""
        starts, last = [self.start(since)], self.start(until)
        while starts[-1] < last:
            starts.append(self.end(starts[-1]))
        return starts
