"""The HTTP server."""

import hmac
import logging
import threading
import time
from typing import Any
from urllib.parse import urlsplit

import flask
import msgspec
from flask import Response, request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from waitress.server import create_server

from codebook.errors import InputError
from tracker.config.editing import Edit
from tracker.config.loading import is_loopback
from tracker.protocol import requests
from tracker.web import history, lessons, place_editing
from tracker.web.daemon import Daemon
from tracker.web.metrics import Metrics
from tracker.web.snapshots import Snapshots

log = logging.getLogger(__name__)
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
MAX_BODY = 1 << 16
WRONG_PASSWORD_WAIT = 0.3  # seconds


def refusal(login: str | None) -> Response | None:
    """Why this request is not let in, if it is not."""
    origin = request.headers.get("Origin")
    foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if (foreign and request.path != "/") or (origin is not None and urlsplit(origin).netloc != request.host):
        return Response("Other sites' pages may not use this one.\n", 403)
    if not login:  # a foreign name that resolves to this machine is another way for a page to get in
        return None if is_loopback(urlsplit(f"//{request.host}").hostname or "") else Response("Use localhost.\n", 403)
    given = request.authorization
    if given and hmac.compare_digest(f"{given.username}:{given.password}".encode(), login.encode()):
        return None
    time.sleep(WRONG_PASSWORD_WAIT if given else 0)
    return Response("Log in.\n", 401, {"WWW-Authenticate": 'Basic realm="houghtrack", charset="UTF-8"'})


def make_app(daemon: Daemon, login: str | None) -> flask.Flask:
    app, snapshots = flask.Flask(__name__), Snapshots(daemon)
    app.register_blueprint(history.routes(daemon))
    app.register_blueprint(lessons.routes(daemon))
    app.before_request(lambda: refusal(login))
    for kind in (InputError, msgspec.DecodeError, OSError):
        app.register_error_handler(kind, lambda error: ({"error": str(error)}, 400))

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/health")
    def health() -> tuple[dict[str, Any], int]:
        statuses = daemon.statuses()
        troubles = {
            name: statuses[name]["trouble"] if name in statuses else "starting, or compiling"
            for name in daemon.config.cameras
        }
        well = not any(troubles.values())
        return {"ok": well, "cameras": {name: text or "ok" for name, text in troubles.items()}}, 200 if well else 503

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(Metrics(daemon.statuses())), content_type=CONTENT_TYPE_LATEST)

    @app.get("/api/cameras")
    def cameras() -> list[dict[str, Any]]:
        statuses, places = daemon.statuses(), daemon.config.places
        return [
            {"name": name, "status": statuses.get(name), "places": msgspec.to_builtins(places[name])} for name in places
        ]

    @app.get("/api/snapshot")
    def snapshot() -> dict[str, Any]:
        return snapshots.get(msgspec.convert(request.args.to_dict(), requests.Snapshot, strict=False))

    @app.put("/api/place")
    def place() -> dict[str, str]:
        return place_editing.apply(daemon, msgspec.json.decode(request.get_data(), type=Edit))

    return app


def serve(daemon: Daemon) -> None:
    """On threads that last as long as the process, and sleep while nobody asks."""
    web = daemon.config.web
    assert web
    password = web.secret(daemon.config.folder)
    if password == "":
        raise InputError("[web]: the password is empty")
    app = make_app(daemon, password and f"{web.user or 'admin'}:{password}")
    try:
        server = create_server(app, listen=web.bind, max_request_body_size=MAX_BODY, channel_timeout=30, threads=12)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot listen on {web.bind}: {getattr(error, 'strerror', error)}") from None
    threading.Thread(target=server.run, daemon=True).start()
    log.info("the page is at http://%s", web.bind)
