"""The maxima of one frame's close-ups, each once, with the votes that reached it."""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Boxes, Errors, Flags, Indices, Scores
from codebook.detection.descriptor import Windows
from codebook.detection.model import Model
from codebook.imaging.boxes import iou, nms
from codebook.imaging.picture import Picture
from codebook.jit import kernel
from tracker.core.colour_votes import colour_votes
from tracker.core.instance import Appearances
from tracker.core.patch_votes import Patches, patches_in
from tracker.core.settings import Settings

MAGNIFY, MAGNIFY_STOOPED = 0.3, -0.15  # octaves, for each that a model's scale answers for
MAGNIFY_EXEMPLARS = 0.12  # octaves. A larger box holds more hypotheses, so without this it would grow.
SAME = 0.52  # the IoU from which two maxima are one object
STEADY = 0.57  # how far a walker's width is drawn to the usual, since swinging limbs make it noisy
UPRIGHT, STOOPED = 0.38, 0.55  # widths over heights: a walker's, and that from which one is left as it is
MAX_STEADIED = 0.3  # the log of the ratio of widths beyond which it is drawn no harder


class Detections(NamedTuple):
    boxes: Boxes
    scores: Scores
    errors: Errors
    variances: Array  # [detection, axis] of the middle, in square pixels
    appearances: Appearances
    close_ups: Windows
    found_in: Indices  # of each one's close-up

    @property
    def visible(self) -> Array:
        """The share of each that no other hides."""
        return self.appearances.colours.visible


def look_at(model: Model, picture: Picture, boxes: Boxes) -> Windows:
    """Upright walkers are told apart better if magnified, but somebody seated is known by what is round them."""
    if model.object_class.motion == "walking":
        octaves = np.interp(boxes[:, 2:3] / boxes[:, 3:], (UPRIGHT + 0.1, STOOPED + 0.1), (MAGNIFY, MAGNIFY_STOOPED))
        sides = boxes[:, 2:] / 2 ** (octaves * model.object_class.octaves)
        boxes = np.hstack([boxes[:, :2] + (boxes[:, 2:] - sides) / 2, sides])
    return model.look_closely(picture, boxes, 1.0 if model.codebook else 2**MAGNIFY_EXEMPLARS)


def detect_near(model: Model, picture: Picture, expected: Boxes, settings: Settings) -> Detections:
    """Describe a close-up round each expected box, and let its patches vote."""
    object_class = model.object_class
    close_ups = look_at(model, picture, expected)
    boxes, scores, errors, variances, found_in = fuse(*model.maxima(close_ups, settings.floor))
    if object_class.motion == "walking":
        steady_widths(boxes, min(UPRIGHT, object_class.size[0] / object_class.size[1]))
    seen = appearances(picture, close_ups, found_in, boxes, scores > settings.strong, settings.adapt)
    return Detections(boxes, scores, errors, variances, seen, close_ups, found_in)


def appearances(
    picture: Picture, close_ups: Windows, found_in: Indices, boxes: Boxes, strong: Flags, adapt: bool
) -> Appearances:
    """Without adaptation, only how much of each box is visible."""
    others, size = boxes[strong], (picture.width, picture.height)
    colours = colour_votes(picture, boxes, others, adapt)
    if not adapt:
        return Appearances.of(colours, Patches(*np.zeros((3, len(boxes), 0), np.float32)), strong)
    return Appearances.of(colours, patches_in(close_ups, found_in, boxes, others, size), strong)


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
        if box[2] > STOOPED * box[3]:
            continue
        too_narrow = min(MAX_STEADIED, max(-MAX_STEADIED, np.log(aspect * box[3] / box[2])))
        extra = box[2] * (np.exp(STEADY * too_narrow) - 1)
        box[0] -= extra / 2
        box[2] += extra
