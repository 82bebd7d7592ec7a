"""One followed object: where it may be, which entries are its own, and how far it is believed."""

import math
from typing import NamedTuple

import numpy as np

from codebook.boxes import Array
from codebook.jit import kernel
from codebook.picture import Picture
from tracker.core import entries, instance, particles
from tracker.core.gait import Gait
from tracker.core.settings import Settings
from tracker.core.sightings import Sightings
from tracker.core.smoother import Smoother

NOBODY = np.empty((0, 4))
PROBES = np.array([(x, y, 0, 0) for x in range(-2, 3) for y in range(-2, 3)]) * 0.08  # in heights
EVERY = np.ones(len(PROBES))
UNCONFIRMED = 0.34  # the weight of its evidence, beside a confirmed target's
BRIGHTER = 0.02  # a share above the usual adds no more than this
NEAR = 0.05  # the density at which a maximum is a rival
SHADOW = 0.02  # the least that colours can leave of the evidence for a target that was just seen


class Track(NamedTuple):
    id: int
    name: str  # of the class
    box: tuple[float, ...]  # left, top, width, height, in the picture's pixels
    velocity: tuple[float, ...]  # of the box's middle, in pixels a second
    growth: float  # of its height, in pixels a second
    score: float
    seen: bool  # false while it is hidden, and its box is a prediction


class Target:
    def __init__(
        self, box: Array, errors: Array, time: float, gait: Gait, settings: Settings, random: np.random.Generator
    ) -> None:
        self._settings, self._gait, self._random = settings, gait, random
        self.id = 0  # until it is confirmed
        self.born = time
        self.place(box, errors, time)
        self.score = self.mean_score = self.belief = 0.0
        self.moved = False
        self.exposed = 0.0  # for how long it has been unseen with nobody in front of it
        self.silenced = False  # by a user: it is followed, so that it is not born again, and never reported
        self.pinned: Array | None = None  # by a user: how their box lies to the one that the votes give
        self.forget()

    def place(self, box: Array, errors: Array, time: float) -> None:
        """Put it here, with nothing known of its speed."""
        self.box, self.measured_at, self.seen_at = box, time, time
        self.smoother = Smoother(box, errors, self._gait)
        self.cloud = particles.scatter(box, self._gait.at_birth, self._random)

    def forget(self) -> None:
        self.counts = np.zeros((2, entries.SIZE), np.float32)
        self.chances = np.full(entries.SIZE, 0.5, np.float32)  # that each entry is its own
        self.lessons = 0
        self.usual_share = self.colour_share = 0.0  # of its own maxima's votes, and of the colours in its last box

    def predict(self, time: float, elapsed: float, shift: Array, noise: Array) -> None:
        self.box = self.smoother.box(time - self.measured_at)
        particles.drift(self.cloud, self._gait.wander, noise, self.box[3], elapsed, shift, time - self.seen_at > 1)

    def evidence(self, seen: Sightings, hidden: bool) -> tuple[Array, Array]:
        """For each sighting, the odds that it is this target rather than that the target is unseen; and its share."""
        s = self._settings
        odds = particles.densities(self.cloud, self.box[3], seen.boxes, seen.variances)
        shares = instance.shares(self.chances, seen.votes, odds)
        gain, keenness = (1 if self.id else UNCONFIRMED) / s.unseen_density, s.keenness * (self.lessons > 1)
        weigh(odds, gain, seen.scores, seen.visible, shares, self.usual_share, keenness, s.strong * hidden)
        return odds, shares

    def update(self, boxes: Array, variances: Array, posterior: Array, noise: Array) -> None:
        particles.resample(self.cloud, self.box[3], boxes, variances, posterior, noise)

    def measure(self, box: Array, errors: Array, time: float) -> None:
        self.smoother.update(box, errors, time - self.measured_at)
        self.measured_at = self.seen_at = time
        self.box, self.exposed = self.smoother.box(0.0), 0.0

    def believe(self, score: float, octaves_short: float) -> None:
        s, self.score = self._settings, score
        self.mean_score += (score - self.mean_score) * (0.2 if self.mean_score else 1)
        doubt = (s.doubt_after if self.id else s.doubt_before) + s.doubt_if_small * max(0, octaves_short)
        self.belief = min(self.belief + score - doubt - s.doubt_if_still * (not self.moved), s.greatest_belief)

    def learn(self, seen: Sightings, k: int, posterior: Array, share: float, elapsed: float) -> None:
        """From a frame in which sighting `k` is surely this target."""
        if self.lessons:
            self.usual_share += (share - self.usual_share) * max(1 / self.lessons, 0.1)
        self.lessons += 1
        keep, labels = math.exp(-elapsed / self._settings.memory), instance.label(posterior)
        instance.count(self.counts, seen.votes, labels, seen.strong, seen.total, seen.beside[k], keep)
        instance.probabilities(self.counts, self.chances)
        self.colour_share = instance.shares(self.chances, seen.votes[k : k + 1, : entries.FIRST_SHAPE].copy(), EVERY)[0]

    def learn_colours(self, picture: Picture) -> None:
        """From its box alone, which a user has drawn."""
        votes, beside, _ = entries.colour_votes(*picture, self.box[None], NOBODY, entries.SIZE)
        instance.count(self.counts, votes, instance.label(EVERY[:1]), np.ones(1, bool), votes[0], beside[0], 0.0)
        instance.probabilities(self.counts, self.chances)
        self.lessons, self.colour_share = 1, instance.shares(self.chances, votes, EVERY)[0]

    def follow_colours(self, picture: Picture, time: float, noise: Array) -> None:
        """For something that the class's votes do not know: weigh nearby places by its own colours alone."""
        boxes = self.box + PROBES * self.box[3]
        shares = instance.shares(self.chances, entries.colour_votes(*picture, boxes, NOBODY, entries.SIZE)[0], EVERY)
        if shares.max() > 0.75 * self.colour_share:
            weights = np.exp(60 * (shares - shares.max()))
            box, errors = weights @ boxes / weights.sum(), np.full(2, 0.06)
            self.update(box[None], (errors[None] * box[3]) ** 2, EVERY[:1], noise)
            self.measure(box, errors, time)

    def rescale(self, factors: Array) -> None:
        self.smoother.rescale(factors)
        self.cloud *= factors[:, None, None]

    def track(self, name: str, time: float, seen: bool) -> Track:
        box, (across, down, _, growth) = self.smoother.box(time - self.measured_at), self.smoother.velocity.tolist()
        if self.pinned is not None:
            box = np.concatenate([box[:2] + self.pinned[:2] * box[2:], self.pinned[2:] * box[2:]])
        return Track(self.id, name, tuple(box.tolist()), (across, down), growth, self.score, seen)


@kernel
def weigh(
    odds: Array, gain: float, scores: Array, visible: Array, shares: Array, usual: float, keenness: float, least: float
) -> None:
    """Multiply the particles' densities by the instance votes. A target with a `least` score is a hidden one."""
    for k in range(len(odds)):  # a near neighbour that owns more of its entries raises the bar for the rest
        if odds[k] > NEAR and visible[k] > 0.9 and scores[k] > 0.5:
            usual = max(usual, shares[k] - BRIGHTER)
    for k in range(len(odds)):
        if odds[k] > 0:
            own = np.exp(keenness * min(shares[k] - usual, BRIGHTER) * np.sqrt(visible[k]))
            of_class = (scores[k] > least) * scores[k] ** 3 * (0.1 + 0.9 * visible[k]) ** 2
            odds[k] *= gain * of_class * (own if least else max(own, SHADOW))
