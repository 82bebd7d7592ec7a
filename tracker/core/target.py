"""One followed object: where it may be, which entries are its own, and how far it is trusted."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Box, Boxes, Errors, Vector
from codebook.detection.model import Model
from codebook.detection.object_class import ObjectClass
from tracker.core import particles
from tracker.core.instance import InstanceModel
from tracker.core.motion_model import MOTION_MODELS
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
    kind: str | None = None  # within its class, if the model tells any apart


class State(Enum):
    TENTATIVE = auto()  # not yet reported
    CONFIRMED = auto()
    DROPPED = auto()  # by a user: it is followed, so that it is not born again, but never reported
    ENDED = auto()


class Target:
    def __init__(self, box: Box, errors: Errors, time: float, model: Model, random: np.random.Generator) -> None:
        self.motion_model, self._random = MOTION_MODELS[model.object_class.motion], random
        self.state = State.TENTATIVE
        self.id = 0  # given when it is confirmed
        self.born = time
        self.restart_at(box, errors, time)
        self.instance = InstanceModel(model.descriptor.bits)
        self.score = self.mean_score = 0.0  # of its latest detection, and of its recent ones
        self.confidence = 0.0
        self.support, self.verified_at = 0.0, time  # by the exemplars
        self.has_moved = False
        self.detections = 0
        self.kind_evidence: Array | None = None  # by kind, the sum of its probabilities in earlier detections
        self.exposed = 0.0  # for how long it has been unseen with nobody in front of it
        self.chosen: Box | None = None  # a user's box, as offsets and sides relative to the one that the votes give

    @property
    def is_of_no_class(self) -> bool:
        """A user chose it, and the class's votes did not know it."""
        return self.chosen is not None and not self.mean_score

    def restart_at(self, box: Box, errors: Errors, time: float) -> None:
        """With nothing known of its speed."""
        self.box = box
        self.measured_at = time  # when a box last corrected it
        self.seen_at = time  # when it was last found, perhaps only by a glance at its colours
        self.smoother = Smoother(box, errors, self.motion_model)
        self.cloud = particles.scatter(box, self.motion_model.at_birth, self._random)

    def predict(self, time: float, elapsed: float, camera_shift: Vector, noise: particles.Noise) -> None:
        self.box = self.smoother.box(time - self.measured_at)
        slowing = time - self.seen_at > SLOWING_AFTER
        particles.drift(self.cloud, self.motion_model.wander, noise, self.box[3], elapsed, camera_shift, slowing)

    def resample(self, boxes: Boxes, variances: Array, posterior: Array) -> None:
        noise = particles.draw_noise(1, self._random)[0]
        particles.resample(self.cloud, self.box[3], boxes, variances, posterior, noise)

    def startle(self, box: Box, elapsed: float) -> None:
        """It has turned up here, against its course, so both filters become as unsure as at a birth."""
        velocity = self.smoother.velocity[:2] + (box[:2] + box[2:] / 2 - self.box[:2] - self.box[2:] / 2) / elapsed / 2
        self.cloud = particles.scatter(box, self.motion_model.at_birth, self._random)
        self.cloud[:, particles.VELOCITY] = self.cloud[:, particles.VELOCITY] / 2 + velocity[:, None]
        self.smoother.doubt()

    def correct(self, box: Box, errors: Errors, time: float) -> None:
        self.smoother.update(box, errors, time - self.measured_at)
        self.measured_at = self.seen_at = time
        self.box, self.exposed = self.smoother.box(0.0), 0.0

    def add_score(self, score: float, adjustment: float, settings: Settings) -> None:
        self.score, self.detections = score, self.detections + 1
        self.mean_score = self.mean_score + 0.2 * (score - self.mean_score) if self.mean_score else score
        penalty = settings.penalty_confirmed if self.state is State.CONFIRMED else settings.penalty_tentative
        if not self.has_moved:
            penalty += settings.penalty_if_still
        self.confidence = min(self.confidence + score + adjustment - penalty, settings.greatest_confidence)

    def rescale(self, factors: Vector) -> None:
        self.smoother.rescale(factors)
        self.cloud *= factors[:, None, None]

    def track(self, object_class: ObjectClass, time: float, seen: bool) -> Track:
        box, (across, down, _, growth) = self.smoother.box(time - self.measured_at), self.smoother.velocity.tolist()
        if self.chosen is not None:
            box = np.concatenate([box[:2] + self.chosen[:2] * box[2:], self.chosen[2:] * box[2:]])
        kind = None if self.kind_evidence is None else object_class.kinds[int(self.kind_evidence.argmax())]
        return Track(self.id, object_class.name, tuple(box.tolist()), (across, down), growth, self.score, seen, kind)


def boxes_of(targets: list[Target]) -> Boxes:
    return np.array([target.box for target in targets]) if targets else NO_BOXES
