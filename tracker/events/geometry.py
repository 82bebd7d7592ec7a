"""Where a track's anchor, the point that counts, is with respect to lines and areas. Lengths are pixels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Indices, Points
from codebook.jit import kernel
from tracker.events.places import Place

SETTLE = 0.4  # seconds in a zone that make an entry, if the anchor stays near its edge

# [line, SIDE or PASSES]: the side that the anchor was last clearly on, or 0; and its net passes over the line since
LineStates = Array
SIDE, PASSES = 0, 1
ZoneStates = Array  # [zone, STAGE or SINCE]: one of the three stages below; and when the anchor came in
STAGE, SINCE = 0, 1
OUTSIDE, INSIDE, LINGERING = 0, 1, 2
UNCHANGED = -1


class Outlines(NamedTuple):
    points: Points  # of all the places, end to end
    starts: Indices

    @staticmethod
    def of(places: Iterable[Place], size: tuple[int, int]) -> Outlines:
        lists = [place.points for place in places]
        points = np.array([point for each in lists for point in each], float).reshape(-1, 2) * size
        return Outlines(points, np.cumsum([0, *map(len, lists)]))


def lengthened(ends: Points, size: tuple[int, int], room: float) -> Points:
    """Lines that run into the frame's edge go on past it, for the anchors of those who are only partly in view."""
    outward = ends - ends.reshape(-1, 2, 2)[:, ::-1].reshape(-1, 2)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    leaving = ((ends < 1) & (outward < -0.2)) | ((ends > np.subtract(size, 1)) & (outward > 0.2))
    return np.where(leaving.any(1, keepdims=True), ends + 6 * room * outward, ends)


@kernel
def depth(areas: Outlines, n: int, x: float, y: float) -> float:
    """How far a point is inside polygon `n`; negative outside."""
    points, start, stop = areas.points, areas.starts[n], areas.starts[n + 1]
    inside, nearest = False, np.inf
    ax, ay = points[stop - 1, 0], points[stop - 1, 1]
    for k in range(start, stop):
        bx, by = points[k, 0], points[k, 1]
        dx, dy = bx - ax, by - ay
        if (ay > y) != (by > y) and x < ax + (y - ay) / dy * dx:
            inside = not inside
        along = min(1.0, max(0.0, ((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy + 1e-12)))
        nearest = min(nearest, (ax + along * dx - x) ** 2 + (ay + along * dy - y) ** 2)
        ax, ay = bx, by
    return float(np.sqrt(nearest) if inside else -np.sqrt(nearest))


@kernel
def in_frame(x: float, y: float, size: tuple[int, int]) -> tuple[float, float]:
    """A point that is out of the picture is taken to be at its edge."""
    return min(max(x, 0.5), size[0] - 0.5), min(max(y, 0.5), size[1] - 0.5)


@kernel
def masked(masks: Outlines, x: float, y: float, size: tuple[int, int]) -> bool:
    x, y = in_frame(x, y, size)
    for n in range(len(masks.starts) - 1):  # noqa: SIM110 (Numba has no generators here)
        if depth(masks, n, x, y) > 0:
            return True
    return False


@kernel
def cross_lines(
    ends: Points,
    masks: Outlines,
    size: tuple[int, int],
    states: LineStates,
    start: tuple[float, float],
    stop: tuple[float, float],
    margin: float,
) -> Array:
    """Follow one step of the anchor. Gives +1 for each line crossed forward, -1 for backward, and otherwise 0.

    A crossing is a change of side by way of the line itself: between its ends, and outside the masks.
    """
    crossed, (x0, y0), (x, y) = np.zeros(len(states), np.int8), start, stop
    for n in range(len(states)):
        ax, ay = ends[2 * n, 0], ends[2 * n, 1]
        dx, dy = ends[2 * n + 1, 0] - ax, ends[2 * n + 1, 1] - ay
        length = np.sqrt(dx * dx + dy * dy)
        before, now = ((x0 - ax) * dy - (y0 - ay) * dx) / length, ((x - ax) * dy - (y - ay) * dx) / length
        side = 1 if now > 0 else -1
        if (before > 0) != (now > 0):
            part = before / (before - now)
            at_x, at_y = x0 + part * (x - x0), y0 + part * (y - y0)
            if 0 <= (at_x - ax) * dx + (at_y - ay) * dy <= length * length and not masked(masks, at_x, at_y, size):
                states[n, PASSES] += side
        if abs(now) > margin:
            if states[n, SIDE] == -side and states[n, PASSES] * side > 0:
                crossed[n] = side
            states[n, SIDE], states[n, PASSES] = side, 0
    return crossed


@kernel
def visit_zones(
    zones: Outlines, lingers: Array, states: ZoneStates, anchor: tuple[float, float], margin: float, time: float
) -> Array:
    """Gives the stage that the anchor has just reached in each zone, or UNCHANGED."""
    reached = np.full(len(states), UNCHANGED, np.int8)
    for n in range(len(states)):
        inside, stage = depth(zones, n, anchor[0], anchor[1]), states[n, STAGE]
        if stage == OUTSIDE:
            states[n, SINCE] = min(states[n, SINCE], time) if inside > 0 else np.inf
            if inside > margin or time - states[n, SINCE] >= SETTLE:
                reached[n] = INSIDE
        elif inside < -margin:
            reached[n], states[n, SINCE] = OUTSIDE, np.inf
        elif stage == INSIDE and time - states[n, SINCE] >= lingers[n]:
            reached[n] = LINGERING
        if reached[n] != UNCHANGED:
            states[n, STAGE] = reached[n]
    return reached
