"""The daemon's main loop: it keeps a worker running for each camera, and hands on what they send."""

import logging
import queue
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any

import msgpack
import zmq

from codebook.errors import InputError
from tracker.alerts.store import Raised
from tracker.compiling import saying_if_slow
from tracker.config.loading import Config, check_reloadable
from tracker.config.plan import Plan
from tracker.daemon.launcher import Launcher
from tracker.daemon.link import Answer, Classes, Events
from tracker.daemon.router import RequestRouter
from tracker.daemon.sinks.sinks import Sinks
from tracker.daemon.sinks.zeromq import Sockets, read_keys
from tracker.daemon.systemd import notify
from tracker.daemon.worker import HANG, Worker
from tracker.protocol.bodies import Fields
from tracker.protocol.requests import Request

log = logging.getLogger(__name__)
TICK = 0.1
RELOAD_PATIENCE = 20.0  # seconds
GRACE = 2.0  # seconds that a camera's process gets to stop by itself


class Supervisor:
    def __init__(self, load: Callable[[], Config]) -> None:
        self._load = load
        self._workers: dict[str, Worker] = {}
        self._launcher = Launcher(self._meanwhile)
        self._stopping = self._reloading = False
        self._awaiting_reload: queue.SimpleQueue[Future[str | None]] = queue.SimpleQueue()
        self._tended = self._housekept = self._petted = time.monotonic()
        signal.signal(signal.SIGHUP, lambda *_: setattr(self, "_reloading", True))
        self.config = load()

    # These three, and `config`, may be used from any thread once `run` has called `on_listening`.
    def reload(self) -> str | None:
        """Returns why the config was refused, if it was."""
        outcome: Future[str | None] = Future()
        self._awaiting_reload.put(outcome)
        self._reloading = True
        try:
            return outcome.result(RELOAD_PATIENCE)
        except TimeoutError:
            return "the daemon is busy, and will read it later"

    def statuses(self) -> dict[str, Fields]:
        return self._sinks.statuses

    def ask(self, request: Request) -> Future[Fields]:
        return self._router.ask(request)

    def run(self, on_listening: Callable[[], None] = lambda: None) -> None:
        """Until SIGTERM or SIGINT, or until every camera is a recording that has ended."""
        with closing(self._launcher):
            plans = self._launcher.make_plans(self.config)
            with (
                closing(Sockets(self.config)) as self._sockets,
                closing(Sinks(self.config, self._sockets)) as self._sinks,
            ):
                self._router = RequestRouter(self._sinks)
                self._sinks.prepare(self.config, plans.values())
                on_listening()
                try:
                    self._adopt(plans)
                    self._loop()
                finally:
                    notify("STOPPING=1")
                    self._retire(dict.fromkeys(self._workers.values(), False))

    def _loop(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_stopping", True))
        log.info("publishing on %s", self.config.publish.bind)
        notify("READY=1")
        while not self._stopping and not all(worker.ended for worker in self._workers.values()):
            if self._reloading:
                self._reload()
            self._tend()
            self._relay(TICK)
        if not self._stopping and any(worker.report["cause"] for worker in self._workers.values()):
            raise InputError("a recording broke off before its end")

    def _meanwhile(self) -> None:
        """While the launcher is busy, the cameras that are running go on."""
        if self._workers:
            self._relay(0.01)

    def _relay(self, seconds: float) -> None:
        """Hand on messages and requests for so long."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            readers = {worker.link.fileno(): worker for worker in self._workers.values() if worker.link}
            sources: list[Any] = [*self._sockets.all, *readers]
            for ready, _ in zmq.zmq_poll([(each, zmq.POLLIN) for each in sources], int(1000 * left) + 1):
                if ready in readers:
                    self._hear(readers[ready])
                else:
                    for envelope, frame in self._sockets.requests():
                        self._router.take_frame(frame, partial(self._reply, envelope), self._workers)
        self._sinks.flush()
        for worker in self._workers.values():
            self._sinks.announce(worker)
        self._feed_watchdog()

    def _hear(self, worker: Worker) -> None:
        for message in worker.receive():
            if isinstance(message, Answer):
                self._router.answered(message)
            elif isinstance(message, Events):
                self._sinks.add_events(message.bodies)
            elif isinstance(message, Raised):
                self._sinks.add_alert(message)
            elif isinstance(message, Classes):
                self._note_classes(worker, message.names)
            else:
                self._sockets.publish(message)

    def _note_classes(self, worker: Worker, names: list[str]) -> None:
        """A lesson may bring a class or take it away, and totals and sensors go by class."""
        if set(names) != worker.plan.tunings.keys():
            worker.switch_to(worker.plan.finding(names))
            self._sinks.adopt({name: each.plan for name, each in self._workers.items()})

    def _reply(self, envelope: list[bytes], answer: Fields) -> None:
        self._sockets.reply(envelope, msgpack.packb(answer))

    def _tend(self) -> None:
        # Time in which this process did not run, as when the whole daemon is paused, is no camera's silence.
        now = time.monotonic()
        elapsed, self._tended = min(now - self._tended, 5 * TICK), now
        self._sockets.guard_memory()
        self._router.tend(self._workers)
        if now - self._housekept > 1 or not all(worker.link or worker.ended for worker in self._workers.values()):
            self._housekept = now
            self._sinks.tend(self._workers.values())
        for worker in self._workers.values():
            worker.tend(self._launcher, elapsed)

    def _feed_watchdog(self) -> None:
        """Only while some camera's own loop is turning, whether or not the camera answers."""
        now = time.monotonic()
        if now - self._petted > 1 and any(now - worker.progressed < HANG for worker in self._workers.values()):
            statuses = self._sinks.statuses.values()
            live, warnings = sum(body["state"] == "live" for body in statuses), {body["warning"] for body in statuses}
            summary = "; ".join([f"{live} of {len(self._workers)} cameras live", *sorted(filter(None, warnings))])
            notify("WATCHDOG=1", f"STATUS={' '.join(summary.split())}")
            self._petted = now

    def _reload(self) -> None:
        self._reloading, refusal = False, None
        awaiting = [self._awaiting_reload.get() for _ in range(self._awaiting_reload.qsize())]
        notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            config = self._load()
            check_reloadable(self.config, config)
            plans, (_, clients) = self._launcher.make_plans(config), read_keys(config)
            self._sinks.prepare(config, plans.values())
            restarted = self._adopt(plans)
        except (InputError, OSError) as error:
            refusal = str(error)
            log.error("the new config is refused, and the old one goes on: %s", error, extra={"always": True})
        else:
            self.config = config
            self._sockets.allow(clients)
            log.info("reloaded: %d of %d cameras start afresh", restarted, len(plans), extra={"always": True})
        for outcome in awaiting:
            outcome.set_result(refusal)
        notify("READY=1")

    def _adopt(self, plans: dict[str, Plan]) -> int:
        """Restart only the cameras that cannot switch to their new plan. Returns how many start afresh."""
        with saying_if_slow(log.info):
            self._launcher.prepare(list(plans.values()))
        old = {name: worker for name, worker in self._workers.items() if name in plans}
        kept = {name for name, worker in old.items() if worker.plan.can_switch_to(plans[name])}
        continued = {
            name for name, worker in old.items() if worker.plan.same_scene_as(plans[name]) and not worker.ended
        }
        self._retire({worker: name in continued for name, worker in self._workers.items() if name not in kept})
        self._workers = {
            name: old[name] if name in kept else Worker(plan, old[name].handover if name in continued else None)
            for name, plan in plans.items()
        }
        for name in kept:
            old[name].switch_to(plans[name])
        self._sinks.adopt(plans)
        self._sockets.guard_memory(settled=True)
        return len(plans) - len(kept)

    def _retire(self, visits_go_on: dict[Worker, bool]) -> None:
        for worker, go_on in visits_go_on.items():
            worker.retire(go_on)
        deadline = time.monotonic() + GRACE
        while any(worker.link for worker in visits_go_on) and time.monotonic() < deadline:
            self._relay(0.02)
        for worker in visits_go_on:
            worker.kill()
