"""Speaking to systemd: notifications, and log lines that suit the journal."""

import logging
import os
import socket
import sys
import time
from contextlib import suppress

QUIET = 600.0  # seconds for which a line is not repeated
_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4}


def notify(*lines: str) -> None:
    if path := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link, suppress(OSError):
            link.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, "\0" + path[1:] if path[0] == "@" else path)


def log_to_journal() -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[Journal()])
    logging.getLogger("tracker").setLevel(logging.INFO)


class Journal(logging.Handler):
    """Writes to standard error. A line that keeps coming is written three times, then counted."""

    def __init__(self) -> None:
        super().__init__()
        self._recent: dict[str, tuple[float, int]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        line, now = " ".join(record.getMessage().splitlines()), time.monotonic()
        first, count = self._recent.get(line, (now, 0))
        self._recent = {old: entry for old, entry in self._recent.items() if now - entry[0] < 2 * QUIET}
        self._recent[line] = (first, count + 1) if now - first < QUIET else (now, 1)
        if count >= 3 and now - first < QUIET and not getattr(record, "always", False):
            return
        if count > 3 and now - first >= QUIET:
            line += f" (and {count - 3} times before, not logged)"
        journal = "JOURNAL_STREAM" in os.environ  # which keeps its own time
        prefix = f"<{_PRIORITIES.get(record.levelno, 3)}>" if journal else time.strftime("%F %T ")
        with suppress(OSError):
            print(prefix + line, file=sys.stderr, flush=True)
