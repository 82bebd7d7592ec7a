"""The targets of one class, from birth to end."""

import math
from collections.abc import Iterator

import numpy as np

from codebook.boxes import Array, overlaps, scale_of, shared_area
from codebook.errors import InputError
from codebook.jit import kernel
from codebook.model import Model
from codebook.picture import Picture
from tracker.core import entries, instance, particles
from tracker.core.association import assign, earlier_self, find_again
from tracker.core.gait import gait_of
from tracker.core.motion import Motion
from tracker.core.search import smallness
from tracker.core.settings import Settings
from tracker.core.sightings import Sightings, look
from tracker.core.target import EVERY, NOBODY, Target, Track

MAX_TARGETS = 256
APART = 0.3  # nothing is born that overlaps a seen target by more
MOVING = 0.15  # the share of a box that must change
COVERED, BURIED = 0.4, 0.7  # how much of a box others must hide to excuse a miss, and to make a look pointless
ENOUGH_PIXELS = 0.85  # of a usual object's size, at the finest scale
GLANCE_SLACK = 0.1  # of instance share
UNBELIEVED, NEVER_BELIEVED = -0.5, -0.2  # the beliefs at which a confirmed target ends, and an unconfirmed one


def boxes_of(targets: list[Target]) -> Array:
    return np.array([target.box for target in targets]) if targets else NOBODY


