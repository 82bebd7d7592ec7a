"""Visits go on through reloads and crashes, and are always closed in the log."""

import signal
from dataclasses import replace

import pytest

from harness.programs import wait_for
from harness.videos import PASSING, encode, film
from tracker.client import Daemon
from tracker.events.log import EventLog

ZONE = "zones.here = {points = [[0.2, 0.7], [0.4, 0.7], [0.4, 0.9], [0.2, 0.9]], linger = 5}\n"


@pytest.fixture
def yard(standing):
    return f'[cameras.yard]\nsource = "{standing}"\nloop = true\n'


def logged(tmp_path):
    events = EventLog(tmp_path / "state/events.sqlite", 1e9, 10**6).after("yard", 0, 999)
    for opening, closing, keys in (("start", "end", ("run", "track")), ("enter", "leave", ("visit", "track"))):
        opened, closed = (
            [[e[key] for key in keys] for e in events if e["type"] == kind] for kind in (opening, closing)
        )
        assert sorted(opened) == sorted(closed)
    return [event["type"] for event in events if "zone" in event]


def test_a_new_line_leaves_tracks_ids_and_visits_alone(run, yard, tmp_path):
    daemon = run(yard + ZONE)
    enter = daemon.until("events/yard", lambda body: body["type"] == "enter")
    daemon.reload(yard + ZONE + "lines.gate.points = [[0.5, 0], [0.5, 1]]")
    daemon.until("status/yard", lambda body: "gate" in body["counts"]["lines"])
    linger = daemon.until("events/yard")
    assert [linger[key] for key in ("type", "run", "track", "visit")] == ["linger", enter["run"], 1, enter["visit"]]
    daemon.reload(yard)
    assert daemon.until("events/yard")["type"] == "leave"
    assert (daemon.tracked("yard")["run"], daemon.stop(), logged(tmp_path)) == (
        enter["run"],
        0,
        ["enter", "linger", "leave"],
    )


@pytest.mark.parametrize("how", ["kill", "new rate"])
def test_a_visit_outlasts_its_cameras_process(run, yard, tmp_path, how):
    daemon = run(yard + ZONE)
    enter = daemon.until("events/yard", lambda body: body["type"] == "enter")
    daemon.workers()[0].kill() if how == "kill" else daemon.reload(yard + ZONE + "rate = 5")
    end = daemon.until("events/yard")
    assert (end["type"], end["run"]) == ("end", enter["run"])
    linger = daemon.until("events/yard", lambda body: "zone" in body)
    assert (linger["type"], linger["visit"], linger["run"] != enter["run"]) == ("linger", enter["visit"], True)
    assert (daemon.stop(), logged(tmp_path)) == (0, ["enter", "linger", "leave"])


def test_the_visits_of_a_killed_daemon_are_closed_at_its_next_start(run, yard, tmp_path):
    daemon = run(yard + ZONE)
    daemon.until("events/yard", lambda body: body["type"] == "enter")
    daemon.stop(signal.SIGKILL)
    daemon.start()
    wait_for(lambda: len(list(Daemon(daemon.endpoint, daemon.control, timeout=30).events("yard"))) >= 6)
    assert (daemon.stop(), logged(tmp_path)) == (0, ["enter", "leave"] * 2)


def test_a_recording_whose_process_is_killed_goes_on_and_counts_nothing_twice(run, tmp_path):
    video = encode(tmp_path / "v.mp4", film(replace(PASSING, seconds=7)))
    daemon = run(f'[cameras.yard]\nsource = "{video}"\nlines.gate.points = [[0.3, 0], [0.3, 1]]')
    daemon.until("events/yard", lambda body: body["type"] == "cross")
    daemon.workers()[0].kill()
    ended = daemon.state("yard", "ended")
    assert (ended["restarts"], ended["counts"]["lines"]["gate"]) == (1, {"forward": 1, "backward": 0})
