"""The codebook-free exemplar detector: each patch that is nearer the class than the background proposes a box."""

from collections.abc import Iterable

import numpy as np

from codebook.boxes import Array, overlaps
from codebook.clusters import Detections, cluster_merge_prune
from codebook.geometry import STRIDE
from codebook.lsh import Index

MERGE = 0.8  # θm
LOOSE_MERGE = 0.7  # for the patches of one box, which are too few to chain from object to object
PRUNE = 0.4  # θp. The paper's 0 would remove whoever overlaps somebody else.


def quality(near: Array, far: Array) -> Array:
    """QH = (d- - d+) / d+. Hamming distances can be 0, which counts as half a bit."""
    return np.asarray((far - near) / np.maximum(near, 0.5))


def as_words(codes: Array) -> Array:
    """Each patch's code in 64-bit words."""
    return np.ascontiguousarray(codes).view("<u8")


def within(codes: Array, place: Array, box: Array) -> tuple[Array, Array]:
    """The part of a window whose patches are centred in a box, and its place."""
    cell = STRIDE * place[2]
    (left, top), (right, bottom) = ((box[:2] - place[:2] + np.outer((0, 1), box[2:])) / cell + 0.5).astype(int).clip(0)
    return codes[top:bottom, left:right], place + np.array([left * cell, top * cell, 0])


class Exemplars:
    """The codes of the class's patches, the box that each saw from its middle, and the background's codes."""

    def __init__(self, codes: Array, boxes: Array, background: Array) -> None:
        self.codes, self.boxes, self.background = codes, boxes, background
        self.indexes = Index(codes), Index(background)

    @staticmethod
    def none(bits: int) -> "Exemplars":
        codes = np.empty((0, bits // 64), np.uint64)
        return Exemplars(codes, np.empty((0, 4), np.int16), codes)

    def hypotheses(self, codes: Array, place: Array) -> tuple[Array, Array]:
        """The boxes that one window's patches propose, in the picture's pixels, and the quality of each."""
        words = as_words(codes).reshape(-1, self.codes.shape[1])
        (neighbours, near), (_, far) = (index.nearest(words) for index in self.indexes)
        voters = np.flatnonzero((near <= far) & (neighbours >= 0))
        boxes = self.boxes[neighbours[voters]].astype(float)
        boxes[:, 0] += (voters % codes.shape[1] + 0.5) * STRIDE
        boxes[:, 1] += (voters // codes.shape[1] + 0.5) * STRIDE
        boxes *= place[2]
        boxes[:, :2] += place[:2]
        return boxes, quality(near[voters], far[voters])

    def support(self, codes: Array, place: Array, box: Array) -> int:
        """QD of the detection that the patches inside a box make of that box; 0 if they make none."""
        found = self.detect([within(codes, place, box)], 3, LOOSE_MERGE)
        return int(found.counts[overlaps(box[None], found.boxes)[0] > 0.5].max(initial=0))

    def detect(
        self, windows: Iterable[tuple[Array, Array]], limit: int, merge: float = MERGE, prune: float = PRUNE
    ) -> Detections:
        """What the hypotheses of several windows, each given by its codes and place, add up to."""
        boxes, qualities = zip(*(self.hypotheses(*window) for window in windows), strict=True)
        return cluster_merge_prune(np.concatenate(boxes), np.concatenate(qualities), merge, prune, limit)
