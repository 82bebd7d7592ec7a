"""Running commands, and waiting for them."""

import os
import random
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from unittest import SkipTest

ROOT = Path(__file__).parent.parent
HOUGHTRACK = os.environ.get("HOUGHTRACK_COMMAND") or str(Path(sys.executable).with_name("houghtrack"))
# Below the ports that the system hands out, and apart from those of other test processes.
FIRST_PORT = 20000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12)
PORTS = cycle(random.SystemRandom().sample(range(FIRST_PORT, FIRST_PORT + 1000), 1000))


def lacking(what):
    """A test is skipped for want of something, except where all must run."""
    raise (AssertionError if os.environ.get("REQUIRE_PROGRAMS") else SkipTest)(what)


def program(name):
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not found:
        lacking(f"{name} is not installed")
    return found


def free_port():
    """One that this process has not given out lately, since a port stays free until its program has started."""
    for port in PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def houghtrack(*arguments, **options):
    return subprocess.run([HOUGHTRACK, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)


def succeed(*arguments, **options):
    result = houghtrack(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(*arguments, **options):
    """The one line with which a command fails."""
    result = houghtrack(*arguments, **options)
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr
