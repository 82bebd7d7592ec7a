"""The `start` and `end` of each track, and the path that it took."""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass

from tracker.core.target import Track
from tracker.protocol.bodies import Fields

PATH_POINTS = 32


@dataclass
class Path:
    name: str  # of the class
    started: float
    seen_at: float
    points: list[tuple[float, float]]  # in fractions of the frame
    latest: tuple[float, float]
    spacing: float = 0.02  # between points; it doubles whenever there are too many


class Paths:
    def __init__(self) -> None:
        self._paths: dict[int, Path] = {}

    def add(self, track: Track, anchor: tuple[float, float], time: float) -> Iterator[Fields]:
        if not (path := self._paths.get(track.id)):
            path = self._paths[track.id] = Path(track.name, time, time, [anchor], anchor)
            yield {"type": "start", "track": track.id, "class": track.name}
        path.latest, path.seen_at = anchor, time
        if math.dist(anchor, path.points[-1]) > path.spacing:
            path.points.append(anchor)
            if len(path.points) >= PATH_POINTS:
                path.points, path.spacing = path.points[::2], 2 * path.spacing

    def end_all_but(self, alive: Container[int]) -> Iterator[Fields]:
        for track in [track for track in self._paths if track not in alive]:
            path = self._paths.pop(track)
            points = [[round(x, 3), round(y, 3)] for x, y in (*path.points, path.latest)]
            duration = round(path.seen_at - path.started, 2)
            yield {"type": "end", "track": track, "class": path.name, "duration": duration, "path": points}
