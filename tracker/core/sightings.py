"""The maxima of one frame's close-ups, each once, with the votes that reached it."""

from typing import NamedTuple

import numpy as np

from codebook.boxes import Array, distinct, overlap, upright
from codebook.jit import kernel
from codebook.model import Model
from codebook.picture import Picture
from tracker.core import entries
from tracker.core.settings import Settings

MAGNIFY = 0.15  # octaves, for each that a model's scale answers for: a little larger tells neighbours apart better
SAME = 0.52  # the overlap from which two maxima are one object
STEADY = 0.57  # how far a tall thing's width is drawn to the usual, since swinging limbs make it noisy


class Sightings(NamedTuple):
    boxes: Array
    scores: Array
    errors: Array  # across and down, in heights
    variances: Array  # of the middle, in square pixels
    windows: Array  # the number of each one's close-up
    strong: Array
    votes: Array  # [sighting, entry]
    beside: Array  # the background's votes
    visible: Array  # the share of each that no other hides
    total: Array  # of the strong ones' votes
    codes: Array  # of the close-ups
    places: Array


def look(model: Model, picture: Picture, expected: Array, settings: Settings) -> Sightings:
    """Describe a close-up round each expected box, and let its patches vote."""
    (width, height), adapt = model.subject.size, settings.adapt
    windows, codes = model.look_closely(picture, expected, 2 ** (MAGNIFY * model.subject.octaves))
    maxima = model.maxima(codes, windows.places, settings.floor)
    boxes, scores, errors, variances, seen_in = fuse(*maxima, width / height if upright((width, height)) else 0.0)
    strong = scores > settings.strong
    votes, beside, visible = entries.colour_votes(*picture, boxes, boxes[strong], entries.SIZE * adapt)
    if adapt:
        entries.add_shape_votes(codes, windows.places, seen_in, boxes, visible, votes)
    total = votes[strong].sum(0)
    return Sightings(
        boxes, scores, errors, variances, seen_in, strong, votes, beside, visible, total, codes, windows.places
    )


@kernel
def fuse(
    boxes: Array, scores: Array, errors: Array, cells: Array, aspect: float
) -> tuple[Array, Array, Array, Array, Array]:
    """Close-ups overlap, so several may hold one object. Its box is their mean, by how sure each is."""
    kept = distinct(boxes, scores, SAME)
    fused, variances = np.zeros((len(kept), 4)), np.empty((len(kept), 2))
    for n, k in enumerate(kept):
        total = 0.0
        for j in range(len(boxes)):
            if j == k or (cells[j, 0] != cells[k, 0] and overlap(boxes[j], boxes[k]) > SAME):
                weight = scores[j] / (errors[j, 0] * errors[j, 1])
                total += weight
                for side in range(4):
                    fused[n, side] += (boxes[j, side] - fused[n, side]) * weight / total
        if aspect:
            growth = np.exp(STEADY * min(0.3, max(-0.3, np.log(aspect * fused[n, 3] / fused[n, 2])))) - 1
            fused[n, 0] -= fused[n, 2] * growth / 2
            fused[n, 2] += fused[n, 2] * growth
        for axis in range(2):
            variances[n, axis] = (2 * errors[k, axis] ** 2 + 0.001) * fused[n, 3] ** 2
    return fused, scores[kept], errors[kept], variances, cells[kept, 0]
