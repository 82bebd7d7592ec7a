"""Tracks in, events out."""

import numpy as np
import pytest

from tracker.core.target import Track
from tracker.events.counter import Counter
from tracker.events.places import Ground, Line, Mask, Places, Zone

GATE = {"gate": Line(points=((0.5, 0.2), (0.5, 0.8)))}
RIGHT_HALF = ((0.5, 0), (1, 0), (1, 1), (0.5, 1))


def at(x, y=500.0, seen=True, number=1, name="person", velocity=(0.0, 0.0)):
    """A track 100 tall, with its feet here in a frame of 1000 by 1000."""
    return Track(number, name, (x - 20.0, y - 100.0, 40.0, 100.0), velocity, 0.0, 0.9, seen)


def fitted(places):
    counter = Counter(places)
    counter.fit((1000, 1000))
    return counter


def events(places, tracks):
    counter = fitted(places)
    found = [event for n, track in enumerate(tracks) for event in counter.step(counter.unmasked([track]), {1}, n / 10)]
    return found + counter.step([], (), 99)


def crossings(tracks, lines=GATE):
    return [event["direction"] for event in events(Places(lines), tracks) if event["type"] == "cross"]


def test_there_and_back_is_one_crossing_each_way():
    assert crossings([at(x) for x in (400, 495, 505, 600, 400)]) == ["forward", "backward"]


def test_a_box_that_jitters_on_a_line_counts_nothing():
    jitter = [at(500 + 6 * (-1) ** n) for n in range(50)]
    assert crossings(jitter) == crossings([at(400), *jitter, at(400)]) == []
    assert crossings([at(400), *jitter, at(600)]) == ["forward"]


def test_passing_beyond_the_end_of_a_line_counts_nothing():
    assert crossings([at(400), at(400, 900), at(600, 900), at(600)]) == []


def test_a_hidden_stretch_counts_only_by_where_it_ends():
    guesses = [at(x, seen=False) for x in (480, 520, 560)]
    assert crossings([at(450), *guesses, at(440)]) == []
    assert crossings([at(450), *guesses, at(490), at(600)]) == ["forward"]


def test_feet_below_the_picture_cross_a_line_that_reaches_its_edge():
    assert crossings([at(400, 1200), at(600, 1200)], {"gate": Line(points=((0.5, 0), (0.5, 1)))}) == ["forward"]


def test_a_line_counts_only_its_classes():
    lines = {"gate": Line(points=GATE["gate"].points, classes=("vehicle",))}
    assert crossings([at(400), at(600)], lines) == []
    assert crossings([at(400, name="vehicle"), at(600, name="vehicle")], lines) == ["forward"]


@pytest.mark.parametrize("seed", range(20))
def test_net_crossings_of_a_full_line_equal_the_change_of_side(seed):
    xs = [300, *(500 + np.random.default_rng(seed).normal(0, 15, 200)), 300 + 400 * (seed % 2)]
    ways = crossings([at(x) for x in xs])
    assert ways == (["forward", "backward"] * 200)[: len(ways)]
    assert len(ways) % 2 == seed % 2


def test_a_visit_to_a_zone_enters_lingers_and_leaves_once():
    path = [400, *[504, 496] * 5, 600, *[504, 496] * 15, 400]
    found = events(Places(zones={"shop": Zone(points=RIGHT_HALF, linger=2)}), [at(x) for x in path])
    assert [(event["type"], event.get("occupancy")) for event in found] == [
        ("start", None), ("enter", 1), ("linger", 1), ("leave", 0), ("end", None),
    ]  # fmt: skip
    assert found[3]["duration"] == pytest.approx(3.1)


def test_a_track_that_ends_in_a_zone_leaves_it():
    found = events(Places(zones={"shop": Zone(points=RIGHT_HALF)}), [at(700), at(800)])
    assert [event["type"] for event in found] == ["start", "enter", "leave", "end"]
    assert found[-1]["path"][0] == [0.7, 0.5]


def test_a_masked_track_makes_no_event():
    assert events(Places(masks={"poster": Mask(points=RIGHT_HALF)}), [at(700), at(800)]) == []


def test_the_ground_gives_metres_and_speed():
    ground = Ground(((0.4, 0.2), (0.6, 0.2), (1, 1), (0, 1)), ((0, 10), (4, 10), (4, 0), (0, 0)))
    counter = fitted(Places(ground=ground))
    assert counter.on_ground(at(600, 200))["position"] == [4, 10]
    assert counter.on_ground(at(500, 1000, velocity=(250.0, 0.0))) == {"position": [2, 0], "speed": 1}
    assert counter.on_ground(at(500, -50)) == {}  # above the horizon


def test_many_short_tracks_leave_nothing_behind():
    counter = fitted(Places(GATE, {"shop": Zone(points=RIGHT_HALF)}))
    ends = sum(event["type"] == "end" for n in range(100_001) for event in counter.step([at(700, number=n)], {n}, n))
    counter.step([], (), 0)
    assert (ends, counter.occupancy, counter._visitors) == (100_000, {"shop": 0}, {})
