"""The maxima of one frame's close-ups, each once, with the votes that reached it."""

from typing import NamedTuple

import numpy as np

from codebook.boxes import Array, distinct, overlap
from codebook.jit import kernel
from codebook.model import Model
from codebook.picture import Picture
from tracker.core import instance
from tracker.core.settings import Settings


class Sightings(NamedTuple):
    boxes: Array
    scores: Array
    errors: Array  # across and down, in heights
    variances: Array  # of the middle, in square pixels
    strong: Array
    visible: Array  # the share of each that no other hides
    votes: Array  # [sighting, entry]
    beside: Array  # the colours on both sides
    windows: Array  # the number of each one's close-up
    codes: Array  # of the close-ups
    places: Array


def look(model: Model, picture: Picture, expected: Array, settings: Settings) -> Sightings:
    """Describe a close-up round each expected box, and let its patches vote."""
    s = settings
    windows, codes = model.look_closely(picture, expected)
    maxima = model.maxima(codes, windows.places, s.floor)
    boxes, scores, errors, variances, seen_in = fuse(*maxima, s.same, s.err, s.err0, s.wide)
    strong = scores > s.strong
    votes, beside = instance.colour_votes(*picture, boxes, boxes[strong], instance.SIZE)
    visible = instance.add_shape_votes(codes, windows.places, seen_in, boxes, s.shape, votes)
    return Sightings(boxes, scores, errors, variances, strong, visible, votes, beside, seen_in, codes, windows.places)


@kernel
def fuse(
    boxes: Array, scores: Array, errors: Array, cells: Array, same: float, err: float, err0: float, wide: float
) -> tuple[Array, Array, Array, Array, Array]:
    """Close-ups overlap, so several may hold one object. Its box is their mean, by how sure each is."""
    kept = distinct(boxes, scores, same)
    fused, variances = np.zeros((len(kept), 4)), np.empty((len(kept), 2))
    for n, k in enumerate(kept):
        total = 0.0
        for j in range(len(boxes)):
            if j == k or (cells[j, 0] != cells[k, 0] and overlap(boxes[j], boxes[k]) > same):
                weight = scores[j] / (errors[j, 0] * errors[j, 1])
                total += weight
                for side in range(4):
                    fused[n, side] += (boxes[j, side] - fused[n, side]) * weight / total
        fused[n, 0] -= fused[n, 2] * (wide - 1) / 2
        fused[n, 2] *= wide
        for axis in range(2):
            variances[n, axis] = ((errors[k, axis] * err) ** 2 + err0**2) * fused[n, 3] ** 2
    return fused, scores[kept], errors[kept], variances, cells[kept, 0]
