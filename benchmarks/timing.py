"""Every command and view, on usual inputs or on SCALE times as much: python -m benchmarks.timing [SCALE] [PART]...

The parts are reports, learning and daemon. The last needs Chromium.
"""

import resource
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks import history
from benchmarks.measuring import cpu_seconds, row, scratch
from codebook.imaging.picture import Picture
from harness.daemon import Running
from harness.programs import free_port, program, succeed
from harness.servers import Webhook
from harness.videos import encode
from tests import carts
from tracker.video.demo import DEMO

CAMERAS, EVENTS, ALERTS, LESSONS, FRAMES, IMAGES = 2, 200_000, 2_000, 10, 200, 20  # as is usual
PLACES = "lines.gate.points = [[0.5, 0], [0.5, 1]]\nzones.till.points = [[0, 0.5], [0.5, 0.5], [0.5, 1], [0, 1]]\n"


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@contextmanager
def timed(title: str, cpu: Callable[[], float] = children_cpu) -> Iterator[None]:
    began, used = time.monotonic(), cpu()
    yield
    row(title, time.monotonic() - began, cpu() - used)


def run(folder: Path, line: str) -> None:
    with timed(f"`{line}`"):
        succeed(*line.split(), cwd=folder)


def reports(folder: Path, scale: int) -> None:
    history.write_log(folder / "log.sqlite", CAMERAS * scale, EVENTS * scale)
    for options in ("", " --of zones", " --of speeds", " --of zones --by 15min", " --by day --plot plot.png"):
        run(folder, f"report log.sqlite{options}")


def learning(folder: Path, scale: int) -> None:
    encode(folder / "demo.mp4", (DEMO.render(n / 10 % DEMO.seconds) for n in range(FRAMES * scale)))
    encode(folder / "cart.mp4", (image for image, _ in carts.rolling(FRAMES * scale)))
    carts.write_coco(folder / "carts", range(IMAGES * scale))
    succeed("track", folder / "demo.mp4", "--frames", 5)  # compiles the kernels
    for line in (
        "--help",
        "keygen key",
        "track demo.mp4",
        "track demo.mp4 --render out.mp4",
        "label cart.mp4 --class cart --box 61,231,110,68 -o labels",
        "train carts -o cart.npz",
        "detect cart.npz carts/images",
        "score cart.npz carts",
        "improve person demo.mp4 -o better.npz",
    ):
        run(folder, line)


def show_report(page: Page, field: str, label: str) -> None:
    page.locator(f"[name={field}]").select_option(label=label)
    page.get_by_text("by the daemon's clock").wait_for(timeout=100_000)


def views(address: str, cpu: Callable[[], float]) -> None:
    """The CPU is that of the supervisor, which serves them, and of the processes that make its reports."""
    for path in ("health", "metrics", "api/lessons?camera=c0", "api/heat.png?camera=c0&days=30"):
        with timed(f"`/{path}`", cpu), urlopen(address + path) as response:
            response.read()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program("chromium")) as browser:
        page = browser.new_page()
        page.goto(f"{address}#view=camera")
        shown = {"Cameras": "#overview img[src]", "Live": "#picture[src]", "Alerts": "#alert-list img[src]"}
        for view, selector in (shown | {"Reports": "#charts canvas"}).items():
            with timed(view, cpu):
                page.get_by_role("link", name=view, exact=True).click()
                page.locator(selector).first.wait_for()
        for field, label in (("days", "30 days"), ("of", "visits"), ("box", "all boxes"), ("of", "crossings")):
            with timed(f"Reports, then {label}", cpu):
                show_report(page, field, label)


def daemon(folder: Path, scale: int) -> None:
    (state := folder / "state").mkdir()
    for path in (state / "events.sqlite", folder / "north.sqlite"):
        history.write_log(path, CAMERAS * scale, EVENTS * scale)
    history.write_alerts(state / "alerts", ALERTS * scale)
    history.write_lessons(state / "c0.lessons.npz", LESSONS * scale, Picture.from_bgr(DEMO.render(5)))
    video, port = encode(folder / "still.mp4", (DEMO.render(n) for n in range(20)), rate=1), free_port()
    cameras = "".join(f'[cameras.c{n}]\nsource = "{video}"\nloop = true\n{PLACES}' for n in range(CAMERAS * scale))
    with closing(Webhook()) as hook:
        web = f'[web]\nbind = "127.0.0.1:{port}"\nlogs.north = "north.sqlite"\n[state]\nfolder = "state"\n'
        text = f'{web}[alerts.a]\ncamera = "c0"\non = "linger"\nnotify = "{hook.url}"\n{cameras}'
        with closing(Running(folder, text)) as running:
            with timed("`run`, to the taught camera's first tracks", partial(cpu_seconds, running.process.pid)):
                running.until("tracks/c0", seconds=200)
            running.until("status/c0", lambda body: not body["trouble"])
            for line in ("check", "test-alert a", f"listen {running.endpoint} --count 1"):
                run(folder, line)
            views(f"http://127.0.0.1:{port}/", lambda: sum(psutil.Process(running.process.pid).cpu_times()[:4]))


def main(scale: str = "1", *chosen: str) -> None:
    row("Work", "Wall, s", "CPU, s")
    for part in (reports, learning, daemon):
        if part.__name__ in chosen or not chosen:
            with scratch() as folder:
                part(folder, int(scale))


if __name__ == "__main__":
    main(*sys.argv[1:])
