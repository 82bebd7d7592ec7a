"""The supervisor's handle on the fork server, which starts the cameras' processes."""

import signal
import subprocess
import sys
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any

from codebook.errors import InputError
from tracker.config.loading import Config
from tracker.config.plan import Plan
from tracker.daemon.link import Handover, impatient


class Launcher:
    """Each call may take long, as when kernels are compiled, and calls `meanwhile` until it is answered."""

    def __init__(self, meanwhile: Callable[[], None]) -> None:
        self._meanwhile = meanwhile
        self._process: subprocess.Popen[bytes] | None = None

    def make_plans(self, config: Config) -> dict[str, Plan]:
        return dict(self._call("make_plans", config))

    def prepare(self, plans: list[Plan]) -> None:
        """Hold these plans' models and kernels ready, and no others."""
        self._call("prepare", plans)

    def start(self, plan: Plan, run: str, handover: Handover | None) -> tuple[int, Connection]:
        """The id of a new process, and the link to it."""
        pid = self._call("start", plan, run, handover)
        return pid, impatient(recv_handle(self._link))

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._link.close()
        self._process = None

    def _call(self, method: str, *arguments: object) -> Any:
        if not self._process or self._process.poll() is not None:
            self.close()
            self._link, theirs = Pipe()
            with theirs:
                command = [sys.executable, "-P", "-m", "tracker.daemon.fork_server", str(theirs.fileno())]
                # A terminal sends its signals to every process. They are blocked in these, and left to the supervisor.
                before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
                try:
                    self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
                finally:
                    signal.pthread_sigmask(signal.SIG_SETMASK, before)
        try:
            self._link.send((method, arguments))
            while not self._link.poll(0.01):
                self._meanwhile()
            answer = self._link.recv()
        except EOFError, ConnectionError:
            raise InputError("the process that loads the models died; the system may be out of memory") from None
        if isinstance(answer, InputError):
            raise answer
        return answer
