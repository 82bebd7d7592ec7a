"""Turning each frame's tracks into events."""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from codebook.boxes import Array
from tracker.core.target import Track
from tracker.events.geometry import Outlines, cross_lines, masked, visit_zones
from tracker.events.places import Places

MARGIN = 0.1  # in the track's heights: how far past a line or an edge its feet must go
MAX_MARGIN = 0.04  # in the frame's heights
PATH_POINTS = 32

Event = dict[str, Any]


@dataclass
class Visitor:
    """What is remembered of a track."""

    name: str
    started: float
    seen_at: float
    feet: tuple[float, float]  # in fractions
    lines: Array
    zones: Array
    path: list[tuple[float, float]]
    spacing: float = 0.02  # between the path's points


class Counter:
    """Only seen boxes count: a hidden track's box is a guess, and its real step is taken when it is seen again."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self.occupancy = dict.fromkeys(places.zones, 0)
        self._visitors: dict[int, Visitor] = {}
        self._size = 0, 0
        self._lines, self._zones = list(places.lines.items()), list(places.zones.items())
        self._lingers = np.array([zone.linger for zone in places.zones.values()], float)
        self._out = np.zeros(max(len(self._lines), len(self._zones)), np.int64)
        self._homography = places.ground.homography().tolist() if places.ground else None

    def fit(self, size: tuple[int, int]) -> None:
        """Call with each frame's size, before anything else."""
        if size != self._size:
            self._size, places = size, self.places
            self._outlines = [Outlines.of(kind.values(), size) for kind in (places.lines, places.zones, places.masks)]

    def _feet(self, track: Track) -> tuple[float, float]:
        """Feet that are out of the picture are taken to be at its edge."""
        x, y, w, h = track.box
        return min(max(x + w / 2, 0.5), self._size[0] - 0.5), min(max(y + h, 0.5), self._size[1] - 0.5)

    def unmasked(self, tracks: list[Track]) -> list[Track]:
        if not (masks := self.places.masks.values()):
            return tracks
        wanted = {name: np.array([mask.concerns(name) for mask in masks]) for name in {track.name for track in tracks}}
        return [track for track in tracks if not masked(*self._outlines[2], wanted[track.name], *self._feet(track))]

    def on_ground(self, track: Track) -> dict[str, Any]:
        """`position` in metres and `speed` in metres a second, where the ground is known."""
        if not self._homography:
            return {}
        (x, y, w, h), spots, moment = track.box, [], 0.1
        for ahead in (0, moment):
            u, v = (
                (x + w / 2 + ahead * track.velocity[0]) / self._size[0],
                (y + h + ahead * (track.velocity[1] + track.growth / 2)) / self._size[1],
            )
            east, north, weight = (a * u + b * v + c for a, b, c in self._homography)
            if weight < 1e-9:
                return {}
            spots.append((east / weight, north / weight))
        return {"position": [round(value, 2) for value in spots[0]], "speed": round(math.dist(*spots) / moment, 2)}

    def step(self, tracks: list[Track], alive: Container[int], time: float) -> list[Event]:
        """`alive` holds the ids that may yet be seen again."""
        events = [event for track in tracks if track.seen for event in self._follow(track, time)]
        for gone in [number for number in self._visitors if number not in alive]:
            events += self._end(gone)
        return events

    def _follow(self, track: Track, time: float) -> Iterator[Event]:
        (x, y), (width, height), out = self._feet(track), self._size, self._out
        feet, who = (x / width, y / height), {"track": track.id, "class": track.name}
        if not (visitor := self._visitors.get(track.id)):
            lines, zones = np.zeros((len(self._lines), 2), np.int64), np.tile([0, np.inf], (len(self._zones), 1))
            visitor = self._visitors[track.id] = Visitor(track.name, time, time, feet, lines, zones, [feet])
            yield {"type": "start"} | who
        margin = min(MARGIN * track.box[3], MAX_MARGIN * height)
        before = visitor.feet[0] * width, visitor.feet[1] * height
        if self._lines and cross_lines(self._outlines[0].points, visitor.lines, *before, x, y, margin, out):
            for (name, line), side in zip(self._lines, out.tolist(), strict=False):
                if side and line.concerns(track.name):
                    direction = "forward" if side > 0 else "backward"
                    yield {"type": "cross", "line": name, "direction": direction} | who | self.on_ground(track)
        if self._zones and visit_zones(*self._outlines[1], self._lingers, visitor.zones, x, y, margin, time, out):
            for n, change in enumerate(out[: len(self._zones)].tolist()):
                if change:
                    yield from self._zone_event({1: "enter", 2: "linger", -1: "leave"}[change], n, visitor, who, time)
        visitor.feet, visitor.seen_at = feet, time
        if math.dist(feet, visitor.path[-1]) > visitor.spacing:
            visitor.path.append(feet)
            if len(visitor.path) >= PATH_POINTS:
                visitor.path, visitor.spacing = visitor.path[::2], 2 * visitor.spacing

    def _zone_event(self, kind: str, n: int, visitor: Visitor, who: Event, time: float) -> Iterator[Event]:
        name, zone = self._zones[n]
        if zone.concerns(visitor.name):
            self.occupancy[name] += (kind == "enter") - (kind == "leave")
            stay = {} if kind == "enter" else {"duration": round(time - float(visitor.zones[n, 1]), 2)}
            yield {"type": kind, "zone": name, "occupancy": self.occupancy[name]} | who | stay

    def _end(self, number: int) -> Iterator[Event]:
        visitor = self._visitors.pop(number)
        who = {"track": number, "class": visitor.name}
        for n in np.flatnonzero(visitor.zones[:, 0]):
            yield from self._zone_event("leave", int(n), visitor, who, visitor.seen_at)
        path = [[round(x, 3), round(y, 3)] for x, y in (*visitor.path, visitor.feet)]
        yield {"type": "end"} | who | {"duration": round(visitor.seen_at - visitor.started, 2), "path": path}
