"""The event log's SQLite file: its schema, opening it, and saving what is left of a damaged one."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from codebook.errors import InputError

APPLICATION = 0x48544556  # "HTEV"
COUNT_BY_CLASS = (
    "INSERT INTO class_totals"
    " SELECT camera, type, place, direction, class, count(*) FROM events GROUP BY 1, 2, 3, 4, 5;"
)
# Each script brings a file from the version before to the next.
MIGRATIONS = (
    """
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, camera TEXT NOT NULL, sequence INTEGER NOT NULL, time REAL NOT NULL,
        type TEXT NOT NULL, place TEXT NOT NULL, direction TEXT NOT NULL, class TEXT NOT NULL, body BLOB NOT NULL);
    CREATE INDEX by_sequence ON events (camera, sequence);
    CREATE INDEX by_time ON events (time);
    CREATE TABLE cameras (camera TEXT PRIMARY KEY, sequence INTEGER NOT NULL);
    CREATE TABLE totals (
        camera TEXT, type TEXT, place TEXT, direction TEXT, count INTEGER NOT NULL,
        PRIMARY KEY (camera, type, place, direction));
    """,
    """
    ALTER TABLE events ADD COLUMN uptime REAL NOT NULL DEFAULT 0;  -- for how long daemons had run with this log
    CREATE TABLE unfinished (key TEXT PRIMARY KEY, body BLOB NOT NULL);  -- each start and enter without its end
    CREATE TABLE facts (name TEXT PRIMARY KEY, value);
    """,
    """
    CREATE TABLE class_totals (
        camera TEXT, type TEXT, place TEXT, direction TEXT, class TEXT, count INTEGER NOT NULL,
        PRIMARY KEY (camera, type, place, direction, class));
    """
    + COUNT_BY_CLASS,
)
VERSION = len(MIGRATIONS)
# What SQLite says in a folder that is full or read-only
NO_SHARED_MEMORY = sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL
SALVAGE_ROWS = 50  # read at once from a damaged file; all are lost if one is


class Damaged(sqlite3.DatabaseError):
    pass


def is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, Damaged) or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def version_of(database: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file."""
    owner, version = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    if owner != APPLICATION and database.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise InputError(f"{path}: is not a houghtrack event log")
    if version > VERSION:
        raise InputError(f"{path}: has format version {version}, which needs a newer houghtrack")
    return int(version)


def connect_to_write(path: Path) -> sqlite3.Connection:
    """A file of the latest version. It never waits long for a lock."""
    database = sqlite3.connect(path, timeout=0.05)
    try:
        version = version_of(database, path)
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8000000"
        )
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            stamp = f"PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {number};"
            database.executescript(f"BEGIN IMMEDIATE; {script} {stamp} COMMIT;")
    except BaseException:
        database.close()
        raise
    return database


def is_read_only(path: Path) -> bool:
    """Whether even its owner cannot write it, as when a failing disk has been made read-only.

    A connection that was opened before must then be left alone, since touching its shared memory is a bus error.
    """
    with suppress(OSError):
        return os.geteuid() in (0, path.stat().st_uid) and not os.access(path, os.W_OK)
    return False


def connect_to_read(path: Path, timeout: float = 5) -> sqlite3.Connection:
    """It changes nothing, and does not hold up a daemon that is writing."""
    uri = f"{path.resolve().as_uri()}?mode=ro"
    if not is_read_only(path):
        database = sqlite3.connect(uri, timeout=timeout, check_same_thread=False, uri=True)
        try:
            database.execute("PRAGMA user_version")
            return database
        except sqlite3.OperationalError as error:
            database.close()
            if error.sqlite_errorcode & 0xFF not in NO_SHARED_MEMORY:
                raise
    # Nobody can be writing, so it is read without locks or shared memory.
    has_journal = (journal := Path(f"{path.resolve()}-wal")).exists() and journal.stat().st_size
    database = sqlite3.connect(
        uri + ("&vfs=unix-none" if has_journal else "&immutable=1"), check_same_thread=False, uri=True
    )
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    return database


@contextmanager
def reading(path: Path, timeout: float = 5) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        raise InputError(f"{path}: there is no event log here yet")
    try:
        with closing(connect_to_read(path, timeout)) as database:
            version_of(database, path)
            yield database
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


@contextmanager
def reading_or_empty(path: Path) -> Iterator[sqlite3.Connection]:
    """A log that is yet to be made reads as an empty one."""
    with reading(path) if path.is_file() else closing(connect_to_write(Path(":memory:"))) as database:
        yield database


def path_of(database: sqlite3.Connection) -> str:
    return str(database.execute("PRAGMA database_list").fetchone()[2])


def snapshot(path: Path, timeout: float = 5) -> sqlite3.Connection:
    """A read that has begun. It writes no more to shared memory, so a thread may go on with it through any fault."""
    database = connect_to_read(path, timeout)
    try:
        database.executescript("BEGIN; PRAGMA user_version")
    except sqlite3.Error:
        database.close()
        raise
    return database


def check_pages(snapshot: sqlite3.Connection) -> None:
    """Raises an sqlite3.Error if any page is damaged. It reads the whole file, and closes the snapshot."""
    with closing(snapshot) as database:
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise Damaged("a page is damaged")


def set_aside(path: Path) -> Path:
    aside = path.with_name(f"{path.stem}.damaged-{time.time_ns() // 10**6}{path.suffix}")
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def salvage(damaged: Path, database: sqlite3.Connection) -> None:
    """Copy into an empty log whatever rows can still be read."""

    def copy(table: str, condition: str = "1") -> bool:
        try:
            rows = old.execute(f"SELECT * FROM {table} WHERE {condition}")
            columns, found = [column[0] for column in rows.description], rows.fetchall()
        except sqlite3.Error:
            return False
        marks = ", ".join("?" * len(columns))
        database.executemany(f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({marks})", found)
        return True

    def single(query: str) -> int | None:
        with suppress(sqlite3.Error):
            return int(old.execute(query).fetchone()[0] or 0)
        return None

    try:
        old = connect_to_read(damaged)
    except sqlite3.Error:
        return
    with closing(old), database:
        # The table and each of its indexes know the range of ids, and one damaged page spoils only one of them.
        sources = "events", "events INDEXED BY by_time", "events INDEXED BY by_sequence"
        first, last = (
            next(filter(None, (single(f"SELECT {end}(id) FROM {source}") for source in sources)), 0)
            for end in ("min", "max")
        )
        for start in range(first, last + 1, SALVAGE_ROWS):
            copy("events", f"id BETWEEN {start} AND {start + SALVAGE_ROWS - 1}")
        if not copy("totals"):
            database.execute(
                "INSERT INTO totals SELECT camera, type, place, direction, count(*) FROM events GROUP BY 1, 2, 3, 4"
            )
        if not copy("class_totals"):
            database.execute(COUNT_BY_CLASS)
        if not copy("cameras"):
            database.execute("INSERT INTO cameras SELECT camera, max(sequence) FROM events GROUP BY 1")
        copy("unfinished")
        copy("facts")
