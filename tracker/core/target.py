"""One followed object: where it may be, which entries are its own, and how far it is trusted."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Box, Boxes, Errors, Vector
from tracker.core import particles
from tracker.core.instance import InstanceModel
from tracker.core.motion_model import MotionModel
from tracker.core.settings import Settings
from tracker.core.smoother import Smoother

NO_BOXES = np.empty((0, 4))
SLOWING_AFTER = 1.0  # seconds unseen, from which a target is expected to lose speed


class Track(NamedTuple):
    id: int
    name: str  # of the class
    box: tuple[float, ...]  # left, top, width, height, in the picture's pixels
    velocity: tuple[float, ...]  # of the box's middle, in pixels a second
    growth: float  # of its height, in pixels a second
    score: float
    seen: bool  # false while it is hidden, and its box is a prediction


class State(Enum):
    TENTATIVE = auto()  # not yet reported
    CONFIRMED = auto()
    DROPPED = auto()  # by a user: it is followed, so that it is not born again, but never reported
    ENDED = auto()


class Target:
    def __init__(self, box: Box, errors: Errors, time: float, model: MotionModel, random: np.random.Generator) -> None:
        self._model, self._random = model, random
        self.state = State.TENTATIVE
        self.id = 0  # given when it is confirmed
        self.born = time
        self.restart_at(box, errors, time)
        self.instance = InstanceModel()
        self.score = self.mean_score = 0.0  # of its latest detection, and of its recent ones
        self.confidence = 0.0
        self.has_moved = False
        self.exposed = 0.0  # for how long it has been unseen with nobody in front of it
        self.chosen: Box | None = None  # a user's box, as offsets and sides relative to the one that the votes give

    def restart_at(self, box: Box, errors: Errors, time: float) -> None:
        """With nothing known of its speed."""
        self.box = box
        self.measured_at = time  # when a box last corrected it
        self.seen_at = time  # when it was last found, perhaps only by a glance at its colours
        self.smoother = Smoother(box, errors, self._model)
        self.cloud = particles.scatter(box, self._model.at_birth, self._random)

    def predict(self, time: float, elapsed: float, camera_shift: Vector, noise: particles.Noise) -> None:
        self.box = self.smoother.box(time - self.measured_at)
        slowing = time - self.seen_at > SLOWING_AFTER
        particles.drift(self.cloud, self._model.wander, noise, self.box[3], elapsed, camera_shift, slowing)

    def resample(self, boxes: Boxes, variances: Array, posterior: Array, noise: particles.Noise) -> None:
        particles.resample(self.cloud, self.box[3], boxes, variances, posterior, noise)

    def correct(self, box: Box, errors: Errors, time: float) -> None:
        self.smoother.update(box, errors, time - self.measured_at)
        self.measured_at = self.seen_at = time
        self.box, self.exposed = self.smoother.box(0.0), 0.0

    def add_score(self, score: float, adjustment: float, settings: Settings) -> None:
        self.score = score
        self.mean_score = self.mean_score + 0.2 * (score - self.mean_score) if self.mean_score else score
        penalty = settings.penalty_confirmed if self.state is State.CONFIRMED else settings.penalty_tentative
        if not self.has_moved:
            penalty += settings.penalty_if_still
        self.confidence = min(self.confidence + score + adjustment - penalty, settings.greatest_confidence)

    def rescale(self, factors: Vector) -> None:
        self.smoother.rescale(factors)
        self.cloud *= factors[:, None, None]

    def track(self, name: str, time: float, seen: bool) -> Track:
        box, (across, down, _, growth) = self.smoother.box(time - self.measured_at), self.smoother.velocity.tolist()
        if self.chosen is not None:
            box = np.concatenate([box[:2] + self.chosen[:2] * box[2:], self.chosen[2:] * box[2:]])
        return Track(self.id, name, tuple(box.tolist()), (across, down), growth, self.score, seen)


def boxes_of(targets: list[Target]) -> Boxes:
    return np.array([target.box for target in targets]) if targets else NO_BOXES
