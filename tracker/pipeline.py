"""One camera's frames, turned into tracks and events. `track` and the daemon share it, so both agree."""

from collections.abc import Mapping, Sequence

import numpy as np

from codebook.detection.model import Model
from codebook.imaging.picture import Picture
from tracker.core.pose import Pose
from tracker.core.scale_prior import ScalePrior
from tracker.core.settings import Settings
from tracker.core.target import Track
from tracker.core.tracker import Tracker
from tracker.core.tuning import Tuning
from tracker.events.counter import Counter
from tracker.protocol.bodies import Fields


class Pipeline:
    """Tracks are in the picture as it is shown. `in_source_pixels` and `describe` give them as they are published."""

    def __init__(
        self,
        models: Sequence[Model],
        settings: Settings,
        counter: Counter,
        counts: bool,
        priors: dict[str, ScalePrior] | None = None,
        tunings: Mapping[str, Tuning] | None = None,
    ) -> None:
        self.tracker = Tracker(models, settings, priors, tunings, first_id=counter.highest_track + 1)
        self.counter, self.counts, self.pose = counter, counts, Pose()
        self._squeeze = 1.0, 1.0  # the source's pixels to one that is shown, across and down

    def step(self, picture: Picture, time: float) -> tuple[list[Track], list[Fields]]:
        self._squeeze = picture.source_size[0] / picture.width, picture.source_size[1] / picture.height
        self.counter.fit((picture.width, picture.height))
        tracks, events = self.tracker.step(picture, time), []
        if self.counts:
            self.pose.observe(self.tracker.difference, time)
            if self.pose.turned:
                events = self.counter.pause(tracks, self.tracker.alive(), time)
            else:
                events = self.counter.step(self._steadied(tracks), self.tracker.alive(), self.tracker.covered(), time)
        return self._unmasked(tracks), events

    def coast(self, time: float) -> list[Track]:
        return self._unmasked(self.tracker.tracks(time))

    def follow(self, picture: Picture, box: Sequence[float], time: float) -> int:
        """The box is in the source's pixels."""
        return self.tracker.follow(picture, np.divide(box, self._squeeze * 2), time)

    def finish(self) -> list[Fields]:
        """End every track and visit."""
        self.tracker.clear()
        return self.counter.finish()

    def in_source_pixels(self, track: Track) -> Track:
        (across, down), (x, y, w, h), (speed_x, speed_y) = self._squeeze, track.box, track.velocity
        box, velocity = (across * x, down * y, across * w, down * h), (across * speed_x, down * speed_y)
        return track._replace(box=box, velocity=velocity, growth=down * track.growth)

    def describe(self, track: Track) -> Fields:
        """As a message holds it."""
        published = self.in_source_pixels(track)
        return {
            "id": track.id,
            "class": track.name,
            "box": [round(side, 1) for side in published.box],
            "velocity": [round(speed, 1) for speed in published.velocity],
            "score": round(track.score, 3),
            "state": "seen" if track.seen else "hidden",
        } | self.counter.layout.particulars(track)

    def _steadied(self, tracks: list[Track]) -> list[Track]:
        """Where they would be if the camera did not sway."""
        across, down = self.pose.offset.tolist()
        if not (across or down):
            return tracks
        return [track._replace(box=(track.box[0] - across, track.box[1] - down, *track.box[2:])) for track in tracks]

    def _unmasked(self, tracks: list[Track]) -> list[Track]:
        return [track for track in tracks if not self.counter.layout.is_masked(track)]
