"""Targets that a user has chosen with a box. The class's votes may not know them at all."""

import numpy as np

from codebook.arrays import Box
from codebook.detection.model import Model
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.picture import Picture
from tracker.core.detections import appearances, detect_near, look_at
from tracker.core.settings import Settings
from tracker.core.target import State, Target

DRAWN_ERRORS = np.full(2, 0.02)  # of a user's box, in heights
KNOWN = 0.4  # the IoU from which a maximum of the class's votes is taken for the chosen object
JITTERS = np.array([(0, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)]) * 0.04  # of the first close-ups, in the box's size


def start(
    model: Model, picture: Picture, box: Box, time: float, settings: Settings, random: np.random.Generator
) -> Target:
    """A confirmed target, still without an id. Where the votes know the object, it is their box that is followed."""
    nearby = detect_near(model, picture, box[None], settings)
    fits = np.where(nearby.scores > settings.weak, pairwise_iou(box[None], nearby.boxes)[0], 0)
    known = fits.max(initial=0) > KNOWN
    voted = (box + nearby.boxes[fits.argmax()]) / 2 if known else box  # one frame's vote is noisy
    target = Target(voted, DRAWN_ERRORS, time, model, random)
    target.state, target.score, target.mean_score = State.CONFIRMED, 1.0, 1.0 if known else 0.0
    target.confidence = settings.greatest_confidence
    target.chosen = np.concatenate([box[:2] - voted[:2], box[2:]]) / np.tile(voted[2:], 2)
    # Codes change with how the patches fall on the object, so it is learned from several windows.
    for jitter in JITTERS * max(voted[2:]):
        close_up = look_at(model, picture, (voted + np.r_[jitter, 0, 0])[None])
        seen = appearances(picture, close_up, np.zeros(1, np.int64), voted[None], np.ones(1, bool), True)
        target.instance.learn(seen, np.ones(1), 0.0)
    return target
