"""No event is lost: the log, the client that reads it, and the report."""

import csv
import io
import json
import os
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import closing
from dataclasses import replace
from itertools import islice

import cv2
import pytest

from codebook.errors import InputError
from harness.programs import ROOT, free_port, houghtrack, lacking, program, refusal, succeed
from harness.videos import PASSING, encode, film
from tests.events.support import crossing, read_only
from tracker.client import Daemon, Event, Gap, Tracks, follow
from tracker.events.log import EventLog

DAY = 86400


def logged(path, events, keep_events=10**6):
    with closing(log := EventLog(path, DAY, keep_events)):
        for event in events:
            log.add(event)
            log.commit()
        return log.after("yard", 0, 10**6), log.totals


@pytest.fixture
def busy(tmp_path):
    """A camera with three crossings every two seconds."""
    video = encode(tmp_path / "busy.mp4", film(replace(PASSING, seconds=2)))
    lines = "".join(f"lines.at{x}.points = [[0.{x}, 0], [0.{x}, 1]]\n" for x in (30, 35, 40))
    return f'[cameras.yard]\nsource = "{video}"\nloop = true\n{lines}'


def test_retention_is_bounded_and_totals_outlast_it(tmp_path):
    kept, _ = logged(tmp_path / "e", [crossing() for _ in range(30)], keep_events=10)
    assert [event["sequence"] for event in kept] == list(range(21, 31))
    kept, totals = logged(tmp_path / "e", [crossing()], keep_events=1)
    assert ([event["sequence"] for event in kept], totals) == ([31], {("yard", "cross", "gate", "forward"): 31})


def test_a_newer_or_foreign_file_is_refused_untouched(tmp_path):
    logged(tmp_path / "newer", [crossing()])
    for name, change in {"newer": "PRAGMA user_version = 99", "foreign": "CREATE TABLE mine (x)"}.items():
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(change)
    for name, cause in {"newer": "newer houghtrack", "foreign": "not a houghtrack"}.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match=cause):
            EventLog(tmp_path / name, DAY, 10)
        assert (tmp_path / name).read_bytes() == before


def test_counts_and_events_survive_a_kill_and_a_client_that_was_away_catches_up(run, busy):
    daemon = run(busy)
    heard = daemon.until("events/yard", lambda body: body["sequence"] >= 5)
    daemon.stop(signal.SIGKILL)
    daemon.start()
    status = daemon.until("status/yard", lambda body: body["run"] != heard["run"])
    assert status["events"] >= heard["sequence"]
    assert status["counts"]["lines"]["at30"]["forward"] >= 1
    client = Daemon(daemon.endpoint, daemon.control)
    items = list(islice(follow(client, topics="events", after={client: {"yard": 2}}, timeout=30), 12))
    assert all(isinstance(item, Event) for item in items)
    assert [item.body["sequence"] for item in items] == list(range(3, 15))
    assert heard in [item.body for item in items]


def test_a_gap_that_cannot_be_filled_is_reported(run, busy):
    daemon = run(busy)
    daemon.until("events/yard", lambda body: body["sequence"] >= 3)
    client = Daemon(daemon.endpoint)
    gap = next(follow(client, topics="events/yard", after={client: {"yard": 1}}, timeout=30))
    assert gap == Gap(client, "events/yard", 2, gap.last)


def test_one_client_follows_a_fleet(run, busy, tmp_path, stack):
    from harness.daemon import Running

    (tmp_path / "other").mkdir()
    fleet = [run(busy), stack.enter_context(closing(Running(tmp_path / "other", busy)))]
    for daemon in fleet:
        daemon.tracked("yard")
    items = list(islice(follow(*(daemon.endpoint for daemon in fleet), topics="tracks", timeout=30), 20))
    assert {item.daemon.endpoint for item in items if isinstance(item, Tracks)} == {each.endpoint for each in fleet}


def test_the_client_imports_none_of_the_heavy_libraries():
    script = "import sys, houghtrack.client; print({'numba', 'cv2', 'numpy', 'av'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_disk_that_refuses_writes_stops_nothing_and_loses_nothing(run, busy, tmp_path):
    daemon = run(busy)
    daemon.until("events/yard")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    assert "cannot be written" in daemon.until("status/yard", lambda body: body["warning"])["warning"]
    latest = daemon.until("events/yard")["sequence"]
    daemon.tracked("yard")
    assert next(Daemon(daemon.endpoint, daemon.control).events("yard", latest - 1))["sequence"] == latest
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    daemon.until("status/yard", lambda body: not body["warning"])
    daemon.stop()
    kept, _ = logged(tmp_path / "state/events.sqlite", [])
    assert [event["sequence"] for event in kept] == list(range(1, len(kept) + 1))
    assert kept[-1]["type"] == "end"


