"""kill -9 at 100 random moments, and 10,000 damaged files. It needs mediamtx and ffmpeg."""

import os
import random
import signal
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import zmq

from benchmarks.measuring import row, scratch
from tests import mutations
from tests.support import PASSING, RtspServer, encode, film, free_port
from tracker.client.messages import Message
from tracker.daemon import camera, memory
from tracker.daemon.config import load
from tracker.daemon.plan import make_plans
from tracker.daemon.supervisor import Supervisor
from tracker.events.log import EventLog
from tracker.events.warm import warm_up


def kill_once(path: Path, endpoint: str, seconds: float) -> int:
    """Returns the last event that the daemon published."""
    if not (pid := os.fork()):
        os.setsid()
        with suppress(BaseException):
            Supervisor(lambda: load(path)).run()
        os._exit(1)
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.reconnect_ivl, socket.linger, last = 10, 0, 0
        socket.subscribe("events/")
        socket.connect(endpoint)
        time.sleep(seconds)
        os.killpg(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        while socket.poll(30):
            last = Message.unpack(socket.recv()).body["sequence"]
    return last


def kills(folder: Path) -> None:
    camera.SAVE_EVERY = camera.BEAT = 0.0  # so that many kills land in a write
    with closing(RtspServer(folder).start()) as server:
        server.play(encode(folder / "v.mp4", film(replace(PASSING, seconds=3)), g="2"))
        lines = "".join(f"lines.at{x}.points = [[0.{x}, 0], [0.{x}, 1]]\n" for x in range(20, 70))
        endpoint, path = f"tcp://127.0.0.1:{free_port()}", folder / "config.toml"
        path.write_text(
            f'publish.bind = "{endpoint}"\nstate.folder = "."\n[cameras.a]\nsource = "{server.url()}"\n{lines}'
        )
        plan = make_plans(load(path))["a"]
        warm_up(plan.models, plan.places, True)
        moments, scenes, logged = random.Random(0), 0, []
        for _ in range(100):
            published = kill_once(path, endpoint, moments.uniform(0.02, 1.4))
            with closing(log := EventLog(folder / "events.sqlite", 1e9, 10**9)):
                logged = [event["sequence"] for event in log.after("a", 0, 10**9)]
            with closing(sqlite3.connect(folder / "events.sqlite")) as database:
                assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            assert logged == list(range(1, sum(log.totals.values()) + 1))
            assert published <= len(logged)
            if (folder / "a.scene.npz").exists():
                scenes += bool(memory.recall(folder / "a.scene.npz"))
        row(
            "100 kills",
            f"{scenes} scenes and 100 logs opened",
            f"{len(logged)} events",
            f"{len(list(folder.glob('.draft*')))} drafts left",
        )


def main() -> None:
    with scratch() as folder:
        kills(folder)
        for kind, count in (("config", 5000), ("scene", 2500), ("model", 2500)):
            worked, slowest = mutations.try_many(kind, count, folder)
            row(kind, f"{worked} worked", f"{count - worked} refused", f"slowest {slowest:.2f} s")


if __name__ == "__main__":
    main()
