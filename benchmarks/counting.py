"""The cost of counting; and with a folder of MOT sequences, its accuracy.

python -m benchmarks.counting [SEQUENCES [RESULTS]]: each sequence's folder holds video.mp4 and gt.txt, and RESULTS
holds another tracker's NAME.txt.
"""

import json
import sys
import time
from collections import Counter as Tally
from contextlib import closing
from pathlib import Path

import av
import numpy as np

from benchmarks.measuring import command, row, scratch
from codebook.detection.model import Model
from harness.daemon import Running
from harness.videos import encode, film
from tracker.client import Daemon
from tracker.core.pose import Pose
from tracker.core.settings import Settings
from tracker.core.target import Track
from tracker.core.tracker import Tracker
from tracker.events.counter import Counter
from tracker.events.log import EventLog
from tracker.events.places import Line, Places, Zone
from tracker.video import address, opening
from tracker.video.demo import DEMO

# Chosen before any result was seen: three upright lines and two level ones, each across the whole picture.
LINES = {f"x{at}": Line(points=((at, 0), (at, 1))) for at in (0.25, 0.5, 0.75)}
LINES |= {f"y{at}": Line(points=((0, at), (1, at))) for at in (0.5, 0.75)}


def crossings(path: Path, size: tuple[int, int], rate: float, truth: bool) -> Tally[tuple[str, str]]:
    table, counter, tally = np.loadtxt(path, delimiter=","), Counter(Places(LINES)), Tally[tuple[str, str]]()
    table = table[table[:, 6] != 0] if truth else table
    counter.fit(size)
    for frame in range(1, int(table[:, 0].max()) + 1):
        rows = table[table[:, 0] == frame, 1:6].tolist()
        tracks = [Track(int(number), "person", (x - 1, y - 1, w, h), (0, 0), 0, 1, True) for number, x, y, w, h in rows]
        events = counter.step(tracks, range(10**9), (), frame / rate)
        tally.update((event["line"], event["direction"]) for event in events if event["type"] == "cross")
    return tally


def accuracy(sequences: Path, results: Path | None) -> None:
    row("sequence", "true", "houghtrack", "off, by line and direction", "other", "off")
    for folder in sorted(path.parent for path in sequences.glob("*/video.mp4")):
        stream = av.open(folder / "video.mp4").streams.video[0]
        size, rate = (stream.cctx.width, stream.cctx.height), float(stream.average_rate)
        with scratch() as work:
            tables = "".join(f'lines."{name}".points = {json.dumps(line.points)}\n' for name, line in LINES.items())
            (work / "c.toml").write_text(f"[cameras.a]\nsource = 'demo:'\n{tables}")
            command("track", folder / "video.mp4", "--config", work / "c.toml", "--events", work / "events")
            found = [
                Tally(
                    (e["line"], e["direction"])
                    for e in map(json.loads, (work / "events").open())
                    if e["type"] == "cross"
                )
            ]
        true = crossings(folder / "gt.txt", size, rate, True)
        found += [crossings(results / f"{folder.name}.txt", size, rate, False)] if results else []
        row(
            folder.name,
            true.total(),
            *(n for each in found for n in (each.total(), ((each - true) + (true - each)).total())),
        )


def overhead(video: Path) -> None:
    corners, square = (
        np.random.default_rng(0).uniform(0, 0.7, (25, 2)),
        np.array([(0, 0), (0.3, 0), (0.3, 0.3), (0, 0.3)]),
    )
    shapes = {str(n): tuple(map(tuple, (corner + square).tolist())) for n, corner in enumerate(corners)}
    places = Places({n: Line(points=p[::2]) for n, p in shapes.items()}, {n: Zone(points=p) for n, p in shapes.items()})
    for _ in range(2):  # the first pass loads the kernels
        tracker, counter, counting, start = (
            Tracker([Model.load()], Settings()),
            Counter(places),
            0.0,
            time.process_time(),
        )
        pose = Pose()
        for moment, frame in opening.open_source(address.parse(str(video))).frames():
            if tracker.due(moment):
                tracks, began = tracker.step(picture := frame.picture(), moment), time.perf_counter()
                counter.fit((picture.width, picture.height))
                pose.observe(tracker.difference, moment)
                counter.step(tracks, tracker.alive(), tracker.covered(), moment)
                counting += time.perf_counter() - began
    row(
        f"25 lines and 25 zones on {video.parent.name}",
        f"{counting / (time.process_time() - start - counting):.1%} more CPU",
    )


def million(folder: Path) -> None:
    now, random = time.time(), np.random.default_rng(0)
    with closing(log := EventLog(folder / "state/events.sqlite", 1e9, 10**9)):
        for n in range(1_000_000):
            event = {
                "version": 1,
                "camera": "a",
                "run": "0" * 16,
                "time": now - 2.6 * (10**6 - n),
                "track": n // 4,
                "class": "person",
            }
            cross = {"type": "cross", "line": f"line{n % 3}", "direction": ("forward", "backward")[n % 7 % 2]}
            end = n % 4 == 3 and {"type": "end", "path": np.linspace(*random.random((2, 2)), 16).round(3).tolist()}
            log.add(event | (end or cross))
            if n % 5000 == 4999:
                log.commit()
    row("a million events: log, MB", round(log.path.stat().st_size / 2**20))
    row("report, s and MB", *command("report", log.path))
    row("report with plot, s and MB", *command("report", log.path, "--plot", folder / "plot.png"))
    with closing(Running(folder, "[cameras.a]\nsource = 'demo:'\nevents = true")) as daemon:
        daemon.tracked("a")
        start, count = time.monotonic(), sum(1 for _ in Daemon(daemon.endpoint, daemon.control).events("a"))
        row(f"replay of {count}, s", time.monotonic() - start)


def main(sequences: Path | None = None, results: Path | None = None) -> None:
    with scratch() as folder:
        if sequences:
            accuracy(sequences, results)
        for video in sorted(sequences.glob("*/video.mp4")) if sequences else [encode(folder / "demo.mp4", film(DEMO))]:
            overhead(video)
        million(folder)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
