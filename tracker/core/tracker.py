"""Frames in, tracks out."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from codebook.boxes import Array, overlaps
from codebook.errors import InputError
from codebook.model import Model
from codebook.picture import Picture
from tracker.core.flock import Flock, boxes_of
from tracker.core.motion import Motion
from tracker.core.scene import Scene
from tracker.core.search import Search
from tracker.core.settings import Settings
from tracker.core.target import Target, Track
from tracker.core.voting_images import VotingImages, voting_images

SAME_OBJECT = 0.55  # the overlap at which targets of two classes are taken to be one thing


class Tracker:
    """The same frames, times and settings always give the same tracks."""

    def __init__(
        self, models: Sequence[Model], settings: Settings, scenes: dict[str, Scene] | None = None, seed: int = 0
    ) -> None:
        if not models or len({model.name for model in models}) < len(models):
            raise InputError("tracking needs at least one model, and no two for the same class")
        self._settings, self._random, ids = settings, np.random.default_rng(seed), count(1)
        self._flocks = [Flock(model, settings, ids, self._random) for model in models]
        self.scenes = {model.name: (scenes or {}).get(model.name) or Scene() for model in models}
        self._time: float | None = None
        self._slot = -np.inf  # when the latest analysed frame was due
        self._size = 0, 0

    def due(self, time: float) -> bool:
        """Whether a frame at this time should be analysed. Between such frames, `tracks` coasts."""
        return time - self._slot >= 0.95 / self._settings.rate

    def step(self, picture: Picture, time: float) -> list[Track]:
        """Analyse a frame. `time` is in seconds, and must grow."""
        elapsed = 0.1 if self._time is None else time - self._time
        period = 1 / self._settings.rate
        self._time, self._slot = time, self._slot + period if time - self._slot < 1.5 * period else time
        if (picture.width, picture.height) != self._size:
            self._resize(picture.width, picture.height)
        self._motion.observe(picture)
        for flock in self._flocks:
            flock.predict(time, elapsed, self._motion)
        for search, flocks in self._searches:
            known = [flock.seen for flock in self._flocks]
            wanted = self._settings.births or any(not len(flock.seen) for flock in flocks)
            candidates = search.candidates(picture, self._motion, known, elapsed * wanted, self._random)
            for flock, boxes in zip(flocks, candidates, strict=True):
                flock.update(picture, self._motion, boxes)
                self.scenes[flock.model.name].learn(flock.seen, picture.height, min(elapsed, 1.0))
        if len(self._flocks) > 1:
            self._settle_classes()
        for flock in self._flocks:
            flock.confirm_and_prune()
        return self.tracks(time)

    def tracks(self, time: float) -> list[Track]:
        """The tracks as they should be at a time not before the latest step."""
        return [track for flock in self._flocks for track in flock.tracks(time)]

    def alive(self) -> set[int]:
        """The ids that may yet be reported."""
        return {target.id for flock in self._flocks for target in flock.targets}

    def follow(self, picture: Picture, box: Array, time: float) -> int:
        """Follow what is in this box of the frame last analysed, whatever the model makes of it. Returns its id."""
        x, y = box[:2] + box[2:] / 2
        fits = min(box[2:]) >= 4 and max(box[2:]) <= 4 * max(picture.width, picture.height)
        if not (fits and 0 <= x < picture.width and 0 <= y < picture.height):
            raise InputError(
                f"the box must be at least 4 pixels across, and lie in the {picture.width}x{picture.height} picture"
            )
        nearest = max(self._flocks, key=lambda flock: overlaps(box[None], flock.seen).max(initial=0))
        return nearest.pin(picture, box, time)

    def drop(self, track: int) -> bool:
        """End a track, and let nothing start again on its object while that stays in view."""
        found = [target for flock in self._flocks for target in flock.targets if target.id == track > 0]
        for target in found:
            target.id, target.silenced, target.pinned = 0, True, None
        return bool(found)

    def clear(self) -> None:
        for flock in self._flocks:
            flock.targets.clear()

    @property
    def thumbnail(self) -> Array:
        return self._motion.thumbnail

    def voting_images(self, picture: Picture, track: int = 0) -> VotingImages:
        """For one track, or with 0 for the oldest that is reported."""
        track = track or min((each.id for each in self.tracks(self._time or 0.0)), default=0)
        owners = ((flock, t) for flock in self._flocks for t in flock.targets if t.id == track > 0)
        flock, target = next(owners, (self._flocks[0], None))
        return voting_images(flock.model, picture, target, self._settings)

    def _resize(self, width: int, height: int) -> None:
        """Models with one descriptor share a search, so that its patches are described once."""
        groups: dict[bytes, list[Flock]] = {}
        for flock in self._flocks:
            groups.setdefault(flock.model.descriptor.graph, []).append(flock)
            for target in flock.targets:
                target.rescale(np.array([width, height]) / self._size)
        self._size, self._motion, self._searches = (width, height), Motion(width, height), []
        for flocks in groups.values():
            sought = [(flock.model, self.scenes[flock.model.name]) for flock in flocks]
            self._searches.append((Search(sought, width, height, self._settings), flocks))

    def _settle_classes(self) -> None:
        """One object gets one class: that of the target which was confirmed, or else which scores higher."""
        seen = [(flock, target) for flock in self._flocks for target in flock.targets if target.seen_at == self._time]
        boxes = boxes_of([target for _, target in seen])

        def rank(target: Target) -> tuple[bool, bool, float]:
            return target.pinned is not None, bool(target.id), target.mean_score

        for i, j in np.argwhere(np.triu(overlaps(boxes, boxes) > SAME_OBJECT, 1)).tolist():
            if seen[i][0] is not seen[j][0]:
                loser = min(seen[i][1], seen[j][1], key=rank)
                loser.belief = loser.belief - 1 if loser.id else min(loser.belief, 0.0)
