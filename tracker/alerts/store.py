"""Alerts on disk: for each a JSON file, and beside it any picture and clip."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from codebook.files import replacing

VERSION = 1
ID = r"[0-9]{8}T[0-9]{9}Z-[0-9a-f]{8}"
MAX_ALERTS = 20_000
ABANDONED = 3600.0  # seconds after which a file without its alert is deleted


class Alert(msgspec.Struct, kw_only=True):
    version: int = VERSION
    id: str
    rule: str
    camera: str
    time: float
    text: str
    event: dict[str, object] = {}
    owed: list[str] = []  # a fingerprint of each receiver that has yet to get it
    taken: list[str] = []  # and of each that has it


class Raised(NamedTuple):
    alert: Alert
    jpeg: bytes | None


def new_id(moment: float) -> str:
    """Ids sort by time."""
    return f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(moment))}{int(moment % 1 * 1000):03}Z-{secrets.token_hex(4)}"


class AlertStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def file(self, alert: str, suffix: str) -> Path:
        return self.folder / f"{alert}{suffix}"

    def write(self, alert: str, suffix: str, content: bytes) -> None:
        """Only the daemon's own user may look at the pictures."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self.file(alert, suffix)) as draft:
            draft.write_bytes(content)

    def save(self, alert: Alert) -> None:
        self.write(alert.id, ".json", msgspec.json.encode(alert))

    def ids(self) -> list[str]:
        """Newest first."""
        names = (name for name in self._names() if name.endswith(".json") and name[0].isdigit())
        return sorted((name.removesuffix(".json") for name in names), reverse=True)

    def load(self, alert: str) -> Alert | None:
        """None if it has gone, is damaged, or is a newer release's."""
        with suppress(OSError, msgspec.DecodeError):
            loaded = msgspec.json.decode(self.file(alert, ".json").read_bytes(), type=Alert)
            return loaded if loaded.version <= VERSION else None
        return None

    def prune(self, seconds: float, room: int, spared: set[str]) -> None:
        """Delete what is older, or does not fit in so many bytes. Of the `spared`, only the picture and clip can go."""
        files: dict[str, list[str]] = {}
        for name in self._names():
            files.setdefault(name.rpartition(".")[0], []).append(name)
        whole = set(self.ids())
        for number, alert in enumerate(sorted(files, reverse=True)):
            with suppress(OSError):
                stats = [os.stat(f"{self.folder}/{name}") for name in files[alert]]  # noqa: PTH116
                age = time.time() - min(each.st_mtime for each in stats)
                room -= sum(each.st_size for each in stats)
                is_surplus = age > seconds or room < 0 or number >= MAX_ALERTS
                if is_surplus if alert in whole else age > ABANDONED:
                    for name in files[alert]:
                        if alert not in spared or not name.endswith(".json"):
                            (self.folder / name).unlink()

    def _names(self) -> list[str]:
        """Plain text, since making a Path of each of 60,000 files is slow."""
        with suppress(OSError):
            return os.listdir(self.folder)  # noqa: PTH208
        return []