def test_a_node_subscriber_needs_only_the_message_docs(run, busy):
    folder = ROOT / "tests/node"
    if not (folder / "node_modules").exists():
        lacking("run npm install in tests/node")
    daemon = run(busy)
    daemon.until("events/yard", lambda body: body["sequence"] >= 2)
    script = [program("node"), folder / "subscriber.mjs", daemon.endpoint, daemon.control, "yard", "8"]
    lines = subprocess.check_output(script, text=True, timeout=60).splitlines()
    assert [int(line.split()[0]) for line in lines] == list(range(1, 9))
    assert lines[1] == "2 cross person at30 forward"


def test_the_report_counts_by_local_hour_and_keeps_text_as_text(tmp_path):
    end = {"camera": "yard", "time": 0.0, "type": "end", "class": "person", "path": [[0.1, 0.5], [0.9, 0.6]]}
    events = [
        crossing(1700.0),
        crossing(1900.0),
        crossing(2000.0, direction="backward"),
        crossing(**{"class": "=1+1$"}),
        end,
    ]
    logged(path := tmp_path / "events.sqlite", events)
    out = succeed("report", path, "--plot", tmp_path / "r.png", env=os.environ | {"TZ": "IST-5:30"})
    assert list(csv.reader(io.StringIO(out)))[1:] == [
        ["1970-01-01T05:00:00+05:30", "yard", "gate", "'=1+1$", "1", "0"],
        ["1970-01-01T05:00:00+05:30", "yard", "gate", "person", "1", "0"],
        ["1970-01-01T06:00:00+05:30", "yard", "gate", "person", "1", "1"],
    ]
    assert cv2.imread(tmp_path / "r.png").std() > 20
    assert succeed("report", path, "--since", "2000-01-01").count("\n") == 1
    assert succeed("report", path, "--since", "0001-01-01", "--until", "9999-12-31").count("\n") > 1
    assert "no camera 'roof'" in refusal("report", path, "--camera", "roof")


@pytest.mark.parametrize("name", ["a;=1+1", 'a;"=1', "a\t@x", "a\n-1", " +1"])
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_the_row(tmp_path, name):
    logged(path := tmp_path / "events.sqlite", [crossing(**{"class": name})])
    cells = re.split("[,;\t\n]", succeed("report", path))
    assert not [cell for cell in cells if cell.strip(' "').startswith(tuple("=+-@"))]


@pytest.mark.parametrize("stopped", ["cleanly", "by a crash"])
def test_a_log_in_a_read_only_folder_gives_a_report(tmp_path, stopped):
    with closing(log := EventLog(tmp_path / "live/events.sqlite", DAY, 9)):
        log.add(crossing())
        log.commit()
        shutil.copytree(tmp_path / "live", tmp_path / "by a crash", ignore=shutil.ignore_patterns("*-shm"))
    (tmp_path / "live").rename(tmp_path / "cleanly")
    with read_only(tmp_path / stopped):
        assert succeed("report", tmp_path / stopped / "events.sqlite").endswith("yard,gate,person,1,0\n")


def test_every_health_signal_shows_a_locked_log_and_a_stop_meanwhile_fails_but_loses_nothing(run, busy, tmp_path):
    def get(page):
        try:
            return 200, urllib.request.urlopen(f"http://127.0.0.1:{port}/{page}").read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    daemon = run(f'[web]\nbind = "127.0.0.1:{(port := free_port())}"\n{busy}')
    daemon.until("events/yard")
    assert houghtrack("check", daemon.config).returncode == 0
    with closing(sqlite3.connect(path := tmp_path / "state/events.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        daemon.until("status/yard", lambda body: "locked" in (body["trouble"] or ""))
        assert get("health")[0] == 503
        assert 'houghtrack_storage_fault{camera="yard"} 1.0' in get("metrics")[1]
        assert 'houghtrack_class_crossings_total{camera="yard",class="person"' in get("metrics")[1]
        assert "locked" in json.loads(get("api/cameras")[1])[0]["status"]["trouble"]
        checked = houghtrack("check", daemon.config)
        assert (checked.returncode, "locked" in checked.stdout) == (1, True)
        last = daemon.until("events/yard")
        assert (daemon.stop(), "set aside for the next start" in daemon.log) == (1, True)
        daemon.start()
        assert daemon.until("events/yard", lambda body: body["run"] != last["run"])["sequence"] > last["sequence"]
    daemon.until("status/yard", lambda body: body["state"] == "live" and not body["trouble"])
    assert daemon.stop() == 0
    kept, _ = logged(path, [])
    assert [event["sequence"] for event in kept] == list(range(1, len(kept) + 1))
    assert all(event in kept for event in daemon.bodies("events/yard"))
