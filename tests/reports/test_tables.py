"""Reports of made-up logs, against plain sums."""

import csv
import io
import os
from contextlib import closing
from datetime import datetime

import cv2
import numpy as np
import pytest

from harness.programs import refusal, succeed
from tests.events.support import crossing
from tracker.events import log_file
from tracker.events.log import EventLog
from tracker.events.places import Line, Places
from tracker.reports import tables
from tracker.reports.periods import Periods, Span

START = 1_700_000_100  # a whole quarter of an hour


def write(path, events):
    with closing(log := EventLog(path, 1e9, 10**6)):
        for event in sorted(events, key=lambda event: event["time"]):
            log.add(event)
    return path


def stay(number, began, duration):
    """Its leave comes late, as when somebody vanishes."""
    enter = {
        "camera": "shop",
        "type": "enter",
        "zone": "till",
        "class": "person",
        "visit": f"v-{number}",
        "time": began,
    }
    return [enter] + (
        [] if duration is None else [enter | {"type": "leave", "time": began + duration + 3, "duration": duration}]
    )


def report(*arguments, zone="UTC"):
    return list(csv.reader(io.StringIO(succeed("report", *arguments, env=os.environ | {"TZ": zone}))))


@pytest.mark.parametrize("random", range(3), indirect=True)
def test_visits_agree_with_a_count_of_every_second(tmp_path, random):
    stays = np.column_stack([random.integers(0, 5000, 60) + 0.25, random.integers(1, 1500, 60)]).tolist()
    path = write(
        tmp_path / "e.sqlite", [event for n, (at, long) in enumerate(stays) for event in stay(n, START + at, long)]
    )
    with log_file.reading(path) as database:
        rows = tables.visits(database, Span(START + 900, START + 4500), Periods("15min"))
    inside = np.array([sum(at <= second + 0.25 <= at + long for at, long in stays) for second in range(4500)])
    assert len(rows) == 4
    for key, (visits, mean_dwell, longest, mean, peak) in rows.items():
        first = int(key.start.timestamp()) - START
        dwells = [long for at, long in stays if first <= at < first + 900]
        assert (visits, mean_dwell, longest) == pytest.approx((len(dwells), np.mean(dwells), max(dwells)), abs=0.06)
        assert (mean, peak) == (pytest.approx(inside[first:][:900].mean(), abs=0.04), inside[first:][:900].max())


def test_a_log_of_zones_alone_reports_them_with_a_visit_that_goes_on(tmp_path):
    path = write(tmp_path / "e.sqlite", [*stay(1, START, None), *stay(2, START + 1000, 90.0)])
    header, first, second = report(path, "--by", "15min", "--plot", tmp_path / "r.png")
    assert header[:5] == ["15min", "camera", "zone", "class", "visits"]
    assert (first[4:], second[4:7], second[8]) == (["1", "", "", "1.0", "1"], ["1", "90.0", "90.0"], "2")


def test_a_camera_that_the_config_no_longer_has_does_not_choose_the_subject(tmp_path):
    path = write(tmp_path / "state/events.sqlite", [crossing(START), *stay(1, START, 9.0)])
    (config := tmp_path / "c.toml").write_text('[cameras.shop]\nsource = "demo:"')
    assert (report(config)[0][2], report(path)[0][2]) == ("zone", "line")


def test_days_weeks_and_months_follow_the_local_calendar_through_a_change_of_clocks(tmp_path):
    moments = "2026-10-25T00:10+02:00", "2026-10-25T23:50+01:00", "2026-10-26T00:10+01:00", "2026-11-01T00:10+01:00"
    path = write(tmp_path / "e.sqlite", [crossing(datetime.fromisoformat(each).timestamp()) for each in moments])
    found = {
        by: [(row[0][5:], row[4]) for row in report(path, "--by", by, zone="CET-1CEST,M3.5.0,M10.5.0/3")[1:]]
        for by in ("day", "week", "month")
    }
    assert found == {
        "day": [("10-25T00:00:00+02:00", "2"), ("10-26T00:00:00+01:00", "1"), ("11-01T00:00:00+01:00", "1")],
        "week": [("10-19T00:00:00+02:00", "2"), ("10-26T00:00:00+01:00", "2")],
        "month": [("10-01T00:00:00+02:00", "3"), ("11-01T00:00:00+01:00", "1")],
    }


def test_speeds_over_the_logs_of_two_boxes(tmp_path):
    north = write(tmp_path / "north.sqlite", [crossing(START, speed=speed) for speed in range(21)])
    south = write(tmp_path / "south.sqlite", [crossing(START, speed=10.0), crossing(START)])
    assert [row[1:] for row in report(north, south, "--of", "speeds")[1:]] == [
        ["north/yard", "gate", "person", "21", "36.0", "61.2", "72.0"],
        ["south/yard", "gate", "person", "1", "36.0", "36.0", "36.0"],
    ]
    assert "counted twice" in refusal("report", north, north)


def test_the_heat_map_lies_over_the_scene(tmp_path):
    end = {"camera": "yard", "time": START, "type": "end", "class": "person", "path": [[0.1, 0.5], [0.9, 0.6]]}
    cv2.imwrite(tmp_path / "scene.png", np.full((90, 120, 3), (0, 200, 0), np.uint8))
    report(write(tmp_path / "e.sqlite", [end]), "--plot", tmp_path / "r.png", "--scene", tmp_path / "scene.png")
    assert (cv2.imread(tmp_path / "r.png") == (0, 200, 0)).all(2).mean() > 0.1


def test_totals_by_class_outlast_a_restart(tmp_path):
    path = write(tmp_path / "e.sqlite", [crossing(), crossing(), crossing(**{"class": "vehicle"})])
    with closing(EventLog(path, 1e9, 9)) as log:
        places = Places({"gate": Line(points=((0, 0), (1, 1)))})
        assert [
            log.counts("yard", places, name)["lines"]["gate"]["forward"] for name in (None, "person", "vehicle")
        ] == [3, 2, 1]
