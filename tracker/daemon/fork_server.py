"""The process that every camera's is forked from, so that all share its libraries, kernels and models.

It never starts a thread, which is what makes forking safe. The standard library's fork server cannot be given a new
model at a reload, and needs a temporary folder that lasts.
"""

import multiprocessing
import os
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle

from codebook.errors import InputError
from tracker.config.loading import Config
from tracker.config.plan import Plan
from tracker.config.planning import Models, make_plans
from tracker.daemon.camera import CameraLoop
from tracker.daemon.link import Handover
from tracker.daemon.process_memory import release_freed_memory
from tracker.daemon.systemd import log_to_journal
from tracker.warm_up import warm_up


class ForkServer:
    def __init__(self, supervisor: Connection) -> None:
        self._supervisor, self._models = supervisor, Models()
        self._warmed: set[object] = set()
        self._link: Connection | None = None  # to a new camera, until it is handed to the supervisor

    def serve(self) -> None:
        while True:
            method, arguments = self._supervisor.recv()
            try:
                self._supervisor.send(getattr(self, method)(*arguments))
            except (InputError, OSError) as error:
                self._supervisor.send(InputError(str(error)))
            if self._link:
                with self._link:
                    send_handle(self._supervisor, self._link.fileno(), os.getppid())
                self._link = None

    def make_plans(self, config: Config) -> dict[str, Plan]:
        return make_plans(config, self._models)

    def prepare(self, plans: list[Plan]) -> None:
        self._models.keep_only(plans)
        for plan in plans:
            self._warm_up(plan)
        release_freed_memory()

    def start(self, plan: Plan, run: str, handover: Handover | None) -> int:
        self._warm_up(plan)
        ours, theirs = multiprocessing.Pipe()
        with suppress(ChildProcessError):  # collect those that have ended
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        # With multiprocessing's Process, each camera would inherit two pipes for every earlier one.
        with theirs:
            if not (pid := os.fork()):
                try:
                    self._watch(plan, run, handover, ours, theirs)
                finally:
                    os._exit(0)
        self._link = ours
        return pid

    def _warm_up(self, plan: Plan) -> None:
        """Kernels are compiled anew only for other types. Counting's are always wanted, as a reload may add a line."""
        models = [self._models[file] for file in plan.models]
        if (kinds := tuple((model.descriptor.bits, bool(model.codebook)) for model in models)) not in self._warmed:
            warm_up(models, counts=True)
            self._warmed.add(kinds)

    def _watch(self, plan: Plan, run: str, handover: Handover | None, other_end: Connection, link: Connection) -> None:
        """The life of a camera's process."""
        self._supervisor.close()
        other_end.close()
        os.nice(3)  # under overload, publishing comes first
        try:
            loop = CameraLoop(plan, [self._models[file] for file in plan.models], run, handover, link)
            signal.signal(signal.SIGTERM, lambda *_: loop.stop())
            loop.run()
        except ConnectionError, EOFError:  # the supervisor is gone
            pass
        except Exception as error:  # its text is left out, because it might hold a password
            frame = traceback.extract_tb(error.__traceback__)[-1]
            print(f"{plan.name}: {type(error).__name__} at {frame.filename}:{frame.lineno}", file=sys.stderr)


if __name__ == "__main__":
    log_to_journal()
    with suppress(ConnectionError, EOFError):
        ForkServer(Connection(int(sys.argv[1]))).serve()
    os._exit(0)  # without waiting for the cameras, which notice for themselves that the supervisor is gone
