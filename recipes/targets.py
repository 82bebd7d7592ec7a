"""What the votes in a training crop should be."""

import math
from random import Random
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array
from codebook.imaging.boxes import scale_of
from codebook.imaging.patches import BOX_UNIT, STRIDE
from recipes.classes import LARGEST, SMALLEST, Recipe


class Targets(NamedTuple):
    centres: Array  # by cell, the weight of "an object is centred here"
    elsewhere: Array  # by cell, the weight of "none is"
    boxes: list[tuple[float, ...]]  # a cell's row and column, the four box terms that it should vote for, and the trust


def make_targets(
    objects: list[Array], ignored: list[Array], recipe: Recipe, shape: tuple[int, int], random: Random
) -> Targets:
    """Where the votes should pile up, where they should not, and the boxes they should give."""
    ys, xs = ((np.arange(side // STRIDE) + 0.5) * STRIDE for side in shape)
    centres, elsewhere = np.zeros((len(ys), len(xs)), np.float32), np.ones((len(ys), len(xs)), np.float32)
    wanted, usual = [], recipe.object_class.size
    for number, box in enumerate(objects + ignored):
        left, top, w, h, *trust = box
        x, y, scale = left + w / 2, top + h / 2, scale_of(box, recipe.object_class.usual)
        if number < len(objects) and SMALLEST <= scale <= LARGEST and 0 <= x < shape[1] and 0 <= y < shape[0]:
            wanted.append((x, y, w, h, scale, trust[0]))
        elif (0.42 if trust else 0.28) < scale < 1.875:  # near enough in size to count neither for nor against
            elsewhere[np.outer(abs(ys - y) < max(0.2 * usual[1], 8, 0.3 * h), abs(xs - x) < max(8, 0.4 * w))] = 0
    cells: list[tuple[float, ...]] = []
    for x, y, w, h, scale, sure in wanted:
        near = np.exp(
            -np.add.outer(((ys - y) / recipe.blur[1]) ** 2, ((xs - x) / recipe.blur[0]) ** 2) / (2 * scale**2)
        )
        elsewhere *= (1 - near) ** 4
        here = np.outer(abs(ys - y) <= 0.7 * STRIDE, abs(xs - x) <= 0.6 * STRIDE)
        centres[here] = 1 / here.sum()
        for reach in (0.5, 1.0, 1.3):
            row = int(y / STRIDE + random.uniform(-reach, reach))
            column = int(x / STRIDE + 0.7 * random.uniform(-reach, reach))
            if 0 <= row < len(ys) and 0 <= column < len(xs):
                dx, dy = (x - xs[column]) / BOX_UNIT, (y - ys[row]) / BOX_UNIT
                cells.append((row, column, dx, dy, math.log(w / usual[0]), math.log(h / usual[1]), sure))
    return Targets(centres, np.where(centres == 0, elsewhere, 0), cells)
