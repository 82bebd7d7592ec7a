"""The page's reports and heat maps.

A large one is made in a process of its own. In the daemon's, it would hold up the tracks that are being published,
and could take so much memory that every subscriber was cut off.
"""

import gc
import io
import os
import pickle
import subprocess
import sys
import threading
import time
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from codebook.errors import InputError
from tracker.events import log_rows
from tracker.reports import logs, tables
from tracker.reports.heat import HEAT_SHAPE, heat_maps
from tracker.reports.periods import LONGEST, Period, Periods, Span

Form = Literal["chart", "csv", "heat"]
LARGE = 100_000  # events
MAX_PROCESSES = 4
MAX_BARS = 3000  # in a chart
LABELS = {"15min": "%d %b %H:%M", "hour": "%d %b %H:%M", "day": "%a %d %b", "week": "%d %b", "month": "%b %Y"}
_processes = threading.Semaphore(MAX_PROCESSES)


class Query(msgspec.Struct):
    camera: str
    box: str = ""  # if given, all its cameras take the place of `camera`
    of: tables.Subject = "lines"
    by: Period = "hour"
    days: Annotated[int, msgspec.Meta(ge=1, le=3660)] = 1  # today, and those before it

    @property
    def span(self) -> Span:
        first = date.today() - timedelta(self.days - 1)
        return Span(datetime(first.year, first.month, first.day).timestamp(), camera=None if self.box else self.camera)


class Job(NamedTuple):
    form: Form
    asked: Query
    logs: dict[str, Path]
    own_log: Path


def make(job: Job) -> bytes:
    with logs.reading(job.logs, job.own_log) as databases:
        if sum(log_rows.count_since(each, job.asked.span.since, LARGE) for each in databases.values()) < LARGE:
            return FORMS[job.form](job.asked, databases)
    if not _processes.acquire(blocking=False):
        raise InputError("The daemon is busy with other large reports. Try again soon.")
    try:
        command = [sys.executable, "-P", "-c", f"import {__name__} as module; module.make_for_parent()"]
        child = subprocess.run(command, input=pickle.dumps(job), capture_output=True)
    finally:
        _processes.release()
    if child.returncode:
        raise InputError("The report's process died. The system may be out of memory.")
    if isinstance(made := pickle.loads(child.stdout), InputError):
        raise made
    return bytes(made)


def make_for_parent() -> None:
    os.nice(10)  # tracking comes first
    gc.disable()
    job: Job = pickle.load(sys.stdin.buffer)
    try:
        with logs.reading(job.logs, job.own_log) as databases:
            pickle.dump(FORMS[job.form](job.asked, databases), sys.stdout.buffer)
    except InputError as error:
        pickle.dump(error, sys.stdout.buffer)


def _in_words(moment: float | None) -> str:
    return "no event" if moment is None else f"{datetime.fromtimestamp(moment):%a %d %b %Y, %H:%M}"


def _chart(asked: Query, databases: logs.Databases) -> bytes:
    """As JSON. It says when each other box's log ends, since that may be an old copy."""
    if asked.days * 86400 / LONGEST[asked.by] > MAX_BARS:
        raise InputError("That is too many periods for a chart. Choose longer ones, or download the CSV.")
    table, periods = tables.TABLES[asked.of], Periods(asked.by)
    found = logs.joined(table, databases, asked.span, periods)
    columns = {start: n for n, start in enumerate(periods.covering(asked.span.since, time.time()))}
    label = "%H:%M" if asked.days == 1 and asked.by in ("15min", "hour") else LABELS[asked.by]
    report = {
        "since": _in_words(asked.span.since),
        "until": time.strftime("%H:%M"),
        "ends": {box[:-1]: _in_words(log_rows.latest_time(each)) for box, each in databases.items() if box},
        "labels": [start.strftime(label) for start in columns],
        "rows": [
            {"period": columns[key.start], "camera": key.camera, "place": key.place, "class": key.name}
            | dict(zip(table.figures, values, strict=True))
            for key, values in found.items()
            if key.start in columns
        ],
    }
    return msgspec.json.encode(report)


def _csv(asked: Query, databases: logs.Databases) -> bytes:
    table, periods, file = tables.TABLES[asked.of], Periods(asked.by), io.StringIO()
    tables.write_csv(table, periods, logs.joined(table, databases, asked.span, periods), file)
    return file.getvalue().encode("utf-8-sig")  # or Excel misreads names in other scripts


def _heat(asked: Query, databases: logs.Databases) -> bytes:
    """As a PNG to lay over the scene."""
    import cv2  # the other forms' processes start sooner without it

    counts = heat_maps(databases[""], asked.span).get(asked.camera, np.zeros(HEAT_SHAPE))
    smooth = cv2.GaussianBlur(counts, (0, 0), 1)
    levels = np.sqrt(smooth / max(smooth.max(), 1e-9))
    colours = cv2.applyColorMap((255 * levels).astype(np.uint8), cv2.COLORMAP_TURBO)
    return cv2.imencode(".png", np.dstack([colours, (200 * np.sqrt(levels)).astype(np.uint8)]))[1].tobytes()


FORMS = {"chart": _chart, "csv": _csv, "heat": _heat}
