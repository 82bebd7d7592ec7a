"""Handing each result to the publisher, the event log, MQTT and the daemon's own log."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from codebook.errors import InputError
from tracker.alerts.store import Raised
from tracker.config.loading import Config
from tracker.config.plan import Plan
from tracker.daemon.link import BEAT
from tracker.daemon.sinks.mqtt import Bridge
from tracker.daemon.sinks.zeromq import Sockets
from tracker.daemon.state_lock import StateLock
from tracker.daemon.status import trouble
from tracker.daemon.worker import Worker
from tracker.events.log import EventLog
from tracker.events.unfinished import closing_events
from tracker.protocol.bodies import Fields
from tracker.protocol.messages import Message, compose

if TYPE_CHECKING:
    from tracker.daemon.sinks.alerts import Alerts

log = logging.getLogger(__name__)


class Sinks:
    def __init__(self, config: Config, sockets: Sockets) -> None:
        self._config, self._sockets = config, sockets
        self.event_log: EventLog | None = None
        self.statuses: dict[str, Fields] = {}  # the latest of each camera; replaced whole, for other threads
        self._alerts: Alerts | None = None
        self._lock: StateLock | None = None
        self._logged: dict[str, tuple[str | None, str | None]] = {}
        self._announced: dict[str, float] = {}
        self._last_heard: dict[str, float] = {}  # Unix seconds at which each camera's process last reported
        self._bridge = Bridge(config.mqtt, config.mqtt.secret(config.folder)) if config.mqtt else None

    def prepare(self, config: Config, plans: Collection[Plan]) -> None:
        """The state folder is left alone until some camera has a scene to keep, or makes events."""
        if not self._lock and (config.alerts or any(plan.counts or plan.address.live for plan in plans)):
            lock = StateLock(self._config.state_folder)
            lock.hold()
            self._lock = lock
        if not self.event_log and any(plan.counts for plan in plans):
            state = self._config.state
            self.event_log = EventLog(self._config.event_log, state.keep_days * 86400, state.keep_events)
        if config.alerts or self._alerts or config.alert_folder.is_dir():  # old pictures must still expire
            from tracker.daemon.sinks.alerts import Alerts  # Apprise is slow to import

            self._alerts = self._alerts or Alerts(config, self._bridge)
            self._alerts.prepare(config)

    def adopt(self, plans: dict[str, Plan]) -> None:
        self.statuses = {name: body for name, body in self.statuses.items() if name in plans}
        self._logged = {name: entry for name, entry in self._logged.items() if name in plans}
        self._announced = dict.fromkeys(plans, time.monotonic())
        if self._bridge:
            self._bridge.describe(plans)
        if self._alerts:
            self._alerts.adopt()

    def add_alert(self, raised: Raised) -> None:
        assert self._alerts
        self._alerts.outbox.post(*raised)

    def add_events(self, events: list[Fields]) -> None:
        assert self.event_log
        for event in events:
            self.event_log.add(event)

    def flush(self) -> None:
        """Events are published once they are on the disk, or have failed to get there."""
        for event in self.event_log.commit() if self.event_log else ():
            self._sockets.publish(Message(f"events/{event['camera']}", event).pack())
            if self._bridge:
                self._bridge.event(event)

    def tend(self, workers: Collection[Worker]) -> None:
        """Keep the lock, and end each track and visit that no process can: its own, or a former daemon, died."""
        if self._lock:
            self._lock.hold()
        if self._alerts:
            self._alerts.tend()
        if not self.event_log:
            return
        self.flush()
        runs, lineages = {worker.run for worker in workers if worker.link}, {worker.lineage for worker in workers}
        orphans = defaultdict(list)
        for event in self.event_log.unfinished.values():
            goes_on = event["visit"].rpartition("-")[0] in lineages if "visit" in event else event["run"] in runs
            if not goes_on:
                orphans[event["camera"]].append(event)
        for camera, opened in orphans.items():
            self.add_events(list(closing_events(opened, self._last_known(camera, opened))))
        self.flush()

    def announce(self, worker: Worker) -> None:
        """Publish a camera's status if it has sent a report, and speak for it if it has not."""
        name, now = worker.plan.name, time.monotonic()
        if not worker.has_news and now - self._announced.get(name, now) < 2 * BEAT:
            return
        if worker.has_news and worker.report["state"] == "live":
            self._last_heard[name] = time.time()
        worker.has_news, self._announced[name] = False, now
        report, last = worker.report.copy(), self.statuses.get(name)
        extra: Fields = {"restarts": worker.restarts}
        if self.event_log and worker.plan.counts:
            report["warning"] = self.event_log.fault or report["warning"]
            if self.event_log.loaded:
                extra["events"] = self.event_log.sequences.get(name, 0)
                extra["counts"] = self.event_log.counts(name, worker.plan.places)
                extra["counts_by_class"] = {
                    each: self.event_log.counts(name, worker.plan.places, each) for each in worker.plan.tunings
                }
        worst = trouble(report)
        if self._alerts:
            for alert in self._alerts.troubles.judge(name, worst):
                self.add_alert(Raised(alert, None))
            report["warning"] = report["warning"] or self._alerts.fault
            extra["undelivered"] = self._alerts.undelivered[name]
            worst = worst or report["warning"] or ("alerts cannot be delivered" if extra["undelivered"] else None)
        sequence = last["sequence"] + 1 if last and last["run"] == worker.run else 1
        message = compose("status", name, worker.run, sequence, time.time(), **report, trouble=worst, **extra)
        self.statuses = self.statuses | {name: message.body}
        self._sockets.publish(message.pack())
        if self._bridge:
            self._bridge.status(message.body)
        self._log_changes(name, report["state"], worst, report["warning"])

    def close(self) -> None:
        """Raises InputError if some events never reached the log."""
        self.tend(())
        if self._alerts:
            self._alerts.close()
        if self._bridge:
            self._bridge.close()
        if event_log := self.event_log:
            waiting = event_log.close()
            if event_log.lost:
                raise InputError(
                    f"{event_log.fault or event_log.path}; up to {event_log.lost} events are not in the log"
                )
            if waiting:
                raise InputError(f"{event_log.fault}; {waiting} events are set aside for the next start to write")

    def _last_known(self, camera: str, opened: list[Fields]) -> float:
        """The latest time at which the camera is known to have been working."""
        assert self.event_log
        times = [self._last_heard.get(camera, 0), *(event["time"] for event in opened)]
        with suppress(InputError):
            times += [event["time"] for event in self.event_log.after(camera, self.event_log.sequences[camera] - 1, 1)]
        return max(times)

    def _log_changes(self, name: str, state: str, worst: str | None, warning: str | None) -> None:
        before, warned = self._logged.get(name, (None, None))
        if state != "connecting" and (worst or state) != before:
            log.log(logging.WARNING if worst else logging.INFO, "%s: %s", name, before := worst or state)
        if warning and warning not in (warned, worst):
            log.warning("%s: %s", name, warning)
        self._logged[name] = before, warning
