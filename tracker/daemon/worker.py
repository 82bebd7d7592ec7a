"""A camera's process, as the supervisor sees it. A crash or a hang in a decoder costs one, which is started again."""

import os
import secrets
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection

from codebook.errors import InputError
from tracker.alerts.store import Raised
from tracker.config.plan import Plan
from tracker.daemon.launcher import Launcher
from tracker.daemon.link import OUTAGE, Answer, Classes, Events, Handover, Heartbeat, Question, Stop
from tracker.daemon.status import new_report

HANG = 10.0  # seconds of silence after which a process is killed
STEADY = 30.0  # seconds of life after which an earlier failure no longer delays a restart


class Worker:
    def __init__(self, plan: Plan, handover: Handover | None = None) -> None:
        self.plan, self.handover = plan, handover
        self.report = new_report()
        self.has_news = False  # a report is waiting to be published
        self.run = ""
        self.restarts = 0
        self.link: Connection | None = None
        self.progressed = time.monotonic()  # when its loop last turned
        self._silence = 0.0
        self._pid = self._failures = 0
        self._started = self._due = 0.0
        self._retired = False

    @property
    def ended(self) -> bool:
        return not self.link and self.report["state"] == "ended"

    @property
    def lineage(self) -> str | None:
        """With which the ids of its visits start, while they may still go on."""
        if self.link:
            return self.handover.lineage if self.handover else self.run
        fresh = self.handover and time.monotonic() - self.handover.moment < OUTAGE
        return self.handover.lineage if self.handover and fresh else None

    def tend(self, launcher: Launcher, elapsed: float) -> None:
        """Start the process when that is due, and kill it if it has hung for so many more seconds."""
        self._silence += elapsed
        if self.link and self._silence > HANG:
            self._lose("its process hung")
        elif not self.link and not self.ended and time.monotonic() >= self._due:
            self._start(launcher)

    def receive(self) -> Iterator[bytes | Events | Answer | Classes | Raised]:
        """One message, if the link is readable. A heartbeat is kept here."""
        try:
            message = self.link.recv() if self.link else None
        except (EOFError, OSError) as error:
            if self._retired or self.report["state"] == "ended":
                self.kill()
            else:
                self._lose("its process hung" if isinstance(error, BlockingIOError) else "its process crashed")
            return
        self._silence = 0.0
        if isinstance(message, Events | Heartbeat):
            self.handover = message.handover
        if isinstance(message, Heartbeat):
            self.report, self.progressed, self.has_news = message.report, time.monotonic(), True
        elif message:
            yield message

    def send(self, message: Question | Plan | Stop) -> None:
        try:
            if self.link:
                self.link.send(message)
        except BlockingIOError:
            self._lose("its process hung")
        except OSError:  # it has died, and its last messages are yet to be read
            pass

    def switch_to(self, plan: Plan) -> None:
        if plan != self.plan:
            self.plan = plan
            self.send(plan)

    def retire(self, visits_go_on: bool) -> None:
        """Ask the process to end its tracks, save its scene and stop."""
        self._retired = True
        self.send(Stop(visits_go_on))

    def kill(self) -> None:
        if self.link:
            self.link.close()
            self.link = None
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def _lose(self, cause: str) -> None:
        self.kill()
        now = time.monotonic()
        self._failures = 0 if now - self._started > STEADY else self._failures + 1
        self._due, self.restarts = now + min(3.0, 0.5 * self._failures), self.restarts + 1
        self.report, self.has_news = new_report("lost", cause), True

    def _start(self, launcher: Launcher) -> None:
        run, self._started = secrets.token_hex(8), time.monotonic()
        if self.handover and not self.lineage:  # its visits have ended, but a recording still goes on where it was
            self.handover = self.handover._replace(counter=b"", lineage=run)
        try:
            self._pid, self.link = launcher.start(self.plan, run, self.handover)
            self.run, self._silence = run, 0.0
        except (InputError, OSError, EOFError) as error:
            self._lose(f"its process cannot be started: {error}")
