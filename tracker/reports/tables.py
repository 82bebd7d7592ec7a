"""Crossings, speeds and visits, with a row for each period, camera, place and class in which anything happened."""

import csv
import re
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Literal, NamedTuple, TextIO

import msgpack
import numpy as np

from tracker.events.unfinished import key_of
from tracker.reports.periods import QUARTER, WITHIN, Periods, Span

Subject = Literal["lines", "zones", "speeds"]
KILOMETRES_AN_HOUR = 3.6  # in one metre a second


class Key(NamedTuple):
    start: datetime  # of the period
    camera: str
    place: str
    name: str  # of the class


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
    query, found = (
        f"SELECT time, camera, place, class, body FROM events WHERE type = 'cross' AND {WITHIN}",
        defaultdict(list),
    )
    for moment, camera, line, name, body in database.execute(query, span):
        if (speed := msgpack.unpackb(body).get("speed")) is not None:
            found[Key(periods.start(moment), camera, line, name)].append(speed * KILOMETRES_AN_HOUR)
    return {
        key: (len(each), *(round(float(figure), 1) for figure in (np.mean(each), np.percentile(each, 85), max(each))))
        for key, each in found.items()
    }


class Visit(NamedTuple):
    began: float
    ended: float
    is_over: bool


def _visits(database: sqlite3.Connection, span: Span) -> Iterator[tuple[tuple[str, str, str], Visit]]:
    """All that may overlap a span, each with its camera, zone and class. One that goes on lasts to the log's end."""
    query = f"SELECT body FROM events WHERE type IN ('enter', 'leave') AND {WITHIN} ORDER BY id"
    entered = {}
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'unfinished'").fetchone():
        for (body,) in database.execute("SELECT body FROM unfinished"):
            if (event := msgpack.unpackb(body))["type"] == "enter" and span.camera in (None, event["camera"]):
                entered[key_of(event), event["zone"]] = event
    for (body,) in database.execute(query, span._replace(until=float("inf"))):
        event = msgpack.unpackb(body)
        if event["type"] == "enter":
            entered[key_of(event), event["zone"]] = event
        else:  # a leave is announced some seconds late, so its own time is the second best
            entry = entered.pop((key_of(event), event["zone"]), None)
            began = entry["time"] if entry else event["time"] - event["duration"]
            yield (event["camera"], event["zone"], event["class"]), Visit(began, began + event["duration"], True)
    (latest,) = database.execute("SELECT max(time) FROM events").fetchone()
    for event in entered.values():
        yield (
            (event["camera"], event["zone"], event["class"]),
            Visit(event["time"], max(event["time"], latest or 0), False),
        )


def _zone_figures(visits: list[Visit], since: float, until: float) -> Figures:
    """A visit and its dwell count in the period in which it began."""
    new = [visit for visit in visits if visit.began >= since]
    dwells = [visit.ended - visit.began for visit in new if visit.is_over]
    present = sum(min(visit.ended, until) - max(visit.began, since) for visit in visits)
    changes = sorted([(visit.began, 1) for visit in visits] + [(each.ended + 1e-3, -1) for each in visits])
    peak = int(np.cumsum([change for _, change in changes]).max())
    mean_dwell, longest = (round(sum(dwells) / len(dwells), 1), round(max(dwells), 1)) if dwells else (None, None)
    return len(new), mean_dwell, longest, round(present / max(until - since, 1), 3), peak


def visits(database: sqlite3.Connection, span: Span, periods: Periods) -> Rows:
    during: defaultdict[Key, list[Visit]] = defaultdict(list)
    for place, visit in _visits(database, span):
        if visit.began < span.until and visit.ended >= span.since:
            for start in periods.covering(max(visit.began, span.since), min(visit.ended, span.until - 1e-3)):
                during[Key(start, *place)].append(visit)
    rows = {}
    for key, overlapping in during.items():
        so_far = max(time.time(), *(visit.ended for visit in overlapping))
        until = min(periods.end(key.start).timestamp(), span.until, so_far)
        rows[key] = _zone_figures(overlapping, max(key.start.timestamp(), span.since), until)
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
    def text(value: str) -> str:
        """A spreadsheet would run a cell that starts like a formula, and many split cells at ; and tabs too."""
        return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[=+@-])""", r"\1'", value)

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([periods.period, "camera", table.place, "class", *table.figures])
    writer.writerows((key.start.isoformat(), *map(text, key[1:]), *rows[key]) for key in sorted(rows))
