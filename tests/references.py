"""Plain geometry that the kernels' references share."""

import numpy as np
import pytest

seeded = pytest.mark.parametrize("random", [pytest.param(seed, id=str(seed)) for seed in range(4)], indirect=True)


def some_boxes(random, count, room=100):
    return np.hstack([random.uniform(-10, room, (count, 2)), random.uniform(15, 60, (count, 2))])


def shared(a, b):
    a, b = a[:, None], b[None]
    return (
        (np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]))
        .clip(0)
        .prod(-1)
    )


def iou(a, b):
    return shared(a, b) / (a[:, None, 2:].prod(-1) + b[:, 2:].prod(-1) - shared(a, b))


def suppress(boxes, scores, limit):
    kept = []
    for n in np.argsort(-scores):
        if iou(boxes[[n]], boxes[kept]).max(initial=0) <= limit:
            kept.append(n)
    return kept


def middles(boxes):
    return boxes[..., :2] + boxes[..., 2:] / 2
