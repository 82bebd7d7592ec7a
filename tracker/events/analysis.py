"""One camera's frames, turned into tracks and events. `track` and the daemon share it, so both agree."""

from collections.abc import Sequence
from typing import Any

from codebook.model import Model
from codebook.picture import Picture
from tracker.core.scene import Scene
from tracker.core.settings import Settings
from tracker.core.target import Track
from tracker.core.tracker import Tracker
from tracker.events.counter import Counter, Event
from tracker.events.places import Places


class Analysis:
    def __init__(
        self,
        models: Sequence[Model],
        places: Places,
        counts: bool,
        settings: Settings,
        scenes: dict[str, Scene] | None = None,
    ) -> None:
        self.tracker = Tracker(models, settings, scenes)
        self.counter, self._counts = Counter(places), counts
        self._time = 0.0

    def step(self, picture: Picture, time: float) -> tuple[list[Track], list[Event]]:
        self._time = time
        self.counter.fit((picture.width, picture.height))
        tracks = self.counter.unmasked(self.tracker.step(picture, time))
        return tracks, self.counter.step(tracks, self.tracker.alive(), time) if self._counts else []

    def coast(self, time: float) -> list[Track]:
        return self.counter.unmasked(self.tracker.tracks(time))

    def finish(self) -> list[Event]:
        """End every track."""
        self.tracker.clear()
        return self.counter.step([], (), self._time)

    def describe(self, track: Track) -> dict[str, Any]:
        """As a message holds it."""
        return {
            "id": track.id,
            "class": track.name,
            "box": [round(side, 1) for side in track.box],
            "velocity": [round(speed, 1) for speed in track.velocity],
            "score": round(track.score, 3),
            "state": "seen" if track.seen else "hidden",
        } | self.counter.on_ground(track)
