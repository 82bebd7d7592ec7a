"""What a camera learns of its view: how tall the objects are in each part of it."""

import numpy as np

from codebook.arrays import Array, Boxes
from codebook.jit import kernel

BANDS = 12  # from the top of the picture to the bottom
SIZES = 16  # half octaves, down from twice the picture's height
MEMORY = 3000.0  # seconds of tracks in one band, beyond which the oldest fade


class ScalePrior:
    def __init__(self, heights: Array | None = None) -> None:
        self.heights = np.zeros((BANDS, SIZES)) if heights is None else heights  # seconds for which each was seen

    def learn(self, boxes: Boxes, picture_height: int, seconds: float) -> None:
        add_heights(self.heights, boxes, picture_height, seconds)

    def plausibility(self, rows: Array, heights: Array) -> Array:
        """From 0 to 1, for objects centred near these rows with about these heights, as fractions of the picture."""
        near = np.exp(-(((rows[:, None] * BANDS - 0.5 - np.arange(BANDS)) / 2) ** 2)) @ self.heights
        fitting = np.exp(-((2 * np.log2(2 / heights)[:, None] - 0.5 - np.arange(SIZES)) ** 2) / 4)
        return np.asarray(((near * fitting).sum(1) + 1) / (near.sum(1) / 2 + 1)).clip(0, 1)


@kernel
def add_heights(heights: Array, boxes: Boxes, picture_height: int, seconds: float) -> None:
    for box in boxes:
        band = heights[int(min(max((box[1] + box[3] / 2) / picture_height * BANDS, 0), BANDS - 1))]
        band[int(min(max(2 * np.log2(2 * picture_height / box[3]), 0), SIZES - 1))] += seconds
        if band.sum() > MEMORY:
            band *= 0.9
