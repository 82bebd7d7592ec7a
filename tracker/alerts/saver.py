"""Writing alerts on a thread of their own. While their folder refuses them, they wait in memory and in a spool."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from codebook.errors import InputError
from tracker.alerts.store import MAX_ALERTS, Alert, AlertStore
from tracker.events.spool import Spool

log = logging.getLogger(__name__)
MAX_UNSAVED_BYTES = 50_000_000  # of pictures; past this the oldest are dropped
MAX_SPOOLED_BYTES = 20_000_000  # of pictures; a container has only 64 MB of shared memory, which events need too


class Saver:
    def __init__(self, store: AlertStore, keep_seconds: float, keep_bytes: int) -> None:
        self.fault: str | None = None
        self._store, self._keep, self._spool = store, (keep_seconds, keep_bytes), Spool(store.folder)
        self._disk, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._unsaved: dict[str, Alert] = {}  # both by id, oldest first
        self._pictures: dict[str, bytes] = {}
        self._unspooled: set[str] = set()  # the ids whose latest change is only in memory
        self._spooled: dict[str, int] = {}  # by id, the bytes of its picture in the spool

    def recall(self) -> list[Alert]:
        """Every alert that earlier daemons left. Call once, before anything else."""
        # The spool has an item for each change, and the latest is the one that most receivers had taken.
        for item in sorted(self._spool.read(), key=lambda item: len(item.get("taken", ()))):
            with suppress(msgspec.ValidationError):
                alert = msgspec.convert(item, Alert)
                self._unsaved[alert.id] = alert
                if jpeg := item.get("jpeg"):
                    self._pictures[alert.id] = jpeg
                self._spooled[alert.id] = len(self._pictures.get(alert.id, b""))
        alerts = {alert.id: alert for alert in map(self._store.load, self._store.ids()) if alert} | self._unsaved
        self._disk.submit(self._write)
        return list(alerts.values())

    def save(self, alert: Alert, jpeg: bytes | None = None) -> None:
        """Call again whenever the alert changes."""
        with self._lock:
            if len(self._unsaved) < MAX_ALERTS:
                self._unsaved[alert.id] = alert
                self._unspooled.add(alert.id)
            if jpeg:
                self._pictures[alert.id] = jpeg
                while sum(map(len, self._pictures.values())) > MAX_UNSAVED_BYTES:
                    del self._pictures[next(iter(self._pictures))]
        self._disk.submit(self._write)

    def picture(self, alert: Alert) -> bytes | None:
        with suppress(OSError):
            return self._pictures.get(alert.id) or self._store.file(alert.id, ".jpg").read_bytes()
        return None

    def retry(self) -> None:
        if self.fault:
            self._disk.submit(self._write)

    def prune(self, spared: set[str]) -> None:
        self._disk.submit(self._store.prune, *self._keep, spared)

    def close(self) -> None:
        self._disk.shutdown()
        self._write()
        if self._unspooled:
            log.error(
                "%s; %d alerts are lost, since even their spool cannot be written", self.fault, len(self._unspooled)
            )

    def _write(self) -> None:
        while self._unsaved:
            with self._lock:  # it is taken out first, so that a change made during the write is saved too
                alert = self._unsaved.pop(next(iter(self._unsaved)))
            try:
                if jpeg := self._pictures.get(alert.id):
                    self._store.write(alert.id, ".jpg", jpeg)
                self._store.save(alert)
            except (InputError, OSError) as error:
                with self._lock:
                    self._unsaved = {alert.id: alert} | self._unsaved
                self._set_aside()
                self.fault = f"an alert cannot be saved: {error}"
                return
            with self._lock:
                self._pictures.pop(alert.id, None)
                if alert.id not in self._unsaved:
                    self._unspooled.discard(alert.id)
        if self._spooled or self.fault:
            self._spool.clear()
        self.fault, self._spooled = None, {}

    def _set_aside(self) -> None:
        with self._lock:
            changed, self._unspooled = sorted(self._unspooled), set()
        for number, key in enumerate(changed):
            item, jpeg = msgspec.to_builtins(self._unsaved[key]), self._pictures.get(key, b"")
            fits = key not in self._spooled and sum(self._spooled.values()) + len(jpeg) <= MAX_SPOOLED_BYTES
            if fits and self._spool.append([item | {"jpeg": jpeg}]):
                self._spooled[key] = len(jpeg)
            elif self._spool.append([item]):
                self._spooled.setdefault(key, 0)
            else:
                with self._lock:
                    self._unspooled.update(changed[number:])
                return
