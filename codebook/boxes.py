"""Box geometry. A box is left, top, width, height, in pixels counted from 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codebook.jit import kernel

Array = NDArray[Any]


def cut_to(boxes: Array, width: int, height: int) -> Array:
    """The part of each box that lies in a picture."""
    low = boxes[:, :2].clip(0, (width, height))
    return np.hstack([low, (boxes[:, :2] + boxes[:, 2:]).clip(0, (width, height)) - low])


def mirror(boxes: Array, width: int) -> Array:
    """Where boxes lie in a mirrored picture."""
    return np.concatenate([width - boxes[..., :1] - boxes[..., 2:3], boxes[..., 1:]], -1)


@kernel
def shared_area(a: Array, b: Array) -> float:
    """The area that two boxes have in common."""
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return float(max(width, 0.0) * max(height, 0.0))


@kernel
def overlap(a: Array, b: Array) -> float:
    """Intersection over union."""
    shared = shared_area(a, b)
    return float(shared / max(a[2] * a[3] + b[2] * b[3] - shared, 1e-9))


@kernel
def overlaps(a: Array, b: Array) -> Array:
    """Intersection over union of every box of `a` with every box of `b`."""
    result = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            result[i, j] = overlap(a[i], b[j])
    return result


@kernel
def distinct(boxes: Array, scores: Array, limit: float) -> Array:
    """The numbers of the boxes that overlap no better one by more than `limit`, best first."""
    left, kept, count = scores.copy(), np.empty(len(boxes), np.int64), 0
    while len(left) and left.max() > -np.inf:
        kept[count] = best = np.argmax(left)
        count += 1
        for n in range(len(boxes)):
            if n == best or overlap(boxes[n], boxes[best]) > limit:
                left[n] = -np.inf
    return kept[:count]


@kernel
def upright(usual: tuple[float, float]) -> bool:
    """Whether a class of this width and height is shaped like a standing person."""
    return usual[1] > 2 * usual[0]


@kernel
def scale_of(box: Array, usual: tuple[float, float]) -> float:
    """How many times a usual object's size this box is. Tall things go by height alone, as their limbs swing."""
    return float(box[3] / usual[1] if upright(usual) else np.sqrt(box[2] * box[3] / (usual[0] * usual[1])))
