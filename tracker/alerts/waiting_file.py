"""Alerts that are not yet due, kept in a file so that they outlast a restart."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from codebook.errors import InputError
from codebook.files import replacing
from tracker.protocol.bodies import Fields

RETRY = 1.0  # seconds between tries after a fault


class Entry(msgspec.Struct, frozen=True):
    rule: str
    since: float  # Unix seconds. It is before the event, if the same stay was seen before a restart.
    event: Fields = {}


class _Content(msgspec.Struct):
    version: Literal[1]
    entries: list[Entry]


class WaitingFile:
    """It is written on a thread of its own, and exists only while something waits."""

    def __init__(self, path: Path) -> None:
        self.entries: list[Entry] = []
        self.fault: str | None = None
        self._path, self._thread, self._tried = path, ThreadPoolExecutor(1), 0.0
        with suppress(OSError, msgspec.DecodeError):
            self.entries = msgspec.json.decode(path.read_bytes(), type=_Content).entries

    def keep(self, entries: list[Entry]) -> None:
        """Call often."""
        if entries != self.entries or (self.fault and time.monotonic() - self._tried > RETRY):
            self.entries, self._tried = entries, time.monotonic()
            self._thread.submit(self._write)

    def close(self) -> None:
        self._thread.shutdown()

    def _write(self) -> None:
        try:
            if entries := self.entries:
                with replacing(self._path) as draft:
                    draft.write_bytes(msgspec.json.encode(_Content(1, entries)))
            elif self._path.exists():
                self._path.unlink()
            self.fault = None
        except (InputError, OSError) as error:
            self.fault = f"an alert that is not yet due cannot be saved: {error}"
