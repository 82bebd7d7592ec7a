"""In the supervisor: offering each alert to each receiver until that takes it.

Each receiver has a thread, so that none can hold up tracking or another.
"""

import logging
import threading
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from typing import Protocol

from tracker.alerts.saver import Saver
from tracker.alerts.store import MAX_ALERTS, Alert, AlertStore

log = logging.getLogger(__name__)
FIRST_WAIT, LONGEST_WAIT = 1.0, 30.0  # seconds between tries
GRACE = 2.0  # seconds
WITH_PICTURE = 3  # failures in a row, after which the text alone is tried too


class Receiver(Protocol):
    title: str  # for the log
    fingerprint: str

    def offer(self, alert: Alert, jpeg: bytes | None, insist: bool) -> bool:
        """Whether it was taken. With `insist`, the picture should not be left out."""


class Outbox:
    """Receivers are known by their fingerprints."""

    def __init__(self, store: AlertStore, keep_seconds: float, keep_bytes: int) -> None:
        self.saver, self._changed = Saver(store, keep_seconds, keep_bytes), threading.Condition()
        self._by_rule: dict[str, list[str]] = {}
        self._queues: dict[str, deque[Alert]] = {}
        self._failing: set[str] = set()
        # What the last daemon left undelivered, until the receivers are known
        self._recalled = [alert for alert in self.saver.recall() if alert.owed]

    def adopt(self, by_rule: Mapping[str, Sequence[Receiver]]) -> None:
        receivers = {each.fingerprint: each for group in by_rule.values() for each in group}
        with self._changed:
            waiting, old_queues, self._recalled = self._waiting(), self._queues, []
            self._by_rule = {rule: sorted({each.fingerprint for each in group}) for rule, group in by_rule.items()}
            self._queues = {fingerprint: old_queues.get(fingerprint, deque()) for fingerprint in receivers}
            self._failing.intersection_update(receivers)
            for fingerprint, queue in self._queues.items():
                queue.clear()
                if fingerprint not in old_queues:
                    threading.Thread(target=self._deliver, args=[receivers[fingerprint], queue], daemon=True).start()
            for _, alert in sorted(waiting.items()):
                if (owed := self._still_owed(alert)) != alert.owed:
                    alert.owed = owed
                    self.saver.save(alert)
                self._enqueue(alert)
            self._changed.notify_all()

    def post(self, alert: Alert, jpeg: bytes | None) -> None:
        with self._changed:
            alert.owed = self._by_rule.get(alert.rule, [])
            self.saver.save(alert, jpeg)
            self._enqueue(alert)
            self._changed.notify_all()

    def undelivered(self) -> Counter[str]:
        """By camera, the alerts that wait for a receiver which has failed."""
        with self._changed:
            waiting = {alert.id: alert.camera for each in self._failing for alert in self._queues.get(each, ())}
        return Counter(waiting.values())

    def prune_soon(self) -> None:
        with self._changed:
            self.saver.prune(spared=set(self._waiting()))

    def close(self) -> None:
        """Receivers that work get a moment to take what waits, since the next start may be far off."""
        with self._changed:
            self._changed.wait_for(
                lambda: all(each in self._failing for each, queue in self._queues.items() if queue), GRACE
            )
            self._queues = {}
            self._changed.notify_all()
        self.saver.close()

    def _waiting(self) -> dict[str, Alert]:
        return {alert.id: alert for queue in (self._recalled, *self._queues.values()) for alert in queue}

    def _still_owed(self, alert: Alert) -> list[str]:
        """What a rule owed to a receiver that it no longer has goes to its new ones, as when a token was wrong."""
        if alert.rule not in self._by_rule:  # it may only have been renamed
            return [each for each in alert.owed if each in self._queues]
        current = self._by_rule[alert.rule]
        return alert.owed if set(alert.owed) <= set(current) else [each for each in current if each not in alert.taken]

    def _enqueue(self, alert: Alert) -> None:
        for fingerprint in alert.owed:
            if len(self._queues[fingerprint]) < MAX_ALERTS:
                self._queues[fingerprint].append(alert)

    def _deliver(self, receiver: Receiver, queue: deque[Alert]) -> None:
        fingerprint, failures = receiver.fingerprint, 0

        def is_retired() -> bool:
            return self._queues.get(fingerprint) is not queue

        while True:
            with self._changed:
                self._changed.wait_for(lambda: queue or is_retired())
                if is_retired():
                    return
                alert = queue[0]
            taken = receiver.offer(alert, self.saver.picture(alert), insist=failures < WITH_PICTURE)
            if taken == bool(failures):
                log.warning("%s %s", receiver.title, "takes alerts again" if taken else "fails; alerts wait for it")
            failures = 0 if taken else failures + 1
            with self._changed:
                if is_retired():
                    return
                self._changed.notify_all()
                if taken:
                    self._failing.discard(fingerprint)
                    if alert in queue:  # unless a reload took it away meanwhile
                        queue.remove(alert)
                    alert.taken = [*alert.taken, fingerprint]
                    alert.owed = [each for each in alert.owed if each != fingerprint]
                    self.saver.save(alert)
                else:
                    self._failing.add(fingerprint)
                    self._changed.wait_for(is_retired, min(LONGEST_WAIT, FIRST_WAIT * 2 ** min(failures - 1, 10)))
