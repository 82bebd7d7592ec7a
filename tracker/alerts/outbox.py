"""In the supervisor: storing each alert, and offering it to each receiver until that takes it.

The disk has a thread, and so has each receiver, so that none can hold up tracking or another.
"""

import logging
import threading
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from codebook.errors import InputError
from tracker.alerts.receivers import Receiver
from tracker.alerts.store import MAX_ALERTS, Alert, AlertStore

log = logging.getLogger(__name__)
FIRST_WAIT, LONGEST_WAIT = 1.0, 30.0  # seconds between tries
WITH_PICTURE = 3  # failures in a row, after which the text alone is tried too
MAX_UNSAVED = 100  # pictures held in memory while the disk refuses them


class Outbox:
    def __init__(self, store: AlertStore, keep_seconds: float, keep_bytes: int) -> None:
        self.fault: str | None = None
        self._store, self._keep = store, (keep_seconds, keep_bytes)
        self._disk, self._changed = ThreadPoolExecutor(1), threading.Condition()
        self._by_rule: dict[str, list[Receiver]] = {}
        self._queues: dict[str, deque[Alert]] = {}  # by each receiver's fingerprint
        self._failing: set[str] = set()
        self._unsaved: dict[str, bytes] = {}
        self._recalled = False

    def adopt(self, by_rule: dict[str, list[Receiver]]) -> None:
        """What a rule owed to a receiver that it no longer has goes to its new ones, as when a token was wrong."""
        with self._changed:
            waiting = {alert.id: alert for queue in self._queues.values() for alert in queue}
            if not self._recalled:
                waiting = {n: alert for n in self._store.ids() if (alert := self._store.load(n)) and alert.owed}
            old_queues, self._by_rule, self._recalled = self._queues, by_rule, True
            receivers = {each.fingerprint: each for group in by_rule.values() for each in group}
            self._queues = {fingerprint: old_queues.get(fingerprint, deque()) for fingerprint in receivers}
            for fingerprint, queue in self._queues.items():
                queue.clear()
                if fingerprint not in old_queues:
                    threading.Thread(target=self._deliver, args=[receivers[fingerprint], queue], daemon=True).start()
            for _, alert in sorted(waiting.items()):
                current = [each.fingerprint for each in by_rule.get(alert.rule, ())]
                alert.owed = alert.owed if set(alert.owed) <= set(current) else current
                self._enqueue(alert)
            self._changed.notify_all()

    def post(self, alert: Alert, jpeg: bytes | None) -> None:
        with self._changed:
            alert.owed = list(dict.fromkeys(each.fingerprint for each in self._by_rule.get(alert.rule, ())))
            if jpeg and len(self._unsaved) < MAX_UNSAVED:
                self._unsaved[alert.id] = jpeg
            self._disk.submit(self._save, alert)
            self._enqueue(alert)

    def undelivered(self) -> Counter[str]:
        """By camera, the alerts that wait for a receiver which has failed."""
        with self._changed:
            waiting = {alert.id: alert.camera for each in self._failing for alert in self._queues.get(each, ())}
        return Counter(waiting.values())

    def prune_soon(self) -> None:
        with self._changed:
            owed = {alert.id for queue in self._queues.values() for alert in queue}
        self._disk.submit(self._store.prune, *self._keep, owed)

    def close(self) -> None:
        with self._changed:
            self._queues = {}
            self._changed.notify_all()
        self._disk.shutdown()

    def _enqueue(self, alert: Alert) -> None:
        for fingerprint in alert.owed:
            if len(self._queues[fingerprint]) < MAX_ALERTS:
                self._queues[fingerprint].append(alert)
        self._changed.notify_all()

    def _save(self, alert: Alert) -> None:
        try:
            if jpeg := self._unsaved.get(alert.id):
                self._store.write(alert.id, ".jpg", jpeg)
            self._store.save(alert)
            self._unsaved.pop(alert.id, None)
            self.fault = None
        except (InputError, OSError) as error:
            self.fault = f"an alert cannot be saved: {error}"
            if not alert.owed:
                self._unsaved.pop(alert.id, None)

    def _picture(self, alert: Alert) -> bytes | None:
        with suppress(OSError):
            return self._unsaved.get(alert.id) or self._store.file(alert.id, ".jpg").read_bytes()
        return None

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
            jpeg = self._picture(alert)
            taken = receiver.send(alert, jpeg) or bool(jpeg and failures >= WITH_PICTURE and receiver.send(alert, None))
            if taken == bool(failures):
                log.warning("%s %s", receiver.title, "takes alerts again" if taken else "fails; alerts wait for it")
            failures = 0 if taken else failures + 1
            with self._changed:
                if is_retired():
                    return
                if taken:
                    self._failing.discard(fingerprint)
                    with suppress(ValueError):  # a reload took it away meanwhile
                        queue.remove(alert)
                    alert.owed = [each for each in alert.owed if each != fingerprint]
                    self._disk.submit(self._save, alert)
                else:
                    self._failing.add(fingerprint)
                    self._changed.wait_for(is_retired, min(LONGEST_WAIT, FIRST_WAIT * 2 ** min(failures - 1, 10)))
