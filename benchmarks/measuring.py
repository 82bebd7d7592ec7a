"""What the benchmarks share."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import psutil

from harness.programs import HOUGHTRACK


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def command(*arguments: object) -> tuple[float, float]:
    """The CPU seconds and peak MB of one houghtrack command."""
    process = subprocess.Popen([HOUGHTRACK, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    peak = 0
    # The peak is read while it runs, since ru_maxrss would count this process, which it was forked from.
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), peak)
        time.sleep(0.05)
    assert process.stderr
    assert ended[1] == 0, process.stderr.read()
    return ended[2].ru_utime + ended[2].ru_stime, peak / 1024


def decoding(video: Path) -> float:
    """CPU milliseconds a frame."""
    with av.open(video) as container:
        container.streams.video[0].thread_count = 1
        start = time.process_time()
        frames = sum(1 for _ in container.decode(video=0))
    return 1000 * (time.process_time() - start) / frames


def family(pid: int) -> list[psutil.Process]:
    """A daemon, its fork server and its cameras."""
    return [
        psutil.Process(pid),
        *(child for child in psutil.Process(pid).children(recursive=True) if child.status() != "zombie"),
    ]


def megabytes(pid: int) -> float:
    """Of a daemon and its cameras, with each shared page divided among all the processes that map it."""
    return float(sum(process.memory_full_info().pss for process in family(pid)) / 2**20)


def cpu_seconds(pid: int) -> float:
    threads = (thread for each in family(pid) for thread in Path(f"/proc/{each.pid}/task").iterdir())
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
