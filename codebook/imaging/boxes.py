"""Box geometry."""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Box, Boxes, Indices, Scores
from codebook.jit import kernel

BY_HEIGHT, BY_AREA, BY_FIT = range(3)  # ways to tell a box's scale


class UsualBox(NamedTuple):
    """The size at which a model knows its class, and how a box is measured against that."""

    width: float
    height: float
    measure: int

    def zoomed(self, factor: float) -> UsualBox:
        return UsualBox(factor * self.width, factor * self.height, self.measure)


def cut_to(boxes: Boxes, width: int, height: int) -> Boxes:
    """The part of each box that lies in a picture."""
    low = boxes[:, :2].clip(0, (width, height))
    return np.hstack([low, (boxes[:, :2] + boxes[:, 2:]).clip(0, (width, height)) - low])


def mirror(boxes: Boxes, width: int) -> Boxes:
    """Where boxes lie in a mirrored picture."""
    return np.concatenate([width - boxes[..., :1] - boxes[..., 2:3], boxes[..., 1:]], -1)


@kernel
def shared_area(a: Box, b: Box) -> float:
    """The area that two boxes have in common."""
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return float(max(width, 0.0) * max(height, 0.0))


@kernel
def iou(a: Box, b: Box) -> float:
    """Intersection over union."""
    shared = shared_area(a, b)
    return float(shared / max(a[2] * a[3] + b[2] * b[3] - shared, 1e-9))


@kernel
def pairwise_iou(a: Boxes, b: Boxes) -> Array:
    """Of every box of `a` with every box of `b`."""
    result = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            result[i, j] = iou(a[i], b[j])
    return result


@kernel
def nms(boxes: Boxes, scores: Scores, limit: float) -> Indices:
    """Non-maximum suppression: the boxes whose IoU with every better one is at most `limit`, best first."""
    left, kept, count = scores.copy(), np.empty(len(boxes), np.int64), 0
    while len(left) and left.max() > -np.inf:
        kept[count] = best = np.argmax(left)
        count += 1
        for n in range(len(boxes)):
            if n == best or iou(boxes[n], boxes[best]) > limit:
                left[n] = -np.inf
    return kept[:count]


@kernel
def scale_of(box: Box, usual: UsualBox) -> float:
    """How many times a usual object's size this box is."""
    if usual.measure == BY_HEIGHT:
        return float(box[3] / usual.height)
    if usual.measure == BY_AREA:
        return float(np.sqrt(box[2] * box[3] / (usual.width * usual.height)))
    return float(max(box[2] / usual.width, box[3] / usual.height))


@kernel
def in_front(other: Box, box: Box) -> bool:
    """Whether `other` overlaps `box` and is nearer the camera, which it is if it stands lower in the picture."""
    return bool(other[1] + other[3] > box[1] + 1.02 * box[3] and shared_area(other, box) > 0)


@kernel
def hides(others: Boxes, n: int, x: float, y: float) -> bool:
    """Whether the object in box `n` hides a point behind it. No object fills the top or the sides of its box."""
    left, top, width, height = others[n, 0], others[n, 1], others[n, 2], others[n, 3]
    return bool(abs(x - left - width / 2) < 0.42 * width and y > top + 0.1 * height)


@kernel
def covered(box: Box, others: Boxes) -> float:
    """The share of a box's middle part that nearer objects hide."""
    hidden = np.zeros((8, 8), np.bool_)
    for n in range(len(others)):
        if in_front(others[n], box):
            for row, y in enumerate(np.linspace(0.1, 0.9, 8)):
                for column, x in enumerate(np.linspace(0.15, 0.85, 8)):
                    hidden[row, column] |= hides(others, n, box[0] + x * box[2], box[1] + y * box[3])
    return float(hidden.sum() / hidden.size)
