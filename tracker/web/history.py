"""The page's reports, heat maps and alerts."""

import io
import re
import time
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import cv2
import flask
import msgspec
import numpy as np
from flask import Response, request

from codebook.errors import InputError
from tracker.alerts.store import ID, MAX_ALERTS, AlertStore
from tracker.config.loading import Config
from tracker.events import log_file, log_rows
from tracker.reports import logs, tables
from tracker.reports.heat import HEAT_SHAPE, heat_maps
from tracker.reports.periods import LONGEST, Period, Periods, Span
from tracker.web.daemon import Daemon

MAX_BARS = 3000  # in a chart
THIS_BOX, ALL_BOXES = ".", "*"  # no name is like these
LABELS = {"15min": "%d %b %H:%M", "hour": "%d %b %H:%M", "day": "%a %d %b", "week": "%d %b", "month": "%b %Y"}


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


def logs_of(config: Config, box: str) -> dict[str, Path]:
    own, others = {"": config.event_log}, {f"{name}/": path for name, path in config.other_logs.items()}
    if box in ("", THIS_BOX):
        return own
    if box == ALL_BOXES:
        logs.check_distinct([config.event_log, *others.values()])
        return own | others
    if box not in config.other_logs:
        raise InputError(f"[web.logs] has no box {box[:50]!r}")
    return {f"{box}/": config.other_logs[box]}


def in_words(moment: float | None) -> str:
    return "no event" if moment is None else f"{datetime.fromtimestamp(moment):%a %d %b %Y, %H:%M}"


class AlertQuery(msgspec.Struct):
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_ALERTS)] = 50


def routes(daemon: Daemon) -> flask.Blueprint:
    blueprint = flask.Blueprint("history", __name__)

    def query() -> Query:
        return msgspec.convert(request.args.to_dict(), Query, strict=False)

    def read(asked: Query, periods: Periods) -> tuple[tables.Rows, dict[str, str]]:
        """Also when each other box's log ends, since it may be an old copy."""
        with logs.reading(logs_of(daemon.config, asked.box), daemon.config.event_log) as databases:
            rows = logs.joined(tables.TABLES[asked.of], databases, asked.span, periods)
            return rows, {box[:-1]: in_words(log_rows.latest_time(each)) for box, each in databases.items() if box}

    @blueprint.get("/api/boxes")
    def boxes() -> list[str]:
        return list(daemon.config.other_logs)

    @blueprint.get("/api/report")
    def report() -> dict[str, Any]:
        asked = query()
        if asked.days * 86400 / LONGEST[asked.by] > MAX_BARS:
            raise InputError("That is too many periods for a chart. Choose longer ones, or download the CSV.")
        (found, ends), figures = read(asked, periods := Periods(asked.by)), tables.TABLES[asked.of].figures
        columns = {start: n for n, start in enumerate(periods.covering(asked.span.since, time.time()))}
        label = "%H:%M" if asked.days == 1 and asked.by in ("15min", "hour") else LABELS[asked.by]
        return {
            "since": in_words(asked.span.since),
            "ends": ends,
            "until": time.strftime("%H:%M"),
            "labels": [start.strftime(label) for start in columns],
            "rows": [
                {"period": columns[key.start], "camera": key.camera, "place": key.place, "class": key.name}
                | dict(zip(figures, values, strict=True))
                for key, values in found.items()
                if key.start in columns
            ],
        }

    @blueprint.get("/api/report.csv")
    def report_csv() -> Response:
        asked, file = query(), io.StringIO()
        tables.write_csv(tables.TABLES[asked.of], periods := Periods(asked.by), read(asked, periods)[0], file)
        content = io.BytesIO(file.getvalue().encode("utf-8-sig"))  # or Excel misreads names in other scripts
        return flask.send_file(content, "text/csv", True, f"{asked.of}.csv")

    @blueprint.get("/api/heat.png")
    def heat() -> Response:
        asked = query()
        with log_file.reading_or_empty(daemon.config.event_log) as database:
            counts = heat_maps(database, asked.span).get(asked.camera, np.zeros(HEAT_SHAPE))
        smooth = cv2.GaussianBlur(counts, (0, 0), 1)
        levels = np.sqrt(smooth / max(smooth.max(), 1e-9))
        colours = cv2.applyColorMap((255 * levels).astype(np.uint8), cv2.COLORMAP_TURBO)
        image = np.dstack([colours, (200 * np.sqrt(levels)).astype(np.uint8)])
        return Response(cv2.imencode(".png", image)[1].tobytes(), content_type="image/png")

    @blueprint.get("/api/alerts")
    def alerts() -> list[dict[str, Any]]:
        store = AlertStore(daemon.config.alert_folder)
        limit = msgspec.convert(request.args.to_dict(), AlertQuery, strict=False).limit
        return [
            {key: getattr(alert, key) for key in ("id", "rule", "camera", "time", "text")}
            | {"picture": store.file(alert.id, ".jpg").exists(), "clip": store.file(alert.id, ".mp4").exists()}
            | {"delivered": not alert.owed}
            for alert in filter(None, map(store.load, store.ids()[:limit]))
        ]

    @blueprint.get("/api/alerts/<name>")
    def evidence(name: str) -> Response:
        if not re.fullmatch(rf"{ID}\.(jpg|mp4)", name):
            flask.abort(404)
        return flask.send_from_directory(daemon.config.alert_folder.absolute(), name)

    return blueprint
