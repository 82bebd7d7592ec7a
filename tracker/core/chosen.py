"""Targets that a user has chosen with a box. The class's votes may not know them at all."""

import numpy as np

from codebook.arrays import Box
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.picture import Picture
from tracker.core import entries, particles
from tracker.core.detections import Detections
from tracker.core.motion_model import MotionModel
from tracker.core.target import NO_BOXES, State, Target

DRAWN_ERRORS = np.full(2, 0.02)  # of a user's box, in heights
PROBES = np.array([(x, y, 0, 0) for x in range(-2, 3) for y in range(-2, 3)]) * 0.08  # offsets tried, in heights
PROBE_ERRORS = np.full(2, 0.06)
PROBE_GAIN = 60.0  # log-odds for a whole unit of instance share
STILL_THERE = 0.75  # of its first share


def start(
    picture: Picture, box: Box, nearby: Detections, time: float, model: MotionModel, random: np.random.Generator
) -> Target:
    """A confirmed target, still without an id. Where the votes know the object, it is their box that is followed."""
    fits = pairwise_iou(box[None], nearby.boxes)[0]
    known = fits.max(initial=0) > 0.4
    voted = (box + nearby.boxes[fits.argmax()]) / 2 if known else box  # one frame's vote is noisy
    target = Target(voted, DRAWN_ERRORS, time, model, random)
    target.state, target.score, target.mean_score = State.CONFIRMED, 1.0, 1.0 if known else 0.0
    target.chosen = np.concatenate([box[:2] - voted[:2], box[2:]]) / np.tile(voted[2:], 2)
    target.instance.learn_box(entries.colour_votes(picture, voted[None], NO_BOXES, entries.ALL_ENTRIES))
    return target


def follow_by_colour(target: Target, picture: Picture, time: float, noise: particles.Noise) -> None:
    """Weigh nearby positions by the target's own colours alone."""
    boxes = target.box + PROBES * target.box[3]
    shares = target.instance.shares(entries.colour_votes(picture, boxes, NO_BOXES, entries.ALL_ENTRIES).votes)
    if shares.max() > STILL_THERE * target.instance.colour_share:
        weights = np.exp(PROBE_GAIN * (shares - shares.max()))
        box = weights @ boxes / weights.sum()
        target.resample(box[None], (PROBE_ERRORS[None] * box[3]) ** 2, np.ones(1), noise)
        target.correct(box, PROBE_ERRORS, time)
