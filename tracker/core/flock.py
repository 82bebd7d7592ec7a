"""The targets of one class."""

from collections.abc import Iterator

import lap
import numpy as np

from codebook.boxes import Array, overlaps, shared_area
from codebook.errors import InputError
from codebook.jit import kernel
from codebook.model import Model
from codebook.picture import Picture
from tracker.core import instance, particles
from tracker.core.motion import Motion
from tracker.core.settings import Settings
from tracker.core.sightings import Sightings, look
from tracker.core.target import Target, Track

MAX_TARGETS = 256
STAT = {"close": 0, "ex": 0, "glance": 0}


def boxes_of(targets: list[Target]) -> Array:
    return np.array([target.box for target in targets]).reshape(-1, 4)


class Flock:
    def __init__(self, model: Model, settings: Settings, ids: Iterator[int], random: np.random.Generator) -> None:
        self.model, self._settings, self._ids, self._random = model, settings, ids, random
        self.targets: list[Target] = []
        self.seen = boxes_of([])
        self._time = self._elapsed = 0.0

    def predict(self, time: float, elapsed: float, motion: Motion) -> None:
        self._last, self._time, self._elapsed = self._time, time, elapsed
        self._noise = self._random.standard_normal((len(self.targets), 2, 2, 2, particles.COUNT // 2))
        for target, noise in zip(self.targets, self._noise, strict=True):
            if motion.panning:
                target.smoother.shift(motion.shift)
            if motion.relit:
                target.forget()
            target.predict(time, elapsed, motion.shift, noise[0])
        self.seen = boxes_of([target for target in self.targets if target.seen_at == self._last])

    def update(self, picture: Picture, motion: Motion, candidates: Array) -> None:
        s, time = self._settings, self._time
        self._size = picture.width, picture.height
        watched = [t for t in self.targets if time - t.seen_at < s.watch or t.pinned is not None]
        if s.adapt and s.glance > -1 and watched:
            crowded = (overlaps(boxes_of(watched) * (1, 1, 1.5, 1), boxes_of(watched) * (1, 1, 1.5, 1)) > 0).sum(1) > 1
            for t, c in zip(watched, crowded):
                if (
                    t.id
                    and not c
                    and t.score > 0.6
                    and t.lessons > 5
                    and time - t.measured_at < s.glance_t
                    and t.seen_at == self._last
                ):
                    if t.colour_shares(picture, t.box[None])[0] > t.colour_share - s.glance:
                        t.seen_at = time
                        STAT["glance"] += 1
            watched = [t for t in watched if t.seen_at < time]
        expected = np.vstack([boxes_of(watched), candidates])
        STAT["close"] += len(expected)
        if len(expected):
            seen = look(self.model, picture, expected, s)
            total = seen.votes[seen.strong].sum(0)
            owners = self._associate(picture, seen, motion, total)
            self.seen = boxes_of([t for t in self.targets if t.seen_at == time])
            if s.births:
                self._births(seen, owners, motion, total)
        for target, noise in zip(self.targets, self._noise, strict=False):
            if (
                target.seen_at < time
                and s.adapt
                and (
                    target.pinned is not None
                    or (
                        target.id
                        and target.colour_share
                        and time - target.voted_at < s.c_all
                        and covered(target.box, self.seen) < 0.2
                    )
                )
            ):
                target.follow_colours(picture, time, noise[1])
        if not len(expected):
            self.seen = boxes_of([t for t in self.targets if t.seen_at == time])

    def pin(self, picture: Picture, box: Array, time: float) -> int:
        s = self._settings
        seen = look(self.model, picture, box[None].astype(float), s)
        fits = overlaps(box[None], seen.boxes)[0]
        voted = box + (seen.boxes[fits.argmax()] - box) * s.fit if fits.max(initial=0) > 0.4 else box
        near = overlaps(voted[None], self.seen_boxes())[0]
        if len(self.targets) >= MAX_TARGETS:
            raise InputError(f"there are {MAX_TARGETS} targets already, which is the limit")
        t = Target(voted, np.full(2, 0.02), time, s, self._random)
        t.id = (near.max(initial=0) > 0.5 and self.targets.pop(int(near.argmax())).id) or next(self._ids)
        t.pinned, t.moved, t.belief, t.score = (
            np.r_[box[:2] - voted[:2], box[2:]] / np.tile(voted[2:], 2),
            True,
            s.trust,
            1.0,
        )
        votes, beside = instance.colour_votes(*picture, voted[None], voted[None][:0], instance.SIZE)
        instance.count(t.counts, votes[0], 0 * votes[0], beside[0], 0.0, s.bg)
        t.lessons, t.colour_share = 1, t.colour_shares(picture, voted[None])[0] - 0.03
        self.targets.append(t)
        return t.id

    def seen_boxes(self):
        return boxes_of(self.targets)

    def confirm_and_prune(self) -> None:
        s, time = self._settings, self._time
        for target in self.targets:
            if target.seen_at < time:
                target.exposed += self._elapsed * (covered(target.box, self.seen) < 0.4)
                target.belief -= 0 if target.id or target.silenced else 0.3
            elif not target.id and not target.silenced and target.belief >= s.confirm:
                self._confirm(target)
        self.targets = [t for t in self.targets if self._alive(t)]

    def _alive(self, t):
        s, unseen = self._settings, self._time - t.seen_at
        if t.pinned is not None:
            return unseen < s.keep or not s.births
        if t.exposed <= 1 and unseen and not self._inside(t.box) and unseen > 0.5:
            return False
        return unseen < s.keep and t.belief > (s.drop if t.id else -0.2)

    def _confirm(self, target):
        s = self._settings
        best, merit = None, -s.back
        for old in self.targets:
            if old.id and old.seen_at < target.born and old.belief > s.drop and old.lessons > 3 and s.adapt:
                gap = self._time - old.seen_at
                was = old.smoother.box(min(gap, 1.0))
                far = np.hypot(*((target.box[:2] + target.box[2:] / 2 - was[:2] - was[2:] / 2) * (1, 2))) / was[3]
                if far < 0.5 + 0.6 * min(gap, 4) and abs(np.log(target.box[3] / was[3])) < 0.25 + 0.03 * gap:
                    m = instance.shares(old.counts, target.counts[:1], np.ones(1), s.mode, s.eps)[0] - old.usual_share
                    if m > merit:
                        best, merit = old, m
        if best:
            target.id, best.belief = best.id, -np.inf
        else:
            target.id = next(self._ids)

    def _associate(self, picture, seen: Sightings, motion: Motion, total: Array) -> Array:
        s, time = self._settings, self._time
        targets = self.targets
        if not targets or not len(seen.boxes):
            return np.full(len(seen.boxes), -1)
        odds, shares = np.zeros((2, len(targets), len(seen.boxes)))
        for i, t in enumerate(targets):
            if t.seen_at < time:
                odds[i], shares[i] = t.evidence(seen, t.seen_at < self._last)
        _, chosen, owners = lap.lapjv(30 - np.log(odds + 1e-9), extend_cost=True, cost_limit=30)
        posterior = odds * ((owners < 0) | (owners == np.arange(len(targets))[:, None]))
        posterior /= posterior.sum(1, keepdims=True) + 1
        for i, (t, k) in enumerate(zip(targets, chosen.tolist(), strict=True)):
            if k >= 0:
                t.moved = t.moved or motion.share(seen.boxes[k]) > 0.15
                t.voted_at = time
                t.update(seen, k, posterior[i], time, self._noise[i, 1])
                if s.adapt and seen.strong[k] and posterior[i, k] > 0.7:
                    t.learn(seen, k, total - seen.votes[k], shares[i, k], self._elapsed)
                    if True:
                        t.colour_share = t.colour_shares(picture, t.box[None])[0]
        return owners

    def _births(self, seen: Sightings, owners: Array, motion: Motion, total: Array) -> None:
        s = self._settings
        for k in np.flatnonzero((owners < 0) & (seen.scores > s.birth))[: MAX_TARGETS - len(self.targets)]:
            box, n = seen.boxes[k : k + 1], seen.windows[k]
            if overlaps(box, self.seen).max(initial=0) > s.apart:
                continue
            STAT["ex"] += 1
            found = self.model.exemplars.detect([(seen.codes[n], seen.places[n])], 3)
            if not ((overlaps(box, found.boxes)[0] > 0.5) & (found.counts >= s.qd * self.model.subject.patches)).any():
                continue
            t = Target(seen.boxes[k], seen.errors[k], self._time, s, self._random)
            t.moved = motion.share(t.box) > 0.15
            t.believe(seen.scores[k])
            t.learn(seen, k, total - seen.votes[k] * seen.strong[k], 0.0, 0.0)
            self.targets.append(t)

    def _inside(self, b):
        return 0 < b[0] + b[2] / 2 < self._size[0] and 0 < b[1] + b[3] / 2 < self._size[1]

    def tracks(self, time: float) -> list[Track]:
        s = self._settings
        return [
            t.track(self.model.name, time, t.seen_at == self._time)
            for t in self.targets
            if t.id
            and (
                t.seen_at == self._time
                or t.pinned is not None
                or (
                    t.exposed <= s.report
                    and self._time - t.seen_at <= min(s.report_hidden, (t.seen_at - t.born) * s.mt + 0.1)
                    and self._inside(t.box)
                )
            )
        ]


@kernel
def covered(box: Array, others: Array) -> float:
    """The share of a box that nearer ones hide."""
    total = 0.0
    for other in others:
        if other[1] + other[3] > box[1] + 0.9 * box[3]:
            total += shared_area(box, other) / (box[2] * box[3])
    return total