class Flock:
    def __init__(self, model: Model, settings: Settings, ids: Iterator[int], random: np.random.Generator) -> None:
        self.model, self._settings, self._ids, self._random = model, settings, ids, random
        self._gait = gait_of(model.subject)
        self.targets: list[Target] = []
        self.seen = NOBODY  # the boxes of those that were seen in the latest frame
        self._last = self._time = self._elapsed = 0.0
        self._size = 0, 0

    def predict(self, time: float, elapsed: float, motion: Motion) -> None:
        self._last, self._time, self._elapsed = self._time, time, elapsed
        self._noise = particles.noise(len(self.targets), self._random)
        for target, noise in zip(self.targets, self._noise, strict=True):
            if motion.panning:
                target.smoother.shift(motion.shift)
            if motion.relit:
                target.forget()
            target.predict(time, elapsed, motion.shift, noise[0])
        self.seen = boxes_of([target for target in self.targets if target.seen_at == self._last])

    def update(self, picture: Picture, motion: Motion, candidates: Array) -> None:
        s, time, self._size = self._settings, self._time, (picture.width, picture.height)
        watched = [t for t in self.targets if self._worth_a_look(t)]
        watched = self._glance(picture, watched) if s.adapt else watched
        if watched or len(candidates):
            seen = look(self.model, picture, np.concatenate([boxes_of(watched), candidates]), s)
            unclaimed = self._follow(seen, motion)
            for target in watched:  # what a user chose is sought everywhere, since no birth would bring it back
                lost = target.pinned is not None and time - target.seen_at > 0.5
                if lost and (found := find_again(target, seen, unclaimed)) is not None:
                    target.place(seen.boxes[found], seen.errors[found], time)
                    unclaimed[found] = False
            self.seen = boxes_of([target for target in self.targets if target.seen_at == time])
            for k in (unclaimed & (seen.scores > s.birth_score)).nonzero()[0].tolist() if s.births else ():
                self._try_birth(seen, k, motion)
        for target, noise in zip(self.targets, self._noise, strict=False):
            if target.pinned is not None and not target.mean_score:
                target.follow_colours(picture, time, noise[1])

    def _worth_a_look(self, target: Target) -> bool:
        if target.seen_at == self._last or target.pinned is not None:
            return True
        return self._time - target.seen_at < self._settings.watch and covered(target.box, self.seen) < BURIED

    def _glance(self, picture: Picture, watched: list[Target]) -> list[Target]:
        """A lone target whose own entries still vote at its predicted box needs no close-up. Returns the others."""
        recent = self._time - self._settings.glance * 1.01
        steady = [
            t
            for t in watched
            if t.measured_at > recent
            and t.seen_at == self._last
            and t.lessons > 5
            and t.score > self._settings.glance_score
        ]
        if steady:
            boxes = boxes_of(steady)
            lone = alone(boxes, boxes_of(watched))
            votes = entries.colour_votes(*picture, boxes[lone], NOBODY, entries.FIRST_SHAPE)[0]
            for n, target in enumerate(t for t, is_lone in zip(steady, lone.tolist(), strict=True) if is_lone):
                if instance.shares(target.chances, votes[n : n + 1], EVERY)[0] > target.colour_share - GLANCE_SLACK:
                    target.seen_at = self._time
        return [target for target in watched if target.seen_at < self._time]

    def _follow(self, seen: Sightings, motion: Motion) -> Array:
        """Weigh each target's particles by its instance votes, and learn from the posterior. Returns what is left."""
        if not self.targets or not len(seen.boxes):
            return np.ones(len(seen.boxes), bool)
        odds, shares = np.zeros((2, len(self.targets), len(seen.boxes)))
        for i, target in enumerate(self.targets):
            if target.seen_at < self._time:
                odds[i], shares[i] = target.evidence(seen, hidden=target.seen_at < self._last)
        chosen, owners, posteriors = assign(odds)
        for i, (target, k) in enumerate(zip(self.targets, chosen.tolist(), strict=True)):
            if k >= 0:
                target.update(seen.boxes, seen.variances, posteriors[i], self._noise[i, 1])
                target.measure(seen.boxes[k], seen.errors[k], self._time)
                self._credit(target, seen, k, posteriors[i], shares[i, k], motion)
        return np.asarray(owners < 0)

    def _credit(self, target: Target, seen: Sightings, k: int, posterior: Array, share: float, motion: Motion) -> None:
        subject = self.model.subject
        enough = ENOUGH_PIXELS * subject.finest * smallness(*self._size)
        target.moved = target.moved or motion.share(target.box) > MOVING
        target.believe(float(seen.scores[k]), math.log2(enough / scale_of(target.box, subject.size)))
        if self._settings.adapt and seen.strong[k] and posterior[k] > instance.SURE:
            target.learn(seen, k, posterior, share, self._elapsed)

    def _try_birth(self, seen: Sightings, k: int, motion: Motion) -> None:
        """The class's votes only say where to look. It is the exemplar detector that starts a target."""
        box, window = seen.boxes[k : k + 1], seen.windows[k]
        if len(self.targets) >= MAX_TARGETS or overlaps(box, self.seen).max(initial=0) > APART:
            return
        support = self.model.exemplars.support(seen.codes[window], seen.places[window], box[0])
        if support >= self._settings.birth_hypotheses * self.model.subject.patches:
            self.targets.append(
                target := Target(box[0], seen.errors[k], self._time, self._gait, self._settings, self._random)
            )
            self.seen = np.concatenate([self.seen, box])
            self._credit(target, seen, k, (np.arange(len(seen.boxes)) == k) * 1.0, 0.0, motion)

    def pin(self, picture: Picture, box: Array, time: float) -> int:
        """Start from a user's box, in place of any target that is there. Returns its id."""
        if len(self.targets) >= MAX_TARGETS:
            raise InputError(f"there are {MAX_TARGETS} targets already, which is the limit")
        seen = look(self.model, picture, box[None], self._settings)
        fits = overlaps(box[None], seen.boxes)[0]
        voted = (box + seen.boxes[fits.argmax()]) / 2 if fits.max(initial=0) > 0.4 else box  # one frame's vote is noisy
        there, target = (
            overlaps(voted[None], boxes_of(self.targets))[0],
            Target(voted, np.full(2, 0.02), time, self._gait, self._settings, self._random),
        )
        target.id = (there.max(initial=0) > 0.5 and self.targets.pop(int(there.argmax())).id) or next(self._ids)
        target.pinned = np.concatenate([box[:2] - voted[:2], box[2:]]) / np.tile(voted[2:], 2)
        target.score, target.mean_score = 1.0, float(voted is not box)
        target.learn_colours(picture)
        self.targets.append(target)
        return target.id

    def confirm_and_prune(self) -> None:
        for target in self.targets:
            waiting = not target.id and not target.silenced
            if target.seen_at < self._time:
                target.exposed += self._elapsed * (covered(target.box, self.seen) < COVERED)
                target.belief -= 0.3 * waiting
            elif waiting and target.belief >= self._settings.confirming_belief:
                if old := earlier_self(target, self.targets):
                    old.belief, old.pinned, target.pinned = -np.inf, None, old.pinned
                target.id = old.id if old else next(self._ids)
        self.targets = [target for target in self.targets if self._lives(target)]

    def _lives(self, target: Target) -> bool:
        s, unseen = self._settings, self._time - target.seen_at
        if target.pinned is not None:
            return unseen < s.keep or not s.births
        left = unseen > 0.5 and target.exposed <= 1 and not self._in_view(target.box)  # a long guess proves nothing
        return not left and unseen < s.keep and target.belief > (UNBELIEVED if target.id else NEVER_BELIEVED)

    def _in_view(self, box: Array) -> bool:
        x, y, w, h = box.tolist()
        return bool(0 < x + w / 2 < self._size[0] and 0 < y + h / 2 < self._size[1])

    def _reported(self, target: Target) -> bool:
        s, unseen = self._settings, self._time - target.seen_at
        if not unseen or target.pinned is not None:
            return True
        patience = min(s.report_covered, 0.1 + 0.44 * (target.seen_at - target.born))  # a young one's speed is unsure
        return target.exposed <= s.report_exposed and unseen <= patience and self._in_view(target.box)

    def tracks(self, time: float) -> list[Track]:
        return [
            t.track(self.model.name, time, t.seen_at == self._time) for t in self.targets if t.id and self._reported(t)
        ]


@kernel
def covered(box: Array, others: Array) -> float:
    """The share of a box that nearer ones hide."""
    total = 0.0
    for other in others:
        if other[1] + other[3] > box[1] + 0.9 * box[3]:
            total += shared_area(box, other) / (box[2] * box[3])
    return total


@kernel
def alone(boxes: Array, everyone: Array) -> Array:
    """Whether each box, itself among `everyone`, has room of a quarter of a width on both sides."""
    result = np.empty(len(boxes), np.bool_)
    for n, (x, y, w, h) in enumerate(boxes):
        near = 0
        for u, v, width, height in everyone:
            near += abs(x + w / 2 - u - width / 2) < 0.75 * (w + width) and v < y + h and y < v + height
        result[n] = near <= 1
    return result
