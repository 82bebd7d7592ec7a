"""One report over the logs of several boxes. Each log is known by what its cameras' names are to begin with."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from codebook.errors import InputError
from tracker.events import log_file
from tracker.reports.periods import Periods, Span
from tracker.reports.tables import Rows, Table

Databases = dict[str, sqlite3.Connection]


def check_distinct(paths: list[Path]) -> None:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path}: is given twice, and would be counted twice")
        seen.add(path.resolve())


@contextmanager
def reading(logs: dict[str, Path], own: Path | None = None) -> Iterator[Databases]:
    """Only a running daemon's `own` log may be yet to be made."""
    with ExitStack() as stack:
        yield {
            prefix: stack.enter_context(log_file.reading_or_empty(path) if path == own else log_file.reading(path))
            for prefix, path in logs.items()
        }


def joined(table: Table, databases: Databases, span: Span, periods: Periods) -> Rows:
    rows: Rows = {}
    for prefix, database in databases.items():
        try:
            found = table.read(database, span, periods)
        except sqlite3.Error as error:
            raise InputError(f"{log_file.path_of(database)}: cannot be read: {error}") from None
        rows |= {key._replace(camera=prefix + key.camera): each for key, each in found.items()} if prefix else found
    return rows
