"""Crossings, speeds and visits, with a row for each period, camera, place and class in which anything happened."""

import csv
import math
import re
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache
from itertools import accumulate, chain
from typing import Literal, NamedTuple, TextIO

import msgspec
import numpy as np

from tracker.events import log_rows
from tracker.reports.periods import QUARTER, WITHIN, Periods, Span

Subject = Literal["lines", "zones", "speeds"]
KILOMETRES_AN_HOUR = 3.6  # in one metre a second


class Key(NamedTuple):
    start: datetime  # of the period
    camera: str
    place: str
    name: str  # of the class


class Event(msgspec.Struct, gc=False):
    """The fields that reports read. Skipping the rest is much of their speed."""

    camera: str
    type: str
    time: float
    name: str = msgspec.field(name="class")
    run: str | None = None
    track: int | None = None
    zone: str = ""
    visit: str | None = None
    duration: float = 0.0
    speed: float | None = None


_decode = msgspec.msgpack.Decoder(Event).decode
Figures = tuple[float | None, ...]
Rows = dict[Key, Figures]


def crossings(database: sqlite3.Connection, span: Span, periods: Periods) -> Rows:
    query = f"""SELECT CAST(time / {QUARTER} AS INTEGER), camera, place, class, direction, count(*) FROM events
        WHERE type = 'cross' AND {WITHIN} GROUP BY 1, 2, 3, 4, 5"""
    counts: defaultdict[Key, Counter[str]] = defaultdict(Counter)
    for quarter, camera, line, name, direction, count in database.execute(query, span):
        counts[Key(periods.start(quarter * QUARTER), camera, line, name)][direction] += count
    return {key: (ways["forward"], ways["backward"]) for key, ways in counts.items()}


def speeds(database: sqlite3.Connection, span: Span, periods: Periods) -> Rows:
    """At each line, of the cameras that have a ground."""
    query = f"SELECT time, camera, place, class, body FROM events WHERE type = 'cross' AND {WITHIN}"
    found = defaultdict(list)
    for moment, camera, line, name, body in database.execute(query, span):
        if (speed := _decode(body).speed) is not None:
            found[periods.start(moment), camera, line, name].append(speed * KILOMETRES_AN_HOUR)
    return {Key(*key): _speed_figures(sorted(each)) for key, each in found.items()}


def _speed_figures(ascending: list[float]) -> Figures:
    """np.percentile gives the same, but takes ten times as long for each row."""
    count = len(ascending)
    p85 = float(np.interp(0.85 * (count - 1), np.arange(count), ascending))
    return count, round(sum(ascending) / count, 1), round(p85, 1), round(ascending[-1], 1)


class Visit(NamedTuple):
    began: float
    ended: float
    is_over: bool


def _visits(database: sqlite3.Connection, span: Span) -> Iterator[tuple[tuple[str, str, str], Visit]]:
    """All that may overlap a span, each with its camera, zone and class. One that goes on lasts to the log's end."""
    opened = [body for _, body in log_rows.rows(database, "unfinished")]
    query = f"SELECT body FROM events WHERE type IN ('enter', 'leave') AND {WITHIN} ORDER BY id"
    entered = {}
    for body in chain(opened, (body for (body,) in database.execute(query, span._replace(until=math.inf)))):
        event = _decode(body)
        key = event.camera, event.zone, event.visit or (event.run, event.track)
        if event.type == "enter" and span.camera in (None, event.camera):
            entered[key] = event
        elif event.type == "leave":  # it is announced some seconds late, so its own time is the second best
            began = entered.pop(key).time if key in entered else event.time - event.duration
            yield (event.camera, event.zone, event.name), Visit(began, began + event.duration, True)
    latest = log_rows.latest_time(database)
    for event in entered.values():
        yield (event.camera, event.zone, event.name), Visit(event.time, max(event.time, latest or 0), False)


def _zone_figures(visits: list[Visit], since: float, until: float) -> Figures:
    """A visit and its dwell count in the period in which it began."""
    new = [visit for visit in visits if visit.began >= since]
    dwells = [visit.ended - visit.began for visit in new if visit.is_over]
    present = sum(min(visit.ended, until) - max(visit.began, since) for visit in visits)
    changes = sorted([(visit.began, 1) for visit in visits] + [(each.ended + 1e-3, -1) for each in visits])
    peak = max(accumulate(change for _, change in changes))
    mean_dwell, longest = (round(sum(dwells) / len(dwells), 1), round(max(dwells), 1)) if dwells else (None, None)
    return len(new), mean_dwell, longest, round(present / max(until - since, 1), 3), peak


def visits(database: sqlite3.Connection, span: Span, periods: Periods) -> Rows:
    during = defaultdict(list)
    for place, visit in _visits(database, span):
        if visit.began < span.until and visit.ended >= span.since:
            for start in periods.covering(max(visit.began, span.since), min(visit.ended, span.until - 1e-3)):
                during[start, place].append(visit)
    rows = {}
    for (start, place), overlapping in during.items():
        so_far = max(time.time(), *(visit.ended for visit in overlapping))
        until = min(periods.end(start).timestamp(), span.until, so_far)
        rows[Key(start, *place)] = _zone_figures(overlapping, max(start.timestamp(), span.since), until)
    return rows


class Table(NamedTuple):
    read: Callable[[sqlite3.Connection, Span, Periods], Rows]
    place: str
    figures: tuple[str, ...]
    drawn: tuple[str, ...]  # in a chart


TABLES: dict[Subject, Table] = {
    "lines": Table(crossings, "line", ("forward", "backward"), ("forward", "backward")),
    "speeds": Table(speeds, "line", ("crossings", "mean_kmh", "p85_kmh", "max_kmh"), ("mean_kmh", "p85_kmh")),
    "zones": Table(
        visits,
        "zone",
        ("visits", "mean_dwell_s", "max_dwell_s", "mean_occupancy", "max_occupancy"),
        ("visits", "max_occupancy"),
    ),
}


def write_csv(table: Table, periods: Periods, rows: Rows, file: TextIO) -> None:
    @cache
    def text(value: str) -> str:
        """A spreadsheet would run a cell that starts like a formula, and many split cells at ; and tabs too."""
        return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[=+@-])""", r"\1'", value)

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([periods.period, "camera", table.place, "class", *table.figures])
    writer.writerows((key.start.isoformat(), *map(text, key[1:]), *rows[key]) for key in sorted(rows))
