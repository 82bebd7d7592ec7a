"""Tracks in, events out."""

from itertools import pairwise

import cv2
import numpy as np
import pytest

from tests.references import seeded
from tracker.core.target import Track
from tracker.events import geometry
from tracker.events.counter import Counter
from tracker.events.places import Ground, Line, Mask, Places, Zone

GATE = {"gate": Line(points=((0.5, 0.2), (0.5, 0.8)))}
RIGHT_HALF = ((0.5, 0), (1, 0), (1, 1), (0.5, 1))
SHOP = {"shop": Zone(points=RIGHT_HALF)}
NOTHING = [None] * 20  # two seconds of frames


def strip(left, right):
    return (left, 0), (right, 0), (right, 1), (left, 1)


def at(x, y=500.0, seen=True, number=1, name="person", velocity=(0.0, 0.0)):
    """A track 100 tall, with its feet here in a frame of 1000 by 1000."""
    return Track(number, name, (x - 20.0, y - 100.0, 40.0, 100.0), velocity, 0.0, 0.9, seen)


def walk(start, stop, number=1):
    """At 100 pixels a second."""
    steps = round(np.hypot(*np.subtract(stop, start)) / 10)
    velocity = tuple(10 * np.subtract(stop, start) / steps)
    return [at(*point, number=number, velocity=velocity) for point in np.linspace(start, stop, steps + 1)]


def fitted(places):
    counter = Counter(places)
    counter.fit((1000, 1000))
    return counter


def play(places, frames, covered=()):
    """The events, each with its frame's number, and each frame's occupancy."""
    counter, found, occupancy, seen_at = fitted(places), [], [], {}
    for n, track in enumerate(frames):
        seen_at |= {track.id: n} if track else {}
        alive = {number for number, last in seen_at.items() if n - last < 80}
        found += [event | {"frame": n} for event in counter.step([track] if track else [], alive, covered, n / 10)]
        occupancy.append(sum(counter.occupancy.values()))
    return found + counter.finish(), occupancy


def events(places, frames):
    return play(places, frames)[0]


def crossings(frames, lines=GATE, masks=None):
    return [
        event["direction"] for event in events(Places(lines, masks=masks or {}), frames) if event["type"] == "cross"
    ]


def visits(found):
    return [(event["type"], event.get("duration")) for event in found if "zone" in event]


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


def test_an_id_that_changes_on_a_line_counts_once_and_a_stranger_not_at_all():
    assert crossings([*walk((400, 500), (490, 500)), None, None, *walk((520, 500), (600, 500), 2)]) == ["forward"]
    assert crossings([*walk((400, 500), (490, 500)), None, None, *walk((520, 700), (600, 700), 2)]) == []


@pytest.mark.parametrize(
    ("points", "inside", "last_seen"),
    [
        (((0.3, 1), (0.7, 1)), (500, 700), (500, 990)),
        (((0.3, 0.98), (0.7, 0.98)), (500, 700), (500, 1040)),
        (((0.7, 0.02), (0.3, 0.02)), (500, 400), (500, 60)),
        (((0, 0.2), (0, 0.8)), (300, 500), (25, 500)),
        (((0.97, 1), (0.97, 0)), (700, 500), (960, 500)),
    ],
)
def test_a_line_along_the_frames_edge_counts_each_way_once(points, inside, last_seen):
    door, coming = {"door": Line(points=points)}, walk(last_seen, inside)
    assert crossings([*NOTHING, *coming, *walk(inside, last_seen), *NOTHING, *coming], door) == [
        "forward",
        "backward",
        "forward",
    ]
    assert crossings([*NOTHING, *[at(*last_seen)] * 9, *NOTHING], door) == []


def test_a_visit_to_a_zone_enters_lingers_and_leaves_once():
    path = [400, *[504, 496] * 5, 600, *[504, 496] * 15, 400]
    found = events(Places(zones={"shop": Zone(points=RIGHT_HALF, linger=2)}), [at(x) for x in path])
    assert [(event["type"], event.get("occupancy")) for event in found] == [
        ("start", None), ("enter", 1), ("linger", 1), ("leave", 0), ("end", None),
    ]  # fmt: skip
    assert found[3]["duration"] == pytest.approx(3.1)


def test_a_track_that_ends_in_a_zone_leaves_it():
    found = events(Places(zones=SHOP), [at(700), at(800)])
    assert [event["type"] for event in found] == ["start", "enter", "leave", "end"]
    assert found[-1]["path"][0] == [0.7, 0.5]


