"""A camera's places in the pixels of its picture."""

import math
from functools import cache
from typing import Any

import numpy as np

from tracker.core.target import Track
from tracker.events.geometry import Outlines, lengthened, masked
from tracker.events.places import Places

MARGIN = 0.1  # in the track's heights: how far past a line or a zone's edge its anchor must go
MAX_MARGIN = 0.04  # in the frame's heights
EDGE_BAND = 0.12  # of the frame: a line that keeps so near to one edge lies along it
EDGES = (0, -1), (0, 1), (1, -1), (1, 1)  # each as an axis, and the way out along it
ANCHORS = {"feet": 1.0, "middle": 0.5, "head": 0.1}  # how far down a box the point lies that counts

Point = tuple[float, float]
Edge = tuple[int, int]


class Layout:
    def __init__(self, places: Places, size: tuple[int, int]) -> None:
        self.places, self.size = places, size
        self.lines, self.zones = list(places.lines.items()), list(places.zones.items())
        self._room = 2 * MAX_MARGIN * size[1]  # how far past the frame's edge an anchor is followed
        ends = Outlines.of(places.lines.values(), size).points
        self.line_ends = lengthened(ends, size, self._room)
        self.zone_outlines = Outlines.of(places.zones.values(), size)
        self.lingers = np.array([zone.linger for zone in places.zones.values()], float)
        self.masks = cache(lambda name: Outlines.of((m for m in places.masks.values() if m.concerns(name)), size))
        from_middle = (ends / size - 0.5).reshape(-1, 2, 2)
        self.along: dict[Edge, Any] = {
            (axis, way): (way * from_middle[..., axis] > 0.5 - EDGE_BAND).all(1) for axis, way in EDGES
        }
        self._homography = places.ground.homography().tolist() if places.ground else None

    def anchor(self, box: tuple[float, ...]) -> Point:
        (x, y, w, h), (width, height), room = box, self.size, self._room
        return min(max(x + w / 2, -room), width + room), min(
            max(y + h * ANCHORS[self.places.anchor], -room), height + room
        )

    def margin(self, box: tuple[float, ...]) -> float:
        return min(MARGIN * box[3], MAX_MARGIN * self.size[1])

    def is_masked(self, track: Track) -> bool:
        return bool(self.places.masks) and masked(self.masks(track.name), *self.anchor(track.box), self.size)

    def beyond(self, edge: Edge, point: Point) -> Point:
        """Straight out of the picture from a point."""
        axis, way = edge
        outside = -self._room if way < 0 else self.size[axis] + self._room
        return (point[0], outside) if axis else (outside, point[1])

    def edges_ahead(self, box: tuple[float, ...], velocity: tuple[float, ...], seconds: float) -> list[Edge]:
        """The edges that a box is heading out through, and will about reach in so long."""
        found, speed = [], math.hypot(*velocity)
        for axis, way in EDGES:
            gap = box[axis] if way < 0 else self.size[axis] - box[axis] - box[2 + axis]
            outward = way * velocity[axis]
            if outward > max(0.4 * speed, 0.1 * box[3]) and gap < 0.25 * box[3] + seconds * outward:
                found.append((axis, way))
        return found

    def particulars(self, track: Track) -> dict[str, Any]:
        """The fields that only some tracks have."""
        return ({"kind": track.kind} if track.kind else {}) | self.on_ground(track)

    def on_ground(self, track: Track) -> dict[str, Any]:
        """`position` in metres and `speed` in metres a second, where the ground is known."""
        if not self._homography:
            return {}
        (x, y, w, h), spots, moment = track.box, [], 0.1
        for ahead in (0, moment):
            u = (x + w / 2 + ahead * track.velocity[0]) / self.size[0]
            v = (y + h + ahead * (track.velocity[1] + track.growth / 2)) / self.size[1]
            east, north, weight = (a * u + b * v + c for a, b, c in self._homography)
            if weight < 1e-9:  # above the horizon
                return {}
            spots.append((east / weight, north / weight))
        return {"position": [round(value, 2) for value in spots[0]], "speed": round(math.dist(*spots) / moment, 2)}
