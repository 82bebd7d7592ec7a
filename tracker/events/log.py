"""The event log: it numbers each camera's events, and keeps them through any fault of the disk.

No number is given twice. Whatever is published is first in the log or in its spool, and where that cannot be known,
as after a power cut, the numbers jump ahead.
"""

import ctypes
import errno
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import msgpack

from codebook.errors import InputError
from tracker.events import log_file, log_rows
from tracker.events.ledger import Ledger
from tracker.events.spool import Spool
from tracker.protocol.bodies import Fields

MAX_PENDING = 100_000  # events held while the disk refuses them
MAX_BATCH = 5_000  # written at once, so that catching up holds nothing else up
JUMP = 1_000_000  # in the numbers, after a power cut
RETRY = 1.0  # seconds between looks at the file, and between tries after a fault
CHECK_EVERY = 86_400.0  # seconds between readings of the whole file
NOTICE = 600.0  # seconds for which a file that had to be replaced still counts as a fault
FAULTS = sqlite3.Error, OSError, InputError


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class EventLog(Ledger):
    def __init__(self, path: Path, keep_seconds: float, keep_events: int) -> None:
        super().__init__()
        self.path, self._keep_seconds, self._keep_events = path, keep_seconds, keep_events
        self.loaded = False  # until the numbers have been read, events wait without one
        self.lost = 0  # events that are in neither the log nor its spool
        self._floor = 0  # every new number is above this
        self._spool = Spool(path)
        self._new: list[Fields] = []  # not yet numbered
        self._pending: list[Fields] = []  # numbered, but not yet in the file
        self._database: sqlite3.Connection | None = None
        self._parked: list[sqlite3.Connection] = []  # not to be used, nor closed yet; see `is_read_only`
        self._inode = 0
        self._error: str | None = None
        self._notice, self._notice_until = "", 0.0
        self._found_damage = False
        self._uptime_origin, self._tried, self._checked = time.monotonic(), time.monotonic(), -CHECK_EVERY
        self._attempt(self._connect, (sqlite3.Error, OSError))  # a failing disk must not keep the daemon from starting

    @property
    def fault(self) -> str | None:
        return self._error or (self._notice if time.monotonic() < self._notice_until else None)

    def add(self, event: Fields) -> None:
        if len(self._new) < MAX_PENDING:
            self._new.append(event)
        else:
            self.lost += 1

    def commit(self) -> list[Fields]:
        """Call often. Returns the added events that may now be published, each with its `sequence`."""
        looking = time.monotonic() - self._tried >= RETRY
        if looking:
            self._tried = time.monotonic()
            self._attempt(self._look_after)
        ready: list[Fields] = []
        if self.loaded:
            ready, self._new = self._new, []
            for event in ready:
                event["sequence"] = max(self.sequences.get(event["camera"], 0), self._floor) + 1
                self.count(event)
        kept = ready[: MAX_PENDING - len(self._pending)]
        self._pending += kept
        if self._pending and self._database:
            self._attempt(self._write)
        # Past the limit, only the numbers still matter, and each camera's last event holds those.
        unwritten = kept + list({event["camera"]: event for event in ready[len(kept) :]}.values())
        if unwritten and self._pending and not self._spool.append(unwritten):
            self.lost += len(kept)
        self.lost += len(ready) - len(kept)
        return ready

    def after(self, camera: str, sequence: int, limit: int) -> list[Fields]:
        """A camera's events with a later sequence number, oldest first."""
        waiting = [event for event in self._pending if event["camera"] == camera and event["sequence"] > sequence]
        if not self.path.exists() or (waiting and waiting[0]["sequence"] == sequence + 1):
            return waiting[:limit]
        with log_file.reading(self.path, timeout=0.05) as database:
            return (log_rows.after(database, camera, sequence, limit) + waiting)[:limit]

    def close(self, patience: float = 2.0) -> int:
        """Returns how many events could not be written in so many seconds. The next start writes those not `lost`."""
        deadline = time.monotonic() + patience
        while True:
            self._attempt(self._look_after)
            self.commit()
            while self._pending and self._database:
                self._attempt(self._write)
            if not (self._pending or self._new) or time.monotonic() >= deadline:
                break
            time.sleep(0.1)
        if self._new and not self._spool.append(self._new):
            self.lost += len(self._new)
        if self._database:
            self._attempt(lambda: self._store_facts(running=False))
        self._disconnect()
        for connection in self._parked:  # so that Python never closes it, even at exit
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(connection))
        return len(self._pending) + len(self._new)

    def _attempt(self, work: Callable[[], None], faults: tuple[type[Exception], ...] = FAULTS) -> None:
        try:
            if log_file.is_read_only(self.path):
                raise OSError(errno.EROFS, "it is read-only")
            work()
        except faults as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        """The connection is dropped, since SQLite never notices that a file has become writable, or is another."""
        self._found_damage |= log_file.is_damage(error)
        self._error = f"{self.path}: cannot be written: {getattr(error, 'strerror', None) or error}"
        self._disconnect()
        if not self.loaded and not self._found_damage:
            with suppress(sqlite3.Error, OSError):
                self._load_without_writing()

    def _disconnect(self) -> None:
        if self._database:
            self._parked.append(self._database)
        self._database = None
        while self._parked and not log_file.is_read_only(self.path):
            self._parked.pop().close()

    def _look_after(self) -> None:
        """Notice a fault even while no event comes, and recover from one."""
        if self._database and not (self.path.exists() and self.path.stat().st_ino == self._inode):
            self._disconnect()
            self._give_notice("was deleted or replaced, and numbers and totals go on in a new one")
        if self._found_damage or not self._database:
            self._connect()
        if time.monotonic() - self._checked > CHECK_EVERY:
            self._checked = time.monotonic()
            snapshot = log_file.snapshot(self.path, timeout=0.05)
            threading.Thread(target=self._check_pages, args=[snapshot], daemon=True).start()

    def _check_pages(self, snapshot: sqlite3.Connection) -> None:
        try:
            log_file.check_pages(snapshot)
        except (sqlite3.Error, OSError) as error:
            self._found_damage |= log_file.is_damage(error)

    def _give_notice(self, text: str) -> None:
        self._notice, self._notice_until = f"{self.path}: {text}", time.monotonic() + NOTICE

    def _connect(self) -> None:
        self._disconnect()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        aside = log_file.set_aside(self.path) if self._found_damage else None
        self._found_damage = False
        if aside:
            self._give_notice(f"was damaged, and is kept as {aside.name}; a new log has all that could be read")
            if not self.loaded:  # the last numbers may be among what is lost, and no count outruns the clock
                self._floor = max(self._floor, 100 * int(time.time()))
        database = self._database = log_file.connect_to_write(self.path)
        self._inode = self.path.stat().st_ino
        if aside:
            log_file.salvage(aside, database)
        if not self.loaded:
            self._load(database)
        stored = dict(log_rows.rows(database, "cameras"))
        # A write may have reached the disk, though it seemed to fail.
        self._pending = [event for event in self._pending if event["sequence"] > stored.get(event["camera"], 0)]
        self.sequences |= {camera: last for camera, last in stored.items() if last > self.sequences.get(camera, 0)}
        with database:
            log_rows.store(database, self, self._pending)
            self._store_facts(running=True)
        if not self._pending and not self._new:
            self._spool.clear()
        self._error = None

    def _load_without_writing(self) -> None:
        try:
            self.path.stat()
        except FileNotFoundError, NotADirectoryError:
            self._load_spool()
        else:
            with closing(log_file.connect_to_read(self.path, timeout=0.05)) as database:
                self._load(database)

    def _load(self, database: sqlite3.Connection) -> None:
        log_file.version_of(database, self.path)  # refuses a newer or a foreign file
        log_rows.load(database, self)
        facts = dict(log_rows.rows(database, "facts"))
        self._uptime_origin = time.monotonic() - facts.get("uptime", 0)
        self._floor = max(self._floor, facts.get("floor", 0))
        if facts.get("running in") not in (None, boot_id()):
            self._jump()
        self._load_spool()

    def _load_spool(self) -> None:
        spooled = sorted(self._spool.read(), key=lambda event: event["sequence"])
        numbered = {msgpack.packb(event | {"sequence": 0}) for event in spooled if event["sequence"]}
        self._new[:0] = [event for event in spooled if not event["sequence"] and msgpack.packb(event) not in numbered]
        for event in spooled:
            if event["sequence"] > self.sequences.get(event["camera"], 0):
                self.count(event)
                self._pending.append(event)
        if self._spool.is_incomplete():
            self._jump()
        self.loaded = True

    def _jump(self) -> None:
        self._floor = max([self._floor, *self.sequences.values()]) + JUMP

    def _store_facts(self, running: bool) -> None:
        """This commits the transaction."""
        assert self._database
        uptime, boot = time.monotonic() - self._uptime_origin, boot_id() if running else None
        with self._database as database:
            facts = {"uptime": uptime, "floor": self._floor, "running in": boot}
            database.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())

    def _write(self) -> None:
        """Write some pending events, and delete about as many that are past the retention."""
        assert self._database
        batch, uptime = self._pending[:MAX_BATCH], time.monotonic() - self._uptime_origin
        with self._database as database:
            log_rows.append(database, batch, uptime)
            log_rows.expire(database, len(batch) + 100, uptime - self._keep_seconds, self._keep_events)
            self._store_facts(running=True)
        del self._pending[: len(batch)]
        if not self._pending:
            self._spool.clear()
