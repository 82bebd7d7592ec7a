"""Where a track's feet are with respect to lines and areas. Lengths are pixels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from codebook.boxes import Array
from codebook.jit import kernel
from tracker.events.places import Place

SETTLE = 0.4  # seconds in a zone that make an entry, if the feet stay near its edge


class Outlines(NamedTuple):
    points: Array  # of all the places, end to end
    starts: Array

    @staticmethod
    def of(places: Iterable[Place], size: tuple[int, int]) -> "Outlines":
        lists = [place.points for place in places]
        points = np.array([point for each in lists for point in each]).reshape(-1, 2) * size
        return Outlines(points, np.cumsum([0, *map(len, lists)]))


@kernel
def depth(points: Array, start: int, stop: int, x: float, y: float) -> float:
    """How far a point is inside a polygon; negative outside."""
    inside, nearest = False, np.inf
    ax, ay = points[stop - 1, 0], points[stop - 1, 1]
    for n in range(start, stop):
        bx, by = points[n, 0], points[n, 1]
        dx, dy = bx - ax, by - ay
        if (ay > y) != (by > y) and x < ax + (y - ay) / dy * dx:
            inside = not inside
        along = min(1.0, max(0.0, ((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy + 1e-12)))
        nearest = min(nearest, (ax + along * dx - x) ** 2 + (ay + along * dy - y) ** 2)
        ax, ay = bx, by
    return float(np.sqrt(nearest) if inside else -np.sqrt(nearest))


@kernel
def masked(points: Array, starts: Array, wanted: Array, x: float, y: float) -> bool:
    for n in range(len(wanted)):  # noqa: SIM110
        if wanted[n] and depth(points, starts[n], starts[n + 1], x, y) > 0:
            return True
    return False


@kernel
def cross_lines(
    points: Array, state: Array, x0: float, y0: float, x: float, y: float, margin: float, out: Array
) -> bool:
    """Follow a step from x0, y0 to x, y. Writes +1 or -1 for each line crossed, and says whether any was.

    `state` holds, for each line, the side that the track was last clearly on, and its net passes between the line's
    ends since then. A crossing is a change of that side by way of the line itself.
    """
    crossed = False
    for n in range(len(state)):
        ax, ay = points[2 * n, 0], points[2 * n, 1]
        dx, dy = points[2 * n + 1, 0] - ax, points[2 * n + 1, 1] - ay
        length = np.sqrt(dx * dx + dy * dy)
        before, now = ((x0 - ax) * dy - (y0 - ay) * dx) / length, ((x - ax) * dy - (y - ay) * dx) / length
        if (before > 0) != (now > 0):
            part = before / (before - now)
            if 0 <= (x0 + part * (x - x0) - ax) * dx + (y0 + part * (y - y0) - ay) * dy <= length * length:
                state[n, 1] += 1 if now > 0 else -1
        out[n] = 0
        if abs(now) > margin:
            side = 1 if now > 0 else -1
            if state[n, 0] == -side and state[n, 1] * side > 0:
                out[n], crossed = side, True
            state[n, 0], state[n, 1] = side, 0
    return crossed


@kernel
def visit_zones(
    points: Array,
    starts: Array,
    lingers: Array,
    state: Array,
    x: float,
    y: float,
    margin: float,
    time: float,
    out: Array,
) -> bool:
    """Writes 1 for each zone entered, 2 for each lingered in and -1 for each left, and says whether there were any.

    `state` holds, for each zone, the stage (0 outside, 1 entered, 2 lingered) and when the feet came in.
    """
    changed = False
    for n in range(len(state)):
        inside, stage = depth(points, starts[n], starts[n + 1], x, y), state[n, 0]
        out[n] = 0
        if stage == 0:
            state[n, 1] = min(state[n, 1], time) if inside > 0 else np.inf
            out[n] = inside > margin or time - state[n, 1] >= SETTLE
        elif inside < -margin:
            out[n] = -1
        elif stage == 1 and time - state[n, 1] >= lingers[n]:
            out[n] = 2
        if out[n]:
            state[n, 0], changed = max(out[n], 0), True
    return changed
