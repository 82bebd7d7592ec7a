"""Whole-frame voting images, for people to look at. Tracking itself votes only in close-ups."""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array
from codebook.detection.model import Model
from codebook.imaging.boxes import scale_of
from codebook.imaging.patches import STRIDE
from codebook.imaging.picture import Picture
from tracker.core import entries
from tracker.core.settings import Settings
from tracker.core.target import NO_BOXES, Target

MAX_CELLS = 12_000


class VotingImages(NamedTuple):
    of_class: Array  # from 0 to 1, by cell, at the target's scale
    of_instance: Array
    track_id: int


def voting_images(model: Model, picture: Picture, target: Target | None, settings: Settings) -> VotingImages:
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
    of_instance, cells = np.zeros_like(of_class), np.argwhere(of_class > 0.05)
    if target:
        middles = (cells[:, ::-1] + 0.5) * STRIDE * step + placements[0, :2]
        boxes = np.hstack([middles - target.box[2:] / 2, np.tile(target.box[2:], (len(cells), 1))])
        votes, _, visible = entries.colour_votes(picture, boxes, NO_BOXES, entries.ALL_ENTRIES)
        entries.add_shape_votes(*window, np.zeros(len(cells), np.int64), boxes, visible, votes)
        shares = target.instance.shares(votes)
        own = np.exp(settings.appearance_gain / 2 * np.minimum(shares - target.instance.usual_share, 0))
        of_instance[*cells.T] = of_class[*cells.T] * own
    return VotingImages(of_class, of_instance, target.id if target else 0)
