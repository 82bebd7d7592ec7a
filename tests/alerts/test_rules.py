"""Which events raise an alert, and what is kept."""

import os
import time
from datetime import datetime

import pytest

from codebook.errors import InputError
from tracker.alerts.rules import Rule
from tracker.alerts.store import Alert, AlertStore, new_id
from tracker.alerts.watcher import AlertWatcher
from tracker.config.loading import parse

CAMERA = '[cameras.yard]\nsource = "demo:"\nzones.drive.points = [[0, 0], [1, 0], [1, 1]]\n[alerts.a]\n'


def visit(kind, second, name="v1", occupancy=1, of="person"):
    fields = {"zone": "drive", "visit": name, "occupancy": occupancy, "track": 1, "class": of}
    return {"camera": "yard", "type": kind, "time": second} | fields


def raised(events, **keys):
    """The seconds at which alerts are raised, with a frame each second."""
    watcher, seconds, inside = AlertWatcher(AlertStore(None)), [], 0
    watcher.rules = {"a": Rule(**{"camera": "yard", "on": "enter", "cooldown": 0, "clip": False} | keys)}
    for second in range(20):
        now = [event for event in events if event["time"] == second]
        inside = now[-1]["occupancy"] if now else inside
        seconds += [each.alert.time for each in watcher.judge(now, {"drive": inside}, second)]
    return seconds


def test_each_condition_holds_some_visits_back():
    events = [
        visit("enter", 1),
        visit("leave", 3, occupancy=0),
        visit("enter", 5, "v2"),
        visit("enter", 7, "v3", 2, "vehicle"),
    ]
    assert raised(events) == [1, 5, 7]
    assert raised(events, after=4) == [9, 11]
    assert raised(events, above=1) == raised(events, classes=("vehicle",)) == [7]
    assert raised(events, cooldown=60) == [1]
    assert raised(events, place="lawn") == raised(events, on="linger") == []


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
