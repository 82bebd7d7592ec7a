"""Which events raise an alert, and what is kept."""

import os
import time
from datetime import datetime

import pytest

from codebook.errors import InputError
from tracker.alerts.rules import Rule
from tracker.alerts.store import Alert, AlertStore, new_id
from tracker.alerts.waiting_file import WaitingFile
from tracker.alerts.watcher import AlertWatcher
from tracker.config.loading import parse
from tracker.core.target import Track
from tracker.events.counter import Counter
from tracker.events.places import Places, Zone

CAMERA = '[cameras.yard]\nsource = "demo:"\nzones.drive.points = [[0, 0], [1, 0], [1, 1]]\n[alerts.a]\n'


def watch(visitors, file, began, ended, **keys):
    """The alerts of one daemon's life. Each visitor has a class and an x, and is seen from a time to another."""
    counter = Counter(Places(zones={"drive": Zone(points=((0, 0), (1, 0), (1, 1), (0, 1)))}), f"since {began}")
    counter.fit((1000, 1000))
    watcher, alerts = AlertWatcher(AlertStore(None), WaitingFile(file), began), []
    watcher.rules = {"a": Rule(**{"camera": "yard", "on": "enter", "cooldown": 0, "clip": False} | keys)}

    def judge(events, now):
        bodies = [event | {"camera": "yard", "run": str(began), "time": now} for event in events]
        alerts.extend(each.alert for each in watcher.judge(bodies, counter, now))

    for now in (frame / 4 for frame in range(4 * began, 4 * ended)):
        seen = {n: (name, x) for n, (name, x, first, last) in enumerate(visitors, 1) if first <= now <= last}
        tracks = [Track(n, name, (x, 400, 40, 100), (0, 0), 0, 1, True) for n, (name, x) in seen.items()]
        watcher.waiting.watch(now)
        judge(counter.step(tracks, seen, (), now), now)
    watcher.waiting.is_stopping = True
    judge(counter.finish(), ended)
    watcher.close()
    return alerts


@pytest.fixture
def raised(tmp_path):
    """The seconds at which alerts are raised."""
    return lambda visitors, **keys: [alert.time for alert in watch(visitors, tmp_path / "w.json", 0, 20, **keys)]


def test_each_condition_holds_some_visits_back(raised):
    visitors = [("person", 200, 1, 3), ("person", 500, 5, 20), ("vehicle", 800, 7, 20)]
    assert raised(visitors) == [1, 5, 7]
    assert raised(visitors, after=4) == [9, 11]
    assert raised(visitors, above=1) == raised(visitors, classes=("vehicle",)) == [7]
    assert raised(visitors, cooldown=60) == [1]
    assert raised(visitors, place="lawn") == raised(visitors, on="linger") == []


def test_after_is_the_visitors_own_stay_whoever_else_is_inside_and_under_whichever_id(raised):
    parked, brief, again = ("vehicle", 800, 0, 20), ("person", 200, 1, 3), ("person", 200, 4, 20)
    assert raised([parked, brief], classes=("person",), after=4) == []
    assert raised([parked, brief, again], classes=("person",), after=4) == [5]


@pytest.mark.parametrize(
    ("leaves", "after", "expected"),
    [
        (99, 15, [(16, "person entered drive")]),
        (99, 6, [(10, "person entered drive")]),
        (8, 6, [(7, "person entered drive, and may have stayed while tracking was restarted")]),
        (8, 15, []),
        (11, 15, []),
    ],
)
def test_a_stay_goes_on_through_a_restart_and_counts_if_its_end_was_not_seen(tmp_path, leaves, after, expected):
    visitors, file = [("person", 200, 1, leaves), ("vehicle", 800, 12, 14)], tmp_path / "w.json"
    assert watch(visitors, file, 0, 4, after=after) == []
    assert [(alert.time, alert.text) for alert in watch(visitors, file, 10, 30, after=after)] == expected
    assert not file.exists()


def test_a_clock_that_a_reboot_set_back_does_not_hold_an_alert_up(tmp_path):
    assert watch([("person", 200, 1000, 1009)], tmp_path / "w.json", 1000, 1002, after=5) == []
    assert [alert.time for alert in watch([("person", 200, 0, 9)], tmp_path / "w.json", 0, 9, after=5)] == [5]


@pytest.mark.parametrize("content", ["", "{", '{"version": 2, "entries": []}'])
def test_a_file_of_waiting_alerts_that_cannot_be_read_stops_no_new_one(tmp_path, content):
    (file := tmp_path / "w.json").write_text(content)
    assert [alert.time for alert in watch([("person", 200, 1, 9)], file, 0, 9, after=2)] == [3]


@pytest.mark.parametrize(
    ("moment", "armed"),
    [
        ("01 21:59", False),
        ("01 22:00", True),
        ("02 05:59", True),
        ("02 06:00", False),
        ("02 23:00", False),
        ("01 03:00", False),
    ],
)
def test_a_night_belongs_to_the_day_on_which_it_begins(moment, armed):
    friday_night = Rule(camera="yard", on="start", hours="22:00 - 6:00", days=("fri",))
    assert friday_night.is_armed(datetime.fromisoformat(f"2027-01-{moment}").timestamp()) == armed


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('camera = "roof"\non = "start"', "no camera 'roof'"),
        ('camera = "yard"\non = "cross"', "yard has no line"),
        ('camera = "yard"\non = "enter"\nplace = "lawn"', "yard has no zone 'lawn'"),
        ('camera = "yard"\non = "enter"\ndirection = "forward"', "direction means nothing"),
        ('camera = "yard"\non = "start"\nhours = "10pm-6am"', "hours"),
    ],
)
def test_an_alert_that_could_never_be_raised_is_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        parse(CAMERA + table)


def test_storage_is_bounded_in_age_and_size_but_an_owed_alert_keeps_its_text(tmp_path):
    store, ids = AlertStore(tmp_path), [new_id(1e9 + n) for n in range(5)]
    for each in ids:
        store.save(Alert(id=each, rule="a", camera="yard", time=0, text=""))
        store.write(each, ".jpg", bytes(1000))
    store.prune(100, 4000, {ids[0]})
    assert (store.ids(), len(list(tmp_path.glob("*.jpg")))) == ([ids[4], ids[3], ids[2], ids[0]], 3)
    os.utime(store.file(ids[3], ".jpg"), (0, time.time() - 200))
    store.prune(100, 4000, set())
    assert store.ids() == [ids[4], ids[2], ids[0]]
