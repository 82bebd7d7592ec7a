"""Cameras' pictures, shared among viewers, so that more of them cost a camera nothing more."""

import base64
import threading
import time
from concurrent.futures import Future

from codebook.errors import InputError
from tracker.protocol.bodies import Fields
from tracker.protocol.requests import Snapshot
from tracker.web.daemon import Daemon

FRESH = 0.08  # seconds for which a picture is given again
PATIENCE = 1.0  # and that a viewer waits for one, so that a busy daemon holds up none of the server's threads


class Snapshots:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon, self._lock = daemon, threading.Lock()
        self._asked: dict[str, tuple[float, Future[Fields]]] = {}

    def get(self, request: Snapshot) -> Fields:
        if self._daemon.statuses().get(request.camera, {}).get("state") not in ("live", "stalled"):
            raise InputError(f"{request.camera} has no picture at the moment")
        with self._lock:
            now = time.monotonic()
            self._asked = {
                key: (at, each) for key, (at, each) in self._asked.items() if now - at < FRESH or not each.done()
            }
            if repr(request) not in self._asked:
                self._asked[repr(request)] = now, self._daemon.ask(request)
            _, future = self._asked[repr(request)]
        try:
            answer = future.result(PATIENCE)
        except TimeoutError:
            raise InputError(f"{request.camera} is busy") from None
        return answer | ({"jpeg": base64.b64encode(answer["jpeg"]).decode()} if "jpeg" in answer else {})
