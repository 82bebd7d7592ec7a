"""The daemon's main loop: it keeps a worker running for each camera, and hands on what they send."""

import logging
import signal
import time
from collections.abc import Callable, Collection
from contextlib import closing
from functools import partial
from typing import Any

import msgpack
import zmq

from codebook.errors import InputError
from tracker.client.messages import Message
from tracker.daemon.config import Config
from tracker.daemon.desk import Answer, Desk
from tracker.daemon.outlets import Outlets
from tracker.daemon.plan import Plan, make_plans
from tracker.daemon.sockets import Sockets, read_keys
from tracker.daemon.systemd import notify
from tracker.daemon.worker import HANG, Worker, bury
from tracker.events.warm import warm_up
from tracker.footprint import release_start_code

log = logging.getLogger(__name__)
TICK = 0.1
GRACE = 2.0  # seconds that a camera's process gets to stop by itself


class Supervisor:
    def __init__(self, load: Callable[[], Config]) -> None:
        self._load = load
        self._workers: dict[str, Worker] = {}
        self._stopping = self._reloading = False
        self._petted = 0.0
        signal.signal(signal.SIGHUP, self.reload_soon)
        self.config = load()

    def reload_soon(self, *_: object) -> None:
        self._reloading = True

    def run(self) -> None:
        """Until SIGTERM or SIGINT, or until every camera is a recording that has ended."""
        release_start_code()
        plans = make_plans(self.config)
        with (
            closing(Sockets(self.config)) as self._sockets,
            closing(Outlets(self.config, self._sockets)) as self.outlets,
        ):
            self.desk = Desk(self.outlets)
            self.outlets.prepare(plans.values())
            if self.config.web:
                from tracker.daemon.web.server import serve  # those who do without it do not pay for it

                serve(self)
            try:
                self._adopt(plans)
                for number in (signal.SIGTERM, signal.SIGINT):
                    signal.signal(number, lambda *_: setattr(self, "_stopping", True))
                log.info("publishing on %s", self.config.publish.bind)
                notify("READY=1")
                while not self._stopping and any(w.link or w.status.state != "ended" for w in self._workers.values()):
                    self._tend()
                    self._relay(TICK)
            finally:
                notify("STOPPING=1")
                self._stop(self._workers.values())

    def _relay(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        readers = {worker.link.socket.fileno(): worker for worker in self._workers.values() if worker.link}
        while (left := until - time.monotonic()) > 0:
            sources: list[Any] = [*self._sockets.all, *readers]
            for ready, _ in zmq.zmq_poll([(each, zmq.POLLIN) for each in sources], int(1000 * left) + 1):
                if ready in readers:
                    self._hear(readers[ready])
                    if not readers[ready].link:
                        del readers[ready]
                else:
                    for envelope, frame in self._sockets.requests():
                        self.desk.take_frame(frame, partial(self._reply, envelope), self._workers)
        self.outlets.flush()
        for worker in self._workers.values():
            self.outlets.announce(worker)

    def _hear(self, worker: Worker) -> None:
        for frame in worker.receive():
            if frame.startswith(b"reply "):
                self.desk.answered(Message.unpack(frame).body)
            else:
                self.outlets.take(frame)

    def _reply(self, envelope: list[bytes], answer: Answer) -> None:
        self._sockets.reply(envelope, msgpack.packb(answer))

    def _tend(self) -> None:
        if self._reloading:
            self._reload()
            return  # what the workers sent meanwhile is read before any is taken to have hung
        bury()
        self._sockets.guard_memory()
        self.desk.tend(self._workers)
        for worker in self._workers.values():
            worker.tend()
        # The watchdog is fed only while some camera's own loop is turning, whether or not the camera answers.
        now = time.monotonic()
        if now - self._petted > 1 and any(now - worker.progressed < HANG for worker in self._workers.values()):
            live = sum(worker.status.state == "live" for worker in self._workers.values())
            notify("WATCHDOG=1", f"STATUS={live} of {len(self._workers)} cameras live")
            self._petted = now

    def _reload(self) -> None:
        self._reloading = False
        notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            config = self._load()
            for table in ("publish", "control", "web", "mqtt", "state"):
                if getattr(config, table) != getattr(self.config, table):
                    raise InputError(f"a change to [{table}] needs a restart")
            plans, (_, clients) = make_plans(config), read_keys(config)
            self.outlets.prepare(plans.values())
        except (InputError, OSError) as error:
            log.error("the new config is refused, and the old one goes on: %s", error, extra={"always": True})
        else:
            self.config = config
            self._sockets.allow(clients)
            log.info("reloaded: %d of %d cameras start afresh", self._adopt(plans), len(plans), extra={"always": True})
        notify("READY=1")

    def _adopt(self, plans: dict[str, Plan]) -> int:
        """Leave alone each camera whose plan is unchanged. Returns how many others there are."""
        kept = {name: worker for name, worker in self._workers.items() if worker.plan == plans.get(name)}
        needs = [(plan.models, plan.places, plan.camera.counts) for name, plan in plans.items() if name not in kept]
        for n, need in enumerate(needs):
            if need not in needs[:n]:
                warm_up(*need)
        release_start_code()
        self._stop([worker for name, worker in self._workers.items() if name not in kept])
        self._workers = {name: kept.get(name) or Worker(plan) for name, plan in plans.items()}
        self.outlets.adopt(plans)
        self._sockets.guard_memory(settled=True)
        return len(plans) - len(kept)

    def _stop(self, workers: Collection[Worker]) -> None:
        for worker in workers:
            worker.retire()
        deadline = time.monotonic() + GRACE
        while any(worker.link for worker in workers) and time.monotonic() < deadline:
            self._relay(0.02)
        for worker in workers:
            worker.kill()
