"""How late a camera's frames are while it learns a lesson: python -m benchmarks.lesson_delay VIDEO"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.history import write_lessons
from benchmarks.measuring import cpu_seconds, row, scratch
from harness.daemon import Running
from tracker.client import Daemon
from tracker.video import address, opening


def watch(daemon: Running, title: str, work: Callable[[], object]) -> None:
    """From each frame's arrival until a subscriber has its tracks, while some work is done and for 0.5 s more."""
    while daemon.socket.poll(0):
        daemon.next()
    ages, began, used = [], time.monotonic(), cpu_seconds(daemon.process.pid)
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(lambda: (work(), time.monotonic())[1])
        while not done.done() or time.monotonic() < done.result() + 0.5:
            if (message := daemon.next()) and message.kind == "tracks":
                ages.append(1000 * (time.time() - message.body["time"]))
    cpu, skipped = cpu_seconds(daemon.process.pid) - used, daemon.until("status/c")["skipped"]
    row(title, done.result() - began, cpu, len(ages), round(np.median(ages)), round(max(ages)), skipped)


def main(video: Path) -> None:
    _, frame = next(iter(opening.open_source(address.parse(str(video))).frames()))
    picture = frame.picture()
    box = np.multiply(picture.source_size * 2, (0.4, 0.4, 0.08, 0.3))
    row("Work", "Wall, s", "CPU, s", "Frames", "Median delay, ms", "Worst", "Skipped so far")
    for earlier in (0, 97):
        with scratch() as folder:
            if earlier:
                (folder / "state").mkdir()
                write_lessons(folder / "state/c.lessons.npz", earlier, picture)
            with closing(Running(folder, f'[cameras.c]\nsource = "{video}"\nloop = true\n')) as daemon:
                daemon.until("tracks/c", lambda body: body["sequence"] > 20, seconds=200)
                watch(daemon, "no lesson", partial(time.sleep, 5))
                for name in (None, "person", "cart"):
                    teach = partial(Daemon(daemon.endpoint, daemon.control).teach, "c", box, name)
                    watch(daemon, f"{name or 'nothing'}, after {earlier} lessons", teach)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
