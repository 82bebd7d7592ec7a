"""Where results go: the publisher, the event log, MQTT and the daemon's own log."""

import logging
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec

from tracker.client.messages import Message, compose
from tracker.daemon.camera import BEAT
from tracker.daemon.config import Config
from tracker.daemon.plan import Plan
from tracker.daemon.sockets import Sockets
from tracker.daemon.worker import Worker
from tracker.events.log import EventLog

if TYPE_CHECKING:
    from tracker.daemon.mqtt import Bridge

log = logging.getLogger(__name__)


class Outlets:
    def __init__(self, config: Config, sockets: Sockets) -> None:
        self._config, self._sockets = config, sockets
        self.log: EventLog | None = None
        self.statuses: dict[str, dict[str, Any]] = {}  # the latest of each camera; replaced whole, for other threads
        self._events: list[Message] = []
        self._logged: dict[str, tuple[str | None, str | None]] = {}
        self._announced: dict[str, float] = {}
        self._bridge: Bridge | None = None
        if config.mqtt:
            from tracker.daemon import mqtt

            self._bridge = mqtt.Bridge(config.mqtt, config.mqtt.secret(config.folder))

    def prepare(self, plans: Iterable[Plan]) -> None:
        """There is no event log until some camera makes events."""
        if not self.log and any(plan.camera.counts for plan in plans):
            state = self._config.state
            self.log = EventLog(self._config.event_log, state.keep_days * 86400, state.keep_events)

    def adopt(self, plans: dict[str, Plan]) -> None:
        self.statuses = {name: body for name, body in self.statuses.items() if name in plans}
        self._logged = {name: entry for name, entry in self._logged.items() if name in plans}
        self._announced = dict.fromkeys(plans, time.monotonic())
        if self._bridge:
            self._bridge.describe({name: plan.places for name, plan in plans.items()})

    def take(self, frame: bytes) -> None:
        if self.log and frame.startswith(b"events/"):
            self._events.append(message := Message.unpack(frame))
            self.log.add(message.body)
        else:
            self._sockets.publish(frame)

    def flush(self) -> None:
        """Events are published once they are on the disk, or have failed to get there."""
        if self.log:
            self.log.commit(time.time())
        for message in self._events:
            self._sockets.publish(message.pack())
            if self._bridge:
                self._bridge.event(message.body)
        self._events.clear()

    def announce(self, worker: Worker) -> None:
        """Publish a camera's status if it has sent one, and speak for it if it has not."""
        name, now = worker.plan.name, time.monotonic()
        if not worker.news and now - self._announced[name] < 2 * BEAT:
            return
        worker.news, self._announced[name] = False, now
        fields, last = msgspec.structs.asdict(worker.status) | {"restarts": worker.restarts}, self.statuses.get(name)
        fields["trouble"] = worker.status.trouble()
        if self.log and worker.plan.camera.counts:
            fields |= {"events": self.log.sequences.get(name, 0), "counts": self.log.counts(name, worker.plan.places)}
            fields["warning"] = self.log.fault or fields["warning"]
        sequence = last["sequence"] + 1 if last and last["run"] == worker.run else 1
        message = compose("status", name, worker.run, sequence, time.time(), **fields)
        self.statuses = self.statuses | {name: message.body}
        self._sockets.publish(message.pack())
        if self._bridge:
            self._bridge.status(message.body)
        self._log_changes(name, *(message.body[key] for key in ("state", "trouble", "warning")))

    def _log_changes(self, name: str, state: str, trouble: str | None, warning: str | None) -> None:
        before, warned = self._logged.get(name, (None, None))
        if state != "connecting" and (trouble or state) != before:
            log.log(logging.WARNING if trouble else logging.INFO, "%s: %s", name, before := trouble or state)
        if warning and warning != warned:
            log.warning("%s: %s", name, warning)
        self._logged[name] = before, warning

    def close(self) -> None:
        self.flush()
        if self.log:
            self.log.commit(time.time())  # after a fault, the first commit writes only a few
            self.log.close()
        if self._bridge:
            self._bridge.close()
