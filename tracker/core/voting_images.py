"""Voting images for people to look at. The class's covers the whole frame, which tracking never votes over."""

from typing import NamedTuple

import cv2
import numpy as np

from codebook.arrays import Array
from codebook.detection.model import Model
from codebook.imaging.boxes import scale_of
from codebook.imaging.patches import STRIDE
from codebook.imaging.picture import Picture
from tracker.core.target import Target

MAX_CELLS = 12_000
FINER = 4  # times as many rows and columns in a target's own image as in the class's


class VotingImages(NamedTuple):
    of_class: Array  # from 0 to 1, by cell, at the target's scale
    of_instance: Array  # the image that last weighed the target's particles, in its place in the frame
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
    if target and target.image and target.instance.usual_patches > 0.5:
        clarity = ((target.image.shares - 0.5) / (target.instance.usual_patches - 0.5)).clip(0, 1)
        corner, cell = target.image.grid[:, 0], target.image.grid[0, 1] - target.image.grid[0, 0]
        first_middle = placements[0, :2] + STRIDE * step / 2
        to_cells = np.column_stack([np.eye(2) * cell, corner - first_middle]) * FINER / (STRIDE * step)
        to_cells[:, 2] += (FINER - 1) / 2
        of_instance = cv2.warpAffine(clarity.astype(np.float32), to_cells, (FINER * columns, FINER * rows))
    return VotingImages(of_class, of_instance, target.id if target else 0)
