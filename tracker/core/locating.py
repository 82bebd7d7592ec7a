"""Where a target is now: its particles, weighed by its own voting image and by the class's maximum if it has one."""

import numpy as np

from codebook.arrays import Array, Boxes, Vector
from codebook.detection.descriptor import Window
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.picture import Picture
from codebook.jit import kernel
from tracker.core import particles
from tracker.core.association import ANOTHER, Match
from tracker.core.colour_votes import colour_votes
from tracker.core.detections import Detections
from tracker.core.patch_votes import grid_round, visible_parts
from tracker.core.settings import Settings
from tracker.core.target import Target

OWN_ERRORS = np.full(2, 0.05)  # of a box that only its own votes found, in heights
LEAST_VISIBLE = 0.35  # of its parts
COLOUR_SLACK = 0.12  # how far below its usual share the colours' may be


def at_maximum(match: Match, detections: Detections, time: float, settings: Settings) -> None:
    """The class's maximum corrects the size, and keeps the own votes from drifting off the object."""
    target, k = match.target, match.detection
    found, errors = detections.boxes[k], detections.errors[k]
    if match.is_sudden:
        target.startle(found, errors, time)
        return
    target.resize(found[2:], errors, time)
    box = np.concatenate([found[:2] + (found[2:] - target.box[2:]) / 2, target.box[2:]])
    weights = guard(grid := grid_round(box), 2 * (errors * found[3]) ** 2)
    if settings.adapt and target.instance.updates > 1:
        visible, close_up = detections.appearances.patches.visible[k], detections.close_ups.at(detections.found_in[k])
        target.image = target.instance.patches.image(close_up, box, visible)
        weights *= likelihood(target.image.shares, settings.own_gain * float(visible.mean()))
    target.settle(particles.weigh(target.cloud, weights, grid, target.noise()), time)
    target.smoother.update(particles.box_at(target.cloud, found[2:]), errors, time)


def by_own_votes(
    target: Target, picture: Picture, close_up: Window, others: Boxes, time: float, settings: Settings
) -> bool:
    """Whether its own votes have a clear peak, where the class's have none. `others` may hide parts of it."""
    instance = target.instance
    visible = visible_parts(target.box[None], others, (picture.width, picture.height))[0]
    if visible.mean() < LEAST_VISIBLE:
        return False
    image = target.image = instance.patches.image(close_up, target.box, visible)
    cloud = particles.weigh(target.cloud, likelihood(image.shares, settings.own_gain), image.grid, target.noise())
    box = particles.box_at(cloud, target.box[2:])
    if image.share_at(box) - 0.5 < settings.own_clarity * (instance.usual_patches - 0.5):
        return False
    colours = instance.colours.shares(colour_votes(picture, box[None], others, True).votes, np.ones(1, bool))[0]
    if colours < instance.usual_colours - COLOUR_SLACK or pairwise_iou(box[None], others).max(initial=0) > ANOTHER:
        return False
    target.settle(cloud, time)
    target.smoother.update(box, OWN_ERRORS, time)
    return True


@kernel
def likelihood(shares: Array, gain: float) -> Array:
    weights: Array = np.exp(gain * (shares - shares.max()))
    return weights


@kernel
def guard(grid: Array, variances: Vector) -> Array:
    """A normal distribution round the middle of the grid."""
    across = np.exp(-((grid[0] - grid[0].mean()) ** 2) / (2 * variances[0]))
    down = np.exp(-((grid[1] - grid[1].mean()) ** 2) / (2 * variances[1]))
    return np.outer(down, across)
