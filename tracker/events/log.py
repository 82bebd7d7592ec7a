"""The event log: one SQLite file, with the lifetime totals that outlast its retention."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgpack

from codebook.errors import InputError
from tracker.events.places import Places

VERSION = 1
APPLICATION = 0x48544556  # "HTEV"
MAX_PENDING = 100_000  # events held in memory while the disk refuses them
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY, camera TEXT NOT NULL, sequence INTEGER NOT NULL, time REAL NOT NULL, type TEXT NOT NULL,
    place TEXT NOT NULL, direction TEXT NOT NULL, class TEXT NOT NULL, body BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS by_sequence ON events (camera, sequence);
CREATE INDEX IF NOT EXISTS by_time ON events (time);
CREATE TABLE IF NOT EXISTS cameras (camera TEXT PRIMARY KEY, sequence INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS totals (
    camera TEXT, type TEXT, place TEXT, direction TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (camera, type, place, direction));
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""

Event = dict[str, Any]


def _check(database: sqlite3.Connection, path: Path) -> bool:
    """Whether the file holds a log already."""
    owner, version = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    if owner != APPLICATION and database.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise InputError(f"{path}: is not a houghtrack event log")
    if version > VERSION:
        raise InputError(f"{path}: has format version {version}, which needs a newer houghtrack")
    return bool(version)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that changes nothing, and does not hold up a daemon that is writing."""
    if not path.is_file():
        raise InputError(f"{path}: there is no event log here yet")
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            _check(database, path)
            yield database
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def _key(event: Event) -> tuple[str, str, str, str]:
    return event["camera"], event["type"], event.get("line") or event.get("zone", ""), event.get("direction", "")


class EventLog:
    """Numbers each camera's events, and keeps them. While the disk fails they wait in memory, and `fault` says why."""

    def __init__(self, path: Path, keep_seconds: float, keep_events: int) -> None:
        self.path, self._keep_seconds, self._keep_events = path, keep_seconds, keep_events
        self.fault: str | None = None
        self.sequences: dict[str, int] = {}
        self.totals: dict[tuple[str, str, str, str], int] = {}
        self._pending: list[Event] = []
        self._database: sqlite3.Connection | None = None
        try:
            self._connect()
        except (sqlite3.OperationalError, OSError) as error:  # a full disk must not keep the daemon from starting
            self.fault = f"{path}: cannot be written: {error}"
            self._read_without_writing()
        except sqlite3.Error as error:
            raise InputError(f"{path}: is damaged or is not an event log ({error}); move it away") from None

    def _connect(self) -> sqlite3.Connection:
        if not self._database:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            database = sqlite3.connect(self.path, timeout=0.05)
            if not _check(database, self.path):
                database.execute("PRAGMA journal_mode = WAL")
                database.executescript(SCHEMA)
            database.executescript("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8000000")
            self._read_counts(database)
            self._database = database
        return self._database

    def _read_without_writing(self) -> None:
        """On a full disk SQLite cannot make its shared-memory file, which a connection that is alone does not need."""
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=rw", uri=True)) as alone,
        ):
            alone.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._read_counts(alone)

    def _read_counts(self, database: sqlite3.Connection) -> None:
        for camera, sequence in database.execute("SELECT camera, sequence FROM cameras"):
            self.sequences[camera] = max(sequence, self.sequences.get(camera, 0))
        self.totals = {row[:4]: row[4] for row in database.execute("SELECT * FROM totals")}
        for event in self._pending:
            self._count(event)

    def _count(self, event: Event) -> None:
        self.totals[_key(event)] = self.totals.get(_key(event), 0) + 1

    def add(self, event: Event) -> None:
        """Gives the event its `sequence`. It is on the disk after the next `commit`."""
        event["sequence"] = self.sequences[event["camera"]] = self.sequences.get(event["camera"], 0) + 1
        self._count(event)
        if len(self._pending) < MAX_PENDING:
            self._pending.append(event)

    def commit(self, now: float) -> None:
        """Write what is pending, and delete some of what is past the retention."""
        if not self._pending:
            return
        batch = self._pending[:200] if self.fault else self._pending
        try:
            with self._connect() as database:
                rows = [(*_key(e), e["sequence"], e["time"], e["class"], msgpack.packb(e)) for e in batch]
                columns = "camera, type, place, direction, sequence, time, class, body"
                database.executemany(f"INSERT INTO events ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
                add_one = "INSERT INTO totals VALUES (?, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1"
                database.executemany(add_one, map(_key, batch))
                database.executemany(
                    "REPLACE INTO cameras VALUES (?, ?)", {e["camera"]: e["sequence"] for e in batch}.items()
                )
                # Only the oldest few are looked at, so that a clock which jumps ahead cannot empty the log at once.
                database.execute(
                    "DELETE FROM events WHERE id IN (SELECT id FROM events ORDER BY id LIMIT ?)"
                    " AND (time < ? OR id <= (SELECT max(id) FROM events) - ?)",
                    (len(batch) + 100, now - self._keep_seconds, self._keep_events),
                )
        except (sqlite3.Error, OSError, InputError) as error:
            self.fault = f"{self.path}: cannot be written: {error}"
        else:
            self.fault, self._pending = None, self._pending[len(batch) :]

    def after(self, camera: str, sequence: int, limit: int) -> list[Event]:
        """A camera's events with a later sequence number, oldest first."""
        query = "SELECT body FROM events WHERE camera = ? AND sequence > ? ORDER BY sequence LIMIT ?"
        try:
            rows = self._database.execute(query, (camera, sequence, limit)).fetchall() if self._database else []
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: cannot be read: {error}") from None
        waiting = [event for event in self._pending if event["camera"] == camera and event["sequence"] > sequence]
        return ([msgpack.unpackb(body) for (body,) in rows] + waiting)[:limit]

    def counts(self, camera: str, places: Places) -> dict[str, Any]:
        """Lifetime crossings of each line, and entries to each zone."""
        total = self.totals.get
        lines = {
            name: {way: total((camera, "cross", name, way), 0) for way in ("forward", "backward")}
            for name in places.lines
        }
        return {"lines": lines, "zones": {name: total((camera, "enter", name, ""), 0) for name in places.zones}}

    def close(self) -> None:
        if self._database:
            self._database.close()
