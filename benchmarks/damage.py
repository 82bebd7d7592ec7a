"""kill -9 at 100 random moments, and 10,000 damaged files. It needs mediamtx and ffmpeg."""

import os
import random
import signal
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from benchmarks.measuring import row, scratch
from harness import mutations
from harness.daemon import Running
from harness.servers import RtspServer
from harness.videos import PASSING, encode, film
from tracker.daemon import scene_store
from tracker.events.log import EventLog
from tracker.protocol.messages import Message


def kill_once(folder: Path, camera: str, seconds: float) -> int:
    """Returns the last event that the daemon published."""
    with closing(Running(folder, camera, env={"PYTHONPATH": str(folder)})) as daemon:
        daemon.until("tracks/a")
        time.sleep(seconds)
        os.killpg(daemon.process.pid, signal.SIGKILL)
        while daemon.socket.poll(30):
            daemon.heard.append(Message.unpack(daemon.socket.recv()))
    return max((event["sequence"] for event in daemon.bodies("events/a")), default=0)


def kills(folder: Path) -> None:
    # Each process then saves its scene at every frame, so that many kills land in a write.
    (folder / "sitecustomize.py").write_text(
        "from tracker.daemon import scene_keeper as k\nk.SAVE_EVERY = k.LOOK_EVERY = 0"
    )
    with closing(RtspServer(folder).start()) as server:
        server.play(encode(folder / "v.mp4", film(replace(PASSING, seconds=3)), g="2"))
        lines = "".join(f"lines.at{x}.points = [[0.{x}, 0], [0.{x}, 1]]\n" for x in range(20, 70))
        camera, state = f'[cameras.a]\nsource = "{server.url()}"\n{lines}', folder / "state"
        moments, scenes, logged = random.Random(0), 0, []
        for _ in range(100):
            published = kill_once(folder, camera, moments.uniform(0.02, 1.4))
            with closing(log := EventLog(state / "events.sqlite", 1e9, 10**9)):
                logged = [event["sequence"] for event in log.after("a", 0, 10**9)]
            with closing(sqlite3.connect(state / "events.sqlite")) as database:
                assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            assert logged == list(range(1, sum(log.totals.values()) + 1))
            assert published <= len(logged)
            if (state / "a.scene.npz").exists():
                scenes += bool(scene_store.load(state / "a.scene.npz"))
        row(
            "100 kills",
            f"{scenes} scenes and 100 logs opened",
            f"{len(logged)} events",
            f"{len(list(state.glob('.draft*')))} drafts left",
        )


def main() -> None:
    with scratch() as folder:
        kills(folder)
        for kind, count in (("config", 5000), ("scene", 2500), ("model", 2500)):
            worked, slowest = mutations.try_many(kind, count, folder)
            row(kind, f"{worked} worked", f"{count - worked} refused", f"slowest {slowest:.2f} s")


if __name__ == "__main__":
    main()
