"""The routes to the page's reports, heat maps and alerts."""

import io
import re
from pathlib import Path
from typing import Annotated, Any

import flask
import msgspec
from flask import Response, request

from codebook.errors import InputError
from tracker.alerts.store import ID, MAX_ALERTS, AlertStore
from tracker.config.loading import Config
from tracker.reports import logs
from tracker.web import reporting
from tracker.web.daemon import Daemon

THIS_BOX, ALL_BOXES = ".", "*"  # no name is like these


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


class AlertQuery(msgspec.Struct):
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_ALERTS)] = 50


def routes(daemon: Daemon) -> flask.Blueprint:
    blueprint = flask.Blueprint("history", __name__)

    def query() -> reporting.Query:
        return msgspec.convert(request.args.to_dict(), reporting.Query, strict=False)

    def make(form: reporting.Form, asked: reporting.Query) -> bytes:
        return reporting.make(reporting.Job(form, asked, logs_of(daemon.config, asked.box), daemon.config.event_log))

    @blueprint.get("/api/boxes")
    def boxes() -> list[str]:
        return list(daemon.config.other_logs)

    @blueprint.get("/api/report")
    def report() -> Response:
        return Response(make("chart", query()), content_type="application/json")

    @blueprint.get("/api/report.csv")
    def report_csv() -> Response:
        return flask.send_file(io.BytesIO(make("csv", asked := query())), "text/csv", True, f"{asked.of}.csv")

    @blueprint.get("/api/heat.png")
    def heat() -> Response:
        return Response(make("heat", msgspec.structs.replace(query(), box="")), content_type="image/png")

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
