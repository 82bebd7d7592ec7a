"""The maxima of one frame's close-ups, each once, with the votes that reached it."""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Boxes, Errors, Flags, Indices, Scores
from codebook.detection.descriptor import Windows
from codebook.detection.model import Model
from codebook.imaging.boxes import iou, nms
from codebook.imaging.picture import Picture
from codebook.jit import kernel
from tracker.core import entries
from tracker.core.entries import EntryVotes
from tracker.core.settings import Settings

MAGNIFY = 0.15  # octaves, for each that a model's scale answers for: a little larger tells neighbours apart better
SAME = 0.52  # the IoU from which two maxima are one object
STEADY = 0.57  # how far a walker's width is drawn to the usual, since swinging limbs make it noisy
MAX_STEADIED = 0.3  # the log of the ratio of widths beyond which it is drawn no harder


class Detections(NamedTuple):
    boxes: Boxes
    scores: Scores
    errors: Errors
    variances: Array  # [detection, axis] of the middle, in square pixels
    strong: Flags
    votes: EntryVotes
    beside: EntryVotes  # of the background
    visible: Array  # the share of each that no other hides
    total: Array  # [entry]: the sum of the strong ones' votes
    close_ups: Windows
    found_in: Indices  # of each one's close-up


def detect_near(model: Model, picture: Picture, expected: Boxes, settings: Settings) -> Detections:
    """Describe a close-up round each expected box, and let its patches vote."""
    object_class = model.object_class
    close_ups = model.look_closely(picture, expected, 2 ** (MAGNIFY * object_class.octaves))
    boxes, scores, errors, variances, found_in = fuse(*model.maxima(close_ups, settings.floor))
    if object_class.measure == "height":
        steady_widths(boxes, object_class.size[0] / object_class.size[1])
    strong, counted = scores > settings.strong, entries.ALL_ENTRIES if settings.adapt else 0
    votes, beside, visible = entries.colour_votes(picture, boxes, boxes[strong], counted)
    if settings.adapt:
        entries.add_shape_votes(*close_ups, found_in, boxes, visible, votes)
    total = votes[strong].sum(0)
    return Detections(boxes, scores, errors, variances, strong, votes, beside, visible, total, close_ups, found_in)


@kernel
def fuse(boxes: Boxes, scores: Scores, errors: Errors, cells: Indices) -> tuple[Boxes, Scores, Errors, Array, Indices]:
    """Close-ups overlap, so several may hold one object. Its box is their mean, by how sure each is."""
    kept, windows = nms(boxes, scores, SAME), cells[:, 0]
    fused, variances = np.zeros((len(kept), 4)), np.empty((len(kept), 2))
    for n, k in enumerate(kept):
        total = 0.0
        for j in range(len(boxes)):
            if j == k or (windows[j] != windows[k] and iou(boxes[j], boxes[k]) > SAME):
                weight = scores[j] / (errors[j, 0] * errors[j, 1])
                total += weight
                for side in range(4):
                    fused[n, side] += (boxes[j, side] - fused[n, side]) * weight / total
        for axis in range(2):  # errors follow Laplace's distribution, whose variance is twice their square
            variances[n, axis] = (2 * errors[k, axis] ** 2 + 0.001) * fused[n, 3] ** 2
    return fused, scores[kept], errors[kept], variances, windows[kept]


@kernel
def steady_widths(boxes: Boxes, aspect: float) -> None:
    for box in boxes:
        too_narrow = min(MAX_STEADIED, max(-MAX_STEADIED, np.log(aspect * box[3] / box[2])))
        extra = box[2] * (np.exp(STEADY * too_narrow) - 1)
        box[0] -= extra / 2
        box[2] += extra
