"""Saving a close-up: a lone or still target whose own colours vote at its predicted box is taken to be there."""

from itertools import compress

import numpy as np

from codebook.arrays import Boxes, Flags
from codebook.imaging.picture import Picture
from codebook.jit import kernel
from tracker.core.colour_votes import colour_votes
from tracker.core.frame_difference import FrameDifference
from tracker.core.settings import Settings
from tracker.core.target import NO_BOXES, Target, boxes_of

SLACK = 0.1  # of the colours' share
AFTER = 5  # updates of the instance model
WHILE_STILL = 3  # times as long between close-ups, for a target in whose box nothing moves


def glance(
    picture: Picture, difference: FrameDifference, in_view: list[Target], time: float, settings: Settings
) -> None:
    """Mark those as seen that need no close-up, of the targets that were in view in the last frame."""

    def may_wait(target: Target, is_alone: bool) -> bool:
        waited = time - target.measured_at
        if is_alone and waited < 1.01 * settings.glance and target.score > settings.birth_score:
            return True
        is_sure = target.confidence > settings.greatest_confidence / 2
        is_recent = waited < WHILE_STILL * settings.glance
        return is_sure and is_recent and not difference.panning and not difference.share(target.box)

    if not (known := [each for each in in_view if each.instance.updates > AFTER]):
        return
    if steady := list(compress(known, map(may_wait, known, alone(boxes_of(known), boxes_of(in_view)), strict=True))):
        for target, votes in zip(steady, colour_votes(picture, boxes_of(steady), NO_BOXES, True).votes, strict=True):
            share = target.instance.colours.shares(votes[None], np.ones(1, bool))[0]
            if share > target.instance.latest_colours - SLACK:
                target.seen_at = time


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