def test_what_vanishes_in_plain_view_stops_counting_in_a_second_but_what_is_hidden_is_held():
    frames = [at(700)] * 11 + NOTHING * 5
    found, occupancy = play(Places(zones=SHOP), frames)
    assert (sum(occupancy) in (20, 21), visits(found)) == (True, [("enter", None), ("leave", 1)])
    assert sum(play(Places(zones=SHOP), frames, covered={1})[1]) > 85


def test_a_change_of_id_in_a_zone_is_one_visit_under_its_first_id():
    found, occupancy = play(Places(zones=SHOP), [at(700)] * 10 + [None] * 5 + [at(705, number=2)] * 6)
    assert (set(occupancy), visits(found)) == ({1}, [("enter", None), ("leave", 2)])
    assert len({(event["track"], event["visit"]) for event in found if "zone" in event}) == 1


def test_a_masked_track_makes_no_event():
    assert events(Places(masks={"poster": Mask(points=RIGHT_HALF)}), [at(700), at(800)]) == []


def test_walking_from_a_zone_into_a_mask_leaves_it_but_passing_through_one_adds_no_visit():
    places = Places(zones=SHOP, masks={"back": Mask(points=strip(0.795, 1)), "post": Mask(points=strip(0.605, 0.655))})
    found, occupancy = play(places, [*walk((520, 500), (850, 500)), *[at(850)] * 40])
    assert visits(found) == [("enter", None), ("leave", 2.7)]
    assert (occupancy[28:], found[2]["frame"] < 60) == ([0] * 46, True)


def test_a_line_inside_a_mask_counts_nothing():
    frames = walk((300, 500), (700, 500))
    assert crossings(frames, masks={"over": Mask(points=strip(0.45, 0.55))}) == []
    assert crossings(frames, masks={"beside": Mask(points=strip(0.505, 0.55))}) == ["forward"]


def test_the_ground_gives_metres_and_speed():
    ground = Ground(((0.4, 0.2), (0.6, 0.2), (1, 1), (0, 1)), ((0, 10), (4, 10), (4, 0), (0, 0)))
    layout = fitted(Places(ground=ground)).layout
    assert layout.on_ground(at(600, 200))["position"] == [4, 10]
    assert layout.on_ground(at(500, 1000, velocity=(250.0, 0.0))) == {"position": [2, 0], "speed": 1}
    assert layout.on_ground(at(500, -50)) == {}  # above the horizon


def test_many_short_tracks_leave_nothing_behind():
    counter, ends, most = fitted(Places(GATE, SHOP)), 0, 0
    for n in range(10_001):
        ends += sum(event["type"] == "end" for event in counter.step([at(510 + n * 97 % 480, number=n)], {n}, (), n))
        most = max(most, len(counter._visitors))
    assert (ends, most < 10) == (10_000, True)


@seeded
def test_the_kernels_agree_with_opencv_and_with_intersecting_segments(random):
    polygon, path = random.uniform(1, 99, (6, 2)).astype("f"), [*map(tuple, random.uniform(1, 99, (60, 2)))]
    area, size = geometry.Outlines(polygon.astype(float), np.array([0, 6])), (100, 100)
    depths = np.array([cv2.pointPolygonTest(polygon, spot, True) for spot in path])
    assert [geometry.depth(area, 0, *spot) for spot in path] == pytest.approx(depths, abs=1e-3)
    assert [geometry.masked(area, *spot, size) for spot in path] == (depths > 0).tolist()
    states = np.array([[0, np.inf]])
    reached = [geometry.visit_zones(area, np.ones(1), states, spot, 0.0, 0.0)[0] for spot in path]
    assert reached == np.where(np.diff(depths > 0, prepend=0), depths > 0, geometry.UNCHANGED).tolist()

    (a, b), states, no_masks = area.points[:2], np.zeros((1, 2), np.int64), geometry.Outlines.of([], size)
    geometry.cross_lines(area.points, no_masks, size, states, path[0], path[0], 0.0)
    for start, stop in pairwise(path):
        directions = np.column_stack([np.subtract(stop, start), b - a])
        along_step, back_along_line = np.linalg.solve(directions, a - start)
        expected = np.sign(np.linalg.det(directions)) if 0 < along_step < 1 and 0 < -back_along_line < 1 else 0
        assert geometry.cross_lines(area.points, no_masks, size, states, start, stop, 0.0)[0] == expected
