"""Many cameras over RTSP: python -m benchmarks.fleet VIDEO [CAMERAS]. It needs mediamtx and ffmpeg."""

import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.measuring import cpu_seconds, megabytes, row, scratch
from harness.daemon import Running
from harness.servers import RtspServer
from harness.videos import encode, film
from tracker.video.demo import DEMO

SECONDS = 45


def cameras(url: str, count: int) -> str:
    return "".join(f'[cameras.c{n}]\nsource = "{url}"\n' for n in range(count))


def watch(daemon: Running, seconds: float) -> tuple[list[float], dict[str, list[int]]]:
    """How old each result is on receipt, and each camera's analysed frames."""
    ages, frames, until = [], dict[str, list[int]](), time.monotonic() + seconds
    while time.monotonic() < until:
        message = daemon.next()
        if message and message.kind == "tracks":
            ages.append(time.time() - message.body["time"])
            frames.setdefault(message.body["camera"], []).append(message.body["frame"])
    return ages, frames


def main(video: str, count: int = 32) -> None:
    with scratch() as folder, closing(RtspServer(folder).start()) as server:
        start = time.monotonic()
        with closing(Running(folder, cameras(video, 1))) as daemon:
            daemon.until("tracks/c0")
            row("from a start to the first message, s", time.monotonic() - start)
            server.play(video)
            daemon.reload(cameras(server.url(), 1))
            watch(daemon, 12)
            row("one camera, MB", round(one := megabytes(daemon.process.pid)))
            daemon.reload(cameras(server.url(), count))
            while len(watch(daemon, 2)[1]) < count:
                pass
            watch(daemon, 3)
            before, (ages, frames) = cpu_seconds(daemon.process.pid), watch(daemon, SECONDS)
            row("cores used", (cpu_seconds(daemon.process.pid) - before) / SECONDS)
            row("frames analysed", f"{len(ages)} of {sum(each[-1] - each[0] + 1 for each in frames.values())}")
            row("fewest and most for a camera", min(map(len, frames.values())), max(map(len, frames.values())))
            row(
                "age of results, ms: median, 99th percentile, worst",
                *(1000 * np.percentile(ages, (50, 99, 100))).round().astype(int),
            )
            row("each further camera, MB", round((megabytes(daemon.process.pid) - one) / (count - 1)))
            daemon.reload(cameras(server.url(), 1))
            returns, keyed = [], encode(folder / "keyed.mp4", film(DEMO), g="20")
            for outage in (0.1, 1.4, 2.7, 6):
                server.close()
                watch(daemon, outage + 0.5)
                start = time.monotonic()
                server.start().play(keyed)
                daemon.until("tracks/c0")
                returns.append(time.monotonic() - start)
            row("from a camera's return to its first message, s, with a key frame every 2 s", *returns)


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()), *map(int, sys.argv[2:]))
