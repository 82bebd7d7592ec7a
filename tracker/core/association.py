"""Which detection is which target. No two targets may take the same one."""

from typing import NamedTuple

import lap
import numpy as np

from codebook.arrays import Array, Boxes, Flags, Indices, Scores
from codebook.imaging.boxes import covered, pairwise_iou, shared_area
from codebook.jit import kernel
from tracker.core import particles
from tracker.core.detections import Detections
from tracker.core.settings import Settings
from tracker.core.target import State, Target, boxes_of

APART = 0.3  # a detection whose IoU with a seen target is higher is not an object of its own
ANOTHER = 0.45  # and one with a higher IoU is taken to be that target
COVERED = 0.4  # how much of a box others must hide to excuse a miss
OFFSET = 30.0  # keeps the assignment's costs positive
TENTATIVE_WEIGHT = 0.34  # of an unconfirmed target's evidence, beside a confirmed one's
SHARE_BONUS = 0.02  # an instance share above the usual counts for no more than this
RIVAL_DENSITY = 0.05  # from which a detection is near enough to be a rival
LEAST_APPEARANCE = 0.02  # colours alone cannot cut the odds further, for a target that was seen in the last frame
YOUNG = 5  # detections
PART = 0.6  # what it counts for to lie wholly within a box, beside an IoU
KNOWN = 3  # updates after which an instance model can find its target again
RETURN_SLACK = 0.09  # how far below its usual share a lost target's may be, in a new one that is taken for it
COURSE_SLACK = 0.22  # and in one that is on its course, which may still be half hidden
LEAST_USUAL = 0.63  # a lower usual share is taken as this, or one whose entries never set it apart would claim anybody
SIZE_SLACK = 0.3  # the slack that is lost for each unit of the log of the ratio of their heights
ON_COURSE = 0.5, 0.25  # across and down, in its size


class Assignment(NamedTuple):
    detections: Indices  # of each target, or -1
    targets: Indices  # of each detection, or -1
    posteriors: Array  # [target, detection]


class Match(NamedTuple):
    target: Target
    detection: int
    posterior: Array  # for every detection, that it is this target
    is_sudden: bool = False  # the target has started, stopped or turned at once

    @staticmethod
    def certain(target: Target, k: int, detections: Detections, is_sudden: bool = False) -> Match:
        return Match(target, k, np.eye(1, len(detections.boxes), k)[0], is_sudden)


def associate(targets: list[Target], detections: Detections, glanced: Boxes, settings: Settings) -> list[Match]:
    """Give each target at most one detection. The `glanced` boxes are of others, which have been found already."""
    if not targets or not len(detections.boxes):
        return []
    predicted = np.array([densities(target, detections, settings) for target in targets])
    odds = np.array([evidence(*each, detections, settings) for each in zip(targets, predicted.sum(1), strict=True)])
    odds[:, pairwise_iou(detections.boxes, glanced).max(1, initial=0) > ANOTHER] = 0
    (taken, owners, posteriors), sudden = assign(odds), predicted[:, 1] >= predicted[:, 0]
    matches = [Match(targets[i], k, posteriors[i], sudden[i, k]) for i, k in enumerate(taken.tolist()) if k >= 0]
    # A target in plain view takes what lies where it should be, however much its looks have changed.
    seen = np.vstack([glanced, detections.boxes[owners >= 0]])
    missed = [
        i
        for i in np.flatnonzero(taken < 0)
        if not (targets[i].is_hidden or targets[i].is_at_rest) and covered(targets[i].box, seen) < COVERED
    ]
    if missed and len(free := np.flatnonzero((owners < 0) & is_apart(detections, seen, settings))):
        overlaps = fits([targets[i] for i in missed], detections.boxes[free])
        for i, n in zip(missed, assign(overlaps / settings.leftover_overlap).detections.tolist(), strict=True):
            if n >= 0:
                matches.append(Match.certain(targets[i], int(free[n]), detections, sudden[i, free[n]]))
    return matches


def is_apart(detections: Detections, seen: Boxes, settings: Settings) -> Flags:
    """Whether each is strong enough, and far enough from the boxes that are seen, to be an object of its own."""
    overlaps: Array = pairwise_iou(detections.boxes, seen).max(1, initial=0)
    return (overlaps <= APART) & (detections.scores > settings.weak)


def densities(target: Target, detections: Detections, settings: Settings) -> tuple[Array, Array]:
    """How well each detection is predicted if the target moves as before, and then if it has changed suddenly."""
    steady = particles.densities(target.cloud, target.box[3], detections.boxes, detections.variances)
    sudden = particles.sudden_densities(target.box, target.motion_model.startled, detections.boxes)
    return steady, (0 if target.is_hidden else settings.sudden_chance) * sudden


