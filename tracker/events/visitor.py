"""Somebody or something in the scene, which may be tracked under several ids in turn."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from codebook.arrays import Flags
from tracker.core.target import Track
from tracker.events.geometry import OUTSIDE, SINCE, STAGE, cross_lines
from tracker.events.layout import Layout, Point

ARRIVAL_LAG = 0.7  # seconds from coming into view to being tracked, at most
DEPARTURE_LAG = 0.4  # and from being last seen to being out of view
FIRST_MOVE = 0.15  # in heights: from this far on, a newcomer's direction is known

Crossing = tuple[int, int]  # a line's number, and +1 for forward or -1 for backward


class Visit(NamedTuple):
    id: str
    track: int  # under which it began
    since: float


class Visitor:
    def __init__(self, track: Track, layout: Layout, time: float, may_have_arrived: bool) -> None:
        self.track = track  # as last seen
        self.tracked_at = time
        self.seen_at = time  # outside the masks
        self.unseen = 0.0  # seconds of analysed frames since its track was seen
        self.missing = 0.0  # and of those in which nobody was in front of it. In a mask, it counts as missing.
        self.departed = False  # through the frame's edge
        self.visits: dict[str, Visit] = {}  # by zone
        self.zone_states = np.tile([OUTSIDE, np.inf], (len(layout.zones), 1))
        self.restart_lines(layout)
        # Until it moves, nothing tells whether it came in over a line along the frame's edge.
        self._first = track.box if may_have_arrived and any(flags.any() for flags in layout.along.values()) else None

    def restart_lines(self, layout: Layout) -> None:
        """Forget which side of each line it is on."""
        self._line_states = np.zeros((len(layout.lines), 2), np.int64)

    def step(self, track: Track, layout: Layout, time: float) -> Iterator[Crossing]:
        """Move to where the track is now."""
        before, self.track, self.tracked_at, self.unseen = self.track.box, track, time, 0.0
        if self._first:
            moved = [track.box[n] - self._first[n] + (track.box[2 + n] - self._first[2 + n]) / 2 for n in (0, 1)]
            if math.hypot(*moved) < FIRST_MOVE * track.box[3]:
                return
            before, self._first = self._first, None
            yield from self._arrive(before, layout)
        if layout.lines:
            yield from self._cross(layout, layout.anchor(before), layout.anchor(track.box))

    def depart(self, layout: Layout) -> Iterator[Crossing]:
        """If it was last seen heading out of the picture, take the step that could not be seen."""
        anchor = layout.anchor(self.track.box)
        for edge in layout.edges_ahead(self.track.box, self.track.velocity, DEPARTURE_LAG):
            self.departed = True
            yield from self._cross(layout, anchor, layout.beyond(edge, anchor), layout.along[edge])

    def distance(self, track: Track, gap: float) -> float:
        """From where it could be by now to a new track, as a share of what is plausible. Over 1 is somebody else."""
        old, height = self.track, self.track.box[3]
        if track.name != old.name or not 0.6 < track.box[3] / height < 1.67:
            return math.inf
        offset = np.array([track.box[n] - old.box[n] + (track.box[2 + n] - old.box[2 + n]) / 2 for n in (0, 1)])
        path = np.multiply(old.velocity, gap)
        # It may have stopped anywhere along its way, though in a short gap it cannot have stopped at once.
        along = np.clip(offset @ path / (path @ path + 1e-9), max(0, 0.6 - 0.3 * gap), 1.2)
        tolerance = (0.35 + 0.1 * gap) * height + 0.15 * np.linalg.norm(path)
        return float(np.linalg.norm(offset - along * path) / tolerance)

    def leave(self, zone: int) -> None:
        self.zone_states[zone, STAGE], self.zone_states[zone, SINCE] = OUTSIDE, np.inf

    def adapt(self, old: Layout, new: Layout) -> None:
        """Keep what it knows of each line that has not moved, and of each zone that keeps its name."""
        lines = {(name, line.points): state for (name, line), state in zip(old.lines, self._line_states, strict=True)}
        zones = dict(zip(old.places.zones, self.zone_states, strict=True))
        lines = lines if old.places.anchor == new.places.anchor else {}
        known = [lines.get((name, line.points), (0, 0)) for name, line in new.lines]
        self._line_states = np.array(known, np.int64).reshape(-1, 2)
        self.zone_states = np.array([zones.get(name, (OUTSIDE, np.inf)) for name, _ in new.zones], float).reshape(-1, 2)
        if old.size != new.size:
            zoom = np.divide(new.size, old.size)
            box, velocity = self.track.box * np.tile(zoom, 2), self.track.velocity * zoom
            self.track, self._first = self.track._replace(box=tuple(box), velocity=tuple(velocity)), None
        if new.lines and not self._first and self._line_states.size:
            anchor = new.anchor(self.track.box)
            list(self._cross(new, anchor, anchor))  # finds its side of each new line

    def _arrive(self, first: tuple[float, ...], layout: Layout) -> Iterator[Crossing]:
        anchor, backwards = layout.anchor(first), tuple(-speed for speed in self.track.velocity)
        for edge in layout.edges_ahead(first, backwards, ARRIVAL_LAG):
            outside = layout.beyond(edge, anchor)
            yield from self._cross(layout, outside, outside, layout.along[edge])
            yield from self._cross(layout, outside, anchor, layout.along[edge])
        yield from self._cross(layout, anchor, anchor)

    def _cross(self, layout: Layout, start: Point, stop: Point, lines: Flags | None = None) -> Iterator[Crossing]:
        """Take one step over all lines, or only over these."""
        states = self._line_states if lines is None else self._line_states.copy()
        masks, margin = layout.masks(self.track.name), layout.margin(self.track.box)
        crossed = cross_lines(layout.line_ends, masks, layout.size, states, start, stop, margin)
        if lines is not None:
            self._line_states[lines], crossed[~lines] = states[lines], 0
        return ((n, way) for n, way in enumerate(crossed.tolist()) if way)
