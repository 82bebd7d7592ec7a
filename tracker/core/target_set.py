"""The targets of one class, from birth to end."""

from collections.abc import Iterator

import numpy as np

from codebook.arrays import Box, Boxes, Errors, Flags
from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.boxes import covered, pairwise_iou
from codebook.imaging.picture import Picture
from tracker.core import chosen, locating, particles
from tracker.core.association import COVERED, KNOWN, Match, associate, find_anywhere, is_apart, is_on_course, reidentify
from tracker.core.background import Background
from tracker.core.detections import Detections, detect_near
from tracker.core.first_velocity import first_velocity
from tracker.core.frame_difference import FrameDifference
from tracker.core.glance import glance
from tracker.core.instance import label
from tracker.core.judge import Judge
from tracker.core.settings import Settings
from tracker.core.target import NO_BOXES, State, Target, Track, boxes_of

BURIED = 0.7  # how much of a box others must hide to make a close-up pointless
LEAST_LOSS = 0.02  # of confidence in a frame, so that own votes cannot follow a coat on a chair for ever
KIND_EVERY = 3  # detections
LOST_AFTER = 0.5  # seconds unseen


class TargetSet:
    def __init__(self, model: Model, settings: Settings, ids: Iterator[int], random: np.random.Generator) -> None:
        self.model, self.settings, self._ids, self._random = model, settings, ids, random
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

    def predict(self, time: float, elapsed: float, difference: FrameDifference) -> None:
        self._previous_time, self._time, self._elapsed, self._difference = self._time, time, elapsed, difference
        for target, noise in zip(self.targets, particles.draw_noise(len(self.targets), self._random), strict=True):
            if difference.panning:
                target.smoother.shift(difference.shift)
            if difference.relit:
                target.instance.forget_colours()
            target.predict(time, elapsed, difference.shift, noise)
            target.is_hidden = not self._seen_last_frame(target) and time - target.seen_at > self.settings.own_gap
        self._in_view = list(filter(self._seen_last_frame, self.targets))
        self.seen_boxes = self._expected = boxes_of(self._in_view)

    def update(self, picture: Picture, background: Background, candidates: Boxes) -> None:
        """The paper's steps between predicting and ending. `candidates` are the search's."""
        self._size = picture.width, picture.height
        self._judge.observe(self.model, picture, background, self._elapsed)
        if self.settings.adapt:
            glance(picture, self._difference, self._in_view, self._time, self.settings)
        watched = list(filter(self._worth_a_close_up, self.targets))
        if not watched and not len(candidates):
            return
        detections = self._vote(picture, watched, candidates)
        matches = self._weigh(picture, watched, detections)
        matches += self._start(detections, matches, background)
        for match in matches:
            self._score(match, detections)
            self._label_and_count(match, detections)

    def confirm_and_end(self) -> None:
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

    def _vote(self, picture: Picture, watched: list[Target], candidates: Boxes) -> Detections:
        return detect_near(self.model, picture, np.concatenate([boxes_of(watched), candidates]), self.settings)

    def _weigh(self, picture: Picture, watched: list[Target], detections: Detections) -> list[Match]:
        """Share out the class's maxima, and weigh each target's particles by its own votes and any maximum it got."""
        unseen = [each for each in self.targets if not (self.seen_now(each) or each.is_of_no_class)]
        matches = associate(unseen, detections, self._boxes_seen_now(), self.settings)
        for match in matches:
            locating.at_maximum(match, detections, self._time, self.settings)
        for target in filter(self._is_sought_everywhere, watched):
            if (k := find_anywhere(target, detections, unclaimed(detections, matches))) is not None:
                target.restart_at(detections.boxes[k], detections.errors[k], self._time)
                matches.append(Match.certain(target, k, detections))
        self.seen_boxes = self._boxes_seen_now()
        for n, target in enumerate(watched):
            if self._may_go_by_own_votes(target) and locating.by_own_votes(
                target, picture, detections.close_ups.at(n), self.seen_boxes, self._time, self.settings
            ):
                self.seen_boxes = np.vstack([self.seen_boxes, target.box])
                if not target.is_of_no_class:  # its own votes count as a weak maximum of the class's
                    gain = self.settings.weak + self._adjustment(target) - self.settings.keeping_score
                    target.confidence += min(-LEAST_LOSS, gain)
        return matches

    def _start(self, detections: Detections, matches: list[Match], background: Background) -> list[Match]:
        """The class's votes only say where to look. It is the exemplar detector that starts a target."""
        births = []
        for k in np.flatnonzero(unclaimed(detections, matches) & is_apart(detections, self.seen_boxes, self.settings)):
            box, has_room = detections.boxes[k], self.settings.births and len(self.targets) < self.settings.max_targets
            if not has_room or not is_apart(detections, self.seen_boxes, self.settings)[k]:  # also from those just born
                continue
            if (support := self._judge.birth(box, detections.scores[k], self.seen_boxes)) is not None:
                target = self._newborn(box, detections.errors[k], support, background)
                self.targets.append(target)
                self.seen_boxes = np.vstack([self.seen_boxes, box])
                births.append(Match.certain(target, int(k), detections))
        return births

    def _newborn(self, box: Box, errors: Errors, support: float, background: Background) -> Target:
        target = Target(box, errors, self._time, self.model, self._random)
        target.support = support
        velocity = first_velocity(box, self._difference, background.foreground, target.motion_model, self._elapsed)
        if velocity is not None:
            target.launch(velocity)
            target.confidence = self.settings.confidence_if_moving
        return target

    def _score(self, match: Match, detections: Detections) -> None:
        """Add a detection to a target's confidence, and now and then to what is known of its kind."""
        target, k = match.target, match.detection
        target.add_score(float(detections.scores[k]), self._adjustment(target), self.settings)
        if self.model.kinds and target.detections % KIND_EVERY == 1:
            close_up = detections.close_ups.at(detections.found_in[k])
            weighted = target.score * self.model.kinds.probabilities(close_up, detections.boxes[k])
            target.kind_evidence = weighted if target.kind_evidence is None else target.kind_evidence + weighted

    def _label_and_count(self, match: Match, detections: Detections) -> None:
        """Label each maximum as the target's or not, and count the votes that reached them."""
        labels, k = label(match.posterior), match.detection
        if self.settings.adapt and labels[k] > 0 and detections.appearances.strong[k]:
            match.target.instance.learn(detections.appearances, labels, self._elapsed / self.settings.memory)

    def _boxes_seen_now(self) -> Boxes:
        return boxes_of(list(filter(self.seen_now, self.targets)))

    def _is_sought_everywhere(self, target: Target) -> bool:
        """What a user chose is, once lost, since no birth would bring it back."""
        is_lost = self._time - target.seen_at > LOST_AFTER
        return self.settings.adapt and target.chosen is not None and not target.is_of_no_class and is_lost

    def _may_go_by_own_votes(self, target: Target) -> bool:
        if self.seen_now(target) or target.state is State.TENTATIVE or target.instance.updates <= KNOWN:
            return False
        return target.is_of_no_class or (self.settings.adapt and not target.is_hidden and target.confidence > 0)

    def _adjustment(self, target: Target) -> float:
        self._judge.review(target, self._time)
        others = self._expected[np.array([each is not target for each in self._in_view], bool)]
        return self._judge.context(target.box, others).adjustment(target.support, self.settings)

    def _confirm(self, target: Target) -> None:
        is_emerging = self._time - target.born < target.motion_model.emerging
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
        return not walked_out and unseen <= settings.keep and target.confidence > settings.least_confidence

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


def unclaimed(detections: Detections, matches: list[Match]) -> Flags:
    flags = np.ones(len(detections.boxes), bool)
    flags[[match.detection for match in matches]] = False
    return flags
