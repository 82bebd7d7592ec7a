"""Events and their ledger, to and from the rows of the log's file. The caller commits."""

import sqlite3
from collections import Counter
from typing import Any

import msgpack

from tracker.events.ledger import KEY_LENGTHS, Ledger, Totals, labels, totals_of
from tracker.events.unfinished import changes
from tracker.protocol.bodies import Fields


def rows(database: sqlite3.Connection, table: str) -> list[Any]:
    """A file of a version from before the table has no rows of it."""
    exists = database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone()
    return database.execute(f"SELECT * FROM {table}").fetchall() if exists else []


def load(database: sqlite3.Connection, ledger: Ledger) -> None:
    ledger.sequences = dict(rows(database, "cameras"))
    ledger.tables = {table: Counter({row[:-1]: row[-1] for row in rows(database, table)}) for table in KEY_LENGTHS}
    ledger.unfinished = {key: msgpack.unpackb(body) for key, body in rows(database, "unfinished")}


def store(database: sqlite3.Connection, ledger: Ledger, pending: list[Fields]) -> None:
    """Give a file, which may be new or an old copy, the counts as they were before the pending events."""
    for table, later in totals_of(pending).items():
        _put_totals(database, table, ledger.tables[table] - later, "excluded.count")
    sequences = ledger.sequences | {event["camera"]: event["sequence"] - 1 for event in reversed(pending)}
    database.executemany("REPLACE INTO cameras VALUES (?, ?)", sequences.items())
    database.execute("DELETE FROM unfinished")
    _put_unfinished(database, ledger.unfinished)


def append(database: sqlite3.Connection, events: list[Fields], uptime: float) -> None:
    columns = "camera, type, place, direction, class, sequence, time, body, uptime"
    values = [(*labels(each), each["sequence"], each["time"], msgpack.packb(each), uptime) for each in events]
    database.executemany(f"INSERT INTO events ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
    for table, totals in totals_of(events).items():
        _put_totals(database, table, totals, "count + excluded.count")
    sequences = {event["camera"]: event["sequence"] for event in events}
    database.executemany("REPLACE INTO cameras VALUES (?, ?)", sequences.items())
    changed = changes(events)
    database.executemany("DELETE FROM unfinished WHERE key = ?", [(key,) for key in changed])
    _put_unfinished(database, {key: opening for key, opening in changed.items() if opening})


def expire(database: sqlite3.Connection, most: int, before: float, keep_events: int) -> None:
    """Age is told by the time that daemons have run, which no wrong clock can change."""
    database.execute(
        "DELETE FROM events WHERE id IN (SELECT id FROM events ORDER BY id LIMIT ?)"
        " AND (uptime < ? OR id <= (SELECT max(id) FROM events) - ?)",
        (most, before, keep_events),
    )


def latest_time(database: sqlite3.Connection) -> float | None:
    (latest,) = database.execute("SELECT max(time) FROM events").fetchone()
    return None if latest is None else float(latest)


def count_since(database: sqlite3.Connection, time: float, most: int) -> int:
    query = "SELECT count(*) FROM (SELECT 1 FROM events WHERE time >= ? LIMIT ?)"
    return int(database.execute(query, (time, most)).fetchone()[0])


def after(database: sqlite3.Connection, camera: str, sequence: int, limit: int) -> list[Fields]:
    query = "SELECT body FROM events WHERE camera = ? AND sequence > ? ORDER BY sequence LIMIT ?"
    return [msgpack.unpackb(body) for (body,) in database.execute(query, (camera, sequence, limit))]


def _put_unfinished(database: sqlite3.Connection, openings: dict[str, Fields]) -> None:
    values = [(key, msgpack.packb(event)) for key, event in openings.items()]
    database.executemany("INSERT INTO unfinished VALUES (?, ?)", values)


def _put_totals(database: sqlite3.Connection, table: str, totals: Totals, new_count: str) -> None:
    marks = "?, " * KEY_LENGTHS[table]
    statement = f"INSERT INTO {table} VALUES ({marks}?) ON CONFLICT DO UPDATE SET count = {new_count}"
    database.executemany(statement, [(*key, count) for key, count in totals.items()])
