"""The page's requests about lessons."""

import flask
import msgspec
from flask import request

from codebook.errors import InputError
from tracker.protocol import requests
from tracker.protocol.bodies import Fields
from tracker.protocol.messages import LEARNING_PATIENCE
from tracker.web.daemon import Daemon


def routes(daemon: Daemon) -> flask.Blueprint:
    blueprint = flask.Blueprint("lessons", __name__)

    def ask(asked: requests.OfLessons) -> Fields:
        if asked.camera not in daemon.statuses():  # while it compiles, nothing would answer
            raise InputError(f"there is no running camera {asked.camera!r}")
        try:
            answer = daemon.ask(asked).result(LEARNING_PATIENCE)
        except TimeoutError:
            answer = {"error": f"{asked.camera} did not answer"}
        if "error" in answer:
            raise InputError(answer["error"])
        return dict(msgspec.to_builtins(answer))  # pictures become base64

    @blueprint.get("/api/lessons")
    def lessons() -> Fields:
        return ask(msgspec.convert(request.args.to_dict(), requests.Lessons, strict=False))

    @blueprint.put("/api/lesson")
    def teach() -> Fields:
        return ask(msgspec.json.decode(request.get_data(), type=requests.Teach))

    @blueprint.delete("/api/lesson")
    def undo() -> Fields:
        return ask(msgspec.convert(request.args.to_dict(), requests.Undo))

    return blueprint
