"""Time for each stage, and time and memory through each interface, by picture size and number of targets."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

import av
import numpy as np

import houghtrack
from benchmarks.measuring import command, cpu_seconds, decoding, megabytes, row, scratch
from codebook.detection.descriptor import Descriptor
from codebook.detection.model import Model
from codebook.imaging import windows
from harness.daemon import Running
from harness.videos import encode, film
from tracker.core.frame_difference import FrameDifference
from tracker.core.settings import Settings
from tracker.core.tracker import Tracker
from tracker.video import address, opening
from tracker.video.synthetic import SyntheticScene, Walker

SIZES = {"360p": (640, 360), "1080p": (1920, 1080), "4K": (3840, 2160)}
STAGES = {
    "motion": (FrameDifference, "observe"),
    "cut": (windows, "sample"),
    "describe": (Descriptor, "encode"),
    "vote": (Model, "maxima"),
    "all": (Tracker, "step"),
}
SECONDS, SETTLED = 8, 30  # the first frames find the targets, and are left out
MEASURED = 10 * SECONDS - SETTLED


def crowd(count: int, size: tuple[int, int]) -> SyntheticScene:
    """People in a grid of 20 by 5, who pace to and fro."""
    random, walkers = np.random.default_rng(0), []
    for place in random.permutation(100)[:count]:
        x, y = 0.025 + 0.046 * (place % 20), 0.23 + 0.185 * (place // 20)
        path = tuple((2.0 * n, x + 0.07 * (n % 2), y) for n in range(SECONDS // 2 + 1))
        walkers.append(Walker(path, 0.16, tuple(random.integers(20, 230, 3).tolist())))
    return SyntheticScene(tuple(walkers), SECONDS, size, horizon=0.05)


def stages(video: Path, model: Model) -> tuple[int, list[float]]:
    spent: Counter[str] = Counter()

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            start = time.perf_counter_ns()
            result = function(*arguments)
            spent[name] += time.perf_counter_ns() - start
            return result

        return wrapper

    with ExitStack() as stack:
        for name, (owner, attribute) in STAGES.items():
            stack.enter_context(patch.object(owner, attribute, timed(name, getattr(owner, attribute))))
        tracker = Tracker([model], Settings())
        for n, (moment, frame) in enumerate(opening.open_source(address.parse(str(video))).frames()):
            if n == SETTLED:
                spent.clear()
            tracks = tracker.step(frame.picture(), moment)
    *parts, whole = (spent[name] / 1e6 / MEASURED for name in STAGES)
    return len(tracks), [*parts, whole - sum(parts)]


def through_python(video: Path, model: Model) -> float:
    tracker, spent = houghtrack.Tracker(model), 0.0
    for n, frame in enumerate(av.open(video).decode(video=0)):
        image, start = frame.to_ndarray(format="bgr24"), time.thread_time()
        tracker.update(image, n / 10)
        if n >= SETTLED:
            spent += time.thread_time() - start
    return 1000 * spent / MEASURED


def through_track(video: Path, repeats: int) -> tuple[float, float]:
    """The video is repeated, so that the start's cost is small beside it."""
    with av.open(video) as source, av.open(long := video.with_suffix(".h264"), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            packet.stream = stream
            if packet.size:
                copy.mux(packet)
    long.write_bytes(long.read_bytes() * repeats)
    (start, _), (whole, peak) = command("track", long, "--frames", SETTLED), command("track", long)
    return 1000 * (whole - start) / (10 * repeats * SECONDS - SETTLED), peak


def through_run(video: Path) -> tuple[float, float]:
    with closing(Running(video.parent, f'[cameras.a]\nsource = "{video}"\nloop = true')) as daemon:
        daemon.until("tracks/a", lambda body: body["frame"] >= SETTLED)
        start = cpu_seconds(daemon.process.pid)
        daemon.until("tracks/a", lambda body: body["frame"] >= SETTLED + MEASURED)
        return 1000 * (cpu_seconds(daemon.process.pid) - start) / MEASURED, megabytes(daemon.process.pid)


def main() -> None:
    model = Model.load()
    row(
        "picture",
        "people",
        "tracked",
        "decode",
        *list(STAGES)[:-1],
        "follow",
        "Python",
        "`track`",
        "`run`",
        "`track` MB",
        "`run` MB",
    )
    for name, size in SIZES.items():
        for count in (1, 10, 100):
            with scratch() as folder:
                video = encode(folder / "v.mp4", film(crowd(count, size)), crf="23")
                python, (tracked, parts) = through_python(video, model), stages(video, model)
                repeats = max(2, round(60 / (python + (alone := decoding(video)))))
                (track, track_peak), (run, run_size) = through_track(video, repeats), through_run(video)
                row(
                    name,
                    count,
                    tracked,
                    alone,
                    *parts,
                    python,
                    track,
                    run,
                    round(track_peak),
                    round(run_size),
                )


if __name__ == "__main__":
    main()