def evidence(target: Target, odds: Array, detections: Detections, settings: Settings) -> Array:
    """Turn each detection's density into the odds that it is this target, rather than that the target was missed."""
    instance, has_learned = target.instance, settings.adapt and target.instance.updates > 1
    shares = instance.shares(detections.appearances, odds > 0) if has_learned else np.zeros(len(odds))
    prior = (1 if target.state is State.CONFIRMED else TENTATIVE_WEIGHT) / settings.miss_density
    gain = settings.appearance_gain if has_learned else 0.0
    least_score = settings.strong if target.is_hidden else 0.0
    least_appearance = 0.0 if target.is_hidden or target.is_at_rest else LEAST_APPEARANCE
    weigh_by_appearance(
        odds, detections.scores, detections.visible, shares, instance.usual_share, gain, least_appearance
    )
    weigh_by_class(odds, detections.scores, detections.visible, prior, least_score)
    return odds


@kernel
def weigh_by_appearance(
    odds: Array, scores: Scores, visible: Array, shares: Scores, usual: float, gain: float, least: float
) -> None:
    """Lower the odds of each detection whose share of the target's votes is below the usual."""
    for k in range(len(odds)):  # a clear detection nearby that has a higher share sets the standard for the rest
        if odds[k] > RIVAL_DENSITY and visible[k] > 0.9 and scores[k] > 0.5:
            usual = max(usual, shares[k] - SHARE_BONUS)
    for k in range(len(odds)):
        if odds[k] > 0:
            odds[k] *= max(least, np.exp(gain * min(shares[k] - usual, SHARE_BONUS) * np.sqrt(visible[k])))


@kernel
def weigh_by_class(odds: Array, scores: Scores, visible: Array, prior: float, least_score: float) -> None:
    """Lower the odds of each detection that is weak, or is mostly hidden by a stronger one."""
    for k in range(len(odds)):
        odds[k] *= prior * scores[k] ** 3 * (0.1 + 0.9 * visible[k]) ** 2 if scores[k] > least_score else 0.0


def assign(odds: Array) -> Assignment:
    """From odds as [target, detection]. A pair is made only at odds above 1.

    What another target took is left out of a posterior.
    """
    _, detections, targets = lap.lapjv(OFFSET - np.log(odds + 1e-9), extend_cost=True, cost_limit=OFFSET)
    free = np.where((targets < 0) | (targets == np.arange(len(odds))[:, None]), odds, 0)
    return Assignment(detections, targets, free / (free.sum(1, keepdims=True) + 1))


def fits(targets: list[Target], boxes: Boxes) -> Array:
    """The IoU of each target and box. A young target may have been only a part of its object."""
    overlaps = pairwise_iou(boxes_of(targets), boxes)
    for target, row in zip(targets, overlaps, strict=True):
        if target.detections < YOUNG:
            row[:] = np.maximum(row, [PART * shared_area(target.box, box) / target.box[2:].prod() for box in boxes])
    return overlaps


def find_anywhere(target: Target, detections: Detections, unclaimed: Flags) -> int | None:
    """The detection that is a lost target by its entries and size alone, wherever it is."""
    instance, sized = target.instance, abs(np.log(detections.boxes[:, 3] / target.box[3])) < 0.4
    if instance.updates <= KNOWN:
        return None
    clear = unclaimed & detections.appearances.strong & sized & (detections.visible > 0.8)
    shares = instance.shares(detections.appearances, clear)
    return int(shares.argmax()) if shares.max(initial=0) > instance.usual_share - RETURN_SLACK / 2 else None


def could_have_reached(old: Target, new: Target) -> bool:
    """People change their depth slowly, so a step up or down the picture counts double."""
    gap = new.seen_at - old.seen_at
    was = old.last_box + np.r_[old.velocity * min(gap, 1.0), 0, 0]
    step = new.box[:2] + new.box[2:] / 2 - was[:2] - was[2:] / 2
    near = np.hypot(step[0], 2 * step[1]) / was[3] < 0.5 + 0.6 * min(gap, 4)
    return bool(near and abs(np.log(new.box[3] / was[3])) < 0.25 + 0.03 * gap)


def is_on_course(old: Target, new: Target, settings: Settings) -> bool:
    """Whether `new` began soon after `old` was lost, and about where that was heading."""
    if old.state is not State.CONFIRMED or not 0 < new.born - old.seen_at < 2 * settings.watch:
        return False
    off = abs(new.box[:2] + new.box[2:] / 2 - old.box[:2] - old.box[2:] / 2) / max(old.box[2:])
    return bool((off < ON_COURSE).all() and abs(np.log(new.box[3] / old.box[3])) < 0.55)


def reidentify(new: Target, targets: list[Target], settings: Settings) -> Target | None:
    """A target that was lost before `new` was born, could have got there, and owns its entries."""
    best, best_merit = None, 0.0
    for old in targets:
        if old.state is not State.CONFIRMED or old.seen_at >= new.born or old.instance.updates <= KNOWN:
            continue
        if (on_course := is_on_course(old, new, settings)) or could_have_reached(old, new):
            slack = COURSE_SLACK if on_course else RETURN_SLACK
            slack -= SIZE_SLACK * abs(np.log(new.box[3] / old.last_box[3]))
            usual = max(old.instance.usual_share, LEAST_USUAL)
            if (merit := old.instance.share_of(new.instance) - usual + slack) > best_merit:
                best, best_merit = old, merit
    return best
