"""One followed object: where it may be, which entries are its own, and how far it is believed."""

import math
from typing import NamedTuple

import numpy as np

from codebook.boxes import Array
from codebook.picture import Picture
from tracker.core import instance, particles
from tracker.core.settings import Settings
from tracker.core.sightings import Sightings
from tracker.core.smoother import Smoother

NOBODY = np.empty((0, 4))
PROBES = np.array([(x / 2, y / 2, 0, 0) for x in range(-2, 3) for y in range(-2, 3)])


class Track(NamedTuple):
    id: int
    name: str  # of the class
    box: tuple[float, ...]  # left, top, width, height, in the picture's pixels
    velocity: tuple[float, ...]  # of the box's middle, in pixels a second
    growth: float  # of its height, in pixels a second
    score: float
    seen: bool  # false while it is hidden, and its box is a prediction


class Target:
    def __init__(self, box: Array, errors: Array, time: float, settings: Settings, random: np.random.Generator) -> None:
        s = self._settings = settings
        self.id = 0  # until it is confirmed
        self.box = box
        self.smoother = Smoother(box, errors, s)
        self.cloud = particles.scatter(box, np.array([[0.04, s.speed], [0.04, s.speed * s.vert]]), random)
        self._spread = np.array([[s.wander, s.accel], [s.wander, s.accel * s.vert]])
        self.counts = np.zeros((2, instance.SIZE), np.float32)  # of votes for this target, and for others
        self.voted_at = self.born = self.measured_at = self.seen_at = time
        self.score = self.belief = 0.0
        self.moved = False
        self.exposed = 0.0  # for how long it has been unseen with nobody in front of it
        self.usual_share = 0.0
        self.colour_share = 0.0
        self.lessons = 0
        self.mean_score = 0.0
        self.silenced = False  # by a user: it is followed, so that it is not born again, and never reported
        self.pinned: Array | None = None  # by a user: how their box lies to the one that the votes give

    def predict(self, time: float, elapsed: float, shift: Array, noise: Array) -> None:
        self.box = self.smoother.box(time - self.measured_at)
        drag = 0.0 if time - self.seen_at < 1 else 1 / self._settings.drag
        particles.drift(self.cloud, noise, self._spread, self.box[3], elapsed, shift, drag)

    def colour_shares(self, picture: Picture, boxes: Array) -> Array:
        votes, _ = instance.colour_votes(*picture, boxes, NOBODY, instance.FIRST_SHAPE)
        return instance.shares(self.counts, votes, np.ones(len(boxes)), self._settings.mode, self._settings.eps)

    def evidence(self, seen: Sightings, lost: bool) -> tuple[Array, Array]:
        """For each sighting, the odds that it is this target rather than that the target is unseen; and its share."""
        s = self._settings
        odds = particles.densities(self.cloud, self.box[3], seen.boxes, seen.variances, s.size_err)
        shares = instance.shares(self.counts, seen.votes, odds, s.mode, s.eps) if s.adapt else odds
        keen = s.keen if s.adapt and self.lessons > 1 else 0.0
        weigh(
            odds,
            seen.scores,
            seen.visible,
            shares,
            self.usual_share,
            keen,
            s.cap,
            s.power,
            s.vis,
            s.refind if lost else 0.0,
            (1 if self.id else s.tent) / s.miss,
        )
        return odds, shares

    def update(self, seen: Sightings, k: int, posterior: Array, time: float, noise: Array) -> None:
        particles.resample(self.cloud, self.box[3], seen.boxes, seen.variances, posterior, noise)
        self.smoother.update(seen.boxes[k], seen.errors[k], time - self.measured_at)
        self.measured_at = self.seen_at = time
        self.box, self.exposed = self.smoother.box(0.0), 0.0
        self.believe(seen.scores[k])

    def believe(self, score: float) -> None:
        s, self.score = self._settings, float(score)
        self.mean_score += (self.score - self.mean_score) * (0.2 if self.mean_score else 1)
        doubt = s.doubt2 if self.id else s.doubt
        self.belief = min(self.belief + self.score - doubt - (0 if self.moved else s.still), s.trust)

    def learn(self, seen: Sightings, k: int, others: Array, share: float, elapsed: float) -> None:
        s = self._settings
        if self.lessons:
            self.usual_share += (share - self.usual_share) * max(1 / self.lessons, 0.1)
        self.lessons += 1
        instance.count(self.counts, seen.votes[k], others, seen.beside[k], math.exp(-elapsed / s.memory), s.bg)

    def forget(self) -> None:
        self.counts[:], self.lessons, self.colour_share = 0, 0, 0.0

    def track(self, name: str, time: float, seen: bool) -> Track:
        box, (across, down, _, growth) = self.smoother.box(time - self.measured_at), self.smoother.velocity.tolist()
        if self.pinned is not None:
            box = np.r_[box[:2] + self.pinned[:2] * box[2:], self.pinned[2:] * box[2:]]
        return Track(self.id, name, tuple(box.tolist()), (across, down), growth, self.score, seen)

    def rescale(self, factors: Array) -> None:
        self.smoother.rescale(factors)
        self.cloud *= factors[:, None, None]

    def follow_colours(self, picture: Picture, time: float, noise: Array) -> None:
        """Where the class's votes fail, weigh places near the prediction by the target's own colours alone."""
        s = self._settings
        boxes = self.box + PROBES * s.c_span * self.box[3]
        shares = self.colour_shares(picture, boxes)
        if shares.max() > self.colour_share - s.c_gap:
            weights = np.exp(s.c_keen * (shares - shares.max()))
            box, errors = weights @ boxes / weights.sum(), np.full(2, s.c_err)
            particles.resample(self.cloud, self.box[3], box[None], (errors[None] * box[3]) ** 2, np.ones(1), noise)
            self.smoother.update(box, errors, time - self.measured_at)
            self.measured_at = self.seen_at = time
            self.box, self.exposed = self.smoother.box(0.0), 0.0


from codebook.jit import kernel  # noqa


@kernel
def weigh(odds, scores, visible, shares, usual, keen, cap, power, vis, least, gain):
    for k in range(len(odds)):
        if odds[k] > 0:
            odds[k] *= gain * (scores[k] > least) * scores[k] ** power * (0.1 + 0.9 * visible[k]) ** vis
            odds[k] *= np.exp(keen * min(shares[k] - usual, cap) * np.sqrt(visible[k]))
