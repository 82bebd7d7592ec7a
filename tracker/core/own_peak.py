"""Following a target by its own votes, in a frame where the class's votes give it no maximum."""

import numpy as np

from codebook.arrays import Box, Boxes
from codebook.detection.descriptor import Window
from codebook.imaging.picture import Picture
from tracker.core import particles
from tracker.core.colour_votes import colour_votes
from tracker.core.patch_votes import visible_parts
from tracker.core.settings import Settings
from tracker.core.target import Target

OFFSETS = np.linspace(-0.3, 0.3, 17)  # of the voting image's cells from the predicted box, in its size
ERRORS = np.full(2, 0.05)  # of a box that is found so, in heights
LEAST_VISIBLE = 0.35  # of its parts
COLOUR_SLACK = 0.12  # how far below its usual share the colours' may be


def own_peak(target: Target, picture: Picture, close_up: Window, others: Boxes, settings: Settings) -> Box | None:
    """The mean of the posterior, if the target's own votes are clear there. `others` may hide parts of it."""
    box, instance = target.box, target.instance
    visible = visible_parts(box[None], others, (picture.width, picture.height))[0]
    if visible.mean() < LEAST_VISIBLE:
        return None
    offsets = OFFSETS * max(box[2:])
    image = instance.patches.image(close_up, box, visible, offsets, offsets)
    posterior = particles.prior_image(target.cloud, box, offsets) * np.exp(settings.own_gain * (image - image.max()))
    posterior /= posterior.sum()
    if (posterior * image).sum() - 0.5 < settings.own_clarity * (instance.usual_patches - 0.5):
        return None
    found: Box = box + np.array([posterior.sum(0) @ offsets, posterior.sum(1) @ offsets, 0, 0])
    colours = instance.colours.shares(colour_votes(picture, found[None], others, True).votes, np.ones(1, bool))[0]
    return found if colours > instance.usual_colours - COLOUR_SLACK else None
