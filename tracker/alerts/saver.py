"""Writing alerts on a thread of their own, and holding them in memory for as long as the disk is slow or refuses."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from codebook.errors import InputError
from tracker.alerts.store import MAX_ALERTS, Alert, AlertStore

MAX_UNSAVED_BYTES = 50_000_000  # of pictures; past this the oldest are dropped


class Saver:
    def __init__(self, store: AlertStore, keep_seconds: float, keep_bytes: int) -> None:
        self.fault: str | None = None
        self._store, self._keep = store, (keep_seconds, keep_bytes)
        self._disk, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._unsaved: dict[str, Alert] = {}  # both by id, oldest first
        self._pictures: dict[str, bytes] = {}

    def save(self, alert: Alert, jpeg: bytes | None = None) -> None:
        """Call again whenever the alert changes."""
        with self._lock:
            if len(self._unsaved) < MAX_ALERTS:
                self._unsaved[alert.id] = alert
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

    def _write(self) -> None:
        while self._unsaved:
            with self._lock:  # it is taken out first, so that a change made during the write is saved too
                alert = self._unsaved.pop(next(iter(self._unsaved)))
            try:
                if jpeg := self._pictures.get(alert.id):
                    self._store.write(alert.id, ".jpg", jpeg)
                self._store.save(alert)
            except (InputError, OSError) as error:
                self.fault = f"an alert cannot be saved: {error}"
                with self._lock:
                    self._unsaved = {alert.id: alert} | self._unsaved
                return
            with self._lock:
                self._pictures.pop(alert.id, None)
        self.fault = None
