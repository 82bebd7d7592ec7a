"""A visit is a fact about the scene. Random walks, places, edits, ids and kills, against a plain model of the truth."""

import pickle
from collections import Counter as Tally
from itertools import count, groupby

import numpy as np
import pytest

from tracker.core.target import Track
from tracker.events.counter import Counter
from tracker.events.places import Line, Mask, Places, Zone

# Each walker keeps to its own lane of a 1000 x 1000 frame. Places are upright strips, whose sides lie on multiples of
# 100. Walkers stop and turn halfway between those, so that the truth does not hang on a margin.
LANES = 150, 380, 610, 840
FRAMES = 900


def strip(left, right):
    return (left / 1000, 0), (right / 1000, 0), (right / 1000, 1), (left / 1000, 1)


def random_walk(random):
    """Its x in each frame. It starts outside the picture, and may leave it and come back."""
    xs = [random.choice([-255, 1255])] * int(random.integers(20, 60))
    while len(xs) < FRAMES:
        goal = random.choice([-255, *range(55, 1000, 100), 1255])
        xs += [*range(xs[-1], goal, 10 if goal > xs[-1] else -10), *[goal] * random.choice([5, 60])]
    return np.array(xs[:FRAMES], float)


def random_places(random):
    lines = {f"line{x}": x for x in [0, 1000, *random.choice(range(200, 900, 100), 3, replace=False).tolist()]}
    zones = {f"zone{n}": sorted(random.choice(range(0, 1100, 100), 2, replace=False).tolist()) for n in range(3)}
    left = 100 * int(random.integers(2, 7))
    return lines, zones, (left - 20, left + 120)


def as_places(lines, zones, mask, extra):
    """The `extra` places come and go, before and after the others in order."""
    own_lines = {name: Line(points=((x / 1000, 0), (x / 1000, 1))) for name, x in lines.items()}
    own_zones = {name: Zone(points=strip(*sides), linger=1e6) for name, sides in zones.items()}
    more_lines = {f"extra{n}": Line(points=((0, 0.1 * n), (1, 0.9))) for n in range(extra)}
    more_zones = {f"extra{n}": Zone(points=strip(0, 300 + 200 * n)) for n in range(extra)}
    return Places(
        more_lines | own_lines, dict(sorted((own_zones | more_zones).items())), {"mask": Mask(points=strip(*mask))}
    )


def true_visits(xs, sides, mask):
    """The length in seconds of each stay. One goes on through a mask that it leaves, for the zone, within 3 s."""
    masked = (mask[0] < xs) & (xs < mask[1])
    present, stays = (sides[0] < xs) & (xs < sides[1]) & ~masked, []
    for is_present, frames in groupby(range(FRAMES), present.__getitem__):
        first, *_, last = [*frames] * 2
        if is_present and stays and masked[stays[-1][1] + 1 : first].all() and first - stays[-1][1] < 30:
            stays[-1][1] = last
        elif is_present:
            stays.append([first, last])
    return [(last - first) / 10 for first, last in stays]


@pytest.mark.parametrize("seed", range(40))
def test_nothing_but_the_scene_adds_loses_or_prolongs_a_visit_or_a_crossing(seed):
    random = np.random.default_rng(seed)
    walks, (lines, zones, mask) = [random_walk(random) for _ in LANES], random_places(random)
    for xs in walks:  # everybody stands still at the end, so that the last step is counted
        last = np.flatnonzero(xs[:-70] % 100 == 55).max(initial=0)
        xs[last:] = xs[last]
    counter, events, ids = Counter(as_places(lines, zones, mask, 0)), [], count(1)
    numbers, lost_until, seen_at = [next(ids) for _ in LANES], [0] * len(LANES), {}
    for frame in range(1, FRAMES):
        tracks = []
        # No fault comes at a turn, or at the edge of the frame or the mask, where it would hide the truth.
        steady = [
            frame < FRAMES - 80 and len(set(np.diff(xs[max(frame - 3, 0) : frame + 10]))) == 1
            and all(abs(xs[frame] - edge) > 75 for edge in (0, 1000, *mask))
            for xs in walks
        ]  # fmt: skip
        if random.random() < 0.02:
            events += counter.rearrange(as_places(lines, zones, mask, random.integers(3)))
        if (
            all(steady) and frame > max(lost_until) + 1 and random.random() < 0.1
        ):  # the process is killed, and another goes on with new ids
            events += counter.end_tracks()
            counter, numbers, seen_at = pickle.loads(pickle.dumps(counter)), [next(ids) for _ in LANES], {}
            lost_until = [frame + 3] * len(LANES)
        for n, (xs, y) in enumerate(zip(walks, LANES, strict=True)):
            if steady[n] and frame > lost_until[n] + 3 and random.random() < 0.04:
                lost_until[n] = frame + random.integers(0, 5)
                numbers[n] = next(ids) if random.random() < 0.6 and not mask[0] < xs[frame] < mask[1] else numbers[n]
            if not 0 < xs[frame] < 1000:
                numbers[n] = next(ids)
            elif frame >= lost_until[n]:
                box = xs[frame] - 20 + random.uniform(-2, 2), y - 100, 40, 100
                tracks.append(Track(numbers[n], "person", box, (10 * (xs[frame] - xs[frame - 1]), 0), 0, 1, True))
                seen_at[numbers[n]] = frame
        counter.fit((1000, 1000))
        events += counter.step(
            tracks, {number for number, last in seen_at.items() if frame - last < 80}, (), frame / 10
        )
    for zone, (left, right) in zones.items():
        inside = sum(left < xs[-1] < right and not mask[0] < xs[-1] < mask[1] for xs in walks)
        assert counter.occupancy[zone] == inside
    events += counter.finish()

    crossed = Tally((event["line"], event["direction"]) for event in events if event["type"] == "cross")
    for line, x in lines.items():
        steps = np.concatenate([np.diff((xs > x).astype(int)) for xs in walks])
        expected = (0, 0) if mask[0] < x < mask[1] else ((steps > 0).sum(), (steps < 0).sum())
        assert (crossed[line, "forward"], crossed[line, "backward"]) == expected, line
    for zone, sides in zones.items():
        stays = [event["duration"] for event in events if event["type"] == "leave" and event["zone"] == zone]
        assert sorted(stays) == pytest.approx(sorted(t for xs in walks for t in true_visits(xs, sides, mask)), abs=0.8)
    for opening, closing, key in (("enter", "leave", "visit"), ("start", "end", "track")):
        opened, closed = (
            sorted(event[key] for event in events if event["type"] == kind) for kind in (opening, closing)
        )
        assert opened == closed == sorted(set(opened))
