"""The targets of one class, from birth to end."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from codebook.arrays import Array, Box, Boxes, Flags
from codebook.detection.descriptor import Window
from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.boxes import covered, pairwise_iou
from codebook.imaging.picture import Picture
from tracker.core import chosen, own_peak, particles
from tracker.core.association import (
    KNOWN,
    assign,
    assign_by_overlap,
    densities,
    evidence,
    find_anywhere,
    is_on_course,
    reidentify,
)
from tracker.core.background import Background
from tracker.core.detections import Detections, detect_near
from tracker.core.frame_difference import FrameDifference
from tracker.core.glance import glance
from tracker.core.instance import SURE
from tracker.core.judge import Judge
from tracker.core.motion_model import MOTION_MODELS
from tracker.core.settings import Settings
from tracker.core.target import NO_BOXES, State, Target, Track, boxes_of

APART = 0.3  # nothing is born whose IoU with a seen target is higher
ANOTHER = 0.45  # and a maximum or a peak with a higher one is taken to be that target
MOVING = 0.15  # the share of a box that must change for its target to have moved
COVERED, BURIED = 0.4, 0.7  # how much of a box others must hide to excuse a miss, and to make a close-up pointless
LEAST_LOSS = 0.02  # of confidence in a frame, so that own votes cannot follow a coat on a chair for ever
KIND_EVERY = 3  # detections
LOST_AFTER = 0.5  # seconds unseen


class TargetSet:
    def __init__(self, model: Model, settings: Settings, ids: Iterator[int], random: np.random.Generator) -> None:
        self.model, self.settings, self._ids, self._random = model, settings, ids, random
        self._motion_model = MOTION_MODELS[model.object_class.motion]
        self._judge = Judge(settings)
        self.targets: list[Target] = []
        self.seen_boxes = NO_BOXES  # of the targets that were seen in the latest frame
        self._previous_time = self._time = self._elapsed = 0.0
        self._size = 0, 0

    def seen_now(self, target: Target) -> bool:
        return target.seen_at == self._time

    def _seen_last_frame(self, target: Target) -> bool:
        return target.seen_at == self._previous_time

    @property
    def sure_boxes(self) -> Boxes:
        """Of those that were seen in the last frame, and that the class's votes bear out."""
        return boxes_of(
            [each for each in self.targets if self._seen_last_frame(each) and each.mean_score > self.settings.strong]
        )

    def _is_hidden(self, target: Target) -> bool:
        return not self._seen_last_frame(target) and self._time - target.seen_at > self.settings.own_gap

    def predict(self, time: float, elapsed: float, difference: FrameDifference) -> None:
        self._previous_time, self._time, self._elapsed, self._difference = self._time, time, elapsed, difference
        for target, noise in zip(self.targets, particles.draw_noise(len(self.targets), self._random), strict=True):
            if difference.panning:
                target.smoother.shift(difference.shift)
            if difference.relit:
                target.instance.forget_colours()
            target.predict(time, elapsed, difference.shift, noise)
        self._in_view = list(filter(self._seen_last_frame, self.targets))
        self.seen_boxes = self._expected = boxes_of(self._in_view)

    def update(self, picture: Picture, background: Background, candidates: Boxes) -> None:
        """Vote round each target and each of the search's candidates, weigh the maxima, and start new targets."""
        self._size = picture.width, picture.height
        self._judge.observe(self.model, picture, background, self._elapsed)
        if self.settings.adapt:
            glance(picture, self._in_view, self._time, self.settings)
        watched = list(filter(self._worth_a_close_up, self.targets))
        if not watched and not len(candidates):
            return
        detections = detect_near(self.model, picture, np.concatenate([boxes_of(watched), candidates]), self.settings)
        unclaimed = self._associate(detections)
        if self.settings.adapt:
            self._recover_chosen(watched, detections, unclaimed)
        self.seen_boxes = boxes_of(list(filter(self.seen_now, self.targets)))
        self._associate_leftovers(detections, unclaimed)
        for n, target in enumerate(watched):
            if self._may_go_by_own_votes(target):
                self._follow_by_own_votes(target, picture, detections.close_ups.at(n))
        if self.settings.births:
            for k in np.flatnonzero(unclaimed & (detections.scores > self.settings.weak)).tolist():
                self._try_birth(detections, k)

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
            target.track(self.model.object_class, time, self.seen_now(target))
            for target in filter(self._reported, self.targets)
        ]

    def is_covered(self, target: Target) -> bool:
        return covered(target.box, self.seen_boxes) >= COVERED

    def choose(self, picture: Picture, box: Box, time: float) -> int:
        """Start from a user's box, in place of any target that is there. Returns its id."""
        if len(self.targets) >= self.settings.max_targets:
            raise InputError(f"there are {len(self.targets)} targets already, which is the limit")
        target = chosen.start(self.model, picture, box, time, self.settings, self._random)
        fits = pairwise_iou(target.box[None], boxes_of(self.targets))[0]
        replaced = self.targets.pop(int(fits.argmax())) if fits.max(initial=0) > 0.5 else None
        target.id = replaced.id if replaced and replaced.state is State.CONFIRMED else next(self._ids)
        self.targets.append(target)
        return target.id

    def _worth_a_close_up(self, target: Target) -> bool:
        if self.seen_now(target):
            return False
        if self._seen_last_frame(target) or target.chosen is not None:
            return True
        return self._time - target.seen_at < self.settings.watch and covered(target.box, self.seen_boxes) < BURIED

    def _associate(self, detections: Detections) -> Flags:
        """Give each target at most one detection, and learn from it. Returns which detections are left."""
        if not self.targets or not len(detections.boxes):
            return np.ones(len(detections.boxes), bool)
        odds = np.zeros((len(self.targets), len(detections.boxes)))
        for i, target in enumerate(self.targets):
            if not self.seen_now(target) and not target.is_of_no_class:
                odds[i] = evidence(target, detections, self._is_hidden(target), self.settings)
        glanced = boxes_of(list(filter(self.seen_now, self.targets)))
        odds[:, pairwise_iou(detections.boxes, glanced).max(1, initial=0) > ANOTHER] = 0
        assignment = assign(odds)
        for i, (target, k) in enumerate(zip(self.targets, assignment.detections.tolist(), strict=True)):
            if k >= 0:
                self._correct(target, detections, k, assignment.posteriors[i])
        return np.asarray(assignment.targets < 0)

    def _associate_leftovers(self, detections: Detections, unclaimed: Flags) -> None:
        """A target in plain view takes what lies where it should be, however much its looks have changed."""
        missed = [
            each for each in self.targets if not (self.seen_now(each) or self._is_hidden(each) or each.is_of_no_class)
        ]
        missed = [each for each in missed if not self.is_covered(each)]
        if not missed:
            return
        apart = pairwise_iou(detections.boxes, self.seen_boxes).max(1, initial=0) <= APART
        free = np.flatnonzero(unclaimed & apart & (detections.scores > self.settings.weak))
        if not len(free):
            return
        taken = assign_by_overlap(missed, detections.boxes[free], self.settings.leftover_overlap)
        for target, k in zip(compress(missed, taken >= 0), free[taken[taken >= 0]].tolist(), strict=True):
            self._correct(target, detections, k, np.eye(1, len(detections.boxes), k)[0])
            self.seen_boxes, unclaimed[k] = np.vstack([self.seen_boxes, target.box]), False

    def _correct(self, target: Target, detections: Detections, k: int, posterior: Array) -> None:
        steady, sudden = densities(target, detections, self._is_hidden(target), self.settings)[:, k]
        if sudden >= steady:
            target.startle(detections.boxes[k], self._time - target.measured_at)
        else:
            target.resample(detections.boxes, detections.variances, posterior)
        target.correct(detections.boxes[k], detections.errors[k], self._time)
        self._learn(target, detections, k, posterior)

    def _may_go_by_own_votes(self, target: Target) -> bool:
        if self.seen_now(target) or target.state is State.TENTATIVE or target.instance.updates <= KNOWN:
            return False
        recent = self._seen_last_frame(target) or self._time - target.seen_at < self.settings.own_gap
        return target.is_of_no_class or (self.settings.adapt and recent and target.confidence > 0)

    def _follow_by_own_votes(self, target: Target, picture: Picture, close_up: Window) -> None:
        box = own_peak.own_peak(target, picture, close_up, self.seen_boxes, self.settings)
        if box is None or pairwise_iou(box[None], self.seen_boxes).max(initial=0) > ANOTHER:
            return
        target.resample(box[None], (own_peak.ERRORS[None] * box[3]) ** 2, np.ones(1))
        target.correct(box, own_peak.ERRORS, self._time)
        self.seen_boxes = np.vstack([self.seen_boxes, target.box])
        if not target.is_of_no_class:
            target.confidence += min(-LEAST_LOSS, self._adjustment(target) - self.settings.penalty_if_own)

    def _learn(self, target: Target, detections: Detections, k: int, posterior: Array) -> None:
        """Update a target's confidence and its instance model from its detection `k`."""
        settings = self.settings
        target.has_moved = target.has_moved or self._difference.share(target.box) > MOVING
        target.add_score(float(detections.scores[k]), self._adjustment(target), settings)
        if self.model.kinds and target.detections % KIND_EVERY == 1:
            close_up = detections.close_ups.at(detections.found_in[k])
            weighted = target.score * self.model.kinds.probabilities(close_up, detections.boxes[k])
            target.kind_evidence = weighted if target.kind_evidence is None else target.kind_evidence + weighted
        if settings.adapt and detections.appearances.strong[k] and posterior[k] > SURE:
            target.instance.learn(detections.appearances, k, posterior, self._elapsed / settings.memory)

    def _adjustment(self, target: Target) -> float:
        self._judge.review(target, self._time)
        others = self._expected[np.array([each is not target for each in self._in_view], bool)]
        return self._judge.adjustment(target.box, target.support, others)

    def _recover_chosen(self, watched: list[Target], detections: Detections, unclaimed: Flags) -> None:
        """What a user chose is sought everywhere, since no birth would bring it back."""
        for target in watched:
            lost = target.chosen is not None and not target.is_of_no_class and self._time - target.seen_at > LOST_AFTER
            if lost and (k := find_anywhere(target, detections, unclaimed)) is not None:
                target.restart_at(detections.boxes[k], detections.errors[k], self._time)
                unclaimed[k] = False

    def _try_birth(self, detections: Detections, k: int) -> None:
        """The class's votes only say where to look. It is the exemplar detector that starts a target."""
        box = detections.boxes[k]
        if (
            len(self.targets) >= self.settings.max_targets
            or pairwise_iou(box[None], self.seen_boxes).max(initial=0) > APART
        ):
            return
        if (support := self._judge.birth(box, detections.scores[k], self.seen_boxes)) is None:
            return
        target = Target(box, detections.errors[k], self._time, self.model, self._random)
        target.support = support
        self.targets.append(target)
        self.seen_boxes = np.vstack([self.seen_boxes, box])
        self._learn(target, detections, k, np.eye(1, len(detections.boxes), k)[0])

    def _confirm(self, target: Target) -> None:
        is_emerging = self._time - target.born < self._motion_model.emerging
        if old := reidentify(target, self.targets, self.settings):
            target.id, target.chosen, old.state = old.id, old.chosen, State.ENDED
        elif is_emerging and any(is_on_course(each, target, self.settings) for each in self.targets):
            return  # somebody who is half out from behind a wall does not yet show their own colours
        else:
            target.id = next(self._ids)
        target.state = State.CONFIRMED

    def _lives(self, target: Target) -> bool:
        settings, unseen = self.settings, self._time - target.seen_at
        if target.state is State.ENDED:
            return False
        if target.chosen is not None:
            return unseen < settings.keep or not settings.births
        # Only a recent prediction is good enough to show that it has walked out of the picture.
        walked_out = unseen > LOST_AFTER and target.exposed <= 1 and not self._is_in_picture(target.box)
        confirmed = target.state is State.CONFIRMED
        least = settings.least_confidence_confirmed if confirmed else settings.least_confidence_tentative
        return not walked_out and unseen <= settings.keep and target.confidence > least

    def _is_in_picture(self, box: Box) -> bool:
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
        return target.exposed <= self.settings.report_exposed and unseen <= patience and self._is_in_picture(target.box)
