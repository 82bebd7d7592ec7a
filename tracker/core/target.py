"""One followed object: where it may be, which entries are its own, and how far it is trusted."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Box, Boxes, Errors, Vector
from codebook.detection.model import Model
from codebook.detection.object_class import ObjectClass
from tracker.core import particles
from tracker.core.instance import InstanceModel
from tracker.core.motion_model import MOTION_MODELS
from tracker.core.patch_votes import OwnImage
from tracker.core.settings import Settings
from tracker.core.smoother import Smoother

NO_BOXES = np.empty((0, 4))
SETTLED, AT_REST = 10, 0.08  # detections; heights a second
HIDDEN_WANDER = 0.7  # of the usual, or a hidden target's cloud would soon spread over strangers
LAUNCHED = 0.5  # of the doubt about a new one's velocity, once that has been measured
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
        self.image: OwnImage | None = None  # the latest that weighed its particles
        self.score = self.mean_score = 0.0  # of its latest detection, and of its recent ones
        self.confidence = 0.0
        self.support, self.verified_at = 0.0, time  # by the exemplars
        self.is_hidden = False  # it was unseen in the last frame, and for too long to have been merely missed
        self.detections = 0
        self.kind_evidence: Array | None = None  # by kind, the sum of its probabilities in earlier detections
        self.exposed = 0.0  # for how long it has been unseen with nobody in front of it
        self.chosen: Box | None = None  # a user's box, as offsets and sides relative to the one that the votes give

    @property
    def is_of_no_class(self) -> bool:
        """A user chose it, and the class's votes did not know it."""
        return self.chosen is not None and not self.mean_score

    @property
    def velocity(self) -> Vector:
        """Of its middle, by the particles."""
        return particles.moments(self.cloud)[:, particles.MEAN_VELOCITY]

    @property
    def is_at_rest(self) -> bool:
        """It is known to stand still, so what passes over it is more likely another than itself with new looks."""
        speed = math.hypot(*self.velocity.tolist())
        return self.detections > SETTLED and bool(speed < AT_REST * self.box[3])

    def restart_at(self, box: Box, errors: Errors, time: float) -> None:
        """With nothing known of its speed."""
        self.smoother = Smoother(box, errors, time, self.motion_model)
        self.box, self._size_variance = box, (2 * errors) ** 2
        self.settle(particles.scatter(box, self.motion_model.at_birth, self._random), time)

    def launch(self, velocity: Vector) -> None:
        """It was born with this velocity, which leaves both filters less unsure."""
        self.cloud[:, particles.VELOCITY] = LAUNCHED * self.cloud[:, particles.VELOCITY] + velocity[:, None]
        self.smoother.launch(velocity, LAUNCHED * self.motion_model.first_rates[:2])

    def predict(self, time: float, elapsed: float, camera_shift: Vector, noise: particles.Noise) -> None:
        slowing = time - self.seen_at > SLOWING_AFTER
        wander = self.motion_model.wander * (HIDDEN_WANDER if self.is_hidden else 1.0)
        particles.drift(self.cloud, wander, noise, self.box[3], elapsed, camera_shift, slowing)
        self.box = particles.box_at(self.cloud, self.box[2:])

    def noise(self) -> particles.Noise:
        return np.asarray(particles.draw_noise(1, self._random)[0])

    def resize(self, size: Vector, errors: Errors, time: float) -> None:
        """A mean of its detections' sizes, in which the recent and the exact count most. Each side has two edges."""
        self._size_variance += (time - self.measured_at) * self.motion_model.resizing**2
        share = self._size_variance / (self._size_variance + (2 * errors) ** 2)
        self._size_variance *= 1 - share
        self.box = particles.box_at(self.cloud, self.box[2:] + share * (size - self.box[2:]))

    def settle(self, posterior: particles.Cloud, time: float) -> None:
        """The posterior's mean is its position."""
        self.cloud, self.exposed = posterior, 0.0
        self.box = self.last_box = particles.box_at(posterior, self.box[2:])
        self.measured_at = time  # when votes last weighed its particles
        self.seen_at = time  # when it was last found, perhaps only by a glance at its colours

    def startle(self, box: Box, errors: Errors, time: float) -> None:
        """It has turned up here, against its course, so both filters become as unsure as at a birth."""
        miss = box[:2] + box[2:] / 2 - self.box[:2] - self.box[2:] / 2
        velocity = self.velocity + miss / (time - self.measured_at) / 2
        self.box, cloud = box, particles.scatter(box, self.motion_model.at_birth, self._random)
        cloud[:, particles.VELOCITY] = cloud[:, particles.VELOCITY] / 2 + velocity[:, None]
        self.settle(cloud, time)
        self.smoother.doubt()
        self.smoother.update(box, errors, time)

    def add_score(self, score: float, adjustment: float, settings: Settings) -> None:
        self.score, self.detections = score, self.detections + 1
        self.mean_score = self.mean_score + 0.2 * (score - self.mean_score) if self.mean_score else score
        needed = settings.keeping_score if self.state is State.CONFIRMED else settings.birth_score
        self.confidence = min(self.confidence + score + adjustment - needed, settings.greatest_confidence)

    def rescale(self, factors: Vector) -> None:
        self.smoother.rescale(factors)
        self.cloud *= factors[:, None, None]
        self.box, self.last_box, self.image = self.box * np.tile(factors, 2), self.last_box * np.tile(factors, 2), None

    def track(self, object_class: ObjectClass, time: float, seen: bool) -> Track:
        box, (across, down, _, growth) = self.smoother.box(time), self.smoother.velocity.tolist()
        if self.chosen is not None:
            box = np.concatenate([box[:2] + self.chosen[:2] * box[2:], self.chosen[2:] * box[2:]])
        kind = None if self.kind_evidence is None else object_class.kinds[int(self.kind_evidence.argmax())]
        return Track(self.id, object_class.name, tuple(box.tolist()), (across, down), growth, self.score, seen, kind)


def boxes_of(targets: list[Target]) -> Boxes:
    return np.array([target.box for target in targets]) if targets else NO_BOXES
