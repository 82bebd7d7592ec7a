"""Five million frames through the daemon, with outages and reloads. It needs mediamtx and ffmpeg.

Small videos at a high frame rate make this minutes of work, not days. Most frames are decoded and not analysed.
"""

import time
from contextlib import closing
from dataclasses import replace

from benchmarks.measuring import cpu_seconds, family, megabytes, row, scratch
from harness.daemon import Running
from harness.servers import RtspServer
from harness.videos import encode
from tracker.video.demo import DEMO

FRAMES, RATE, FILES, STREAMS = 5_000_000, 500, 16, 2
CYCLE = 25.0  # seconds, with one outage and two reloads in each


def main() -> None:
    with scratch() as folder, closing(RtspServer(folder).start()) as server:
        stage = replace(DEMO, size=(224, 126))
        video = encode(folder / "v.mp4", (stage.render(n / 100) for n in range(2000)), RATE, g="100", crf="28")
        player = server.play(video)

        def cameras(rate: int) -> str:
            sources = [server.url()] * STREAMS + [video] * FILES
            common = "loop = true\nlines.gate.points = [[0.5, 0], [0.5, 1]]\n"
            tables = (f'[cameras.c{n}]\nsource = "{source}"\n{common}' for n, source in enumerate(sources))
            return "".join(f"{table}rate = {rate if n == STREAMS else 25}\n" for n, table in enumerate(tables))

        runs: dict[str, tuple[int, int, int]] = {}

        def watch(seconds: float) -> None:
            until = time.monotonic() + seconds
            while time.monotonic() < until:
                if (message := daemon.next()) and message.kind == "status":
                    runs[message.body["run"]] = tuple(message.body[key] for key in ("frames", "analysed", "skipped"))

        row("frames", "analysed", "skipped", "MB", "descriptors", "threads", "µs a frame")
        with closing(Running(folder, cameras(25))) as daemon:
            daemon.until("tracks/c0")
            totals = [0, 0, 0]
            while totals[0] < FRAMES:
                player.kill()
                daemon.reload(cameras(20))
                watch(3)
                player = server.play(video)
                daemon.reload(cameras(25))
                watch(5)
                start, before = cpu_seconds(pid := daemon.process.pid), sum(each[0] for each in runs.values())
                watch(CYCLE - 8)
                totals, processes = [sum(column) for column in zip(*runs.values(), strict=True)], family(pid)
                each = 1e6 * (cpu_seconds(pid) - start) / (totals[0] - before)
                held = sum(p.num_fds() for p in processes), sum(p.num_threads() for p in processes)
                row(*totals, round(megabytes(pid)), *held, round(each))


if __name__ == "__main__":
    main()
