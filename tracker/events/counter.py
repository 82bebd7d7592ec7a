"""Turning each frame's tracks into crossings and visits.

A visit is a fact about the scene, so it belongs to a visitor and not to a track's id. It outlasts a short loss, a
change of id, an edit of the places, and the camera's process: a counter can be pickled and go on in another.
"""

from collections.abc import Container, Iterable, Iterator
from typing import Any

from tracker.core.target import Track
from tracker.events.geometry import INSIDE, LINGERING, OUTSIDE, SINCE, UNCHANGED, in_frame, visit_zones
from tracker.events.layout import Layout
from tracker.events.paths import Paths
from tracker.events.places import Places
from tracker.events.visitor import Crossing, Visit, Visitor
from tracker.protocol.bodies import Fields

ABSENT = 1.0  # seconds missing in plain view, after which a visitor no longer adds to the occupancy
GONE = 3.0  # and after which its visits end
STARTING = 1.5  # seconds after the first frame, in which whoever is found was there already
SHORT_PAUSE = 2.0  # after a longer one, nobody is taken to have walked straight from where they were


class Counter:
    """Only seen boxes count: a hidden track's box is a guess, and its real step is taken when it is seen again."""

    def __init__(self, places: Places, name: str = "visit") -> None:
        """Each visit's id starts with `name`."""
        self.layout = Layout(places, (1, 1))
        self.highest_track = 0
        self._name, self._visits = name, 0
        self._visitors: dict[int, Visitor] = {}  # by the id of each one's latest track
        self._paths = Paths()
        self._time: float | None = None
        self._watched = self._paused = 0.0  # seconds of frames since the start or a pause, and in the present pause

    def __getstate__(self) -> dict[str, object]:
        """Tracks end with their process. Only the visitors go on."""
        layout = self.layout.places, self.layout.size
        return vars(self) | {"layout": layout, "_paths": Paths()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, layout=Layout(*state["layout"]))

    @property
    def occupancy(self) -> dict[str, int]:
        counts = dict.fromkeys(self.layout.places.zones, 0)
        for visitor in self._visitors.values():
            for zone in visitor.visits if visitor.missing < ABSENT else ():
                counts[zone] += 1
        return counts

    def stay(self, visit: str | None) -> float | None:
        """The seconds that a visit had lasted when its visitor was last seen. None unless it goes on."""
        for visitor in self._visitors.values():
            for each in visitor.visits.values():
                if each.id == visit:
                    return visitor.seen_at - each.since
        return None

    def fit(self, size: tuple[int, int]) -> None:
        """Call with each frame's size, before anything else."""
        if size != self.layout.size:
            self._adopt(Layout(self.layout.places, size))

    def rearrange(self, places: Places) -> list[Fields]:
        """Go on with other places. Only the visits to zones that are gone, or no longer for their class, end."""
        events: list[Fields] = []
        for visitor in self._visitors.values():
            ended = [name for name in visitor.visits if not places.counts_in(name, visitor.track.name)]
            events += self._leave(visitor, ended, visitor.seen_at)
        self._adopt(Layout(places, self.layout.size))
        return events

    def step(self, tracks: list[Track], alive: Container[int], covered: Container[int], time: float) -> list[Fields]:
        """`alive` holds the ids that may yet be seen again, and `covered` those of them that another track hides."""
        elapsed, seen = self._advance(time), {track.id: track for track in tracks if track.seen}
        self._watched += elapsed
        if self._paused > SHORT_PAUSE:
            for visitor in self._visitors.values():
                visitor.restart_lines(self.layout)
        self._paused = 0.0
        events: list[Fields] = []
        self._match([track for track in seen.values() if not self._knows(track.id)], seen, time)
        for number, visitor in list(self._visitors.items()):
            if number not in seen:
                events += self._miss(visitor, elapsed, number in alive, number in covered)
        for track in seen.values():
            events += self._follow(self._visitors[track.id], track, time)
        return [*events, *self._paths.end_all_but(alive)]

    def pause(self, tracks: list[Track], alive: Container[int], time: float) -> list[Fields]:
        """For a frame in which the places are not where they belong. Tracks start and end, but nothing is counted."""
        self._paused += self._advance(time)
        self._watched = 0.0
        starts = [event for track in tracks if track.seen for event in self._add_to_path(track, time)]
        return [*starts, *self._paths.end_all_but(alive)]

    def finish(self) -> list[Fields]:
        """End every visit and every track."""
        visitors = list(self._visitors.values())
        events = [event for each in visitors for event in self._leave(each, list(each.visits), each.seen_at)]
        self._visitors.clear()
        self._watched = 0.0
        return events + self.end_tracks()

    def end_tracks(self) -> list[Fields]:
        return list(self._paths.end_all_but(()))

    def _advance(self, time: float) -> float:
        """Nobody is missed in an outage, so that counts as one slow frame."""
        elapsed, self._time = 0.0 if self._time is None else min(time - self._time, ABSENT / 2), time
        return elapsed

    def _adopt(self, layout: Layout) -> None:
        for visitor in self._visitors.values():
            visitor.adapt(self.layout, layout)
        self.layout = layout

    def _knows(self, track: int) -> bool:
        return track in self._visitors and not self._visitors[track].departed

    def _match(self, new: list[Track], seen: Container[int], time: float) -> None:
        """Each new track is a lost visitor under another id, nearest first, or else a new visitor."""
        if not new:
            return
        lost = {
            n: each for n, each in self._visitors.items() if n not in seen and not each.departed and each.missing < GONE
        }
        pairs = [
            (visitor.distance(track, min(time - visitor.tracked_at, GONE)), old, track.id)
            for track in new
            for old, visitor in lost.items()
            if self.layout.is_masked(visitor.track) or not self.layout.is_masked(track)
        ]
        for distance, old, number in sorted(pairs):
            if distance <= 1 and old in self._visitors and not self._knows(number):
                self._visitors[number] = self._visitors.pop(old)
        for track in new:
            self.highest_track = max(self.highest_track, track.id)
            if not self._knows(track.id):
                self._visitors[track.id] = Visitor(track, self.layout, time, self._watched > STARTING)

    def _miss(self, visitor: Visitor, elapsed: float, alive: bool, covered: bool) -> Iterator[Fields]:
        was_present = visitor.missing < ABSENT
        visitor.unseen += elapsed
        if not covered:
            visitor.missing += elapsed
        if was_present and visitor.missing >= ABSENT:
            yield from self._crossings(visitor, visitor.depart(self.layout))
        forgotten = not alive and visitor.unseen >= GONE
        if visitor.departed or visitor.missing >= GONE or forgotten:
            yield from self._leave(visitor, list(visitor.visits), visitor.seen_at)
        if forgotten:
            del self._visitors[visitor.track.id]

    def _follow(self, visitor: Visitor, track: Track, time: float) -> Iterator[Fields]:
        layout, crossings = self.layout, list(visitor.step(track, self.layout, time))
        if is_masked := layout.is_masked(track):
            visitor.missing = ABSENT
            if time - visitor.seen_at >= GONE:
                yield from self._leave(visitor, list(visitor.visits), visitor.seen_at)
        if crossings or not is_masked:
            yield from self._add_to_path(track, time)
            yield from self._crossings(visitor, crossings)
        if not is_masked:
            if layout.zones:
                yield from self._visit(visitor, time)
            visitor.missing, visitor.seen_at = 0.0, time

    def _add_to_path(self, track: Track, time: float) -> Iterator[Fields]:
        size = self.layout.size
        x, y = in_frame(*self.layout.anchor(track.box), size)
        return self._paths.add(track, (x / size[0], y / size[1]), time)

    def _crossings(self, visitor: Visitor, crossings: Iterable[Crossing]) -> Iterator[Fields]:
        track = visitor.track
        for number, way in crossings:
            name, line = self.layout.lines[number]
            if line.concerns(track.name):
                event = {"type": "cross", "line": name, "direction": "forward" if way > 0 else "backward"}
                yield event | {"track": track.id, "class": track.name} | self.layout.particulars(track)

    def _visit(self, visitor: Visitor, time: float) -> Iterator[Fields]:
        layout, track = self.layout, visitor.track
        anchor, margin = in_frame(*layout.anchor(track.box), layout.size), layout.margin(track.box)
        reached = visit_zones(layout.zone_outlines, layout.lingers, visitor.zone_states, anchor, margin, time)
        left_at = visitor.seen_at if visitor.missing >= ABSENT else time
        visitor.missing = 0.0
        for number in (reached != UNCHANGED).nonzero()[0].tolist():
            (name, zone), stage = layout.zones[number], reached[number]
            if not zone.concerns(track.name):
                visitor.leave(number)
            elif stage == INSIDE:
                self._visits += 1
                since = float(visitor.zone_states[number, SINCE])
                visitor.visits[name] = Visit(f"{self._name}-{self._visits}", track.id, since)
                yield self._zone_event("enter", name, visitor.visits[name], track)
            elif stage == LINGERING:
                yield self._zone_event("linger", name, visitor.visits[name], track, time)
            elif stage == OUTSIDE:
                yield from self._leave(visitor, [name], left_at)

    def _leave(self, visitor: Visitor, zones: list[str], time: float) -> Iterator[Fields]:
        for name in zones:
            visitor.leave(list(self.layout.places.zones).index(name))
            yield self._zone_event("leave", name, visitor.visits.pop(name), visitor.track, time)

    def _zone_event(self, kind: str, zone: str, visit: Visit, track: Track, time: float | None = None) -> Fields:
        event = {"type": kind, "zone": zone, "occupancy": self.occupancy[zone], "visit": visit.id, "track": visit.track}
        return event | {"class": track.name} | ({} if time is None else {"duration": round(time - visit.since, 2)})
