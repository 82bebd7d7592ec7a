"""Voting images for people to look at. The class's covers the whole frame, which tracking never votes over."""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array
from codebook.detection.model import Model
from codebook.imaging.boxes import scale_of
from codebook.imaging.patches import STRIDE
from codebook.imaging.picture import Picture
from tracker.core.detections import look_at
from tracker.core.own_peak import OFFSETS
from tracker.core.patch_votes import PARTS
from tracker.core.target import Target

MAX_CELLS = 12_000


class VotingImages(NamedTuple):
    of_class: Array  # from 0 to 1, by cell, at the target's scale
    of_instance: Array  # as the tracker makes it, within the target's close-up
    track_id: int


def voting_images(model: Model, picture: Picture, target: Target | None) -> VotingImages:
    size = np.array([picture.width, picture.height])
    step = scale_of(target.box, model.object_class.usual) if target else picture.height / 4 / model.object_class.size[1]
    step = max(step, (size.prod() / MAX_CELLS) ** 0.5 / STRIDE)
    columns, rows = np.maximum(1, np.round(size / step / STRIDE)).astype(int)
    placements = np.array([[*(size - np.array([columns, rows]) * STRIDE * step) / 2, step]])
    window = model.descriptor.describe(picture, placements, (rows, columns))
    if model.codebook:
        of_class = 1 / (1 + np.exp(-model.codebook.vote(window.codes)[0].clip(-30, 30)))
    else:
        of_class, maxima = np.zeros((rows, columns), np.float32), model.maxima(window, 0.05)
        np.maximum.at(of_class, tuple(maxima.cells[:, 1:].T), maxima.scores)
    of_instance = np.zeros_like(of_class)
    if target and target.instance.usual_patches > 0.5:
        corner, instance = placements[0, :2] - target.box[:2] - target.box[2:] / 2, target.instance
        across, down = (corner[axis] + (np.arange(n) + 0.5) * STRIDE * step for axis, n in enumerate((columns, rows)))
        near_x, near_y = (abs(offsets) <= OFFSETS[-1] * max(target.box[2:]) for offsets in (across, down))
        close_up, whole = look_at(model, picture, target.box[None]).at(0), np.ones(len(PARTS), np.float32)
        shares = instance.patches.image(close_up, target.box, whole, across[near_x], down[near_y])
        of_instance[np.ix_(near_y, near_x)] = ((shares - 0.5) / (instance.usual_patches - 0.5)).clip(0, 1)
    return VotingImages(of_class, of_instance, target.id if target else 0)
