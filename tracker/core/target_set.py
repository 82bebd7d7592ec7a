"""The targets of one class, from birth to end."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from codebook.arrays import Array, Box, Boxes, Flags
from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.boxes import covered, iou, pairwise_iou, scale_of
from codebook.imaging.picture import Picture
from codebook.jit import kernel
from tracker.core import chosen, entries, particles
from tracker.core.association import assign, evidence, find_anywhere, reidentify
from tracker.core.background import Background
from tracker.core.detections import Detections, detect_near
from tracker.core.frame_difference import FrameDifference
from tracker.core.instance import SURE, InstanceModel
from tracker.core.motion_model import MOTION_MODELS
from tracker.core.search import smallness
from tracker.core.settings import Settings
from tracker.core.target import NO_BOXES, State, Target, Track, boxes_of

MAX_TARGETS = 256
APART = 0.3  # nothing is born whose IoU with a seen target is higher
MOVING = 0.15  # the share of a box that must change for its target to have moved
STANDS_OUT = 0.4  # the share of a box that must be foreground, for the whole bonus
COVERED, BURIED = 0.4, 0.7  # how much of a box others must hide to excuse a miss, and to make a close-up pointless
ENOUGH_PIXELS = 0.85  # of a usual object's size, at the finest scale
GLANCE_SLACK = 0.1  # of instance share
GLANCE_AFTER = 5  # updates of the instance model
LOST_AFTER = 0.5  # seconds unseen


class TargetSet:
    def __init__(self, model: Model, settings: Settings, ids: Iterator[int], random: np.random.Generator) -> None:
        self.model, self.settings, self._ids, self._random = model, settings, ids, random
        self._motion_model = MOTION_MODELS[model.object_class.motion]
        self.targets: list[Target] = []
        self.seen_boxes = NO_BOXES  # of the targets that were seen in the latest frame
        self._previous_time = self._time = self._elapsed = 0.0
        self._size = 0, 0

    def seen_now(self, target: Target) -> bool:
        return target.seen_at == self._time

    def _seen_last_frame(self, target: Target) -> bool:
        return target.seen_at == self._previous_time

    def predict(self, time: float, elapsed: float, difference: FrameDifference) -> None:
        self._previous_time, self._time, self._elapsed = self._time, time, elapsed
        self._drift_noise, self._resample_noise = particles.draw_noise(len(self.targets), self._random)
        for target, noise in zip(self.targets, self._drift_noise, strict=True):
            if difference.panning:
                target.smoother.shift(difference.shift)
            if difference.relit:
                target.instance = InstanceModel()
            target.predict(time, elapsed, difference.shift, noise)
        self.seen_boxes = boxes_of(list(filter(self._seen_last_frame, self.targets)))

    def update(self, picture: Picture, difference: FrameDifference, background: Background, candidates: Boxes) -> None:
        """Detect round each target and each of the search's candidates, associate, and start new targets."""
        self._size, self._difference, self._background = (picture.width, picture.height), difference, background
        watched = list(filter(self._worth_a_close_up, self.targets))
        if self.settings.adapt:
            watched = self._glance(picture, watched)
        if watched or len(candidates):
            detections = detect_near(
                self.model, picture, np.concatenate([boxes_of(watched), candidates]), self.settings
            )
            unclaimed = self._associate(detections)
            self._recover_chosen(watched, detections, unclaimed)
            self.seen_boxes = boxes_of(list(filter(self.seen_now, self.targets)))
            if self.settings.births:
                least = self.settings.birth_score - self.settings.bonus_if_foreground
                for k in (unclaimed & (detections.scores > least)).nonzero()[0].tolist():
                    self._try_birth(detections, k)
        for target, noise in zip(self.targets, self._resample_noise, strict=False):
            if target.chosen is not None and not target.mean_score:
                chosen.follow_by_colour(target, picture, self._time, noise)

    def confirm_and_prune(self) -> None:
        for target in self.targets:
            if not self.seen_now(target):
                if not self.is_covered(target):
                    target.exposed += self._elapsed
                if target.state is State.TENTATIVE:
                    target.confidence -= self.settings.penalty_if_missed
            elif target.state is State.TENTATIVE and target.confidence >= self.settings.confirming_confidence:
                self._confirm(target)
        self.targets = list(filter(self._lives, self.targets))

    def tracks(self, time: float) -> list[Track]:
        return [
            target.track(self.model.name, time, self.seen_now(target))
            for target in filter(self._reported, self.targets)
        ]

    def is_covered(self, target: Target) -> bool:
        return covered(target.box, self.seen_boxes) >= COVERED

    def choose(self, picture: Picture, box: Box, time: float) -> int:
        """Start from a user's box, in place of any target that is there. Returns its id."""
        if len(self.targets) >= MAX_TARGETS:
            raise InputError(f"there are {MAX_TARGETS} targets already, which is the limit")
        nearby = detect_near(self.model, picture, box[None], self.settings)
        target = chosen.start(picture, box, nearby, time, self._motion_model, self._random)
        fits = pairwise_iou(target.box[None], boxes_of(self.targets))[0]
        replaced = self.targets.pop(int(fits.argmax())) if fits.max(initial=0) > 0.5 else None
        target.id = replaced.id if replaced and replaced.state is State.CONFIRMED else next(self._ids)
        self.targets.append(target)
        return target.id

    def _worth_a_close_up(self, target: Target) -> bool:
        if self._seen_last_frame(target) or target.chosen is not None:
            return True
        return self._time - target.seen_at < self.settings.watch and covered(target.box, self.seen_boxes) < BURIED

    def _glance(self, picture: Picture, watched: list[Target]) -> list[Target]:
        """A lone target whose own colours still vote at its predicted box needs no close-up. Returns the others."""

        def is_steady(target: Target) -> bool:
            fresh = self._time - target.measured_at < 1.01 * self.settings.glance and self._seen_last_frame(target)
            return fresh and target.instance.updates > GLANCE_AFTER and target.score > self.settings.glance_score

        if steady := list(filter(is_steady, watched)):
            lone = list(compress(steady, alone(boxes_of(steady), boxes_of(watched))))
            votes = entries.colour_votes(picture, boxes_of(lone), NO_BOXES, entries.COLOUR_ENTRIES).votes
            for target, own in zip(lone, votes, strict=True):
                if target.instance.shares(own[None])[0] > target.instance.colour_share - GLANCE_SLACK:
                    target.seen_at = self._time
        return [target for target in watched if not self.seen_now(target)]

    def _associate(self, detections: Detections) -> Flags:
        """Give each target at most one detection, and learn from it. Returns which detections are left."""
        if not self.targets or not len(detections.boxes):
            return np.ones(len(detections.boxes), bool)
        odds, shares = np.zeros((2, len(self.targets), len(detections.boxes)))
        for i, target in enumerate(self.targets):
            if not self.seen_now(target):
                odds[i], shares[i] = evidence(target, detections, not self._seen_last_frame(target), self.settings)
        assignment = assign(odds)
        for i, (target, k) in enumerate(zip(self.targets, assignment.detections.tolist(), strict=True)):
            if k >= 0:
                posterior = assignment.posteriors[i]
                target.resample(detections.boxes, detections.variances, posterior, self._resample_noise[i])
                target.correct(detections.boxes[k], detections.errors[k], self._time)
                self._learn(target, detections, k, posterior, shares[i, k])
        return np.asarray(assignment.targets < 0)

    def _learn(self, target: Target, detections: Detections, k: int, posterior: Array, share: float) -> None:
        """Update a target's confidence and its instance model from its detection `k`."""
        object_class, settings = self.model.object_class, self.settings
        enough = ENOUGH_PIXELS * object_class.finest * smallness(*self._size)
        too_small = max(0, math.log2(enough / scale_of(target.box, object_class.usual)))
        target.has_moved = target.has_moved or self._difference.share(target.box) > MOVING
        adjustment = self._bonus(target.box) - settings.penalty_if_small * too_small
        target.add_score(float(detections.scores[k]), adjustment, settings)
        if settings.adapt and detections.strong[k] and posterior[k] > SURE:
            target.instance.learn(detections, k, posterior, share, self._elapsed / settings.memory)

    def _bonus(self, box: Box) -> float:
        """What stands out from the background needs less of a score."""
        return self.settings.bonus_if_foreground * min(1.0, self._background.share(box) / STANDS_OUT)

    def _recover_chosen(self, watched: list[Target], detections: Detections, unclaimed: Flags) -> None:
        """What a user chose is sought everywhere, since no birth would bring it back."""
        for target in watched:
            lost = target.chosen is not None and self._time - target.seen_at > LOST_AFTER
            if lost and (k := find_anywhere(target, detections, unclaimed)) is not None:
                target.restart_at(detections.boxes[k], detections.errors[k], self._time)
                unclaimed[k] = False

    def _try_birth(self, detections: Detections, k: int) -> None:
        """The class's votes only say where to look. It is the exemplar detector that starts a target."""
        box = detections.boxes[k]
        if detections.scores[k] + self._bonus(box) <= self.settings.birth_score:
            return
        if len(self.targets) >= MAX_TARGETS or pairwise_iou(box[None], self.seen_boxes).max(initial=0) > APART:
            return
        _, support = self.model.exemplars.support([detections.close_ups.at(detections.found_in[k])], box)
        if support >= self.settings.birth_support * self.model.object_class.patches:
            target = Target(box, detections.errors[k], self._time, self._motion_model, self._random)
            self.targets.append(target)
            self.seen_boxes = np.vstack([self.seen_boxes, box])
            certain = np.zeros(len(detections.boxes))
            certain[k] = 1
            self._learn(target, detections, k, certain, 0.0)

    def _confirm(self, target: Target) -> None:
        if old := reidentify(target, self.targets):
            target.id, target.chosen, old.state = old.id, old.chosen, State.ENDED
        elif self._time - target.born < self._motion_model.emerging and self._is_where_one_is_due(target):
            return  # somebody who is half out from behind a wall does not yet show their own colours
        else:
            target.id = next(self._ids)
        target.state = State.CONFIRMED

    def _is_where_one_is_due(self, new: Target) -> bool:
        """Whether it lies on the predicted box of a target that was lost just before."""
        return any(
            old.state is State.CONFIRMED and 0 < new.born - old.seen_at < self.settings.watch
            for old in self.targets
            if iou(old.box, new.box) > APART
        )

    def _lives(self, target: Target) -> bool:
        settings, unseen = self.settings, self._time - target.seen_at
        if target.state is State.ENDED:
            return False
        if target.chosen is not None:
            return unseen < settings.keep or not settings.births
        # Only a recent prediction is good enough to show that it has walked out of the picture.
        walked_out = unseen > LOST_AFTER and target.exposed <= 1 and not self._in_view(target.box)
        confirmed = target.state is State.CONFIRMED
        least = settings.least_confidence_confirmed if confirmed else settings.least_confidence_tentative
        return not walked_out and unseen <= settings.keep and target.confidence > least

    def _in_view(self, box: Box) -> bool:
        x, y, w, h = box.tolist()
        return bool(0 < x + w / 2 < self._size[0] and 0 < y + h / 2 < self._size[1])

    def _reported(self, target: Target) -> bool:
        if target.state is not State.CONFIRMED:
            return False
        if target.chosen is not None:
            return True
        if not self.settings.min_size <= max(target.box[2], target.box[3]) / self._size[1] <= self.settings.max_size:
            return False
        if self.seen_now(target):
            return True
        age, unseen = target.seen_at - target.born, self._time - target.seen_at
        patience = min(self.settings.report_covered, 0.1 + 0.44 * age)  # a young target's speed is unsure
        return target.exposed <= self.settings.report_exposed and unseen <= patience and self._in_view(target.box)


@kernel
def alone(boxes: Boxes, everyone: Boxes) -> Flags:
    """Whether each box, itself among `everyone`, has room of a quarter of a width on both sides."""
    result = np.empty(len(boxes), np.bool_)
    for n, (x, y, w, h) in enumerate(boxes):
        near = 0
        for left, top, width, height in everyone:
            if abs(x + w / 2 - left - width / 2) < 0.75 * (w + width) and top < y + h and y < top + height:
                near += 1
        result[n] = near <= 1
    return result
