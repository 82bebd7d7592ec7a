"""What the event log adds up to."""

import csv
import math
import re
import sqlite3
from collections import Counter
from datetime import datetime
from typing import NamedTuple, TextIO

import msgpack
import numpy as np

from codebook.arrays import Array

MAX_PATHS = 30_000  # an even sample of more is drawn
HEAT_SHAPE = 90, 160


class Span(NamedTuple):
    since: float = -math.inf
    until: float = math.inf
    camera: str | None = None


class Row(NamedTuple):
    hour: datetime  # local
    camera: str
    line: str
    name: str  # of the class
    forward: int
    backward: int


_WITHIN = "time >= ?1 AND time < ?2 AND (?3 IS NULL OR camera = ?3)"


def hourly(database: sqlite3.Connection, span: Span) -> list[Row]:
    """Crossings by local hour. They are summed by quarter first, since some time zones are 30 or 45 minutes off."""
    query = f"""SELECT CAST(time / 900 AS INTEGER), camera, place, class, direction, count(*) FROM events
        WHERE type = 'cross' AND {_WITHIN} GROUP BY 1, 2, 3, 4, 5"""
    counts: Counter[tuple[tuple[datetime, str, str, str], str]] = Counter()
    hours: dict[int, datetime] = {}
    for quarter, camera, line, name, direction, count in database.execute(query, span):
        if quarter not in hours:
            hours[quarter] = datetime.fromtimestamp(quarter * 900).astimezone().replace(minute=0)
        counts[(hours[quarter], camera, line, name), direction] += count
    return [Row(*key, counts[key, "forward"], counts[key, "backward"]) for key in sorted({key for key, _ in counts})]


def write_csv(rows: list[Row], file: TextIO) -> None:
    def text(value: str) -> str:
        """A spreadsheet would run a cell that starts like a formula, and many split cells at ; and tabs too."""
        return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[=+@-])""", r"\1'", value)

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["hour", "camera", "line", "class", "forward", "backward"])
    writer.writerows((row.hour.isoformat(), *map(text, row[1:4]), row.forward, row.backward) for row in rows)


def heat_maps(database: sqlite3.Connection, span: Span) -> dict[str, Array]:
    """For each camera, how many tracks' feet passed through each part of its picture."""
    ids = [number for (number,) in database.execute(f"SELECT id FROM events WHERE type = 'end' AND {_WITHIN}", span)]
    every, maps = max(1, math.ceil(len(ids) / MAX_PATHS)), dict[str, Array]()
    chosen = np.random.default_rng(0).permutation(ids)[::every]
    for number in np.sort(chosen).tolist():
        for camera, body in database.execute("SELECT camera, body FROM events WHERE id = ?", (number,)):
            path = np.reshape(msgpack.unpackb(body)["path"], (-1, 2)) * HEAT_SHAPE[::-1]
            if not len(path):  # its process died
                continue
            walked = np.append(0, abs(np.diff(path, axis=0)).max(1).cumsum())
            xs, ys = (np.interp(np.arange(walked[-1] + 1), walked, path[:, axis]).astype(int) for axis in (0, 1))
            if camera not in maps:
                maps[camera] = np.zeros(HEAT_SHAPE)
            maps[camera][ys.clip(0, HEAT_SHAPE[0] - 1), xs.clip(0, HEAT_SHAPE[1] - 1)] += every
    return maps
