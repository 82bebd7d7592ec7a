"""Frames in, tracks out."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count

import numpy as np

from codebook.arrays import Box, Boxes
from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.picture import Picture
from tracker.core.background import Background
from tracker.core.frame_difference import FrameDifference
from tracker.core.known_places import KnownPlaces
from tracker.core.scale_prior import ScalePrior
from tracker.core.search import Search, Sought
from tracker.core.settings import Settings
from tracker.core.target import NO_BOXES, State, Target, Track, boxes_of
from tracker.core.target_set import TargetSet
from tracker.core.tuning import Tuning
from tracker.core.voting_images import VotingImages, voting_images

SAME_OBJECT = 0.55  # the IoU at which targets of two classes are taken to be one thing
RIDING = ({"person", "cycle"},)  # classes that may share a box, as two things


class Tracker:
    """The same frames, times and settings always give the same tracks."""

    def __init__(
        self,
        models: Sequence[Model],
        settings: Settings,
        priors: dict[str, ScalePrior] | None = None,
        tunings: Mapping[str, Tuning] | None = None,
        first_id: int = 1,
        seed: int = 0,
    ) -> None:
        self._settings, self._random, self._ids = settings, np.random.default_rng(seed), count(first_id)
        self._sets: list[TargetSet] = []
        self.priors = dict(priors or {})
        self._background = Background()
        self._time: float | None = None
        self._slot = -np.inf  # when the latest analysed frame was due
        self._size = 0, 0
        self.adopt(models, tunings or {})
        self.attend_to({})

    def adopt(self, models: Sequence[Model], tunings: Mapping[str, Tuning]) -> None:
        """Go on with these models. A class that stays keeps its targets and its tuning."""
        if not models or len({model.name for model in models}) < len(models):
            raise InputError("tracking needs at least one model, and no two for the same class")
        old, self._sets = {targets.model.name: targets for targets in self._sets}, []
        for model in models:
            tuned = tunings.get(model.name, Tuning()).applied_to(self._settings)
            targets = old.get(model.name) or TargetSet(model, tuned, self._ids, self._random)
            targets.model = model
            self._sets.append(targets)
            self.priors.setdefault(model.name, ScalePrior())
        self._searches: list[tuple[Search, list[TargetSet]]] = []

    def attend_to(self, places: Mapping[str, Boxes]) -> None:
        """Look often at these boxes, where each class is known to turn up. They are in fractions of the picture."""
        self._places = KnownPlaces(places)

    def due(self, time: float) -> bool:
        """Whether a frame at this time should be analysed. Between such frames, `tracks` coasts."""
        return time - self._slot >= 0.95 / self._settings.rate

    def step(self, picture: Picture, time: float) -> list[Track]:
        """Analyse a frame. `time` is in seconds, and must grow."""
        elapsed = self._advance(time)
        if (picture.width, picture.height) != self._size:
            self._resize(picture.width, picture.height)
        self._searches = self._searches or self._plan_searches()
        self._places.advance(elapsed)
        self.difference.observe(picture)
        for targets in self._sets:
            targets.predict(time, elapsed, self.difference)
        self._background.observe(self.difference, np.concatenate([each.sure_boxes for each in self._sets]), elapsed)
        for search, sets in self._searches:
            for targets, candidates in zip(sets, self._search(search, sets, picture, elapsed), strict=True):
                targets.update(picture, self._background, candidates)
                self.priors[targets.model.name].learn(targets.seen_boxes, picture.height, min(elapsed, 1.0))
        if len(self._sets) > 1:
            self._settle_classes()
        for targets in self._sets:
            targets.confirm_and_end()
        return self.tracks(time)

    def tracks(self, time: float) -> list[Track]:
        """The tracks as they should be at a time not before the latest step."""
        return [track for targets in self._sets for track in targets.tracks(time)]

    def alive(self) -> set[int]:
        """The ids that may yet be reported."""
        return {target.id for _, target in self._confirmed()}

    def covered(self) -> set[int]:
        """The ids of those that are unseen because another target is in front of them."""
        return {
            each.id for targets, each in self._confirmed() if not targets.seen_now(each) and targets.is_covered(each)
        }

    def follow(self, picture: Picture, box: Box, time: float) -> int:
        """Follow what is in this box of the frame last analysed, whatever the model makes of it. Returns its id."""
        x, y = box[:2] + box[2:] / 2
        fits = min(box[2:]) >= 4 and max(box[2:]) <= 4 * max(picture.width, picture.height)
        if not (fits and 0 <= x < picture.width and 0 <= y < picture.height):
            width, height = picture.source_size
            raise InputError(f"the box must be at least 4 pixels across, and lie in the {width}x{height} picture")
        nearest = max(self._sets, key=lambda targets: pairwise_iou(box[None], targets.seen_boxes).max(initial=0))
        return nearest.choose(picture, box, time)

    def drop(self, track: int) -> bool:
        """End a track, and let nothing start again on its object while that stays in view."""
        found = [target for _, target in self._confirmed() if target.id == track]
        for target in found:
            target.state, target.chosen = State.DROPPED, None
        return bool(found)

    def end(self, tracks: Collection[int]) -> None:
        """Unlike a dropped track's object, theirs may start a track again."""
        for targets in self._sets:
            targets.targets = [target for target in targets.targets if target.id not in tracks]

    def clear(self) -> None:
        for targets in self._sets:
            targets.targets.clear()

    def voting_images(self, picture: Picture, track: int = 0) -> VotingImages:
        """For one track, or with 0 for the oldest that is reported."""
        track = track or min((each.id for each in self.tracks(self._time or 0.0)), default=0)
        found = ((targets, target) for targets, target in self._confirmed() if target.id == track)
        targets, target = next(found, (self._sets[0], None))
        return voting_images(targets.model, picture, target)

    def _confirmed(self) -> list[tuple[TargetSet, Target]]:
        return [(targets, each) for targets in self._sets for each in targets.targets if each.state is State.CONFIRMED]

    def _advance(self, time: float) -> float:
        """Returns the time since the last step. Slots keep an even pace, unless a frame is very late."""
        elapsed, period = 0.1 if self._time is None else time - self._time, 1 / self._settings.rate
        self._time, self._slot = time, self._slot + period if time - self._slot < 1.5 * period else time
        return elapsed

    def _search(self, search: Search, sets: list[TargetSet], picture: Picture, elapsed: float) -> list[Boxes]:
        """Candidates for each set. Without births, only a lost target needs any."""
        if not self._settings.births and all(len(targets.seen_boxes) for targets in sets):
            return [NO_BOXES] * len(sets)
        known = self._seen_boxes()
        found = search.candidates(picture, self.difference, self._background, known, elapsed, self._random)
        return [
            self._places.added_to(boxes, targets.model.name, self._size, known)
            for targets, boxes in zip(sets, found, strict=True)
        ]

    def _seen_boxes(self) -> Boxes:
        return np.concatenate([targets.seen_boxes for targets in self._sets])

    def _resize(self, width: int, height: int) -> None:
        for targets in self._sets:
            for target in targets.targets:
                target.rescale(np.array([width, height]) / self._size)
        self._size, self.difference, self._searches = (width, height), FrameDifference(width, height), []

    def _plan_searches(self) -> list[tuple[Search, list[TargetSet]]]:
        """Models with one descriptor share a search, so that its patches are described once."""
        groups: dict[bytes, list[TargetSet]] = {}
        for targets in self._sets:
            groups.setdefault(targets.model.descriptor.graph, []).append(targets)
        searches = []
        for sets in groups.values():
            sought = [Sought(each.model, self.priors[each.model.name], each.settings.weak) for each in sets]
            searches.append((Search(sought, *self._size, self.difference, self._settings), sets))
        return searches

    def _settle_classes(self) -> None:
        """One object gets one class: that of the target which was confirmed, or else which scores higher."""
        seen = [(targets, target) for targets in self._sets for target in targets.targets if targets.seen_now(target)]
        boxes = boxes_of([target for _, target in seen])

        def rank(target: Target) -> tuple[bool, bool, float]:
            return target.chosen is not None, target.state is State.CONFIRMED, target.mean_score

        for i, j in np.argwhere(np.triu(pairwise_iou(boxes, boxes) > SAME_OBJECT, 1)).tolist():
            if seen[i][0] is not seen[j][0] and {seen[i][0].model.name, seen[j][0].model.name} not in RIDING:
                loser = min(seen[i][1], seen[j][1], key=rank)
                loser.confidence = loser.confidence - 1 if loser.state is State.CONFIRMED else min(loser.confidence, 0)
