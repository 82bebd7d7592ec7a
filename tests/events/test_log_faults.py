"""The event log under faults of its disk, its file, the clock and the process."""

import resource
import shutil
import signal
import sqlite3
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from harness.programs import wait_for
from tests.events.support import crossing, read_only
from tracker.events import log as log_module
from tracker.events import log_file
from tracker.events.log import EventLog
from tracker.events.spool import Spool


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(log_module, "RETRY", 0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state/events.sqlite"


CRASHED = []  # a real crash closes no connection, and nor may the garbage collector


def opened(path, keep_seconds=1e9):
    return EventLog(path, keep_seconds, 10**9)


def add(log, count=1, **fields):
    for _ in range(count):
        log.add(crossing(**fields))
    return [event["sequence"] for event in log.commit()]


def stored(path):
    with log_file.reading(path) as database:
        return database.execute("SELECT camera, sequence FROM events ORDER BY id").fetchall()


def crash(log):
    log._disconnect()
    CRASHED.append(log)


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def full(_path):
    """No file may grow or be written to, in memory either."""
    before = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        signal.signal(signal.SIGXFSZ, before)


def zero_a_page(path, page):
    with path.open("r+b") as file:
        file.seek(4096 * page)
        file.write(bytes(4096))


@pytest.mark.parametrize("seed", range(25))
def test_random_faults_and_restarts_lose_no_event_and_give_no_number_twice(path, seed, monkeypatch):
    random, log, published, fault, faulty = np.random.default_rng(seed), opened(path), [], ExitStack(), False
    add(log, camera="first")
    with fault:
        for step in range(60):
            action = random.choice(["add", "add", "add", "fault", "mend", "stop", "crash", "reboot"])
            if action == "add":
                log.add(crossing(step, camera=str(random.integers(2))))
                published += log.commit()
                assert bool(log.fault) == faulty
            elif action == "fault" and not faulty:
                fault.enter_context(random.choice([locked, lambda path: read_only(path.parent)])(path))
                faulty = True
            elif action == "mend":
                fault.close()
                faulty = False
            elif action in ("stop", "crash") or (action == "reboot" and not faulty and not log._pending):
                log.close(0) if action == "stop" else crash(log)
                if action == "reboot":
                    monkeypatch.setattr(log_module, "boot_id", lambda step=step: str(step))
                log = opened(path)
    published += log.commit()
    assert (log.fault, log.close(0), log.lost) == (None, 0, 0)
    numbers = [(event["camera"], event["sequence"]) for event in published]
    assert len(set(numbers)) == len(numbers)
    assert sorted(stored(path)[1:]) == sorted(numbers)
    assert opened(path).totals.total() == len(numbers) + 1


def test_numbers_that_no_disk_took_are_not_given_again_after_a_power_cut(path, monkeypatch):
    log = opened(path)
    add(log)
    with full(path):
        assert (add(log, 2), log.close(0), log.lost) == ([2, 3], 2, 2)
    monkeypatch.setattr(log_module, "boot_id", lambda: "another")
    assert add(opened(path))[0] > 3


def test_numbers_that_no_disk_took_are_not_given_again_after_a_restart(path):
    log = opened(path)
    add(log)
    with full(path):
        assert add(log, 2) == [2, 3]
        crash(log)
    assert add(opened(path))[0] > 3


def test_events_wait_unnumbered_while_the_log_cannot_even_be_read(path):
    with closing(log := opened(path)):
        add(log, 5)
    with closing(sqlite3.connect(path)) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        log = opened(path)
        assert (add(log), "locked" in log.fault, log.close(0)) == ([], True, 1)
    assert add(opened(path)) == [6, 7]


def test_a_deleted_folder_is_made_again_and_numbers_and_totals_go_on(path):
    with closing(log := opened(path)):
        add(log, 3)
        shutil.rmtree(path.parent)
        assert (add(log), "was deleted" in log.fault) == ([4], True)
    assert (stored(path), opened(path).totals.total()) == ([("yard", 4)], 4)


@pytest.mark.parametrize("page", [0, 1, 2, 3, 4, 5, 6, 8, 10, 30, -1])
def test_a_damaged_log_is_kept_aside_and_what_can_be_read_goes_on(path, page):
    with closing(log := opened(path)):
        add(log, 2000)
    zero_a_page(path, page % (path.stat().st_size // 4096))
    with closing(log := opened(path)):
        wait_for(lambda: log.commit() or "was damaged" in (log.fault or ""))
        (number,) = add(log)
    assert number > 2000
    assert len(list(path.parent.glob("events.damaged-*.sqlite"))) == 1
    log_file.check_pages(log_file.snapshot(path))
    if page > 1:  # the first two are the header and the root of the events
        assert len(stored(path)) > 1850
        assert opened(path).totals.total() == 2001


def test_no_clock_deletes_history_but_running_time_does(path, monkeypatch):
    real = time.time()
    with closing(log := opened(path, 3600)):
        for clock in (real, real + 365 * 86400, 0, real):
            monkeypatch.setattr(time, "time", lambda clock=clock: clock)
            for _ in range(5):
                add(log, time=clock)
    assert len(stored(path)) == 20
    with closing(log := opened(path, 0.5)):
        time.sleep(0.6)
        add(log)
    assert (stored(path), opened(path).totals.total()) == ([("yard", 21)], 21)


def test_a_spool_that_somebody_else_planted_is_neither_read_nor_written(path, tmp_path):
    (tmp_path / "theirs").write_text("")
    spool = Spool(Path("/dev/null/events.sqlite"))
    spool._paths[1].symlink_to(tmp_path / "theirs")
    assert (spool.append([crossing()]), list(spool.read()), (tmp_path / "theirs").read_text()) == (False, [], "")


def test_a_log_that_is_yet_to_be_made_reads_as_empty_and_is_not_made(path):
    with log_file.reading_or_empty(path) as database:
        assert database.execute("SELECT count(*) FROM events").fetchone() == (0,)
    assert not path.parent.exists()
