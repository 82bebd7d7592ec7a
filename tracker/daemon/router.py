"""Answering requests, or passing them to the camera that can."""

import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from typing import NamedTuple

import msgspec

from codebook.errors import InputError
from tracker.daemon.link import Answer, Question
from tracker.daemon.sinks.sinks import Sinks
from tracker.daemon.worker import Worker
from tracker.protocol import requests
from tracker.protocol.bodies import Fields
from tracker.protocol.messages import LEARNING_PATIENCE

PATIENCE = 5.0  # seconds that a camera has to answer
MAX_WAITING = 8  # requests for one camera

Reply = Callable[[Fields], None]


class Waiting(NamedTuple):
    camera: str
    deadline: float
    reply: Reply


class RequestRouter:
    def __init__(self, sinks: Sinks) -> None:
        self._sinks = sinks
        self._tickets = count()
        self._waiting: dict[int, Waiting] = {}
        self._from_threads: queue.SimpleQueue[tuple[requests.Request, Reply]] = queue.SimpleQueue()

    def ask(self, request: requests.Request) -> Future[Fields]:
        """From any thread but the supervisor's."""
        future: Future[Fields] = Future()
        self._from_threads.put((request, future.set_result))
        return future

    def take_frame(self, frame: bytes, reply: Reply, workers: dict[str, Worker]) -> None:
        try:
            request = msgspec.msgpack.decode(frame, type=requests.Request)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            return reply({"error": f"not a valid request: {error}"})
        self._take(request, reply, workers)

    def answered(self, answer: Answer) -> None:
        if waiting := self._waiting.pop(answer.ticket, None):
            waiting.reply(answer.body)

    def tend(self, workers: dict[str, Worker]) -> None:
        while not self._from_threads.empty():
            self._take(*self._from_threads.get(), workers)
        for ticket, (camera, deadline, _) in list(self._waiting.items()):
            if time.monotonic() > deadline:
                self.answered(Answer(ticket, {"error": f"{camera} did not answer"}))

    def _take(self, request: requests.Request, reply: Reply, workers: dict[str, Worker]) -> None:
        try:
            if isinstance(request, requests.Status):
                return reply({"cameras": self._sinks.statuses})
            if request.camera not in workers:
                raise InputError(f"there is no camera {request.camera!r}")
            if isinstance(request, requests.Events):
                log = self._sinks.event_log
                self._sinks.flush()
                return reply({"events": log.after(request.camera, request.after, request.limit) if log else []})
            self._pass_on(request, reply, workers[request.camera])
        except InputError as error:
            reply({"error": str(error)})

    def _pass_on(self, request: requests.ForCamera, reply: Reply, worker: Worker) -> None:
        if not worker.link or sum(camera == request.camera for camera, _, _ in self._waiting.values()) >= MAX_WAITING:
            raise InputError(f"{request.camera} is busy, or is not running")
        ticket = next(self._tickets)
        worker.send(Question(ticket, request))
        patience = LEARNING_PATIENCE if isinstance(request, requests.OfLessons) else PATIENCE
        self._waiting[ticket] = Waiting(request.camera, time.monotonic() + patience, reply)
