"""Answering requests, or passing them to the camera that can."""

import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from typing import Any

import msgspec

from codebook.errors import InputError
from tracker.daemon import requests
from tracker.daemon.outlets import Outlets
from tracker.daemon.worker import Worker

PATIENCE = 5.0  # seconds that a camera has to answer
MAX_WAITING = 4  # requests for one camera

Answer = dict[str, Any]
Reply = Callable[[Answer], None]


class Desk:
    def __init__(self, outlets: Outlets) -> None:
        self._outlets = outlets
        self._tickets = count()
        self._waiting: dict[int, tuple[str, float, Reply]] = {}
        self._from_threads: queue.SimpleQueue[tuple[requests.Request, Reply]] = queue.SimpleQueue()

    def ask(self, request: requests.Request) -> Answer:
        """From any thread but the supervisor's."""
        future: Future[Answer] = Future()
        self._from_threads.put((request, future.set_result))
        return future.result()

    def take_frame(self, frame: bytes, reply: Reply, workers: dict[str, Worker]) -> None:
        try:
            request = msgspec.msgpack.decode(frame, type=requests.Request)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            return reply({"error": f"not a valid request: {error}"})
        self._take(request, reply, workers)

    def answered(self, answer: Answer) -> None:
        if waiting := self._waiting.pop(answer.pop("ticket"), None):
            waiting[2](answer)

    def tend(self, workers: dict[str, Worker]) -> None:
        while not self._from_threads.empty():
            self._take(*self._from_threads.get(), workers)
        for ticket, (camera, deadline, _) in list(self._waiting.items()):
            if time.monotonic() > deadline:
                self.answered({"ticket": ticket, "error": f"{camera} did not answer"})

    def _take(self, request: requests.Request, reply: Reply, workers: dict[str, Worker]) -> None:
        try:
            if isinstance(request, requests.Status):
                return reply({"cameras": self._outlets.statuses})
            if request.camera not in workers:
                raise InputError(f"there is no camera {request.camera!r}")
            if isinstance(request, requests.Events):
                log = self._outlets.log
                self._outlets.flush()
                return reply({"events": log.after(request.camera, request.after, request.limit) if log else []})
            self._pass_on(request, reply, workers[request.camera])
        except InputError as error:
            reply({"error": str(error)})

    def _pass_on(self, request: requests.ForCamera, reply: Reply, worker: Worker) -> None:
        if not worker.link or sum(camera == request.camera for camera, _, _ in self._waiting.values()) >= MAX_WAITING:
            raise InputError(f"{request.camera} is busy, or is not running")
        ticket = next(self._tickets)
        try:
            worker.link.send(msgspec.msgpack.encode((ticket, request)), wait=False)
        except OSError:
            raise InputError(f"{request.camera} is not running") from None
        self._waiting[ticket] = request.camera, time.monotonic() + PATIENCE, reply
