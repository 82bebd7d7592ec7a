"""What a crop teaches: where each class's votes should pile up, where they should not, and the boxes they give."""

import math
from random import Random
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array
from codebook.imaging.patches import BOX_UNIT, STRIDE
from recipes.classes import CLASSES, CYCLE, LARGEST, PERSON, SMALLEST, scale_of
from recipes.crops import Crop

CLUTTER_WEIGHT = 3.0  # of a false alarm away from any object, since a real view has far more clutter than crops do


class BoxTarget(NamedTuple):
    number: int  # of the class
    row: int
    column: int
    kind: int
    terms: tuple[float, float, float, float]  # x, y, log width and log height, as the codebook gives them
    trust: float


class Targets(NamedTuple):
    centres: Array  # by class and cell, the weight of "an object is centred here"
    elsewhere: Array  # by class and cell, the weight of "none is"
    boxes: list[BoxTarget]


def make_targets(crop: Crop, random: Random) -> Targets:
    height, width = 2 * crop.pixels.shape[0], 2 * crop.pixels.shape[1]
    ys, xs = ((np.arange(side // STRIDE) + 0.5) * STRIDE for side in (height, width))
    centres = np.zeros((len(CLASSES), len(ys), len(xs)), np.float32)
    clutter = crop.absent * (1 + (CLUTTER_WEIGHT - 1) * crop.absent**2)
    elsewhere, spared = centres + clutter[:, None, None], np.ones_like(centres)
    boxes = []
    for box, number, kind, trust in crop.labels:
        (left, top, w, h), scale, usual = box.tolist(), scale_of(box, number), CLASSES[number].size
        x, y = left + w / 2, top + h / 2
        if not (trust and SMALLEST <= scale <= LARGEST and 0 <= x < width and 0 <= y < height):
            if not trust or 0.3 < scale < 2.3:  # one that is far too large for this scale is background
                reach = 0.5 if scale > 2.3 else 0.2 if trust and scale > 1 else 0.35
                spared[number, np.outer(abs(ys - y) < max(10, reach * h), abs(xs - x) < max(8, reach * w))] = 0
            continue
        blur_across, blur_down = min(7, max(4.5, 0.18 * w)), min(10, max(4.5, 0.14 * h))
        near = np.exp(-np.add.outer(((ys - y) / blur_down) ** 2, ((xs - x) / blur_across) ** 2) / 2)
        spared[number] *= (1 - near) ** 4
        on_it = np.outer(abs(ys - y) < 0.6 * h, abs(xs - x) < 0.6 * w + 4)
        elsewhere[number, on_it] = 1
        here = np.outer(abs(ys - y) <= 0.7 * STRIDE, abs(xs - x) <= 0.6 * STRIDE)
        centres[number, here] = 1 / here.sum()
        # Whatever else the set leaves out, this object is of no other class. But a rider sits on a cycle.
        for other in range(len(CLASSES)):
            if {other, number} != {PERSON, CYCLE}:
                elsewhere[other, near > 0.2] = elsewhere[other, near > 0.2].clip(1)
        for reach in (0.5, 1.0, 1.3):
            row = int(y / STRIDE + random.uniform(-reach, reach))
            column = int(x / STRIDE + 0.7 * random.uniform(-reach, reach))
            if 0 <= row < len(ys) and 0 <= column < len(xs):
                shift = (x - xs[column]) / BOX_UNIT, (y - ys[row]) / BOX_UNIT
                terms = *shift, math.log(w / usual[0]), math.log(h / usual[1])
                boxes.append(BoxTarget(number, row, column, kind, terms, trust))
    return Targets(centres, elsewhere * spared * (centres == 0), boxes)
