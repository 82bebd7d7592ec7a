"""A camera's process, as the supervisor sees it.

It is forked from the supervisor, whose libraries, kernels and models it therefore shares. A crash or a hang in a
decoder costs one process, which is started again.
"""

import gc
import os
import secrets
import signal
import time
import traceback
from collections.abc import Iterator
from typing import NoReturn

import msgspec

from tracker.client.messages import Message
from tracker.daemon.camera import CameraLoop
from tracker.daemon.link import Link
from tracker.daemon.plan import Plan
from tracker.daemon.status import Status

SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
HANG = 10.0  # seconds of silence after which a process is killed
_dying: set[int] = set()


class Worker:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.status = Status()
        self.news = False  # a status is waiting to be published
        self.run = ""
        self.restarts = 0
        self.link: Link | None = None
        self.progressed = self._heard = time.monotonic()
        self._pid = self._failures = 0
        self._started = self._due = 0.0
        self._retired = False

    def tend(self) -> None:
        """Start the process when that is due, and kill it if it hangs."""
        now = time.monotonic()
        if self.link and now - self._heard > HANG:
            self._lost("its process hung")
        elif not self.link and self.status.state != "ended" and now >= self._due:
            try:
                self._start()
            except OSError as error:
                self._lost(f"its process cannot be started: {error.strerror}")

    def receive(self) -> Iterator[bytes]:
        """The frames that the process has sent, except statuses, which are kept."""
        try:
            while self.link and (frame := self.link.receive()):
                self._heard = time.monotonic()
                if frame.startswith(b"status "):
                    self.status = msgspec.convert(Message.unpack(frame).body, Status)
                    self.progressed, self.news = self._heard, True
                else:
                    yield frame
        except ConnectionError:
            if self._retired or self.status.state == "ended":
                self.kill()
            else:
                self._lost("its process crashed")

    def retire(self) -> None:
        """Ask the process to end its tracks, save its scene and stop."""
        self._retired = True
        if self.link:
            os.kill(self._pid, signal.SIGTERM)

    def kill(self) -> None:
        if self.link:
            self.link.socket.close()
            os.kill(self._pid, signal.SIGKILL)
            _dying.add(self._pid)
            self.link = None

    def _lost(self, cause: str) -> None:
        self.kill()
        now = time.monotonic()
        self._failures = 0 if now - self._started > 30 else self._failures + 1
        self._due, self.restarts = now + min(3.0, 0.5 * self._failures), self.restarts + 1
        self.status, self.news = Status("lost", cause), True

    def _start(self) -> None:
        self.run = secrets.token_hex(8)
        self._started = self._heard = time.monotonic()
        ours, theirs = Link.pair()
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        try:
            self._pid = os.fork()
            if not self._pid:
                _child(self.plan, self.run, theirs)
            self.link = ours
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
            theirs.socket.close()


def bury() -> None:
    """Collect killed processes without waiting, since one that is stuck in a driver may take any time to die."""
    _dying.difference_update([pid for pid in _dying if os.waitpid(pid, os.WNOHANG)[0]])


def _child(plan: Plan, run: str, link: Link) -> NoReturn:
    try:
        gc.freeze()  # the supervisor's objects are never collected here, so their pages stay shared
        os.closerange(3, link.socket.fileno())
        os.closerange(link.socket.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        os.nice(3)  # under overload, publishing comes first
        loop = CameraLoop(plan, run, link)
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: setattr(loop, "stopping", True))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        loop.run()
    except ConnectionError:  # the supervisor is gone
        pass
    except Exception as error:  # its text is left out, because it might hold a password
        place = traceback.extract_tb(error.__traceback__)[-1]
        os.write(2, f"{plan.name}: {type(error).__name__} at {place.filename}:{place.lineno}\n".encode())
    finally:
        os._exit(0)
